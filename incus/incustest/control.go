package incustest

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/rackwright/rackwright/incus"
)

func (s *Server) withMember(name string, change func(*member)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(s.mustMember(name))
}

// StopMember takes a member down. It is still listed as Online for 20 s.
func (s *Server) StopMember(name string) {
	s.withMember(name, func(m *member) { m.stoppedAt = time.Now() })
}

// StartMember brings a member back, and with it the bridges that it had built.
func (s *Server) StartMember(name string) {
	s.withMember(name, func(m *member) {
		m.stoppedAt = time.Time{}
		for _, n := range s.networks {
			if n.status == statusCreated && n.kind == "bridge" {
				_ = m.raiseBridge(n.name, n.configOn(m)) // a real member only logs a failure
			}
		}
	})
}

// AddMember joins a new member and returns its name. It gets the networks and
// pools that are Created. Clients cannot connect to it.
func (s *Server) AddMember() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.addMember()
	for _, pool := range s.pools {
		if pool.status == statusCreated {
			pool.parts[m.name] = &part{status: statusCreated}
		}
	}
	for _, n := range s.networks {
		if n.status == statusCreated {
			n.parts[m.name] = &part{status: statusPending}
			_ = s.buildOn(m, n)
		}
	}
	return m.name
}

// AddInterface gives a member a host interface that Incus does not manage.
func (s *Server) AddInterface(memberName, name string, addresses ...netip.Prefix) {
	s.withMember(memberName, func(m *member) { m.links[name] = &link{addresses: slices.Clone(addresses)} })
}

// RemoveInterface removes a link behind the server's back.
func (s *Server) RemoveInterface(memberName, name string) {
	s.withMember(memberName, func(m *member) { delete(m.links, name) })
}

// Interfaces returns the names of a member's links, bridges included.
func (s *Server) Interfaces(memberName string) (names []string) {
	s.withMember(memberName, func(m *member) { names = sortedKeys(m.links) })
	return names
}

// FailBuilds makes every bridge fail to come up on a member, for the given
// reason. An empty reason ends that.
func (s *Server) FailBuilds(memberName, reason string) {
	s.withMember(memberName, func(m *member) { m.buildFailure = reason })
}

// FailNextStart makes the next instance that is started fail, for the given reason.
func (s *Server) FailNextStart(reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nextFails = reason
}

// AddBridge adds a bridge that is Created on every member, with exactly that config.
func (s *Server) AddBridge(name string, config map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.networks[name] = s.builtEverywhere(name, "bridge", merged(config))
	for _, m := range s.members {
		m.links[name] = &link{isBridge: true, addresses: subnetsOf(config)}
	}
}

// AddImage adds an image to the default project, and returns its fingerprint.
func (s *Server) AddImage(alias string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.projects["default"]
	p.aliases[alias] = &wireAlias{Name: alias, Target: p.addImage(alias, "").fingerprint}
	return p.aliases[alias].Target
}

// AddGuestInterface adds a link that a running instance of the default project
// made itself, as Docker and Kubernetes do.
func (s *Server) AddGuestInterface(instanceName, name string, address netip.Prefix) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.projects["default"].instances[instanceName]
	if i == nil || !i.running {
		panic(fmt.Sprintf("incustest: no instance %q is running", instanceName))
	}
	i.nics = append(i.nics, nic{name: name, mac: "02:42:00:00:00:01", address: address})
}

// BootError returns what [Config.OnBoot] returned for an instance.
func (s *Server) BootError(projectName, instanceName string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.projects[projectName]; p != nil && p.instances[instanceName] != nil {
		return p.instances[instanceName].bootError
	}
	return nil
}

// State describes all that exists, a line each and in order, for comparing two
// servers. It leaves out operations, volatile keys, workflows' run IDs, user data,
// and the member and addresses that an instance was given.
func (s *Server) State() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for kind, all := range map[string]map[string]*staged{"network": s.networks, "pool": s.pools} {
		for name, d := range all {
			add("%s %s: %s %s %q %v", kind, name, d.kind, d.status, d.description, stable(d.config))
			for memberName, p := range d.parts {
				add("%s %s on %s: %s %v", kind, name, memberName, p.status, p.config)
			}
		}
	}
	for _, m := range s.members {
		for name, l := range m.links {
			add("link %s on %s: %v %v", name, m.name, l.addresses, l.ports)
		}
	}
	for _, p := range s.projects {
		add("project %s: %v", p.Name, p.Config)
		for name, profile := range p.profiles {
			add("profile %s/%s: %v %v", p.Name, name, stable(profile.Config), profile.Devices)
		}
		for name, i := range p.instances {
			add("instance %s/%s: %s %q %v %v %v", p.Name, name, i.status(), i.Description, i.profiles, stable(i.Config), i.Devices)
		}
	}
	slices.Sort(lines)
	return lines
}

func stable(config map[string]string) map[string]string {
	config = merged(config)
	maps.DeleteFunc(config, func(key, _ string) bool { return strings.HasPrefix(key, "volatile.") || key == "user.rackwright.run" })
	for key := range config {
		if incus.IsSecretKey(key) {
			config[key] = "[redacted]"
		}
	}
	return config
}
