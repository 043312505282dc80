package ranchertest

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"

	"github.com/rackwright/rackwright/rancher"
)

const (
	skipDrainAnnotation   = "machine.cluster.x-k8s.io/exclude-node-draining"
	skipVolumesAnnotation = "machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach"
)

type machine struct {
	meta    metadata
	cluster *cluster
	serial  int
	join    joinRequest

	// detail is what the planner waits for.
	detail  string
	failure string
	node    *node
	// draining is true from the delete until the node's pods have left.
	draining bool
	gone     bool
	encoded  json.RawMessage
}

// needs returns the role that must have a node before this machine is installed.
func (m *machine) needs() rancher.Roles {
	switch {
	case m.join.roles.Has(rancher.Etcd):
		return 0
	case m.join.roles.Has(rancher.ControlPlane):
		return rancher.Etcd
	}
	return rancher.ControlPlane
}

func (m *machine) nodeName() string { return cmp.Or(m.join.nodeName, m.join.hostname) }

func (m *machine) ready() bool { return m.node != nil && m.node.ready && !m.meta.deleting() }

func (s *state) touch(m *machine) { m.encoded, m.meta.ResourceVersion = nil, s.nextVersion() }

func count(counts map[rancher.Roles]int, roles rancher.Roles, by int) {
	for _, role := range eachRole {
		if roles.Has(role) {
			counts[role] += by
		}
	}
}

// addMachine returns the old machine, unchanged, for an identity that it knows.
func (s *state) addMachine(c *cluster, join joinRequest) (m *machine, isNew bool) {
	name := "custom-" + sha256Hex(join.id)[:12]
	if old := s.machines[name]; old != nil {
		return old, false
	}
	m = &machine{meta: s.newMetadata("machine", workspace, name), cluster: c, join: join, detail: "waiting for agent to check in and apply initial plan"}
	m.serial, m.meta.Labels = s.serial, join.machineLabels(c.meta.Name)
	s.machines[name], c.machines[name] = m, m
	count(c.staying, join.roles, 1)
	return m, true
}

func (s *state) enqueue(m *machine) {
	m.cluster.queued[m.needs()] = append(m.cluster.queued[m.needs()], m)
	s.plan(m.cluster)
}

// plan starts each installation that nothing holds back any longer.
func (s *state) plan(c *cluster) {
	if !c.hasEveryRole() || c.lostEtcd {
		return
	}
	for _, needed := range []rancher.Roles{0, rancher.Etcd, rancher.ControlPlane} {
		if needed == 0 || c.joined[needed] > 0 {
			for _, m := range c.queued[needed] {
				s.install(m)
			}
			delete(c.queued, needed)
		}
	}
}

func (s *state) install(m *machine) {
	step := func(work func()) {
		s.after(s.config.StepTime, func() {
			if !m.gone && !m.meta.deleting() {
				work()
				s.touch(m)
			}
		})
	}
	step(func() {
		if m.failure = s.quirksOf(m.nodeName()).failure; m.failure != "" {
			m.detail = "error applying plan -- check rancher-system-agent.service logs on node for more information"
			return
		}
		m.detail = "waiting for probes: calico, kubelet"
		step(func() {
			// RKE2 refuses a node name until the old node is deleted.
			if old := m.cluster.nodes[m.nodeName()]; old != nil {
				old.successors = append(old.successors, m)
				return
			}
			s.addNode(m)
			step(func() { s.setReady(m, !s.quirksOf(m.nodeName()).notReady) })
		})
	})
}

func (s *state) setReady(m *machine, ready bool) {
	m.node.ready = ready
	s.touchNode(m.node)
	s.touch(m)
}

func (s *state) beginMachineRemoval(m *machine) {
	if m.meta.deleting() {
		return
	}
	c := m.cluster
	m.meta.Deleted, m.draining = s.timestamp(), true
	s.touch(m)
	count(c.staying, m.join.roles, -1)
	if m.join.roles.Has(rancher.Etcd) {
		c.etcdLeaving++
		s.mostLeaving[c.meta.Name] = max(s.mostLeaving[c.meta.Name], c.etcdLeaving)
	}
	s.drain(m)
}

// drain is called again whenever what holds it up may have changed.
func (s *state) drain(m *machine) {
	finish := func() {
		if m.draining {
			m.draining = false
			s.touch(m)
			s.after(s.config.StepTime, func() { s.dropMachine(m) })
		}
	}
	hung := s.quirksOf(m.nodeName()).drainHung
	_, skipDrain := m.meta.Annotations[skipDrainAnnotation]
	_, skipVolumes := m.meta.Annotations[skipVolumesAnnotation]
	// Pods that will not leave keep their volumes, which Cluster API waits for too.
	if skipDrain && (skipVolumes || !hung) || m.node == nil {
		finish()
		return
	}
	m.node.cordoned = true
	s.touchNode(m.node)
	if !hung {
		s.after(s.config.DrainTime, finish)
	}
}

func (s *state) dropMachine(m *machine) {
	if m.gone {
		return
	}
	c := m.cluster
	m.gone = true
	delete(s.machines, m.meta.Name)
	delete(c.machines, m.meta.Name)
	if !m.meta.deleting() {
		count(c.staying, m.join.roles, -1)
	} else if m.join.roles.Has(rancher.Etcd) {
		c.etcdLeaving--
	}
	if m.node == nil {
		return
	}
	delete(c.nodes, m.nodeName())
	count(c.joined, m.join.roles, -1)
	c.lostEtcd = c.lostEtcd || m.join.roles.Has(rancher.Etcd) && c.joined[rancher.Etcd] == 0
	for _, successor := range m.node.successors {
		s.enqueue(successor)
	}
}

// address stands in for the one that the host would find on its interfaces.
func (m *machine) address() netip.Addr {
	if m.join.address.IsValid() {
		return m.join.address
	}
	subnet := cmp.Or(m.join.subnet, netip.MustParsePrefix("198.18.0.0/15"))
	bytes, random := subnet.Addr().AsSlice(), sha256Hex(m.nodeName())
	for bit := subnet.Bits(); bit < len(bytes)*8; bit++ {
		bytes[bit/8] |= (random[bit%len(random)] & 1) << (7 - bit%8)
	}
	address, _ := netip.AddrFromSlice(bytes)
	return address
}

func (s *state) machinesOfNode(name string) []*machine {
	return slices.DeleteFunc(sortedValues(s.machines), func(m *machine) bool { return m.nodeName() != name })
}
