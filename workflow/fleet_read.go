package workflow

import (
	"context"
	"slices"

	"github.com/rackwright/rackwright/rancher"
)

// ReadRKE2Cluster reads the cluster and each of its nodes, and compares them
// with the request. It is [Gone] when no node is left and the cluster is gone or
// is not ours.
func ReadRKE2Cluster(ctx context.Context, client *rancher.Client, cluster RKE2Cluster) (RKE2ClusterResult, error) {
	result := RKE2ClusterResult{ID: cluster.Name}
	f, err := lookUpFleet(ctx, &Run{journal: &journal{}}, client, cluster)
	if err != nil {
		return result, err
	}
	f.listNodes(ctx)
	err = f.checkEach(ctx, f.all(), func(ctx context.Context, n *fleetNode) error {
		_, err := n.observe(ctx)
		return err
	})
	if f.conclude(&result, nil); err != nil {
		return result, err
	}
	result.Differences = f.differences()
	result.Health = f.health(result)
	return result, nil
}

func (f *fleet) health(result RKE2ClusterResult) Health {
	some := func(nodes []NodeOutcome, healths ...Health) bool {
		return slices.ContainsFunc(nodes, func(n NodeOutcome) bool { return slices.Contains(healths, n.Health) })
	}
	switch wanted := result.Nodes[:len(f.wanted)]; {
	case !f.site.ours() && !some(result.Nodes, Healthy, Incomplete, Drifted):
		return Gone
	case len(result.Differences) > 0 || some(wanted, Drifted):
		return Drifted
	case len(wanted) == 0 || some(wanted, Gone, Incomplete):
		return Incomplete
	}
	return Healthy
}
