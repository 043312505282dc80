package incustest

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

type member struct {
	name string
	// url is where clients reach it, and address where its peers think they do.
	url, address string
	links        map[string]*link
	stoppedAt    time.Time
	buildFailure string
	instances    int
	// creating is held during any network create, while peers are called too.
	creating chan struct{}
}

type link struct {
	addresses []netip.Prefix
	isBridge  bool
	ports     []string
	// vlan is "PARENT/ID" for a VLAN.
	vlan string
}

const heartbeatTimeout = 20 * time.Second

func (m *member) down() bool    { return !m.stoppedAt.IsZero() }
func (m *member) offline() bool { return m.down() && time.Since(m.stoppedAt) >= heartbeatTimeout }

func (s *Server) addMember() *member {
	n := len(s.members) + 1
	address := netip.AddrFrom4([4]byte{10, 231, 0, byte(10 + n)}) //nolint:gosec // a cluster is far smaller
	m := &member{
		name: "m" + strconv.Itoa(n), address: address.String() + ":8443", creating: make(chan struct{}, 1),
		links: map[string]*link{"lo": {}, "eth0": {addresses: []netip.Prefix{netip.PrefixFrom(address, 24)}}, "spare" + strconv.Itoa(n): {}},
	}
	m.url = "https://" + m.name + ".incus.test:8443"
	s.members = append(s.members, m)
	return m
}

func (s *Server) member(name string) *member {
	if i := slices.IndexFunc(s.members, func(m *member) bool { return m.name == name }); i >= 0 {
		return s.members[i]
	}
	return nil
}

func (s *Server) mustMember(name string) *member {
	m := s.member(name)
	if m == nil {
		panic(fmt.Sprintf("incustest: there is no member %q; they are m1 to m%d", name, len(s.members)))
	}
	return m
}

func (s *Server) location(m *member) string {
	if s.config.Standalone {
		return "none"
	}
	return m.name
}

// checkPeers is the refusal to start on work that needs a member known to be down.
func (s *Server) checkPeers() *reply {
	for _, m := range s.members {
		if m.offline() {
			return fail(500, "peer node %s is down", m.address)
		}
	}
	return nil
}

// notify does work on every other member that is up, and returns the first failure.
func (s *Server) notify(from *member, work func(*member) error) (failure *reply) {
	for _, m := range s.members {
		if m == from {
			continue
		}
		err := serverErrorf(`Get "https://%[1]s/1.0": Unable to connect to: %[1]s ([dial tcp %[1]s: connect: connection refused])`, m.address)
		if !m.down() {
			err = work(m)
		}
		if err != nil && failure == nil {
			failure = fail(500, "failed to notify peer %s: %v", m.address, err)
		}
	}
	return failure
}

func (s *Server) getServer(c call) *reply {
	info := object{
		"api_status": "stable", "api_version": "1.0", "auth": "untrusted", "public": false, "auth_methods": []string{"tls"},
		"api_extensions": []string{"etag", "patch", "network", "storage", "clustering", "projects", "network_state", "network_allocations",
			"network_dns_nameservers", "network_ipv4_dhcp_routes"},
	}
	if c.client == nil {
		return ok(info)
	}
	version := "6.0.4"
	if s.config.Modern {
		version = "7.3"
	}
	info["auth"], info["environment"] = "trusted", object{
		"addresses": []string{c.at.address}, "architectures": []string{"x86_64", "i686"},
		"certificate": s.serverPEM, "certificate_fingerprint": s.serverHash,
		"server": "incus", "server_clustered": !s.config.Standalone, "server_name": c.at.name, "server_version": version,
	}
	return ok(info)
}

func (s *Server) getCluster(c call) *reply {
	if s.config.Standalone {
		return ok(object{"server_name": "", "enabled": false})
	}
	return ok(object{"server_name": c.via.name, "enabled": true})
}

// getResources has a card without ports, as a virtual machine's can be.
func (s *Server) getResources(call) *reply {
	return ok(object{"network": object{"cards": []object{{"driver": "virtio-pci"}}, "total": 1}})
}

func (s *Server) listMembers(c call) *reply {
	if s.config.Standalone {
		return fail(500, "Server is not clustered")
	}
	byName := map[string]*member{}
	for _, m := range s.members {
		byName[m.name] = m
	}
	return listOf(c, byName, (*member).view)
}

func (s *Server) getMember(c call) *reply {
	if m := s.member(c.name()); m != nil && !s.config.Standalone {
		return ok(m.view())
	}
	return fail(404, "Cluster member not found")
}

func (m *member) view() any {
	status, message, roles := "Online", "Fully operational", []string{"database"}
	if m.offline() {
		status, message = "Offline", "No heartbeat for "+time.Since(m.stoppedAt).String()
	}
	if m.name == "m1" {
		roles = []string{"database-leader", "database"}
	}
	return object{
		"server_name": m.name, "url": "https://" + m.address, "status": status, "message": message, "roles": roles,
		"architecture": "x86_64", "failure_domain": "default", "groups": []string{"default"}, "description": "",
	}
}

func (s *Server) getLink(c call) *reply {
	l := c.at.links[c.name()]
	if l == nil {
		return fail(404, "Network interface %q not found", c.name())
	}
	view := linkView(c.name(), "10:66:6a:00:00:01", l.addresses)
	if view["bridge"] = nil; l.isBridge {
		view["bridge"] = object{"upper_devices": append([]string{}, l.ports...)}
	}
	return ok(view)
}

func linkView(name, mac string, addresses []netip.Prefix) object {
	view := object{"hwaddr": mac, "mtu": 1500, "state": "up", "type": "broadcast"}
	if name == "lo" {
		view["type"], view["mtu"], view["hwaddr"] = "loopback", 65536, ""
		addresses = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/8"), netip.MustParsePrefix("::1/128")}
	} else if strings.HasPrefix(name, "eth") {
		addresses = append(slices.Clone(addresses), netip.MustParsePrefix("fe80::1/64"))
	}
	listed := []object{}
	for _, prefix := range addresses {
		family, scope := "inet", "global"
		if prefix.Addr().Is6() {
			family = "inet6"
		}
		if prefix.Addr().IsLoopback() {
			scope = "local"
		} else if prefix.Addr().IsLinkLocalUnicast() {
			scope = "link"
		}
		listed = append(listed, object{"family": family, "address": prefix.Addr().String(), "netmask": strconv.Itoa(prefix.Bits()), "scope": scope})
	}
	view["addresses"] = listed
	return view
}
