package maastest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/rackwright/rackwright/maas"
)

type nic struct {
	id, mtu         int
	name, kind, mac string
	vlan            *vlan
	parents         []*nic
	links           []*link
	params          wireNICParams
	// acquired marks a bridge made while the machine was Allocated, which a release removes.
	acquired bool
}

func (n *nic) getName() string { return n.name }

func (r *region) allNICs(yield func(*nic) bool) {
	for _, m := range r.byID {
		if slices.ContainsFunc(m.nics, func(n *nic) bool { return !yield(n) }) {
			return
		}
	}
}

func (m *machine) nic(id string) *nic {
	return find(m.nics, func(n *nic) bool { return strconv.Itoa(n.id) == id })
}

func (m *machine) children(parent *nic) []*nic {
	return slices.DeleteFunc(slices.Clone(m.nics), func(n *nic) bool { return !slices.Contains(n.parents, parent) })
}

func (m *machine) childOf(parent *nic, kinds ...string) *nic {
	return find(m.children(parent), func(n *nic) bool { return oneOf(n.kind, kinds...) })
}

// removeNIC also removes the children that are left without a parent.
func (m *machine) removeNIC(n *nic) {
	n.dropLinks()
	m.nics = without(m.nics, n)
	for _, child := range m.children(n) {
		if child.parents = without(child.parents, n); len(child.parents) == 0 {
			m.removeNIC(child)
		}
	}
}

func onNetwork(operation string, handle objectHandler[machine]) handler {
	return onMachine(mayAdminister, func(r *region, c *call, m *machine) (any, error) {
		if !oneOf(m.status, maas.StatusNew, maas.StatusReady, maas.StatusFailedTesting, maas.StatusAllocated, maas.StatusBroken) {
			return nil, conflict("Cannot %s interface because the machine is not New, Ready, Allocated, or Broken.", operation)
		}
		return handle(r, c, m)
	})
}

func onNIC(operation string, handle func(*region, *call, *machine, *nic) (any, error)) handler {
	return onNetwork(operation, func(r *region, c *call, m *machine) (any, error) {
		if n := m.nic(c.ids[1]); n != nil {
			return handle(r, c, m, n)
		}
		return nil, notFound("Interface")
	})
}

func (*region) listNICs(_ *call, m *machine) (any, error) { return mapSlice(m.nics, m.wireNIC), nil }

// child reads a new interface's parents from a field, and takes its MAC and VLAN from the first.
func (m *machine) child(c *call, kind, field string) (*nic, fieldErrors) {
	problems := required(c.form, field)
	n := &nic{kind: kind, name: c.form.Get("name"), mtu: number(c.form.Get("mtu")), parents: mapSlice(c.form[field], m.nic)}
	if slices.Contains(n.parents, nil) {
		problems.badChoice(field, c.form.Get(field))
	}
	if len(problems) == 0 {
		n.mac, n.vlan = n.parents[0].mac, n.parents[0].vlan
	}
	return n, problems
}

func (m *machine) checkName(n *nic, name string, problems fieldErrors) {
	if name == "" {
		problems.add("name", "This field is required.")
	} else if slices.ContainsFunc(m.nics, func(other *nic) bool { return other != n && other.name == name }) {
		problems.add("name", "Node %s (%s) already has an interface named '%s'.", m.id, m.hostname, name)
	}
}

func (r *region) attach(m *machine, n *nic, problems fieldErrors, then func()) (any, error) {
	if m.checkName(n, n.name, problems); len(problems) > 0 {
		return nil, problems
	}
	n.id, m.nics = r.nextID("nic"), append(m.nics, n)
	then()
	return m.wireNIC(n), nil
}

func (r *region) createBond(c *call, m *machine) (any, error) {
	n, problems := m.child(c, "bond", "parents")
	if len(problems) > 0 {
		return nil, problems
	}
	for _, parent := range n.parents {
		if len(m.children(parent)) > 0 {
			problems.add("parents", "Interfaces already in-use: %s.", parent.name)
		} else if parent.vlan != n.vlan {
			problems.add("parents", "All parents must belong to the same VLAN.")
		}
	}
	n.params = wireNICParams{
		BondMode: cmp.Or(c.form.Get("bond_mode"), "balance-rr"), LACPRate: cmp.Or(c.form.Get("bond_lacp_rate"), "fast"),
		HashPolicy: cmp.Or(c.form.Get("bond_xmit_hash_policy"), "layer2"), MIIMon: cmp.Or(number(c.form.Get("bond_miimon")), 100),
	}
	return r.attach(m, n, problems, func() {
		for _, parent := range n.parents {
			parent.dropLinks()
		}
	})
}

func (r *region) createBridge(c *call, m *machine) (any, error) {
	n, problems := m.child(c, "bridge", "parent")
	if len(problems) > 0 {
		return nil, problems
	}
	parent := n.parents[0]
	if parent.kind == "bridge" {
		problems.add("parent", "A bridge interface can't have another bridge interface as parent.")
	} else if m.childOf(parent, "bond", "bridge") != nil {
		problems.add("parent", "A bridge interface can't have a parent that is already in a bond or a bridge.")
	}
	n.params = wireNICParams{
		BridgeType: cmp.Or(c.form.Get("bridge_type"), "standard"), STP: isTrue(c.form.Get("bridge_stp")),
		ForwardDelay: number(cmp.Or(c.form.Get("bridge_fd"), "15")),
	}
	return r.attach(m, n, problems, func() {
		if n.acquired = m.status == maas.StatusAllocated; n.acquired {
			n.links, parent.links = parent.links, nil
		}
		parent.dropLinks()
	})
}

func (r *region) createVLANNIC(c *call, m *machine) (any, error) {
	n, problems := m.child(c, "vlan", "parent")
	if len(problems) > 0 {
		return nil, problems
	}
	parent := n.parents[0]
	switch n.vlan = r.vlanByID(c.form.Get("vlan")); {
	case n.vlan == nil:
		return nil, badField("vlan", notAChoice, c.form.Get("vlan"))
	case n.vlan.vid == 0 || n.vlan.fabric != parent.vlan.fabric:
		problems.add("vlan", "A VLAN interface can only belong to a tagged VLAN on the same fabric as its parent interface.")
	case parent.kind == "vlan" || m.childOf(parent, "bond") != nil:
		problems.add("parent", "A VLAN interface can't have a parent that is a VLAN interface or is in a bond.")
	}
	n.name = fmt.Sprintf("%s.%d", parent.name, n.vlan.vid)
	return r.attach(m, n, problems, func() {})
}

func (r *region) updateNIC(c *call, m *machine, n *nic) (any, error) {
	problems, name, v := fieldErrors{}, cmp.Or(c.form.Get("name"), n.name), n.vlan
	if m.checkName(n, name, problems); c.form.Has("vlan") {
		if v = r.vlanByID(c.form.Get("vlan")); v == nil {
			problems.badChoice("vlan", c.form.Get("vlan"))
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}
	if v != n.vlan {
		n.dropLinks()
	}
	n.name, n.vlan, n.mtu = name, v, cmp.Or(number(c.form.Get("mtu")), n.mtu)
	return m.wireNIC(n), nil
}

func (r *region) deleteNIC(_ *call, m *machine, n *nic) (any, error) {
	if m.removeNIC(n); !hasMAC(m, []string{n.mac}) {
		delete(r.byMAC, n.mac)
	}
	return nil, nil
}
