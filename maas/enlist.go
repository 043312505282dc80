package maas

import (
	"context"
	"maps"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// MachineSpec describes a machine to add to MAAS.
type MachineSpec struct {
	// Hostname has no domain. If it is empty, MAAS makes one up.
	Hostname string
	// Architecture is like "amd64" or "amd64/generic".
	Architecture string
	// MACs lists at least the interface that the machine boots from.
	MACs []string
	// Power says how MAAS switches the machine on and off.
	Power       Power
	Description string
	Zone        string
	Pool        string
	Domain      string
	// SkipCommissioning leaves the machine New. Otherwise an admin's call
	// starts commissioning, which reboots the machine.
	SkipCommissioning bool
}

// Validate reports all that is wrong with the spec, without I/O.
func (s MachineSpec) Validate() error {
	_, err := s.call()
	return err
}

func (s MachineSpec) call() (call, error) {
	var problems input.Problems
	checkHostname(&problems, s.Hostname)
	if s.Architecture == "" {
		problems.Addf("Architecture", `is empty; give one like "amd64"`)
	}
	if len(s.MACs) == 0 {
		problems.Addf("MACs", "is empty; give the MAC address that the machine boots from")
	}
	if s.Power == nil {
		problems.Addf("Power", "is not set; use ManualPower{} if MAAS cannot control the power")
	}
	p := params{}.text("hostname", s.Hostname).text("architecture", s.Architecture).macs("mac_addresses", &problems, "MACs", s.MACs...).
		text("description", s.Description).text("zone", s.Zone).text("pool", s.Pool).text("domain", s.Domain).
		text("commission", strconv.FormatBool(!s.SkipCommissioning))
	secrets := p.power(&problems, s.Power)
	what := strings.TrimSpace("create machine " + s.Hostname)
	return post(what, "machines").with(p).withSecrets(secrets), problems.Err(system, what)
}

// Create adds a machine. A hostname or MAC that is in use is [rackwright.ErrConflict].
func (s *MachineService) Create(ctx context.Context, spec MachineSpec) (Machine, error) {
	call, err := spec.call()
	if err != nil {
		return Machine{}, err
	}
	return s.record(ctx, call)
}

// MachineChange lists changes to a machine. Zero values change nothing.
type MachineChange struct {
	Hostname    string
	Description *string
	Zone        string
	Pool        string
	Domain      string
	MinKernel   *string
	Power       Power
}

// Update changes a machine. It needs an admin key.
func (s *MachineService) Update(ctx context.Context, systemID string, update MachineChange) (Machine, error) {
	var problems input.Problems
	checkHostname(&problems, update.Hostname)
	p := params{}.text("hostname", update.Hostname).optional("description", update.Description).
		text("zone", update.Zone).text("pool", update.Pool).text("domain", update.Domain).optional("min_hwe_kernel", update.MinKernel)
	secrets := p.power(&problems, update.Power)
	what := "update machine " + systemID
	if err := problems.Err(system, what); err != nil {
		return Machine{}, err
	}
	return s.record(ctx, put(what, "machines", systemID).with(p).withSecrets(secrets))
}

// Delete removes a machine from MAAS, whatever its status, and destroys it if
// it is a VM on a VM host. It needs an admin key. If that host cannot be reached,
// MAAS still reports success, and the VM stays there.
func (s *MachineService) Delete(ctx context.Context, systemID string) error {
	call := del("delete machine "+systemID, "machines", systemID)
	call.timeout = vmHostTimeout
	return s.client.send(ctx, call)
}

// CommissionOptions tunes commissioning. The zero value is MAAS's default.
type CommissionOptions struct {
	// EnableSSH leaves the machine running afterwards, to log in to.
	EnableSSH bool
	// SkipBMCConfig, SkipNetworking and SkipStorage keep that configuration as it is.
	SkipBMCConfig  bool
	SkipNetworking bool
	SkipStorage    bool
	// CommissioningScripts and TestingScripts are names or tags of scripts to
	// run. The name "none" runs none.
	CommissioningScripts []string
	TestingScripts       []string
}

// Commission boots a machine to learn its hardware. It needs an admin key.
// Follow it with [MachineService.WaitReady].
func (s *MachineService) Commission(ctx context.Context, systemID string, options CommissionOptions) (Machine, error) {
	p := params{}.flag("enable_ssh", options.EnableSSH).flag("skip_bmc_config", options.SkipBMCConfig).
		flag("skip_networking", options.SkipNetworking).flag("skip_storage", options.SkipStorage).
		text("commissioning_scripts", strings.Join(options.CommissioningScripts, ",")).
		text("testing_scripts", strings.Join(options.TestingScripts, ","))
	return s.record(ctx, action("commission", systemID, "commission").with(p))
}

// power adds the plain power parameters and returns the secret ones.
func (p params) power(problems *input.Problems, power Power) map[string]rackwright.Secret {
	if power == nil {
		return nil
	}
	const prefix = "power_parameters_"
	settings := power.settings()
	if settings.Type == "" {
		problems.Addf("Power.Type", "is empty; name one of MAAS's power types")
	}
	for _, field := range settings.missing {
		problems.Addf("Power."+field, "is required for power type %s", settings.Type)
	}
	p.text("power_type", string(settings.Type))
	for name, value := range settings.Parameters {
		p.text(prefix+name, value)
	}
	secrets := map[string]rackwright.Secret{}
	for name, value := range settings.Secrets {
		secrets[prefix+name] = value
	}
	maps.DeleteFunc(secrets, func(_ string, value rackwright.Secret) bool { return value.IsZero() })
	return secrets
}
