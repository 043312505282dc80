package openstack

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
)

const (
	maxPort        = 65535
	protocolAny    = -1 // 0 is a protocol of its own
	protocolICMP   = 1
	protocolICMPv6 = 58
	echoRequest    = 8
	echoRequestV6  = 128
)

// protocolNumbers holds the names that Neutron accepts.
var protocolNumbers = map[string]int{
	"": protocolAny, "any": protocolAny, "hopopt": 0, "icmp": protocolICMP, "igmp": 2, "ipip": 4, "tcp": 6, "egp": 8, "udp": 17,
	"dccp": 33, "ipv6-encap": 41, "ipv6-route": 43, "ipv6-frag": 44, "rsvp": 46, "gre": 47, "esp": 50, "ah": 51,
	"ipv6-icmp": protocolICMPv6, "icmpv6": protocolICMPv6, "ipv6-nonxt": 59, "ipv6-opts": 60, "ospf": 89, "vrrp": 112,
	"pgm": 113, "sctp": 132, "udplite": 136,
}

var protocolNames = map[int]string{protocolAny: "", protocolICMP: "icmp", 6: "tcp", 17: "udp", protocolICMPv6: "ipv6-icmp", 132: "sctp"}

func protocolNumber(name string) (int, bool) {
	if number, ok := protocolNumbers[name]; ok {
		return number, true
	}
	number, err := strconv.ParseUint(name, 10, 8)
	return int(number), err == nil
}

func hasPorts(protocol int) bool {
	return protocol == 6 || protocol == 17 || protocol == 33 || protocol == 132 || protocol == 136
}

// permit is one ingress rule. In normal form, two are == exactly when they
// admit the same packets by the same kind of source.
type permit struct {
	ipv6     bool
	protocol int
	ports    portRange // for ICMP, the type and the code
	source   netip.Prefix
	group    string
	// foreign holds what no Rule can express, so that it matches none.
	foreign string
}

func (p permit) normal() permit {
	if p.source = p.source.Masked(); p.source.Bits() <= 0 {
		p.source = netip.Prefix{}
	}
	if p.ports == (portRange{1, maxPort}) {
		p.ports = portRange{}
	}
	if p.ipv6 && p.protocol == protocolICMP {
		p.protocol = protocolICMPv6
	}
	return p
}

// storedRule is a rule as Neutron lists it. Unlike gophercloud's type, it tells
// an ICMP type of 0 from none.
type storedRule struct {
	ID           string `json:"id"`
	Direction    string `json:"direction"`
	EtherType    string `json:"ethertype"`
	Protocol     string `json:"protocol"`
	Min          *int   `json:"port_range_min"`
	Max          *int   `json:"port_range_max"`
	Prefix       string `json:"remote_ip_prefix"`
	Group        string `json:"remote_group_id"`
	AddressGroup string `json:"remote_address_group_id"`
}

func (r storedRule) permit() permit {
	p := permit{ipv6: r.EtherType == string(rules.EtherType6), group: r.Group}
	var known bool
	if p.protocol, known = protocolNumber(strings.ToLower(r.Protocol)); !known {
		p.foreign += " protocol " + r.Protocol
	}
	if r.Min != nil {
		p.ports.first = *r.Min
	}
	if r.Max != nil {
		p.ports.last = *r.Max
	}
	if r.Min != nil && *r.Min == 0 || r.Max != nil && *r.Max == 0 {
		p.foreign += " type or code 0"
	}
	if r.AddressGroup != "" {
		p.foreign += " address group " + r.AddressGroup
	}
	if address, err := netip.ParseAddr(r.Prefix); err == nil {
		p.source = netip.PrefixFrom(address, address.BitLen())
	} else if p.source, err = netip.ParsePrefix(r.Prefix); err != nil && r.Prefix != "" {
		p.foreign += " source " + r.Prefix
	}
	return p.normal()
}

func (p permit) protocolName() string {
	if name, ok := protocolNames[p.protocol]; ok {
		return name
	}
	return strconv.Itoa(p.protocol)
}

func (p permit) prefix() string {
	switch {
	case p.group != "":
		return ""
	case p.source.IsValid():
		return p.source.String()
	case p.ipv6:
		return "::/0"
	}
	return "0.0.0.0/0"
}

func (p permit) createOpts(groupID, description string) rules.CreateOpts {
	options := rules.CreateOpts{
		SecGroupID: groupID, Description: description, Direction: rules.DirIngress, EtherType: rules.EtherType4,
		Protocol: rules.RuleProtocol(p.protocolName()), PortRangeMin: p.ports.first, PortRangeMax: p.ports.last,
		RemoteIPPrefix: p.prefix(), RemoteGroupID: p.group,
	}
	if p.ipv6 {
		options.EtherType = rules.EtherType6
	}
	return options
}

// describe gives the permit as in "tcp 2379-2380 from 10.0.0.0/24".
func (p permit) describe(groupName func(id string) string) string {
	text := cmp.Or(p.protocolName(), string(AnyProtocol))
	switch {
	case p.ports == portRange{}:
	case !hasPorts(p.protocol) && p.ports.last != 0:
		text += fmt.Sprintf(" type %d code %d", p.ports.first, p.ports.last)
	case !hasPorts(p.protocol):
		text += fmt.Sprintf(" type %d", p.ports.first)
	default:
		text += " " + p.ports.String()
	}
	switch {
	case p.group == "":
		text += " from " + p.prefix()
	case p.ipv6:
		text += " from group " + groupName(p.group) + " over IPv6"
	default:
		text += " from group " + groupName(p.group)
	}
	if p.foreign != "" {
		text += " with" + p.foreign
	}
	return text
}

// rule is the inverse of SecurityGroup.permits.
func (p permit) rule(groupName func(id string) string) (_ Rule, ok bool) {
	rule := Rule{Protocol: Protocol(cmp.Or(p.protocolName(), string(AnyProtocol)))}
	switch {
	case hasPorts(p.protocol):
		rule.Ports = p.ports.String()
	case p.ports != portRange{}:
		rule.Protocol = Ping
	}
	if p.group != "" {
		rule.FromGroups = []string{groupName(p.group)}
	} else if source, err := netip.ParsePrefix(p.prefix()); err == nil {
		rule.From = []netip.Prefix{source}
	}
	same := SecurityGroup{Rules: []Rule{rule}}.permits(func(string) string { return p.group })
	return rule, slices.Equal(same, []permit{p})
}
