package rancher

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// Roster is an immutable snapshot of one cluster and its machines. Concurrent
// callers share one, so a look-up costs only as much as its result. Machines
// that are being deleted are included.
type Roster struct {
	// cluster is a function so that printing a roster cannot show the spec's secrets.
	cluster         func() Cluster
	ready, deleting bool

	machines   []Machine
	byName     map[string][]*Machine
	byNodeName map[string][]*Machine
	byLabel    map[[2]string][]*Machine
	etcd       []*Machine
	missing    Roles
	// failed is a machine that is not ready because its installation failed.
	failed *Machine
	// pending is what holds up the cluster as a whole.
	pending string
}

// MachineFilter picks machines. Every field that is set must match.
type MachineFilter struct {
	// Name is Rancher's name for the machine.
	Name string
	// NodeName can match a stale machine that a reinstalled host left behind.
	// A label that is unique to one deployment cannot.
	NodeName string
	Labels   Labels
}

func (f MachineFilter) matches(m *Machine) bool {
	return cmp.Or(f.Name, m.Name) == m.Name && cmp.Or(f.NodeName, m.NodeName) == m.NodeName && m.Labels.contains(f.Labels)
}

// describe is empty for the filter that matches all.
func (f MachineFilter) describe() string {
	var parts []string
	for _, part := range [][2]string{{"name ", f.Name}, {"node name ", f.NodeName}, {"labels ", f.Labels.String()}} {
		if part[1] != "" {
			parts = append(parts, part[0]+part[1])
		}
	}
	return strings.Join(parts, " and ")
}

func newRoster(cluster clusterObject, objects []machineObject) *Roster {
	r := &Roster{
		cluster: cluster.cluster, deleting: cluster.Metadata.Deleting(), machines: make([]Machine, len(objects)), missing: AllRoles,
		byName: make(map[string][]*Machine, len(objects)), byNodeName: make(map[string][]*Machine, len(objects)),
		byLabel: make(map[[2]string][]*Machine, 3*len(objects)),
	}
	for i := range objects {
		r.machines[i] = objects[i].machine()
	}
	slices.SortFunc(r.machines, func(a, b Machine) int { return strings.Compare(a.Name, b.Name) })
	for i := range r.machines {
		r.index(&r.machines[i])
	}
	r.pending = cluster.pending()
	r.ready = r.pending == ""
	if r.missing != 0 && cluster.custom() {
		lack := "the cluster has no node with the role " + strings.Join(r.missing.names(), " or ") + ", and Rancher installs nothing until it has every role"
		r.pending = joinReasons("; ", r.pending, lack)
	}
	return r
}

func (r *Roster) index(m *Machine) {
	r.byName[m.Name] = []*Machine{m}
	if m.NodeName != "" {
		r.byNodeName[m.NodeName] = append(r.byNodeName[m.NodeName], m)
	}
	for key, value := range m.Labels {
		label := [2]string{key, value}
		r.byLabel[label] = append(r.byLabel[label], m)
	}
	if m.Roles.Has(Etcd) {
		r.etcd = append(r.etcd, m)
	}
	if !m.Deleting {
		r.missing &^= m.Roles
		if m.Failure != "" && !m.Ready {
			r.failed = cmp.Or(r.failed, m)
		}
	}
}

// Cluster returns the cluster, as read just before its machines.
func (r *Roster) Cluster() Cluster { return r.cluster() }

// Len returns the number of machines.
func (r *Roster) Len() int { return len(r.machines) }

// All yields every machine, in order of name.
func (r *Roster) All() iter.Seq[Machine] {
	return func(yield func(Machine) bool) {
		for i := range r.machines {
			if !yield(r.export(&r.machines[i])) {
				return
			}
		}
	}
}

// Get returns the machine of that name, and whether there is one.
func (r *Roster) Get(name string) (Machine, bool) {
	if m := r.find(name, ""); m != nil {
		return r.export(m), true
	}
	return Machine{}, false
}

// ByNodeName returns the machines with that node name. There are several if a
// host was reinstalled and its old machine was not removed.
func (r *Roster) ByNodeName(name string) []Machine { return r.exportAll(r.byNodeName[name]) }

// ByLabel returns the machines that have that label.
func (r *Roster) ByLabel(key, value string) []Machine {
	return r.exportAll(r.byLabel[[2]string{key, value}])
}

// EtcdMembers returns the machines with the etcd role.
func (r *Roster) EtcdMembers() []Machine { return r.exportAll(r.etcd) }

// MissingRoles returns the roles that no staying machine has. While there are
// any, Rancher installs nothing on any host.
func (r *Roster) MissingRoles() Roles { return r.missing }

// find returns nil unless a machine has that name and, if given, that UID.
func (r *Roster) find(name, uid string) *Machine {
	if found := r.byName[name]; found != nil && (uid == "" || found[0].UID == uid) {
		return found[0]
	}
	return nil
}

// match searches the shortest index that the filter names.
func (r *Roster) match(filter MachineFilter) []*Machine {
	var indexes [][]*Machine
	if filter.Name != "" {
		indexes = append(indexes, r.byName[filter.Name])
	}
	if filter.NodeName != "" {
		indexes = append(indexes, r.byNodeName[filter.NodeName])
	}
	for key, value := range filter.Labels {
		indexes = append(indexes, r.byLabel[[2]string{key, value}])
	}
	var matches []*Machine
	if len(indexes) == 0 {
		for i := range r.machines {
			matches = append(matches, &r.machines[i])
		}
		return matches
	}
	for _, m := range slices.MinFunc(indexes, func(a, b []*Machine) int { return len(a) - len(b) }) {
		if filter.matches(m) {
			matches = append(matches, m)
		}
	}
	return matches
}

// reason adds the cluster's reason, which is the only one until a node has once been Ready.
func (r *Roster) reason(m *Machine) string {
	if m.Ready || m.Deleting || r.pending == "" {
		return m.Pending
	}
	return m.Pending + "; cluster: " + r.pending
}

func (r *Roster) export(m *Machine) Machine {
	machine := m.clone()
	machine.Pending = r.reason(m)
	return machine
}

func (r *Roster) exportAll(machines []*Machine) []Machine {
	var exported []Machine
	for _, m := range machines {
		exported = append(exported, r.export(m))
	}
	return exported
}
