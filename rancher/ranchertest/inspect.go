package ranchertest

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
)

// Cluster is a cluster as the fake holds it.
type Cluster struct {
	Name              string
	ID                string
	UID               string
	KubernetesVersion string
	Labels            rancher.Labels
	Annotations       map[string]string
	Deleting          bool
}

// Machine is a registered host as the fake holds it.
type Machine struct {
	Name     string
	NodeName string
	Roles    rancher.Roles
	// Labels are the machine's own.
	Labels rancher.Labels
	// NodeLabels, NodeAnnotations, Taints and Address are those of the node, as
	// it is now. They are zero until there is one.
	NodeLabels      rancher.Labels
	NodeAnnotations map[string]string
	Taints          []rancher.Taint
	Address         netip.Addr
	Ready           bool
	Deleting        bool
	Failure         string
}

// Token is an API token or a login session.
type Token struct {
	Name        string
	Description string
	Session     bool
}

func (c *cluster) view() Cluster {
	return Cluster{
		Name: c.meta.Name, ID: c.id, UID: c.meta.UID, KubernetesVersion: c.version(),
		Labels: maps.Clone(c.meta.Labels), Annotations: maps.Clone(c.meta.Annotations), Deleting: c.meta.deleting(),
	}
}

func (m *machine) view() Machine {
	view := Machine{
		Name: m.meta.Name, NodeName: m.nodeName(), Roles: m.join.roles, Labels: maps.Clone(m.meta.Labels),
		Ready: m.ready(), Deleting: m.meta.deleting(), Failure: m.failure,
	}
	if n := m.node; n != nil {
		view.NodeLabels, view.NodeAnnotations, view.Address = maps.Clone(n.meta.Labels), maps.Clone(n.meta.Annotations), m.address()
		for _, t := range n.taints {
			view.Taints = append(view.Taints, rancher.Taint{Key: t.Key, Value: t.Value, Effect: rancher.TaintEffect(t.Effect)})
		}
	}
	return view
}

// Clusters returns every cluster, in order of name.
func (s *Server) Clusters() []Cluster {
	defer s.state.lock()()
	var views []Cluster
	for _, c := range sortedValues(s.state.clusters) {
		views = append(views, c.view())
	}
	return views
}

// Machines returns a cluster's machines in order of node name, or none if there
// is no such cluster.
func (s *Server) Machines(cluster string) []Machine {
	defer s.state.lock()()
	var views []Machine
	if c := s.state.clusters[cluster]; c != nil {
		for _, m := range sortedValues(c.machines) {
			views = append(views, m.view())
		}
	}
	slices.SortStableFunc(views, func(a, b Machine) int { return strings.Compare(a.NodeName, b.NodeName) })
	return views
}

// MostEtcdLeaving returns the most etcd members of a cluster that were ever
// being deleted at once. Deleting the whole cluster does not count.
func (s *Server) MostEtcdLeaving(cluster string) int {
	defer s.state.lock()()
	return s.state.mostLeaving[cluster]
}

// RegistrationToken returns a cluster's token, or the zero Secret if it has none.
func (s *Server) RegistrationToken(cluster string) rackwright.Secret {
	defer s.state.lock()()
	if c := s.state.clusters[cluster]; c != nil {
		return rackwright.NewSecret(c.token)
	}
	return rackwright.Secret{}
}

// Tokens returns the tokens and sessions that have not been deleted, the one in
// [Server.ClientConfig] included.
func (s *Server) Tokens() []Token {
	defer s.state.lock()()
	var views []Token
	for _, t := range sortedValues(s.state.tokens) {
		views = append(views, Token{t.name, t.description, t.session})
	}
	return views
}

// KubeconfigsMinted returns how many kubeconfigs, each with a token, were made.
func (s *Server) KubeconfigsMinted() int {
	defer s.state.lock()()
	return s.state.kubeconfigs
}

// Password returns the administrator's password on a fresh install.
func (s *Server) Password() rackwright.Secret {
	defer s.state.lock()()
	return rackwright.NewSecret(s.state.password)
}

// Setting returns the value in force of a global setting, or "".
func (s *Server) Setting(name string) string {
	defer s.state.lock()()
	if s.state.settings[name] == nil {
		return ""
	}
	return s.state.setting(name)
}
