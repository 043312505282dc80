package maastest

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

type subnet struct {
	id                int
	name, description string
	cidr              netip.Prefix
	gateway           netip.Addr
	dnsServers        []string
	vlan              *vlan
	ranges            []*ipRange
	used              map[netip.Addr]bool
	// cursor is at or below the lowest free address.
	cursor netip.Addr
}

type ipRange struct {
	id                  int
	kind, comment, user string
	start, end          netip.Addr
	subnet              *subnet
}

func (i *ipRange) contains(address netip.Addr) bool {
	return !address.Less(i.start) && !i.end.Less(address)
}

func (r *region) addSubnet(name string, cidr netip.Prefix, v *vlan) *subnet {
	s := &subnet{id: r.nextID("subnet"), name: cmp.Or(name, cidr.String()), cidr: cidr, vlan: v, used: map[netip.Addr]bool{}}
	r.subnets = append(r.subnets, s)
	return s
}

func (r *region) subnetByID(id string) *subnet {
	return find(r.subnets, func(s *subnet) bool { return strconv.Itoa(s.id) == id })
}

func (r *region) subnetHolding(address netip.Addr) *subnet {
	return find(r.subnets, func(s *subnet) bool { return s.cidr.Contains(address) })
}

// free returns the lowest free address, or the zero one.
func (s *subnet) free() netip.Addr {
	for s.cursor = cmp.Or(s.cursor, s.cidr.Addr().Next()); s.cidr.Contains(s.cursor.Next()); s.cursor = s.cursor.Next() {
		if reserved := find(s.ranges, func(i *ipRange) bool { return i.contains(s.cursor) }); reserved != nil {
			s.cursor = reserved.end
		} else if s.cursor != s.gateway && !s.used[s.cursor] {
			return s.cursor
		}
	}
	return netip.Addr{}
}

func (s *subnet) giveBack(address netip.Addr) {
	if delete(s.used, address); address.Less(s.cursor) {
		s.cursor = address
	}
}

func (r *region) listSubnets(*call) (any, error) { return mapSlice(r.subnets, (*subnet).wire), nil }

func (r *region) createSubnet(c *call) (any, error) {
	problems := fieldErrors{}
	cidr, err := netip.ParsePrefix(c.form.Get("cidr"))
	if err != nil {
		problems.add("cidr", "Required format: <network>/<prefixlen>.")
	} else if slices.ContainsFunc(r.subnets, func(s *subnet) bool { return s.cidr == cidr }) {
		problems.add("cidr", "Subnet with this Cidr already exists.")
	}
	v := r.vlanByID(cmp.Or(c.form.Get("vlan"), strconv.Itoa(r.defaultVLAN().id)))
	if v == nil {
		problems.badChoice("vlan", c.form.Get("vlan"))
	}
	if len(problems) > 0 {
		return nil, problems
	}
	s := r.addSubnet(c.form.Get("name"), cidr, v)
	s.gateway, _ = netip.ParseAddr(c.form.Get("gateway_ip"))
	s.description, s.dnsServers = c.form.Get("description"), strings.Fields(strings.ReplaceAll(c.form.Get("dns_servers"), ",", " "))
	return s.wire(), nil
}

func (r *region) deleteSubnet(c *call) (any, error) {
	s := r.subnetByID(c.ids[0])
	if s == nil {
		return nil, notFound("Subnet")
	}
	r.subnets = without(r.subnets, s)
	r.ipRanges = slices.DeleteFunc(r.ipRanges, func(i *ipRange) bool { return i.subnet == s })
	for n := range r.allNICs {
		n.links = slices.DeleteFunc(n.links, func(l *link) bool { return l.subnet == s })
	}
	return nil, nil
}

func onIPRange(handle objectHandler[ipRange]) handler {
	return on("IPRange", func(r *region, c *call) *ipRange {
		return find(r.ipRanges, func(i *ipRange) bool { return strconv.Itoa(i.id) == c.ids[0] })
	}, handle)
}

func (r *region) listIPRanges(*call) (any, error)            { return mapSlice(r.ipRanges, (*ipRange).wire), nil }
func (*region) readIPRange(_ *call, i *ipRange) (any, error) { return i.wire(), nil }

func (r *region) createIPRange(c *call) (any, error) {
	i := &ipRange{kind: c.form.Get("type"), comment: c.form.Get("comment"), user: c.user}
	i.start, _ = netip.ParseAddr(c.form.Get("start_ip"))
	i.end, _ = netip.ParseAddr(c.form.Get("end_ip"))
	i.subnet = r.subnetHolding(i.start)
	switch {
	case i.kind == "dynamic" && c.user != Admin:
		return nil, errForbidden
	case !oneOf(i.kind, "dynamic", "reserved"):
		return nil, badField("type", notAChoice, i.kind)
	case i.subnet == nil:
		return nil, badField("subnet", "This field is required.")
	case !i.subnet.cidr.Contains(i.end) || i.end.Less(i.start):
		return nil, badField("end_ip", "End IP address must be within subnet: %v.", i.subnet.cidr)
	case slices.ContainsFunc(i.subnet.ranges, func(other *ipRange) bool { return other.contains(i.start) || i.contains(other.start) }):
		return nil, badField("start_ip", "Requested %s range conflicts with an existing range.", i.kind)
	}
	i.id = r.nextID("ip-range")
	r.ipRanges, i.subnet.ranges = append(r.ipRanges, i), append(i.subnet.ranges, i)
	return i.wire(), nil
}

func (r *region) deleteIPRange(c *call, i *ipRange) (any, error) {
	if c.user != Admin && c.user != i.user {
		return nil, errForbidden
	}
	r.ipRanges, i.subnet.ranges, i.subnet.cursor = without(r.ipRanges, i), without(i.subnet.ranges, i), netip.Addr{}
	return nil, nil
}

type wireSubnet struct {
	ID              int          `json:"id"`
	Name            string       `json:"name"`
	Description     string       `json:"description"`
	CIDR            netip.Prefix `json:"cidr"`
	VLAN            wireVLAN     `json:"vlan"`
	Gateway         *netip.Addr  `json:"gateway_ip"`
	DNSServers      []string     `json:"dns_servers"`
	RDNSMode        int          `json:"rdns_mode"`
	AllowDNS        bool         `json:"allow_dns"`
	AllowProxy      bool         `json:"allow_proxy"`
	ActiveDiscovery bool         `json:"active_discovery"`
	Managed         bool         `json:"managed"`
	DisabledBoot    empty        `json:"disabled_boot_architectures"`
	Space           string       `json:"space"`
	URI             string       `json:"resource_uri"`
}

func (s *subnet) wire() *wireSubnet {
	if s == nil {
		return nil
	}
	v := s.vlan.wire()
	return &wireSubnet{
		ID: s.id, Name: s.name, Description: s.description, CIDR: s.cidr, VLAN: v, Gateway: orNull(s.gateway),
		DNSServers: append([]string{}, s.dnsServers...), RDNSMode: 2, AllowDNS: true, AllowProxy: true, Managed: true,
		Space: v.Space, URI: uri("subnets/%d/", s.id),
	}
}

type wireIPRange struct {
	ID      int         `json:"id"`
	Type    string      `json:"type"`
	Start   netip.Addr  `json:"start_ip"`
	End     netip.Addr  `json:"end_ip"`
	Comment string      `json:"comment"`
	User    wireUser    `json:"user"`
	Subnet  *wireSubnet `json:"subnet"`
	URI     string      `json:"resource_uri"`
}

func (i *ipRange) wire() wireIPRange {
	return wireIPRange{i.id, i.kind, i.start, i.end, i.comment, wireUserOf(i.user), i.subnet.wire(), uri("ipranges/%d/", i.id)}
}
