package workflow

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/rancher"
)

// RKE2Cluster is a custom RKE2 or K3s cluster in Rancher, and its nodes.
type RKE2Cluster struct {
	// Name is the cluster's name in Rancher, and the ID of its results.
	Name string
	// Spec, if set, creates the cluster when it does not exist. Its Name may be
	// empty. Without it, the pools join a cluster that exists.
	Spec  *rancher.ClusterSpec
	Pools []NodePool
	// WaitFor says when the deployment of each node is over.
	WaitFor NodeGoal
	// Concurrency bounds how many writes, and how many checks of single hosts,
	// run at once. Waits are not counted. The default is 10.
	Concurrency int
	// MaxQuarantined is how many hosts that fail to deploy one call may set aside
	// and replace. A MAAS machine is marked Broken; other hosts are removed. A
	// host whose node has registered is never set aside.
	MaxQuarantined int
	// Replace maps the names of nodes to any text, such as a date or a ticket.
	// Each is removed and deployed again under its name, unless it was already
	// deployed under that text; so the call stays safe to repeat.
	Replace map[string]string

	// anyHost is set by ParseRKE2ClusterID, for the nodes of pools not listed.
	anyHost Host
}

// NodePool is a group of like nodes.
type NodePool struct {
	Name string
	// Count nodes are named "cluster-pool-1" and so on. Names gives the names
	// instead. To empty a pool, keep it with neither, and set [Options.Shrink].
	Count int
	Names []string
	// The other fields are as in [RKE2Node].
	Roles         rancher.Roles
	Host          Host
	Labels        rancher.Labels
	Taints        []rancher.Taint
	AddressSubnet netip.Prefix
	UserData      cloudinit.UserData
	JoinTimeout   time.Duration
}

// RKE2ClusterResult is what a call found or left.
type RKE2ClusterResult struct {
	// ID is the cluster's name. See [ParseRKE2ClusterID].
	ID string
	// Health is empty after a failure or a dry run.
	Health Health
	// Cluster is Rancher's record, as read at the start of the call or created by it.
	Cluster rancher.Cluster
	// Nodes has the pools' nodes in order, and then any surplus ones.
	Nodes []NodeOutcome
	// Differences are the cluster's own, and its surplus nodes. Each node has its own too.
	Differences []Difference
	Steps       []Step
}

// NodeOutcome is what became of one node of a cluster. Its steps are in the
// cluster's result.
type NodeOutcome struct {
	RKE2NodeResult
	Pool string
	// Quarantined lists the hosts that were set aside for this node.
	Quarantined []Resource
	// Err is the node's own failure, or nil.
	Err error
}

// maxClusterNodes keeps the list of names within what an annotation can hold.
const maxClusterNodes = 3000

// ParseRKE2ClusterID returns the cluster that an ID names, for
// [ReadRKE2Cluster] and [RemoveRKE2Cluster], which find its pools in Rancher.
// The host needs only its client, and serves all pools; for a cluster on several
// platforms, list the pools instead.
func ParseRKE2ClusterID(id string, host Host) (RKE2Cluster, error) {
	cluster := RKE2Cluster{Name: input.Value(id), anyHost: host}
	var problems input.Problems
	checkCluster(&problems, "ID", cluster.Name, "", nil)
	checkHostForLookup(&problems, "Host", host)
	return cluster, problems.Err("", "")
}

// ID returns the ID that the cluster's results have.
func (c RKE2Cluster) ID() string { return c.Name }

// Validate reports all that is wrong with the cluster, without I/O.
func (c RKE2Cluster) Validate() error {
	problems := c.checkPools(func(problems *input.Problems, pool NodePool) { c.node(pool, "").checkTemplate(problems) })
	checkGoal(problems, c.WaitFor)
	if len(c.Pools) == 0 {
		problems.Addf("Pools", "is empty; give at least one")
	}
	if c.MaxQuarantined < 0 {
		problems.Addf("MaxQuarantined", "cannot be negative")
	}
	return problems.Err("", "")
}

func (c RKE2Cluster) validateLookup() error {
	return c.checkPools(func(problems *input.Problems, pool NodePool) { checkHostForLookup(problems, "Host", pool.Host) }).Err("", "")
}

func (c RKE2Cluster) checkPools(checkTemplate func(*input.Problems, NodePool)) *input.Problems {
	var problems input.Problems
	checkCluster(&problems, "Name", c.Name, "Spec", c.Spec)
	if c.Concurrency < 0 {
		problems.Addf("Concurrency", "cannot be negative; leave it at zero for the default")
	}
	pools, poolOf := map[string]bool{}, map[string]string{}
	for i, pool := range c.Pools {
		var own input.Problems
		if checkName(&own, "Name", pool.Name); pools[pool.Name] {
			own.Addf("Name", "%q is used twice", pool.Name)
		}
		pools[pool.Name] = true
		checkTemplate(&own, pool)
		if pool.Count < 0 || pool.Count > maxClusterNodes || pool.Count != 0 && len(pool.Names) > 0 && pool.Count != len(pool.Names) {
			own.Addf("Count", "is %d; it must be from 0 to %d, and is not needed beside Names", pool.Count, maxClusterNodes)
		} else if pool.Name != "" && c.Name != "" {
			c.checkNodeNames(&own, pool, poolOf)
		}
		problems.Add(fmt.Sprintf("Pools[%d]", i), own.Err("", ""))
	}
	if len(poolOf) > maxClusterNodes {
		problems.Addf("Pools", "have %d nodes, and the limit is %d", len(poolOf), maxClusterNodes)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Replace)) {
		if poolOf[name] == "" {
			problems.Addf("Replace", "no pool has a node named %q%s", name, input.DidYouMean(name, slices.Sorted(maps.Keys(poolOf))))
		} else if c.Replace[name] == "" {
			problems.Addf("Replace", "the text for %q is empty; give any, such as today's date", name)
		}
	}
	return &problems
}

func (c RKE2Cluster) checkNodeNames(problems *input.Problems, pool NodePool, poolOf map[string]string) {
	names := c.nodeNames(pool)
	for i, name := range names {
		if len(pool.Names) > 0 || i == len(names)-1 { // generated names differ only in their number
			checkName(problems, "node name", name)
		}
		if other := poolOf[name]; other != "" {
			problems.Addf("Names", "%q is also a node of pool %s", name, other)
		}
		poolOf[name] = pool.Name
	}
}

func (c RKE2Cluster) nodeNames(pool NodePool) []string {
	if len(pool.Names) > 0 {
		return pool.Names
	}
	names := make([]string, pool.Count)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%s-%d", c.Name, pool.Name, i+1)
	}
	return names
}

func (c RKE2Cluster) node(pool NodePool, name string) RKE2Node {
	return RKE2Node{
		Cluster: c.Name, Name: name, Roles: pool.Roles, Host: pool.Host, Labels: pool.Labels, Taints: pool.Taints,
		AddressSubnet: pool.AddressSubnet, UserData: pool.UserData, JoinTimeout: pool.JoinTimeout, WaitFor: c.WaitFor,
	}
}
