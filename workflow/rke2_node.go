package workflow

import (
	"net/netip"
	"strings"
	"time"

	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/rancher"
)

// RKE2Node is a node of a custom RKE2 or K3s cluster in Rancher.
type RKE2Node struct {
	// Cluster is the cluster's name in Rancher.
	Cluster string
	// ClusterSpec, if set, creates the cluster when it does not exist. Its Name
	// may be empty. An existing cluster must match it, and is never changed.
	ClusterSpec *rancher.ClusterSpec
	// Name is the Kubernetes node's name. A VM or an instance takes it as its
	// host name; a MAAS machine keeps its own.
	Name  string
	Roles rancher.Roles
	Host  Host
	// Labels and Taints can be changed in place. Those that others put on the
	// node are left alone.
	Labels rancher.Labels
	Taints []rancher.Taint
	// Address is the node's IP inside the cluster. AddressSubnet instead lets
	// the host pick its own address in that subnet, which suits addresses that
	// do not exist before the deployment. The default follows the default route.
	Address       netip.Addr
	AddressSubnet netip.Prefix
	// UserData runs before the join script.
	UserData cloudinit.UserData
	// JoinTimeout bounds the join script on the host. The default is 15 minutes.
	JoinTimeout time.Duration
	// WaitFor says when the deployment is over.
	WaitFor NodeGoal

	// identityOnly is set by ParseRKE2NodeID.
	identityOnly bool
}

// NodeGoal says when the deployment of a node is over.
type NodeGoal string

const (
	// NodeReady is the default: when Rancher shows the node Ready. No node gets
	// there until the cluster has all three roles.
	NodeReady NodeGoal = ""
	// NodeRegistered is when the node has registered with Rancher. Use it when
	// nodes with split roles are deployed one after another.
	NodeRegistered NodeGoal = "registered"
)

// RKE2NodeResult is what a call found or left.
type RKE2NodeResult struct {
	// ID is "cluster/name". See [ParseRKE2NodeID].
	ID   string
	Name string
	// Health is empty after a failure or a dry run. A node that is registered
	// but not Ready is [Incomplete].
	Health Health
	Host   HostInfo
	// Machine is Rancher's record of the node. It is zero until the node registers.
	Machine rancher.Machine
	// Labels and Taints are the node's present ones, less those that others manage.
	// Labels is nil if they could not be read, as when the cluster is down.
	Labels      rancher.Labels
	Taints      []rancher.Taint
	Differences []Difference
	Steps       []Step
}

// ParseRKE2NodeID returns the node that an ID names, for [ReadRKE2Node] and
// [RemoveRKE2Node]. The host needs only its client. A read of it reports the
// node's roles, labels and taints, and does not compare them.
func ParseRKE2NodeID(id string, host Host) (RKE2Node, error) {
	node := RKE2Node{Host: host, identityOnly: true}
	var found bool
	if node.Cluster, node.Name, found = strings.Cut(input.Value(id), "/"); !found {
		var problems input.Problems
		problems.Addf("ID", `%q must be the cluster and the node's name, as in "prod/worker3"`, id)
		return node, problems.Err("", "")
	}
	return node, node.validateLookup()
}

// ID returns the ID that the node's results have.
func (n RKE2Node) ID() string { return n.Cluster + "/" + n.Name }

// Validate reports all that is wrong with the node, without I/O.
func (n RKE2Node) Validate() error {
	var problems input.Problems
	checkCluster(&problems, "Cluster", n.Cluster, "ClusterSpec", n.ClusterSpec)
	checkName(&problems, "Name", n.Name)
	checkGoal(&problems, n.WaitFor)
	n.checkTemplate(&problems)
	return problems.Err("", "")
}

// checkTemplate checks the fields that a pool's nodes share.
func (n RKE2Node) checkTemplate(problems *input.Problems) {
	checkHost(problems, "Host", n.Host)
	problems.Add("", rancher.JoinOptions{
		Roles: n.Roles, Labels: n.Labels, Taints: n.Taints, Address: n.Address, AddressSubnet: n.AddressSubnet,
	}.Validate())
	checkNoMarks(problems, "Labels", n.Labels)
	if n.JoinTimeout != 0 && n.JoinTimeout < time.Second {
		problems.Addf("JoinTimeout", "%v is under a second; leave it at zero for the default", n.JoinTimeout)
	}
	problems.Add("UserData", n.UserData.Validate())
	if n.Host != nil && n.Host.driver().alreadyUp && !n.UserData.IsZero() {
		problems.Addf("UserData", "never runs on a host that is already up; leave it out, or reinstall the machine with MAASMachine.Reinstall")
	}
}

func (n RKE2Node) validateLookup() error {
	var problems input.Problems
	checkCluster(&problems, "Cluster", n.Cluster, "", nil)
	checkName(&problems, "Name", n.Name)
	checkHostForLookup(&problems, "Host", n.Host)
	return problems.Err("", "")
}

func checkCluster(problems *input.Problems, nameField, name, specField string, spec *rancher.ClusterSpec) {
	if name == "" {
		problems.Addf(nameField, "is required; give the cluster's name in Rancher")
		return
	}
	if (rancher.ClusterSpec{Name: name}).Validate() != nil {
		problems.Addf(nameField, `%q is not the name of a custom cluster: that has 2 to 63 lower-case letters, digits or "-", and is neither "local" nor an ID`, name)
		return
	}
	if spec == nil {
		return
	}
	if spec.Name != "" && spec.Name != name {
		problems.Addf(specField+".Name", "is %q, but %s is %q; leave it empty", spec.Name, nameField, name)
	}
	checkNoMarks(problems, specField+".Labels", spec.Labels)
	checkNoMarks(problems, specField+".Annotations", spec.Annotations)
	named := *spec
	named.Name = name
	problems.Add(specField, named.Validate())
}

func checkNoMarks(problems *input.Problems, field string, entries map[string]string) {
	for key := range entries {
		if strings.HasPrefix(key, rancherMarkPrefix) {
			problems.Addf(field, "%q is under %s, which ownership marks use; choose another key", key, rancherMarkPrefix)
		}
	}
}

func checkGoal(problems *input.Problems, goal NodeGoal) {
	if goal != NodeReady && goal != NodeRegistered {
		problems.Addf("WaitFor", "is %q; use workflow.NodeReady or workflow.NodeRegistered", goal)
	}
}
