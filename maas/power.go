package maas

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// PowerState says whether a machine is on.
type PowerState string

// The power states. A machine with manual power is always PowerUnknown.
const (
	PowerOn      PowerState = "on"
	PowerOff     PowerState = "off"
	PowerUnknown PowerState = "unknown"
	PowerError   PowerState = "error"
)

// PowerOnOptions are the optional arguments of [MachineService.PowerOn].
type PowerOnOptions struct {
	// UserData replaces the stored user data. MAAS erases that if none is given.
	UserData rackwright.Secret
	Comment  string
}

// PowerOn switches on a machine that has an owner. On an Allocated machine,
// MAAS starts a deployment.
func (s *MachineService) PowerOn(ctx context.Context, systemID string, options PowerOnOptions) error {
	var problems input.Problems
	call := action("power on", systemID, "power_on").with(params{}.text("comment", options.Comment)).withUserData(&problems, options.UserData)
	if err := problems.Err(system, call.what); err != nil {
		return err
	}
	return s.client.send(ctx, call)
}

// PowerOffOptions are the optional arguments of [MachineService.PowerOff].
type PowerOffOptions struct {
	// Soft asks the system to shut down, where the driver can, instead of cutting the power.
	Soft    bool
	Comment string
}

// PowerOff switches a machine off. With manual power it does nothing.
func (s *MachineService) PowerOff(ctx context.Context, systemID string, options PowerOffOptions) error {
	p := params{}.text("comment", options.Comment)
	if options.Soft {
		p.text("stop_mode", "soft")
	}
	return s.client.send(ctx, action("power off", systemID, "power_off").with(p))
}

// QueryPower asks the machine's power controller for its state now.
func (s *MachineService) QueryPower(ctx context.Context, systemID string) (PowerState, error) {
	call := get("query the power of machine "+systemID, "machines", systemID).op("query_power_state")
	call.timeout = 90 * time.Second // MAAS gives the controller a minute
	reply, err := fetch[struct {
		State PowerState `json:"state"`
	}](ctx, s.client, call)
	return reply.State, err
}

// PowerParameters are a machine's power settings, under MAAS's own names.
type PowerParameters struct {
	// Values holds those known to be harmless. A list is joined with commas.
	Values map[string]string
	// Secrets holds all others.
	Secrets map[string]rackwright.Secret
}

var harmlessPowerParameters = []string{
	"certificate", "cipher_suite_id", "instance_name", "mac_address", "node_id", "power_address", "power_boot_type",
	"power_driver", "power_id", "power_port", "power_protocol", "power_token_name", "power_user", "power_uuid",
	"power_verify_ssl", "power_vm_name", "privilege_level", "project", "workaround_flags",
}

// PowerParameters returns a machine's power settings. It needs an admin key.
func (s *MachineService) PowerParameters(ctx context.Context, systemID string) (PowerParameters, error) {
	call := get("read the power parameters of machine "+systemID, "machines", systemID).op("power_parameters")
	reply, err := fetch[map[string]jsontext.Value](ctx, s.client, call)
	if err != nil {
		return PowerParameters{}, err
	}
	result := PowerParameters{Values: powerValues{}, Secrets: powerSecrets{}}
	for name, value := range reply {
		if slices.Contains(harmlessPowerParameters, name) {
			result.Values[name] = asText(value)
		} else {
			result.Secrets[name] = rackwright.NewSecret(asText(value))
		}
	}
	return result, nil
}

func asText(value jsontext.Value) string {
	var text string
	var list []string
	switch {
	case json.Unmarshal(value, &text, lenient) == nil:
		return text
	case json.Unmarshal(value, &list, lenient) == nil:
		return strings.Join(list, ",")
	}
	return string(value)
}
