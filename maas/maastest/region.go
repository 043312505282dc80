package maastest

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
)

// region is all state. The server's lock guards it.
type region struct {
	config Config
	server *Server

	// The indexes keep a request's cost independent of the number of machines.
	byID, byHostname, byMAC map[string]*machine
	byAgent                 map[string]map[*machine]bool

	users        map[string]user // by consumer key
	nonces       map[string]bool
	zones, pools *names
	tags         []*tag
	vmHosts      []*vmHost
	fabrics      []*fabric
	subnets      []*subnet
	ipRanges     []*ipRange
	dooms        []doom

	lastIDs         map[string]int
	recordsReturned int
}

func newRegion(config Config, server *Server) *region {
	r := &region{
		config: config, server: server,
		byID: map[string]*machine{}, byHostname: map[string]*machine{}, byMAC: map[string]*machine{}, byAgent: map[string]map[*machine]bool{},
		users: map[string]user{}, nonces: map[string]bool{}, lastIDs: map[string]int{"fabric": -1, "vlan": 5000},
		zones: &names{firstID: 1, list: []string{"default"}}, pools: &names{list: []string{"default"}},
	}
	lab := r.addSubnet("lab", netip.MustParsePrefix("10.20.0.0/16"), r.addFabric("", "").vlans[0])
	lab.gateway, lab.vlan.dhcp, lab.vlan.rack = netip.MustParseAddr("10.20.0.1"), true, "rack01"
	return r
}

func (r *region) nextID(kind string) int {
	r.lastIDs[kind]++
	return r.lastIDs[kind]
}

// names holds the zones or the pools. Ids follow from the order.
type names struct {
	firstID int
	list    []string
}

func (n *names) has(name string) bool { return slices.Contains(n.list, name) }
func (n *names) id(name string) int   { return n.firstID + slices.Index(n.list, name) }

func (n *names) ensure(name string) string {
	if name = cmp.Or(name, "default"); !n.has(name) {
		n.list = append(n.list, name)
	}
	return name
}

type machine struct {
	serial                    int
	id, hostname, description string
	status, previous          maas.Status
	owner, agent              string
	annotations               map[string]string
	locked                    bool
	tags                      []string
	zone, pool                string

	architecture     string
	cores, memoryMiB int
	disks            []disk
	layout           string
	nics             []*nic
	powerType        string
	powerParameters  map[string]rackwright.Secret
	poweredOn        bool

	host *vmHost
	// dynamic marks a VM that an allocation composed, which a release deletes.
	dynamic      bool
	commissioned bool

	series, kernel, minKernel string
	ephemeral                 bool
	userData                  rackwright.Secret
	deployments, erasures     int

	events []event
	// epoch changes with the status, which cancels work scheduled before.
	epoch      int
	onSwitchOn func()
}

type disk struct{ id, sizeGB int }

func (m *machine) manual() bool { return m.powerType == "manual" }

func (m *machine) visibleTo(user string) bool {
	return user == Admin || m.owner == "" || m.owner == user
}

// addMachine adds a New machine with the spec's hardware and names.
func (r *region) addMachine(spec MachineSpec) *machine {
	m := &machine{
		serial: r.nextID("machine"), id: spec.SystemID, annotations: map[string]string{},
		tags: append([]string{}, spec.Tags...), zone: r.zones.ensure(spec.Zone), pool: r.pools.ensure(spec.Pool),
		architecture: cmp.Or(spec.Architecture, "amd64"), cores: spec.Cores, memoryMiB: spec.MemoryMiB,
		powerType: cmp.Or(string(spec.PowerType), "ipmi"), layout: "flat",
	}
	if !strings.Contains(m.architecture, "/") {
		m.architecture += "/generic"
	}
	for m.id == "" || r.byID[m.id] != nil {
		m.id = systemID(r.nextID("system-id"))
	}
	r.byID[m.id] = m
	r.rename(m, cmp.Or(spec.Hostname, "node-"+m.id))
	r.ensureTags(m.tags)
	for _, size := range spec.DisksGB {
		m.disks = append(m.disks, disk{r.nextID("disk"), size})
	}
	r.addNICs(m, spec.MACs, spec.Addresses)
	return m
}

// systemID scatters serial numbers over MAAS's alphabet, the same way on every run.
func systemID(serial int) string {
	const alphabet = "34678abcdefghkmnpqrstwxy"
	const space, step = 24 * 24 * 24 * 24 * 24 * 24, 118_100_011
	id := make([]byte, 6)
	for i, n := 0, int64(serial)*step%space; i < len(id); i, n = i+1, n/24 {
		id[i] = alphabet[n%24]
	}
	return string(id)
}

func (r *region) rename(m *machine, hostname string) {
	delete(r.byHostname, m.hostname)
	m.hostname, r.byHostname[hostname] = hostname, m
}

func (r *region) setAgent(m *machine, agent string) {
	if delete(r.byAgent[m.agent], m); len(r.byAgent[m.agent]) == 0 {
		delete(r.byAgent, m.agent)
	}
	if m.agent = agent; agent == "" {
		return
	}
	if r.byAgent[agent] == nil {
		r.byAgent[agent] = map[*machine]bool{}
	}
	r.byAgent[agent][m] = true
}

func (r *region) remove(m *machine) {
	m.epoch++
	r.setAgent(m, "")
	delete(r.byID, m.id)
	delete(r.byHostname, m.hostname)
	for _, n := range m.nics {
		delete(r.byMAC, n.mac)
		n.dropLinks()
	}
	if m.host != nil {
		m.host.account(m, -1)
	}
}

func (r *region) lookUp(idOrHostname string) *machine {
	return cmp.Or(r.byID[idOrHostname], r.byHostname[idOrHostname])
}

func (r *region) all() []*machine { return inOrder(slices.Collect(maps.Values(r.byID))) }

func inOrder(machines []*machine) []*machine {
	slices.SortFunc(machines, func(a, b *machine) int { return cmp.Compare(a.serial, b.serial) })
	return slices.Compact(machines)
}

// mapSlice never returns nil, which JSON would show as null.
func mapSlice[T, U any](values []T, convert func(T) U) []U {
	converted := make([]U, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
}

func find[T any](values []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(values, matches); i >= 0 {
		return values[i]
	}
	return nil
}

func without[T comparable](values []T, unwanted T) []T {
	return slices.DeleteFunc(values, func(value T) bool { return value == unwanted })
}

func uri(format string, args ...any) string { return apiRoot + fmt.Sprintf(format, args...) }
