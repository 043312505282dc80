package maastest

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/rackwright/rackwright/maas"
)

func (r *region) listMachines(c *call) (any, error) {
	machines, err := r.matching(c.user, c.query, listConstraints)
	return mapSlice(machines, r.record), err
}

func (r *region) readMachine(_ *call, m *machine) (any, error) { return r.record(m), nil }

func (r *region) deleteMachine(_ *call, m *machine) (any, error) {
	r.remove(m)
	return nil, nil
}

func (r *region) createMachine(c *call) (any, error) {
	problems := required(c.form, "architecture", "mac_addresses")
	r.checkNames(c.form, nil, problems)
	if architecture := c.form.Get("architecture"); architecture != "" && !isKnownArchitecture(architecture) {
		problems.add("architecture", "'%s' is not a valid architecture.", architecture)
	}
	macs := mapSlice(c.form["mac_addresses"], strings.ToLower)
	for _, mac := range macs {
		if _, err := net.ParseMAC(mac); err != nil {
			problems.add("mac_addresses", "'%s' is not a valid MAC address.", mac)
		} else if other := r.byMAC[mac]; other != nil {
			problems.add("mac_addresses", "MAC address %s already in use on %s.", mac, other.hostname)
		}
	}
	driver := cmp.Or(c.form.Get("power_type"), "manual")
	parameters := readPower(c.form, driver, nil, problems)
	if len(problems) > 0 {
		return nil, problems
	}
	m := r.addMachine(MachineSpec{
		Hostname: c.form.Get("hostname"), Architecture: c.form.Get("architecture"), MACs: macs,
		PowerType: maas.PowerType(driver), Zone: c.form.Get("zone"), Pool: c.form.Get("pool"),
	})
	m.description, m.powerParameters = c.form.Get("description"), parameters
	if c.user == Admin && isTrue(cmp.Or(c.form.Get("commission"), "true")) {
		r.startCommissioning(m, c.user)
	}
	return r.record(m), nil
}

var validHostname = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$`)

// checkNames checks the fields that creating and updating share.
func (r *region) checkNames(form url.Values, m *machine, problems fieldErrors) {
	if hostname := form.Get("hostname"); hostname != "" && !validHostname.MatchString(hostname) {
		problems.add("hostname", "Host label cannot contain these characters, or be this long: %q.", hostname)
	} else if other := r.byHostname[hostname]; other != nil && other != m {
		problems.add("hostname", "Node with this Hostname already exists.")
	}
	for field, known := range map[string][]string{"zone": r.zones.list, "pool": r.pools.list, "domain": {domain}} {
		if form.Has(field) && !slices.Contains(known, form.Get(field)) {
			problems.badChoice(field, form.Get(field))
		}
	}
}

func (r *region) updateMachine(c *call, m *machine) (any, error) {
	problems := fieldErrors{}
	r.checkNames(c.form, m, problems)
	driver, parameters := m.powerType, m.powerParameters
	if c.form.Has("power_type") {
		driver = c.form.Get("power_type")
		parameters = readPower(c.form, driver, parameters, problems)
	}
	if len(problems) > 0 {
		return nil, problems
	}
	m.powerType, m.powerParameters = driver, parameters
	r.rename(m, cmp.Or(c.form.Get("hostname"), m.hostname))
	assign(c.form, map[string]*string{"zone": &m.zone, "pool": &m.pool, "description": &m.description, "min_hwe_kernel": &m.minKernel})
	return r.record(m), nil
}

// assign sets the targets whose fields the form has.
func assign(form url.Values, targets map[string]*string) {
	for field, target := range targets {
		if form.Has(field) {
			*target = form.Get(field)
		}
	}
}

func (r *region) setStorageLayout(c *call, m *machine) (any, error) {
	if m.status != maas.StatusReady {
		return nil, conflict("Cannot change the storage layout on a machine that is not Ready.")
	}
	problems := required(c.form, "storage_layout")
	layout := c.form.Get("storage_layout")
	if !oneOf(layout, "", "flat", "lvm", "bcache", "vmfs6", "vmfs7", "custom", "blank") {
		problems.badChoice("storage_layout", layout)
	}
	root := slices.IndexFunc(m.disks, func(d disk) bool { return !c.form.Has("root_device") || number(c.form.Get("root_device")) == d.id })
	if root < 0 {
		problems.badChoice("root_device", c.form.Get("root_device"))
	}
	if len(problems) > 0 {
		return nil, problems
	}
	m.layout, m.disks[0], m.disks[root] = layout, m.disks[root], m.disks[0]
	return r.record(m), nil
}
