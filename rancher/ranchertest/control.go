package ranchertest

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/rackwright/rackwright/rancher"
)

// ClusterSpec describes a cluster to seed. Only Name is required.
type ClusterSpec struct {
	Name string
	// KubernetesVersion is the server's default for RKE2 if empty.
	KubernetesVersion string
	Labels            rancher.Labels
	Annotations       map[string]string
	// Imported makes a cluster that hosts cannot join.
	Imported bool
	// Foreign hides the cluster from a [Config.NonAdmin] user.
	Foreign bool
}

// MachineSpec describes a machine to seed.
type MachineSpec struct {
	NodeName string
	Roles    rancher.Roles
	Labels   rancher.Labels
	Taints   []rancher.Taint
	// NotReady leaves the node down, like the stale one of a reinstalled host.
	NotReady bool
}

// AddCluster seeds a cluster whose registration token is ready. It panics if
// the name is taken.
func (s *Server) AddCluster(spec ClusterSpec) Cluster {
	st := s.state
	defer st.lock()()
	if st.clusters[spec.Name] != nil || !clusterName.MatchString(spec.Name) {
		must(fmt.Errorf("the cluster name %q is taken or invalid", spec.Name))
	}
	stored := object{}
	if !spec.Imported {
		stored["kubernetesVersion"] = cmp.Or(spec.KubernetesVersion, "v"+st.settings["rke2-default-version"].fallback)
		stored["rkeConfig"] = object{"machineGlobalConfig": object{"cni": "calico"}}
	}
	c := st.addCluster(spec.Name, stored)
	maps.Copy(c.meta.Labels, spec.Labels)
	maps.Copy(c.meta.Annotations, spec.Annotations)
	c.granted = !spec.Foreign
	for _, stage := range st.stages(c) {
		stage()
	}
	return c.view()
}

// AddMachine seeds a machine that already has its node, whatever roles the
// cluster lacks. It panics if the cluster is missing or the node name is taken.
func (s *Server) AddMachine(cluster string, spec MachineSpec) Machine {
	st := s.state
	defer st.lock()()
	c := st.mustCluster(cluster)
	if spec.NodeName == "" || c.nodes[spec.NodeName] != nil {
		must(fmt.Errorf("the node name %q is empty or taken", spec.NodeName))
	}
	must(spec.Roles.Validate())
	join := joinRequest{id: st.unique("host", spec.NodeName)[:63], nodeName: spec.NodeName, roles: spec.Roles, labels: maps.Clone(spec.Labels)}
	for _, t := range spec.Taints {
		join.taints = append(join.taints, taint{t.Key, t.Value, string(t.Effect)})
	}
	m, _ := st.addMachine(c, join)
	st.addNode(m)
	st.setReady(m, !spec.NotReady)
	return m.view()
}

func (s *state) mustCluster(name string) *cluster {
	if s.clusters[name] == nil {
		must(fmt.Errorf("there is no cluster %q", name))
	}
	return s.clusters[name]
}

// DeleteCluster removes a cluster and its machines at once, as if someone else
// had. It panics if there is none of that name.
func (s *Server) DeleteCluster(name string) {
	defer s.state.lock()()
	s.state.dropCluster(s.state.mustCluster(name))
}

// DeleteNode removes at once every machine with that node name, as if someone else had.
func (s *Server) DeleteNode(nodeName string) {
	defer s.state.lock()()
	for _, m := range s.state.machinesOfNode(nodeName) {
		s.state.dropMachine(m)
	}
}

// FailInstall makes the installation fail with that message for hosts with that
// node name that have yet to install. An empty message lets them try again.
func (s *Server) FailInstall(nodeName, message string) {
	st := s.state
	defer st.lock()()
	st.quirksOf(nodeName).failure = message
	for _, m := range st.machinesOfNode(nodeName) {
		if m.failure != "" {
			m.failure = ""
			st.touch(m)
			st.enqueue(m)
		}
	}
}

// SetNodeReady takes nodes of that name down, or brings them back. It holds for
// nodes that join later too.
func (s *Server) SetNodeReady(nodeName string, ready bool) {
	st := s.state
	defer st.lock()()
	st.quirksOf(nodeName).notReady = !ready
	for _, m := range st.machinesOfNode(nodeName) {
		if m.node != nil {
			st.setReady(m, ready)
		}
	}
}

// HangDrain makes later drains of nodes of that name hang, or lets them finish.
func (s *Server) HangDrain(nodeName string, hang bool) {
	st := s.state
	defer st.lock()()
	st.quirksOf(nodeName).drainHung = hang
	for _, m := range st.machinesOfNode(nodeName) {
		if m.draining {
			st.drain(m)
		}
	}
}

// RotateRegistrationToken replaces a cluster's token, with no grace for the old
// one. It panics if there is no cluster of that name.
func (s *Server) RotateRegistrationToken(cluster string) {
	defer s.state.lock()()
	s.state.issueToken(s.state.mustCluster(cluster))
}

// SetSetting sets a global setting, such as "server-url", "cacerts" or
// "agent-tls-mode". An empty value restores the default.
func (s *Server) SetSetting(name, value string) { s.state.store(name, value, false) }

// FixSetting sets a setting as the server's environment does, so that the API
// cannot change it.
func (s *Server) FixSetting(name, value string) { s.state.store(name, value, true) }

func (s *state) store(name, value string, fromEnvironment bool) {
	defer s.lock()()
	if s.settings[name] == nil {
		s.settings[name] = &setting{name: name}
	}
	s.settings[name].value, s.settings[name].fromEnvironment = value, fromEnvironment
}
