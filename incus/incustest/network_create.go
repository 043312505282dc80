package incustest

import (
	"cmp"

	"github.com/rackwright/rackwright/internal/wait"
)

func (s *Server) postNetwork(c call) *reply {
	if !s.acquire(c, c.via) {
		return fail(503, "Daemon is shutting down")
	}
	defer func() { <-c.via.creating }()
	var body wirePost
	if refusal := c.decode(&body); refusal != nil {
		return refusal
	}
	body.Type = cmp.Or(body.Type, "bridge")
	if message := checkInterfaceName(body.Name); message != "" {
		return fail(400, "%s", message)
	}
	if c.project.hasOwn("networks") {
		return fail(400, "Network type does not support non-default projects")
	}
	var refusal *reply
	switch n := s.networks[body.Name]; {
	case c.targeted:
		refusal = s.defineNetwork(c, n, body)
	case len(s.members) == 1 && (n == nil || n.status == statusCreated):
		refusal = s.createAlone(c, n, body)
	default:
		refusal = s.buildNetwork(c, n, body)
	}
	return cmp.Or(refusal, created("/1.0/networks/"+body.Name))
}

// acquire takes a member's create lock. It fails only when the server closes.
func (s *Server) acquire(c call, m *member) (acquired bool) {
	s.unlocked(func() {
		select {
		case m.creating <- struct{}{}:
			acquired = true
		case <-c.Context().Done():
		}
	})
	return acquired
}

// defineNetwork only writes a record: it checks no value, and needs no member up.
func (s *Server) defineNetwork(c call, n *staged, body wirePost) *reply {
	if key := firstKey(body.Config, not(s.isMemberNetworkKey)); key != "" {
		return fail(400, "Config key %q may not be used as member-specific key", key)
	}
	switch {
	case s.config.Modern && body.Description != "":
		return fail(400, "The network description isn't member-specific")
	case n == nil:
		n = newStaged(body.Name, body.Type, body.Description)
		s.networks[n.name] = n
	case n.status != statusPending:
		return fail(500, "Network is not in pending state")
	case n.kind != body.Type:
		return fail(500, "Requested network type doesn't match type in existing database record")
	case n.parts[c.at.name] != nil:
		return fail(409, "Network %q is already defined on member %q", n.name, c.at.name)
	}
	n.parts[c.at.name] = &part{status: statusPending, config: merged(body.Config)}
	return nil
}

func (s *Server) createAlone(c call, existing *staged, body wirePost) *reply {
	if existing != nil {
		return fail(409, "Network %q already exists", body.Name)
	}
	n := newStaged(body.Name, body.Type, "")
	n.status, n.parts[c.via.name] = statusCreated, &part{status: statusPending}
	body.Config = s.withDefaults(body.Type, body.Config)
	n.store(c.via, body, s.isMemberNetworkKey)
	s.networks[n.name] = n
	s.pause(c)
	if err := s.buildOn(c.via, n); err != nil {
		delete(s.networks, n.name)
		return fail(500, "%v", err)
	}
	return nil
}

func (s *Server) buildNetwork(c call, n *staged, body wirePost) *reply {
	if refusal := s.storeGlobalConfig(n, body); refusal != nil {
		return refusal
	}
	if refusal := s.checkPeers(); refusal != nil {
		return refusal
	}
	if err := s.buildOn(c.via, n); err != nil {
		return fail(500, "%v", err)
	}
	s.pause(c)
	// Each peer takes its own lock, so two builds through two members never end.
	if refusal := s.notify(c.via, func(m *member) error {
		if !s.acquire(c, m) {
			return c.Context().Err()
		}
		defer func() { <-m.creating }()
		return s.buildOn(m, n)
	}); refusal != nil {
		return refusal
	}
	n.status = statusCreated
	return nil
}

func (s *Server) storeGlobalConfig(n *staged, body wirePost) *reply {
	if key := firstKey(body.Config, s.isMemberNetworkKey); key != "" {
		return fail(500, "Config key %q is cluster member specific", key)
	}
	switch {
	case n == nil:
		return fail(500, "Network not pending on any node (use --target <node> first)")
	case n.status == statusCreated:
		return fail(500, "The network is already created")
	case n.kind != body.Type:
		return fail(500, "Requested network type %q doesn't match type in existing database record %q", body.Type, n.kind)
	case n.status == statusErrored && len(body.Config) > 0:
		return fail(500, "Network already partially created. Please do not specify any global config when re-running create")
	case n.status == statusErrored:
		return nil
	case s.undefinedOn(n) != "":
		return fail(500, "Network not defined on nodes: %s", s.undefinedOn(n))
	}
	n.status, n.config = statusErrored, s.withDefaults(n.kind, body.Config)
	if s.config.Modern {
		n.description = body.Description
	}
	return nil
}

func (s *Server) pause(c call) {
	s.unlocked(func() { _ = wait.Sleep(c.Context(), s.config.BuildTime) })
}

func (s *Server) buildOn(m *member, n *staged) error {
	p := n.parts[m.name]
	if s.networks[n.name] != n || p == nil {
		return serverErrorf("Failed loading network: Network not found")
	}
	if n.kind == "bridge" && p.status != statusCreated {
		if err := s.validateBridge(n.name, n.configOn(m)); err != nil {
			return err
		}
		if m.links[n.name] != nil {
			return serverErrorf("Network interface %q already exists", n.name)
		}
		if err := m.raiseBridge(n.name, n.configOn(m)); err != nil {
			m.dropVLANs(n.configOn(m), nil)
			return err
		}
	}
	p.status = statusCreated
	return nil
}
