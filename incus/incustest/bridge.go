package incustest

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// serverErrorf is fmt.Errorf for the server's own words, which start with a capital.
func serverErrorf(format string, args ...any) error { return fmt.Errorf(format, args...) }

var (
	bridgeKeys = strings.Fields(`bgp.ipv4.nexthop bgp.ipv6.nexthop bgp.peers.NAME.address bgp.peers.NAME.asn bgp.peers.NAME.holdtime
		bgp.peers.NAME.password bridge.driver bridge.external_interfaces bridge.hwaddr bridge.mtu dns.domain dns.mode dns.nameservers
		dns.search dns.zone.forward dns.zone.reverse.ipv4 dns.zone.reverse.ipv6 ipv4.address ipv4.dhcp ipv4.dhcp.expiry ipv4.dhcp.gateway
		ipv4.dhcp.ranges ipv4.dhcp.routes ipv4.firewall ipv4.nat ipv4.nat.address ipv4.nat.order ipv4.ovn.ranges ipv4.routes ipv4.routing
		ipv6.address ipv6.dhcp ipv6.dhcp.expiry ipv6.dhcp.ranges ipv6.dhcp.stateful ipv6.firewall ipv6.nat ipv6.nat.address ipv6.nat.order
		ipv6.ovn.ranges ipv6.routes ipv6.routing raw.dnsmasq security.acls security.acls.default.egress.action
		security.acls.default.egress.logged security.acls.default.ingress.action security.acls.default.ingress.logged tunnel.NAME.group
		tunnel.NAME.id tunnel.NAME.interface tunnel.NAME.local tunnel.NAME.port tunnel.NAME.protocol tunnel.NAME.remote tunnel.NAME.ttl`)
	modernBridgeKeys = []string{"bgp.ipv4.instances", "bgp.ipv6.instances", "bgp.peers.NAME.interface", "bridge.multicast_snooping"}

	chosenName     = regexp.MustCompile(`^(tunnel|bgp\.peers)\.[^.]+\.`)
	interfaceChars = regexp.MustCompile(`^[-_a-zA-Z0-9.]+$`)
)

func generic(key string) string { return chosenName.ReplaceAllString(key, "$1.NAME.") }

func (s *Server) isMemberNetworkKey(key string) bool {
	switch generic(key) {
	case "bgp.ipv4.nexthop", "bgp.ipv6.nexthop", "bridge.external_interfaces", "parent":
		return true
	case "tunnel.NAME.interface", "tunnel.NAME.local":
		return s.config.Modern
	}
	return false
}

func checkInterfaceName(name string) (message string) {
	switch {
	case name == "none":
		return "Network name 'none' is not valid"
	case len(name) < 2:
		return "Network interface is too short (minimum 2 characters)"
	case len(name) > 15:
		return "Network interface is too long (maximum 15 characters)"
	case !interfaceChars.MatchString(name):
		return "Network interface contains invalid characters"
	}
	return ""
}

// validateBridge checks keys, addresses and ACLs, of which the fake has none.
func (s *Server) validateBridge(name string, config map[string]string) error {
	for _, key := range []string{"ipv4.address", "ipv6.address"} {
		value := config[key]
		if value == "" || value == "none" || value == "auto" {
			continue
		}
		if prefix, err := netip.ParsePrefix(value); err != nil {
			return serverErrorf("Invalid value for network %q option %q: invalid CIDR address: %s", name, key, value)
		} else if prefix == prefix.Masked() {
			return serverErrorf("Invalid value for network %q option %q: Not a usable IPv%c address %q", name, key, key[3], value)
		}
	}
	if key := firstKey(config, not(s.isBridgeKey)); key != "" {
		return serverErrorf("Invalid option for network %q option %q", name, key)
	}
	if acls := config["security.acls"]; acls != "" {
		return serverErrorf("Network ACL %q does not exist", acls)
	}
	return nil
}

func (s *Server) isBridgeKey(key string) bool {
	return strings.HasPrefix(key, "user.") || slices.Contains(bridgeKeys, generic(key)) || s.config.Modern && slices.Contains(modernBridgeKeys, generic(key))
}

// withDefaults adds NAT only to addresses that the server picks.
func (s *Server) withDefaults(kind string, given map[string]string) map[string]string {
	config := merged(given)
	for _, family := range []string{"ipv4", "ipv6"} {
		if address := config[family+".address"]; kind == "bridge" && (address == "" || address == "auto") {
			config = merged(map[string]string{family + ".nat": "true"}, config, map[string]string{family + ".address": "auto"})
		}
	}
	s.pickAddresses(config)
	return config
}

func (s *Server) pickAddresses(config map[string]string) {
	if config["ipv4.address"] == "auto" {
		n := s.next()
		config["ipv4.address"] = fmt.Sprintf("10.%d.%d.1/24", 1+n/256%200, n%256)
	}
	if config["ipv6.address"] == "auto" {
		config["ipv6.address"] = fmt.Sprintf("fd42:%x::1/64", s.next()%0x10000)
	}
}

// raiseBridge makes or reconfigures the link. An external interface that does
// not exist is skipped in silence, and overlap is not checked.
func (m *member) raiseBridge(name string, config map[string]string) error {
	if m.buildFailure != "" {
		return serverErrorf("%s", m.buildFailure)
	}
	bridge := &link{isBridge: true, addresses: subnetsOf(config)}
	for entry := range strings.SplitSeq(config["bridge.external_interfaces"], ",") {
		nic, vlan, _ := strings.Cut(strings.TrimSpace(entry), "/")
		parent, _, _ := strings.Cut(vlan, "/")
		switch port := m.links[nic]; {
		case port == nil && vlan == "":
			continue
		case port == nil && m.links[parent] == nil:
			return serverErrorf("Failed to create external interface %q", nic)
		case port == nil:
			m.links[nic] = &link{vlan: vlan}
		case vlan != "" && port.vlan != vlan:
			return serverErrorf("External interface %q already in use", nic)
		case len(port.addresses) > 0:
			return serverErrorf("Only unconfigured network interfaces can be bridged")
		}
		bridge.ports = append(bridge.ports, nic)
	}
	for otherName, other := range m.links {
		for _, address := range bridge.addresses {
			if otherName != name && other.isBridge && slices.Contains(other.addresses, address) {
				return serverErrorf(`The DNS and DHCP service exited prematurely: exit status 2 ("dnsmasq: failed to create listening socket for %s: Address already in use")`, address.Addr())
			}
		}
	}
	m.links[name] = bridge
	return nil
}

// dropVLANs deletes the interface of each NAME/PARENT/VLAN entry that is in
// before and not in after, whoever made it.
func (m *member) dropVLANs(before, after map[string]string) {
	entries := func(config map[string]string) []string {
		return strings.Split(strings.ReplaceAll(config["bridge.external_interfaces"], " ", ""), ",")
	}
	for _, entry := range entries(before) {
		if nic, _, isVLAN := strings.Cut(entry, "/"); isVLAN && !slices.Contains(entries(after), entry) {
			delete(m.links, nic)
		}
	}
}
