package maastest

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

type link struct {
	id      int
	mode    string
	subnet  *subnet
	address netip.Addr
}

func (l *link) take(address netip.Addr) {
	if l.address = address; address.IsValid() {
		l.subnet.used[address] = true
	}
}

func (l *link) giveBack() {
	if l.address.IsValid() {
		l.subnet.giveBack(l.address)
		l.address = netip.Addr{}
	}
}

func (n *nic) dropLinks() {
	for _, l := range n.links {
		l.giveBack()
	}
	n.links = nil
}

// addNICs gives a new machine its interfaces, and links the first.
func (r *region) addNICs(m *machine, macs []string, addresses []netip.Addr) {
	for len(macs) == 0 {
		serial := r.nextID("mac")
		if mac := fmt.Sprintf("52:54:01:%02x:%02x:%02x", serial>>16&0xff, serial>>8&0xff, serial&0xff); r.byMAC[mac] == nil {
			macs = []string{mac}
		}
	}
	for i, mac := range macs {
		m.nics = append(m.nics, &nic{id: r.nextID("nic"), name: fmt.Sprint("eno", i+1), kind: "physical", mac: mac, vlan: r.defaultVLAN()})
		r.byMAC[mac] = m
	}
	first := m.nics[0]
	for _, address := range addresses {
		l := &link{id: r.nextID("link"), mode: "static", subnet: r.subnetHolding(address)}
		if l.subnet == nil {
			l.subnet = r.addSubnet("", netip.PrefixFrom(address, min(64, address.BitLen()-8)).Masked(), r.defaultVLAN())
		}
		l.take(address)
		first.links = append(first.links, l)
	}
	if len(addresses) == 0 && len(r.subnets) > 0 {
		first.links = []*link{{id: r.nextID("link"), mode: "auto", subnet: r.subnets[0]}}
	}
}

func (m *machine) links() []*link {
	var links []*link
	for _, n := range m.nics {
		links = append(links, n.links...)
	}
	return links
}

func (m *machine) addresses() []netip.Addr {
	return without(mapSlice(m.links(), func(l *link) netip.Addr { return l.address }), netip.Addr{})
}

func (l *link) needsAddress() bool { return l.mode == "auto" && !l.address.IsValid() }

func (m *machine) addressesAvailable() bool {
	return !slices.ContainsFunc(m.links(), func(l *link) bool { return l.needsAddress() && !l.subnet.free().IsValid() })
}

func (m *machine) assignAddresses() {
	for _, l := range m.links() {
		if l.needsAddress() {
			l.take(l.subnet.free())
		}
	}
}

// resetNetwork undoes what lasts only as long as an allocation.
func (m *machine) resetNetwork() {
	for _, n := range slices.Clone(m.nics) {
		if n.acquired {
			n.parents[0].links, n.links = n.links, nil
			m.removeNIC(n)
		}
	}
	for _, l := range m.links() {
		if l.mode == "auto" {
			l.giveBack()
		}
	}
}

func (r *region) linkSubnet(c *call, m *machine, n *nic) (any, error) {
	l := &link{mode: strings.ToLower(c.form.Get("mode")), subnet: r.subnetByID(c.form.Get("subnet"))}
	address, _ := netip.ParseAddr(c.form.Get("ip_address"))
	if problems := l.check(c, m, n, address); len(problems) > 0 {
		return nil, problems
	}
	if l.mode == "static" {
		if !address.IsValid() {
			address = l.subnet.free()
		}
		if !address.IsValid() {
			return nil, refuse(http.StatusServiceUnavailable, "No more IPs available in subnet: %v.", l.subnet.cidr)
		} else if l.subnet.used[address] {
			return nil, refuse(http.StatusNotFound, "IP address is already in use.")
		}
		l.take(address)
	}
	l.id = r.nextID("link")
	n.links = append(slices.DeleteFunc(n.links, func(old *link) bool { return old.mode == "link_up" }), l)
	return m.wireNIC(n), nil
}

func (l *link) check(c *call, m *machine, n *nic, address netip.Addr) fieldErrors {
	problems := fieldErrors{}
	hasLink := func(modes ...string) bool {
		return slices.ContainsFunc(n.links, func(old *link) bool { return oneOf(old.mode, modes...) })
	}
	switch bond := m.childOf(n, "bond"); {
	case bond != nil:
		problems.add("bond", "Cannot link interface(%s) when interface is in a bond(%s).", n.name, bond.name)
	case !oneOf(l.mode, "auto", "dhcp", "static", "link_up"):
		problems.badChoice("mode", l.mode)
	case c.form.Has("subnet") && (l.subnet == nil || l.subnet.vlan != n.vlan):
		problems.badChoice("subnet", c.form.Get("subnet"))
	case l.subnet == nil && oneOf(l.mode, "auto", "static"):
		problems.add("subnet", "This field is required.")
	case l.mode == "static" && address.IsValid() && !l.subnet.cidr.Contains(address):
		problems.add("ip_address", "IP address is not in the given subnet '%v'.", l.subnet.cidr)
	case l.mode == "dhcp" && hasLink("dhcp"):
		problems.add("mode", "Interface is already set to DHCP.")
	case l.mode == "link_up" && hasLink("auto", "dhcp", "static"):
		problems.add("mode", "Cannot configure interface to link up (with no IP address) while other links are already configured.")
	case isTrue(c.form.Get("default_gateway")) && (l.subnet == nil || !l.subnet.gateway.IsValid()):
		problems.add("default_gateway", "Cannot set as default gateway because the subnet doesn't provide a gateway IP address.")
	}
	return problems
}

func (*region) unlinkSubnet(c *call, m *machine, n *nic) (any, error) {
	l := find(n.links, func(l *link) bool { return strconv.Itoa(l.id) == c.form.Get("id") })
	if l == nil {
		return nil, badField("id", notAChoice, c.form.Get("id"))
	}
	l.giveBack()
	n.links = without(n.links, l)
	return m.wireNIC(n), nil
}
