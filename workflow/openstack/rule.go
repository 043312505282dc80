package openstack

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright/internal/input"
)

// SecurityGroup declares all the traffic that a group lets in. Outgoing traffic
// keeps the cloud's default, which allows all.
type SecurityGroup struct {
	Name  string
	Rules []Rule
}

// Rule lets traffic in to some ports from some sources. It has no default
// source: open a port to the world with From: [Anywhere]().
type Rule struct {
	// Protocol defaults to TCP.
	Protocol Protocol
	// Ports is a list of ports and ranges, such as "80, 443" or "2379-2380". It is
	// required for TCP, UDP and SCTP, where "all" means every port.
	Ports string
	// From lists source networks.
	From []netip.Prefix
	// FromGroups admits the IPv4 traffic of groups' members. Each is the name of a
	// group that is declared with this one, or the name or id of an existing group.
	FromGroups []string
}

// Protocol is one of the constants, another name that Neutron knows, such as
// "vrrp", or an IP protocol number in decimal.
type Protocol string

// The common protocols.
const (
	TCP  Protocol = "tcp"
	UDP  Protocol = "udp"
	SCTP Protocol = "sctp"
	// ICMP is every ICMP message, and Ping only the echo request. For an IPv6
	// source they mean ICMPv6.
	ICMP Protocol = "icmp"
	Ping Protocol = "ping"
	// AnyProtocol is all traffic.
	AnyProtocol Protocol = "any"
)

// Anywhere returns the networks that hold every IPv4 and every IPv6 address.
func Anywhere() []netip.Prefix {
	return []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0), netip.PrefixFrom(netip.IPv6Unspecified(), 0)}
}

// Validate reports every problem that can be seen without the cloud.
func (g SecurityGroup) Validate() error {
	var problems input.Problems
	switch {
	case g.Name == "" || g.Name != strings.TrimSpace(g.Name) || len([]rune(g.Name)) > 255 || hasControl(g.Name):
		problems.Addf("Name", "%q is not 1 to 255 printable characters with no space at the ends", g.Name)
	case strings.EqualFold(g.Name, "default"):
		problems.Addf("Name", "%q is reserved for the project's own group; choose another", g.Name)
	}
	for i, rule := range g.Rules {
		problems.Add(fmt.Sprintf("Rules[%d]", i), rule.Validate())
	}
	return problems.Err(system, "validate security group")
}

func hasControl(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
}

// Validate reports every problem that can be seen without the cloud.
func (r Rule) Validate() error {
	var problems input.Problems
	_, _, err := r.services()
	problems.Add("", err)
	if len(r.From)+len(r.FromGroups) == 0 {
		problems.Addf("From", "is empty; name the sources in From or FromGroups, or use Anywhere()")
	}
	checkSources("From", r.From, &problems)
	if slices.Contains(r.FromGroups, "") {
		problems.Addf("FromGroups", "holds an empty name")
	}
	return problems.Err(system, "validate rule")
}

// checkSources refuses the networks that Neutron takes in an unintended sense.
func checkSources(field string, sources []netip.Prefix, problems *input.Problems) {
	for _, source := range sources {
		switch {
		case !source.IsValid():
			problems.Addf(field, "holds an unset prefix")
		case source.Addr().Is4In6():
			problems.Addf(field, "%v is IPv4 in IPv6 notation, which matches no packet; write it as IPv4", source)
		case source.Addr().IsUnspecified() && source.IsSingleIP():
			problems.Addf(field, "%v admits nobody; use Anywhere() to admit all", source)
		case source != source.Masked():
			problems.Addf(field, "%v has host bits set; write %v for the network or %v for the one host",
				source, source.Masked(), netip.PrefixFrom(source.Addr(), source.Addr().BitLen()))
		}
	}
}

type portRange struct{ first, last int }

func (r portRange) String() string {
	switch {
	case r == portRange{}:
		return "all"
	case r.first == r.last:
		return strconv.Itoa(r.first)
	}
	return fmt.Sprintf("%d-%d", r.first, r.last)
}

// services returns the protocol number and the port ranges: at least one, where
// the zero range means no limit.
func (r Rule) services() (protocol int, ranges []portRange, _ error) {
	var problems input.Problems
	name := strings.ToLower(input.Value(string(cmp.Or(r.Protocol, TCP))))
	protocol, known := protocolNumber(name)
	ports := input.Value(r.Ports)
	switch {
	case name == string(Ping):
		protocol, ranges = protocolICMP, []portRange{{first: echoRequest}}
	case !known:
		problems.Addf("Protocol", `%q is not a protocol; use "tcp", "udp", "icmp", "ping", "any" or a number up to 255`, r.Protocol)
		return 0, nil, problems.Err("", "")
	case hasPorts(protocol):
		ranges, err := parsePorts(ports)
		problems.Add("Ports", err)
		return protocol, ranges, problems.Err("", "")
	default:
		ranges = []portRange{{}}
	}
	if ports != "" {
		problems.Addf("Ports", "must be empty, since the protocol %q has none", name)
	}
	return protocol, ranges, problems.Err("", "")
}

var portsItem = regexp.MustCompile(`^(\d{1,5})(?:\s*[-:–]\s*(\d{1,5}))?$`)

func parsePorts(text string) ([]portRange, error) {
	if strings.EqualFold(text, "all") {
		return []portRange{{}}, nil
	}
	var ranges []portRange
	for item := range strings.SplitSeq(text, ",") {
		match := portsItem.FindStringSubmatch(strings.TrimSpace(item))
		if match == nil {
			return nil, fmt.Errorf(`%q is not a list of ports; write it like "80, 443", "2379-2380" or "all"`, text)
		}
		first, _ := strconv.Atoi(match[1])
		last, _ := strconv.Atoi(cmp.Or(match[2], match[1]))
		if first < 1 || last > maxPort || first > last {
			return nil, fmt.Errorf("%q is not a port or a rising range from 1 to %d", match[0], maxPort)
		}
		ranges = append(ranges, portRange{first, last})
	}
	return ranges, nil
}

// permits expands valid rules, without duplicates. groupID resolves FromGroups.
func (g SecurityGroup) permits(groupID func(reference string) string) []permit {
	var all []permit
	seen := map[permit]bool{}
	add := func(p permit) {
		if p = p.normal(); !seen[p] {
			seen[p], all = true, append(all, p)
		}
	}
	for _, rule := range g.Rules {
		protocol, ranges, _ := rule.services()
		for _, ports := range ranges {
			for _, source := range rule.From {
				p := permit{ipv6: source.Addr().Is6(), protocol: protocol, ports: ports, source: source}
				if p.ipv6 && protocol == protocolICMP && ports.first == echoRequest {
					p.ports.first = echoRequestV6
				}
				add(p)
			}
			for _, reference := range rule.FromGroups {
				add(permit{protocol: protocol, ports: ports, group: groupID(reference)})
			}
		}
	}
	return all
}
