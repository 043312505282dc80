package rancher

import (
	"context"
	"errors"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/wait"
)

// WaitReady waits until the cluster is [Cluster.Ready]. It ends at once with
// [rackwright.ErrFailed] if a machine's installation fails before then, with
// [rackwright.ErrConflict] if the cluster is being deleted, and with
// [rackwright.ErrNotFound] if it is gone.
func (s *ClusterService) WaitReady(ctx context.Context, name string, options WaitOptions) (Cluster, error) {
	var cluster Cluster
	goal := wait.Goal{For: "cluster " + name + " to be ready", Progress: options.Progress}
	err := s.client.Machines.rosters.until(ctx, name, goal, func(roster *Roster, err error) (wait.State, error) {
		switch {
		case err != nil:
			return wait.State{}, err
		case roster.deleting:
			return wait.State{}, beingDeleted("wait for "+goal.For, name)
		case roster.ready:
			cluster = roster.Cluster()
			return wait.Done(), nil
		case roster.failed != nil:
			return wait.State{}, roster.failed.installError("wait for " + goal.For)
		}
		return wait.Pending(roster.pending), nil
	})
	return cluster, err
}

// WaitGone waits until no cluster has that name, or another one than at first.
func (s *ClusterService) WaitGone(ctx context.Context, name string, options WaitOptions) error {
	var uid string
	goal := wait.Goal{For: "cluster " + name + " to be gone", Progress: options.Progress}
	return s.objects.until(ctx, name, goal, func(object clusterObject, err error) (wait.State, error) {
		switch {
		case err != nil:
			return judgeVanishing(err)
		case uid != "" && uid != object.Metadata.UID:
			return wait.Done(), nil
		}
		if uid = object.Metadata.UID; !object.Metadata.Deleting() {
			return wait.Pending("nobody has asked Rancher to delete the cluster"), nil
		}
		return wait.Pending(object.pending()), nil
	})
}

// judgeVanishing reads an error for a wait that a missing cluster satisfies.
// An owner loses the right to read a cluster a little before it is gone.
func judgeVanishing(err error) (wait.State, error) {
	switch {
	case errors.Is(err, rackwright.ErrNotFound):
		return wait.Done(), nil
	case errors.Is(err, errHidden):
		return wait.Pending("the cluster still exists, but this token may not read it"), nil
	}
	return wait.State{}, err
}

func beingDeleted(op, cluster string) error {
	return failure(rackwright.ErrConflict, op, "cluster %s is being deleted", cluster)
}
