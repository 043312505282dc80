package workflow

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/internal/input"
)

// Validate reports all that is wrong with the bridge, without I/O. Whether a key
// exists depends on the server, so a misspelt one is found by a dry run.
func (b ClusterBridge) Validate() error { return b.problems().Err("", "") }

func (b ClusterBridge) checkIdentity() *input.Problems {
	var problems input.Problems
	problems.Add("", incus.NetworkSpec{Name: b.Name}.Validate())
	if b.Scope != "" {
		checkName(&problems, "Scope", b.Scope)
	}
	return &problems
}

func (b ClusterBridge) problems() *input.Problems {
	problems := b.checkIdentity()
	config := b.given()
	for _, key := range slices.Sorted(maps.Keys(config)) {
		_, secret := b.SecretConfig[key]
		switch {
		case secret && !incus.IsSecretKey(key):
			problems.Addf("SecretConfig["+key+"]", "is not a password, so results would show it; move it to Config")
		case secret && b.Config[key] != "":
			problems.Addf("SecretConfig["+key+"]", "is in Config too; keep one")
		default:
			problems.Add("Config["+key+"]", b.checkSetting(key, config[key]))
		}
	}
	for _, member := range slices.Sorted(maps.Keys(b.MemberConfig)) {
		for _, key := range slices.Sorted(maps.Keys(b.MemberConfig[member])) {
			problems.Add(bridgeMemberField(member, key), b.checkSetting(key, b.MemberConfig[member][key]))
		}
	}
	b.checkRange(problems)
	b.checkDHCPRanges(problems, "ipv4")
	b.checkDHCPRanges(problems, "ipv6")
	return problems
}

func bridgeMemberField(member, key string) string { return "MemberConfig[" + member + "][" + key + "]" }

var (
	bridgeKeyShape   = regexp.MustCompile(`^[^\s.=]+(\.[^\s=]+)+$`)
	bridgeChosenName = regexp.MustCompile(`^(tunnel|bgp\.peers)\.[^.]+\.`)
	bridgeSwitchKey  = regexp.MustCompile(`^(ipv[46]\.(nat|dhcp|dhcp\.stateful|firewall|routing)|security\.acls\.default\.\w+\.logged|bgp\.ipv[46]\.instances|bridge\.multicast_snooping)$`)
	bridgeAddressKey = regexp.MustCompile(`^(ipv[46]\.(nat\.address|dhcp\.gateway)|bgp\.ipv[46]\.nexthop)$`)
	bridgeLinkName   = regexp.MustCompile(`^[-_a-zA-Z0-9.]{2,15}$`)
	bridgeChoices    = map[string][]string{
		"bridge.driver": {"native", "openvswitch"}, "dns.mode": {"dynamic", "managed", "none"},
		"ipv4.nat.order": {"before", "after"}, "ipv6.nat.order": {"before", "after"},
	}
)

func (b ClusterBridge) checkSetting(key, value string) error {
	switch parts := strings.Split(key, "."); {
	case key == "parent":
		return errors.New(`a bridge has no "parent"; to attach a NIC that has no address, set "bridge.external_interfaces"`)
	case strings.HasPrefix(key, incusKeyPrefix), parts[0] == "volatile":
		return errors.New("is reserved; remove it")
	case !bridgeKeyShape.MatchString(key):
		return errors.New("is not a bridge key" + input.DidYouMean(strings.TrimSpace(key), bridgeKnownKeys))
	case parts[0] == "tunnel" && len(b.Name)+len(parts[1]) > 14:
		return fmt.Errorf("would make the interface name %s-%s, which is longer than 15 characters; shorten the tunnel's name", b.Name, parts[1])
	case value == "":
		return nil
	}
	return bridgeCheckValue(key, value)
}

func bridgeCheckValue(key, value string) error {
	switch {
	case key == "ipv4.address", key == "ipv6.address":
		return bridgeCheckAddress(key[:4], value)
	case key == "bridge.external_interfaces":
		_, err := bridgeParseExternal(value)
		return err
	case key == "bridge.mtu":
		if mtu, err := strconv.Atoi(value); err != nil || mtu < 1280 || mtu > 16384 {
			return fmt.Errorf("%q is not a number from 1280 to 16384", value)
		}
	case key == "bridge.hwaddr":
		if _, err := net.ParseMAC(value); err != nil || strings.Count(value, ":") != 5 {
			return fmt.Errorf(`%q is not a MAC address like "10:66:6a:00:00:01"`, value)
		}
	case bridgeAddressKey.MatchString(key):
		if addr, err := netip.ParseAddr(value); err != nil || addr.Is4() != strings.Contains(key, "ipv4") {
			return fmt.Errorf("%q is not an address of that family, without a prefix length", value)
		}
	case bridgeSwitchKey.MatchString(key):
		if canonical := bridgeCanonical(key, value); canonical != "true" && canonical != "false" {
			return fmt.Errorf(`%q is not "true" or "false"`, value)
		}
	case bridgeChoices[key] != nil && !slices.Contains(bridgeChoices[key], value):
		return fmt.Errorf("%q is not one of %q", value, bridgeChoices[key])
	}
	return nil
}

// bridgeCheckAddress is stricter than the server, which accepts a broadcast
// address and a subnet with no room for instances.
func bridgeCheckAddress(family, value string) error {
	if value == "none" || value == "auto" {
		return nil
	}
	example, usualBits := "10.10.0.1/24", 24
	if family == "ipv6" {
		example, usualBits = "fd42:1::1/64", 64
	}
	if addr, err := netip.ParseAddr(value); err == nil && addr.Is4() == (family == "ipv4") {
		return fmt.Errorf("%q has no prefix length; did you mean \"%s/%d\"?", value, value, usualBits)
	}
	prefix, err := netip.ParsePrefix(value)
	addr := prefix.Addr()
	switch {
	case err != nil || addr.Is4() != (family == "ipv4") || addr.Is4In6():
		return fmt.Errorf(`%q is not an address like %q, "auto" or "none"`, value, example)
	case prefix.Bits() > addr.BitLen()-2:
		return fmt.Errorf("%q leaves no address for an instance; use /%d or a larger subnet", value, addr.BitLen()-2)
	case addr == prefix.Masked().Addr():
		return fmt.Errorf("%q is the network's address, but the bridge needs one of its own; did you mean %q?", value, bridgeFirstHost(prefix))
	case addr.Is4() && !prefix.Contains(addr.Next()):
		return fmt.Errorf("%q is the broadcast address; did you mean %q?", value, bridgeFirstHost(prefix))
	case !addr.IsGlobalUnicast():
		return fmt.Errorf("%q is a loopback, link-local or multicast address; use one like %q", value, example)
	}
	return nil
}

func (b ClusterBridge) checkRange(problems *input.Problems) {
	pool, bits := b.subnetRange()
	switch {
	case !b.picksSubnet() && (b.IPv4Range != netip.Prefix{} || b.IPv4PrefixLength != 0):
		problems.Addf("IPv4Range", `it and IPv4PrefixLength are for picking a subnet, but Config sets "ipv4.address"; keep one`)
	case !pool.IsValid() || !pool.Addr().Is4() || !pool.Addr().IsGlobalUnicast():
		problems.Addf("IPv4Range", "%v is not a usable IPv4 range like 172.16.0.0/12", b.IPv4Range)
	case bits < pool.Bits() || bits > 30:
		problems.Addf("IPv4PrefixLength", "a /%d cannot be picked from %v; use a length from %d to 30", bits, pool, pool.Bits())
	}
}

// checkDHCPRanges catches a range outside the subnet, which the server accepts.
func (b ClusterBridge) checkDHCPRanges(problems *input.Problems, family string) {
	key := family + ".dhcp.ranges"
	if b.Config[key] == "" {
		return
	}
	subnet, err := netip.ParsePrefix(b.Config[family+".address"])
	if err != nil {
		problems.Addf("Config["+key+"]", "needs a fixed %q to lie in", family+".address")
		return
	}
	for entry := range strings.SplitSeq(b.Config[key], ",") {
		from, to, _ := strings.Cut(strings.TrimSpace(entry), "-")
		first, _ := netip.ParseAddr(from)
		last, _ := netip.ParseAddr(to)
		if !subnet.Contains(first) || !subnet.Contains(last) || last.Less(first) {
			problems.Addf("Config["+key+"]", "%q is not a range FIRST-LAST inside %v", entry, subnet.Masked())
		}
	}
}

// bridgeExternal is an entry of bridge.external_interfaces. With a parent, it
// is a VLAN that the server makes and deletes.
type bridgeExternal struct{ name, parent string }

func bridgeParseExternal(value string) ([]bridgeExternal, error) {
	if value == "" {
		return nil, nil
	}
	var entries []bridgeExternal
	for text := range strings.SplitSeq(value, ",") {
		fields := strings.Split(strings.TrimSpace(text), "/")
		entry, valid := bridgeExternal{name: strings.TrimSpace(fields[0])}, len(fields) == 1
		if len(fields) == 3 {
			vlan, _ := strconv.Atoi(fields[2])
			entry.parent = strings.TrimSpace(fields[1])
			valid = bridgeLinkName.MatchString(entry.parent) && vlan >= 1 && vlan <= 4094
		}
		if !valid || !bridgeLinkName.MatchString(entry.name) {
			return nil, fmt.Errorf("%q is neither an interface's name nor NAME/PARENT/VLAN; separate several with commas", text)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// bridgeKnownKeys are those of Incus 6.0.4, which cannot list its own.
var bridgeKnownKeys = strings.Fields(`
	bgp.ipv4.nexthop bgp.ipv6.nexthop bgp.peers.NAME.address bgp.peers.NAME.asn bgp.peers.NAME.holdtime bgp.peers.NAME.password
	bridge.driver bridge.external_interfaces bridge.hwaddr bridge.mtu
	dns.domain dns.mode dns.nameservers dns.search dns.zone.forward dns.zone.reverse.ipv4 dns.zone.reverse.ipv6
	ipv4.address ipv4.dhcp ipv4.dhcp.expiry ipv4.dhcp.gateway ipv4.dhcp.ranges ipv4.dhcp.routes ipv4.firewall
	ipv4.nat ipv4.nat.address ipv4.nat.order ipv4.ovn.ranges ipv4.routes ipv4.routing
	ipv6.address ipv6.dhcp ipv6.dhcp.expiry ipv6.dhcp.ranges ipv6.dhcp.stateful ipv6.firewall
	ipv6.nat ipv6.nat.address ipv6.nat.order ipv6.ovn.ranges ipv6.routes ipv6.routing
	raw.dnsmasq security.acls security.acls.default.egress.action security.acls.default.egress.logged
	security.acls.default.ingress.action security.acls.default.ingress.logged
	tunnel.NAME.group tunnel.NAME.id tunnel.NAME.interface tunnel.NAME.local
	tunnel.NAME.port tunnel.NAME.protocol tunnel.NAME.remote tunnel.NAME.ttl`)
