package maastest

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
)

// powerDrivers lists each driver's parameters. A star marks a required one.
var powerDrivers = map[string]string{
	"manual":  "",
	"ipmi":    "power_address* power_user power_pass power_driver power_boot_type cipher_suite_id privilege_level k_g workaround_flags mac_address",
	"redfish": "power_address* power_user* power_pass* node_id",
	"vmware":  "power_address* power_user* power_pass* power_vm_name power_uuid power_port power_protocol",
	"virsh":   "power_address* power_id* power_pass",
	"lxd":     "power_address* instance_name* project password certificate key",
	"proxmox": "power_address* power_user* power_vm_name* power_pass power_token_name power_token_secret power_verify_ssl",
	"amt":     "power_address* power_pass",
	"webhook": "power_on_uri* power_off_uri* power_query_uri* power_user power_pass power_token",
}

// readPower returns the parameters of a driver, starting from those it has.
func readPower(form url.Values, driver string, current map[string]rackwright.Secret, problems fieldErrors) map[string]rackwright.Secret {
	fields, known := powerDrivers[driver]
	if !known {
		problems.badChoice("power_type", driver)
	}
	var object map[string]string
	_ = json.Unmarshal([]byte(form.Get("power_parameters")), &object) // absent, mostly
	parameters := map[string]rackwright.Secret{}
	for field := range strings.FieldsSeq(fields) {
		name, required := strings.CutSuffix(field, "*")
		value := cmp.Or(form.Get("power_parameters_"+name), object[name], current[name].Reveal())
		if parameters[name] = rackwright.NewSecret(value); required && value == "" {
			problems["power_parameters"] = []string{"This field is required."}
		}
	}
	return parameters
}

func (*region) powerParameters(_ *call, m *machine) (any, error) {
	reply := map[string]any{} // the keys depend on the driver
	for name, value := range m.powerParameters {
		if reply[name] = value.Reveal(); name == "workaround_flags" {
			reply[name] = strings.Split(cmp.Or(value.Reveal(), "opensesspriv"), ",")
		}
	}
	return reply, nil
}

func (m *machine) powerState() string {
	switch {
	case m.manual():
		return "unknown"
	case m.poweredOn:
		return "on"
	}
	return "off"
}

func (*region) queryPower(_ *call, m *machine) (any, error) {
	return map[string]string{"state": m.powerState()}, nil
}

func (r *region) powerOn(c *call, m *machine) (any, error) {
	if m.owner == "" {
		return nil, conflict("Can't start node: it hasn't been allocated.")
	}
	if m.status == maas.StatusAllocated {
		m.series = r.defaultSeries()
		return r.install(c, m)
	}
	m.userData, m.poweredOn = decodeUserData(c.form.Get("user_data")), true
	return r.record(m), nil
}

func (r *region) powerOff(_ *call, m *machine) (any, error) {
	if m.manual() {
		return null(nil), nil
	}
	m.poweredOn = false
	return r.record(m), nil
}
