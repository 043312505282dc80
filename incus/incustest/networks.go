package incustest

import (
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

func (s *Server) networkView(c call, n *staged, usedBy []string) (object, string) {
	view, etag := s.seenBy(c, n)
	view["type"], view["managed"], view["project"], view["used_by"] = n.kind, true, "default", append([]string{}, usedBy...)
	if c.client.Restricted && !slices.Contains(c.client.Projects, "default") {
		view["config"] = object{}
	}
	return view, etag
}

// visibleNetworks is empty for a project that has networks of its own.
func (s *Server) visibleNetworks(c call) map[string]*staged {
	if c.project.hasOwn("networks") {
		return nil
	}
	return s.networks
}

func (s *Server) listNetworks(c call) *reply {
	if !s.config.Modern {
		c.at, c.targeted = c.via, false
	}
	users, views := s.usersOf("network"), map[string]any{}
	for name, l := range c.at.links {
		// Without Open vSwitch, the server cannot describe other interfaces.
		if !c.project.hasOwn("networks") && (!c.recursive() || name == "lo" || l.isBridge) {
			views[name] = unmanagedView(name)
		}
	}
	for name, n := range s.visibleNetworks(c) {
		views[name], _ = s.networkView(c, n, users[name])
	}
	return listOf(c, views, func(view any) any { return view })
}

func unmanagedView(name string) object {
	kind := "bridge"
	if name == "lo" {
		kind = "loopback"
	}
	return object{"name": name, "type": kind, "managed": false, "status": "", "config": object{}, "description": "", "used_by": []string{}, "locations": nil, "project": "default"}
}

// isHidden is the server's rule for instances' links, which it applies to managed networks too.
func isHidden(name string) bool { return strings.HasPrefix(name, "veth") }

func (s *Server) getNetwork(c call) *reply {
	if isHidden(c.name()) {
		return fail(404, "Network not found")
	}
	if n := s.visibleNetworks(c)[c.name()]; n != nil {
		return tagged(s.networkView(c, n, s.usersOf("network")[n.name]))
	}
	switch l := c.at.links[c.name()]; {
	case l == nil || c.project.hasOwn("networks"):
		return fail(404, "Network not found")
	case c.name() == "lo" || l.isBridge:
		return ok(unmanagedView(c.name()))
	}
	return fail(404, "Failed to connect to OVS: Failed to connect to OVS: Failed to connect to OVS: failed to connect to unix:/run/openvswitch/db.sock: "+
		"failed to open connection: dial unix /run/openvswitch/db.sock: connect: no such file or directory")
}

func (s *Server) updateNetwork(c call) *reply {
	n := s.visibleNetworks(c)[c.name()]
	if n == nil {
		return fail(404, "Failed loading network: Network not found")
	}
	if !c.targeted && n.status != statusCreated {
		return fail(400, "Cannot update network global config when not in created state")
	}
	body, refusal := s.edit(c, n, s.isMemberNetworkKey)
	if refusal != nil {
		return refusal
	}
	if err := s.validateBridge(n.name, body.Config); err != nil {
		return fail(400, "%v", err)
	}
	s.pickAddresses(body.Config)
	rebuild := func(m *member) error {
		if p := n.parts[m.name]; p == nil || p.status != statusCreated {
			return nil
		}
		return m.raiseBridge(n.name, overlay(n.configOn(m), only(body.Config, not(s.isMemberNetworkKey))))
	}
	if !c.targeted && !maps.Equal(merged(body.Config), n.configOn(c.at)) {
		if refusal := s.checkPeers(); refusal != nil {
			return refusal
		}
		if refusal := s.notify(c.at, func(*member) error { return nil }); refusal != nil {
			return refusal
		}
	}
	before := wirePost{Description: n.description, Config: n.configOn(c.at)}
	n.store(c.at, body, s.isMemberNetworkKey)
	if maps.Equal(before.Config, n.configOn(c.at)) {
		return done()
	}
	if p := n.parts[c.at.name]; p != nil && p.status == statusCreated {
		c.at.dropVLANs(before.Config, n.configOn(c.at))
	}
	if err := rebuild(c.at); err != nil {
		n.store(c.at, before, s.isMemberNetworkKey)
		return fail(500, "%v", err)
	}
	if !c.targeted {
		_ = s.notify(c.at, rebuild)
	}
	return done()
}

func (s *Server) deleteNetwork(c call) *reply {
	n := s.visibleNetworks(c)[c.name()]
	if n == nil {
		return fail(404, "Failed loading network: Network not found")
	}
	if len(s.usersOf("network")[n.name]) > 0 {
		return fail(400, "The network is currently in use")
	}
	// Only Pending is spared: a member with no definition loses whatever has the name.
	tearDown := func(m *member) error {
		if p := n.parts[m.name]; p == nil || p.status != statusPending {
			delete(m.links, n.name)
			m.dropVLANs(n.configOn(m), nil)
		}
		return nil
	}
	_ = tearDown(c.via)
	if refusal := s.checkPeers(); refusal != nil {
		return refusal
	}
	if refusal := s.notify(c.via, tearDown); refusal != nil {
		return refusal
	}
	delete(s.networks, n.name)
	return done()
}

// usersOf maps each network or pool that a device names under key to its users' URLs.
func (s *Server) usersOf(key string) map[string][]string {
	users := map[string][]string{}
	add := func(p *project, path string, all devices) {
		for _, device := range all {
			if name := device[key]; name != "" {
				users[name] = append(users[name], p.url(path))
			}
		}
	}
	for _, projectName := range sortedKeys(s.projects) {
		p := s.projects[projectName]
		for _, name := range sortedKeys(p.profiles) {
			add(p, "/1.0/profiles/"+url.PathEscape(name), p.profiles[name].Devices)
		}
		for _, name := range sortedKeys(p.instances) {
			_, expanded := s.expand(p.instances[name])
			add(p, "/1.0/instances/"+name, expanded)
		}
	}
	return users
}

func subnetsOf(config map[string]string) (subnets []netip.Prefix) {
	for _, key := range []string{"ipv4.address", "ipv6.address"} {
		if prefix, err := netip.ParsePrefix(config[key]); err == nil {
			subnets = append(subnets, prefix)
		}
	}
	return subnets
}

// eachLease visits the NICs that have an address.
func (s *Server) eachLease(visit func(*instance, nic)) {
	for _, projectName := range sortedKeys(s.projects) {
		p := s.projects[projectName]
		for _, name := range sortedKeys(p.instances) {
			for _, n := range p.instances[name].nics {
				if n.address.IsValid() {
					visit(p.instances[name], n)
				}
			}
		}
	}
}

func (s *Server) listLeases(c call) *reply {
	network := s.visibleNetworks(c)[c.name()]
	if network == nil {
		return fail(404, "Failed loading network: Network not found")
	}
	leases := []object{}
	for _, subnet := range subnetsOf(network.config) {
		leases = append(leases, object{"hostname": network.name + ".gw", "hwaddr": "", "address": subnet.Addr(), "type": "gateway", "location": ""})
	}
	s.eachLease(func(i *instance, n nic) {
		if n.network == network.name && i.project == c.project {
			leases = append(leases, object{"hostname": i.Name, "hwaddr": n.mac, "address": n.address.Addr(), "type": "dynamic", "location": s.location(i.member)})
		}
	})
	return ok(leases)
}

func (s *Server) listAllocations(call) *reply {
	allocations := []object{}
	nat := func(network string) bool { return s.networks[network].config["ipv4.nat"] == "true" }
	for _, name := range sortedKeys(s.networks) {
		for _, subnet := range subnetsOf(s.networks[name].config) {
			allocations = append(allocations, object{"addresses": subnet, "hwaddr": "", "nat": nat(name), "type": "network", "used_by": "/1.0/networks/" + name})
		}
	}
	s.eachLease(func(i *instance, n nic) {
		if s.networks[n.network] != nil {
			allocations = append(allocations, object{
				"addresses": netip.PrefixFrom(n.address.Addr(), 32), "hwaddr": n.mac, "nat": nat(n.network), "type": "instance", "used_by": i.url(),
			})
		}
	})
	return ok(allocations)
}

func (s *Server) getMetadata(call) *reply {
	configs := object{"cluster": object{"cluster": object{"keys": []object{{"scheduler.instance": object{"type": "string"}}}}}}
	if s.config.Modern {
		var keys []object
		for _, key := range slices.Concat(bridgeKeys, modernBridgeKeys) {
			keys = append(keys, object{key: object{"type": "string"}})
		}
		configs["network_bridge"] = object{"common": object{"keys": keys}}
	}
	return ok(object{"configs": configs})
}
