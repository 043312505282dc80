package workflow

import (
	"context"
	"errors"
	"slices"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
)

// RemoveRKE2Cluster undoes [DeployRKE2Cluster]. If the cluster is ours and has
// no other nodes, it deletes the cluster with all its data, and then removes the
// hosts. Otherwise the cluster stays, and the pools' nodes leave it as in
// [RemoveRKE2Node].
func RemoveRKE2Cluster(ctx context.Context, client *rancher.Client, cluster RKE2Cluster, options Options) (RKE2ClusterResult, error) {
	result, err := executeCluster(ctx, "remove", cluster, options, func(ctx context.Context, run *Run) (f *fleet, err error) {
		whole := false
		if err := run.Check(ctx, stepCheck, func(ctx context.Context) error {
			if f, err = lookUpFleet(ctx, run, client, cluster); err != nil {
				return err
			}
			f.site.spec = nil
			whole, err = f.checkRemoveAll(ctx)
			return err
		}); err != nil {
			return f, err
		}
		if whole {
			return f, f.deleteCluster(ctx)
		}
		return f, f.retireAll(ctx, f.all())
	})
	if result.Health != "" {
		result.Health = Gone // even if others' nodes keep the cluster
	}
	return result, err
}

func lookUpFleet(ctx context.Context, run *Run, client *rancher.Client, cluster RKE2Cluster) (*fleet, error) {
	s, err := newSite(client, cluster.Name, cluster.Spec)
	if err := errors.Join(err, cluster.validateLookup()); err != nil {
		return nil, err
	}
	if err := s.read(ctx); err != nil {
		return nil, err
	}
	return newFleet(run, s, cluster)
}

// checkRemoveAll also says whether the cluster itself goes.
func (f *fleet) checkRemoveAll(ctx context.Context) (whole bool, err error) {
	if err := f.checkEach(ctx, f.all(), func(ctx context.Context, n *fleetNode) error { return n.find(ctx, n.run) }); err != nil {
		return false, err
	}
	outsiders := f.outsiders()
	if f.site.ours() && (len(outsiders) == 0 || f.site.cluster.Deleting) {
		return true, f.checkEach(ctx, f.all(), func(ctx context.Context, n *fleetNode) error { return n.checkHostRemoval(ctx, n.run) })
	}
	if f.site.ours() {
		f.run.Warn("cluster " + f.site.name + " stays, because it has " + plural(len(outsiders), "other node"))
	}
	var lastEtcd error
	etcdStays := slices.ContainsFunc(outsiders, func(machine rancher.Machine) bool { return machine.Roles.Has(rancher.Etcd) })
	if !etcdStays && !f.run.options.AllowLastEtcd && !f.site.cluster.Deleting && slices.ContainsFunc(f.all(), (*fleetNode).holdsEtcd) {
		lastEtcd = errorf(rackwright.ErrConflict, "cluster %s stays, but would lose its last etcd member and with it its data; set Options.AllowLastEtcd", f.site.name)
	}
	return false, errors.Join(lastEtcd, f.checkEach(ctx, f.all(), func(ctx context.Context, n *fleetNode) error { return n.checkRemoval(ctx, n.run) }))
}

// deleteCluster drains nothing, since there is nowhere left for pods to go.
func (f *fleet) deleteCluster(ctx context.Context) error {
	// The ledger goes with the cluster. Hosts that only it lists go first, or a
	// crash would lose track of them.
	unlisted, _ := partition(f.all(), func(n *fleetNode) bool { return n.spec.identityOnly })
	inParallel(unlisted, func(n *fleetNode) { n.err = n.remove(ctx, n.run) })
	if err := failuresOf(unlisted); err != nil {
		return err
	}
	s, clusters := f.site, f.site.client.Clusters
	if !s.cluster.Deleting {
		if err := f.run.Write(ctx, "delete cluster "+s.name, func(ctx context.Context) error {
			if err := clusters.Delete(ctx, s.name, rancher.DeleteClusterOptions{UID: s.cluster.UID}); !errors.Is(err, rackwright.ErrNotFound) {
				return err
			}
			return nil
		}); err != nil {
			return err
		}
	}
	if err := f.run.Wait(ctx, "wait for cluster "+s.name+" to be gone", func(ctx context.Context, progress func(string)) error {
		return clusters.WaitGone(ctx, s.name, rancher.WaitOptions{Progress: progress})
	}); err != nil {
		return err
	}
	f.run.Removed(s.resource())
	inParallel(f.all(), func(n *fleetNode) {
		n.work(ctx, "remove", func() error {
			for _, machine := range n.ourMachines() {
				n.run.Removed(nodeResource(machine))
			}
			if n.machine, n.stale = nil, nil; n.spec.identityOnly {
				return nil
			}
			return n.remove(ctx, n.run)
		})
	})
	return failuresOf(f.all())
}

// retireAll removes the nodes without etcd together, and then the others in
// turn, those that are not Ready first, for as long as all goes well.
func (f *fleet) retireAll(ctx context.Context, nodes []*fleetNode) error {
	retire := func(n *fleetNode) {
		n.work(ctx, "remove", func() error { return n.retire(ctx, n.run) })
		n.removed = n.err == nil
	}
	members, others := partition(nodes, (*fleetNode).holdsEtcd)
	inParallel(others, retire)
	working, broken := partition(members, func(n *fleetNode) bool { return n.machine != nil && n.machine.Ready })
	slices.Reverse(working)
	stopped := failuresOf(others) != nil
	for _, n := range slices.Concat(broken, working) {
		if stopped {
			n.err = errorf(rackwright.ErrConflict, "not removed, because the removal of another node has failed")
			continue
		}
		retire(n)
		stopped = n.err != nil
	}
	return errors.Join(failuresOf(nodes), f.strikeRemoved(ctx, nodes))
}
