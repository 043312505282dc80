package rancher

import (
	"context"
	"errors"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/kube"
)

// Pods that are not evicted keep their volumes attached, and Cluster API would
// wait for those without end.
const (
	skipDrainAnnotation   = "machine.cluster.x-k8s.io/exclude-node-draining"
	skipVolumesAnnotation = "machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach"
)

// DeleteMachineOptions tunes [MachineService.Delete].
type DeleteMachineOptions struct {
	// UID, if set, spares a machine that has the name but not this UID.
	UID string
	// SkipDrain neither evicts the node's pods nor waits for their volumes to
	// detach. It also ends a drain that is under way.
	SkipDrain bool
}

// RemoveOptions tunes [MachineService.Remove].
type RemoveOptions struct {
	// UID, if set, spares a machine that has the name but not this UID.
	UID string
	// SkipDrain neither evicts the node's pods nor waits for their volumes to
	// detach. It also ends a drain that is under way.
	SkipDrain bool
	// AllowLastEtcd permits removing the last etcd member, after which only a
	// snapshot restore brings the cluster back.
	AllowLastEtcd bool
	// Progress is called whenever the reason for waiting changes.
	Progress func(pending string)
}

// Delete starts a machine's removal and returns. It has no regard for etcd's
// quorum; [MachineService.Remove] has.
func (s *MachineService) Delete(ctx context.Context, cluster, name string, options DeleteMachineOptions) error {
	machine, err := s.Get(ctx, cluster, name)
	if err != nil {
		return err
	}
	if options.UID != "" && options.UID != machine.UID {
		return failure(rackwright.ErrConflict, "delete machine "+name, "the name now belongs to another machine, with UID %s", machine.UID)
	}
	return s.delete(ctx, &machine, options.SkipDrain)
}

// Remove drains and deletes a machine's node, and waits until the machine is
// gone. The host is not wiped. A machine or cluster that is gone already counts
// as removed, so the call is safe to repeat.
//
// Etcd members leave one at a time. Calls on one client take turns, and each
// waits for any member that is already leaving, then makes the check of
// [Roster.CheckRemove]. Separate clients see each other's removals only once
// Rancher shows them.
func (s *MachineService) Remove(ctx context.Context, cluster, name string, options RemoveOptions) error {
	if err := (MachineFilter{Name: name}).requireNarrow("remove a machine of cluster " + cluster); err != nil {
		return err
	}
	roster, err := s.Roster(ctx, cluster)
	if errors.Is(err, rackwright.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	machine := roster.find(name, options.UID)
	switch {
	case machine == nil:
		return nil
	case machine.Roles.Has(Etcd) && !machine.Deleting:
		return s.removeEtcd(ctx, machine, options)
	}
	return s.deleteAndWait(ctx, machine, options)
}

func (s *MachineService) deleteAndWait(ctx context.Context, m *Machine, options RemoveOptions) error {
	if err := s.delete(ctx, m, options.SkipDrain); err != nil {
		return err
	}
	return s.waitGone(ctx, m.Cluster, m.Name, m.UID, options.Progress)
}

// delete treats a machine that has gone meanwhile as deleted.
func (s *MachineService) delete(ctx context.Context, m *Machine, skipDrain bool) error {
	err := s.sendDelete(ctx, m, skipDrain)
	if s.forgetRetiredVersion(err) {
		err = s.sendDelete(ctx, m, skipDrain)
	}
	if err == nil || kube.IsMissing(err) || !errors.Is(err, rackwright.ErrUnavailable) && s.isGone(ctx, m) {
		return nil
	}
	return err
}

func (s *MachineService) sendDelete(ctx context.Context, m *Machine, skipDrain bool) error {
	resource, err := s.resource(ctx)
	if err == nil && skipDrain {
		// The UID makes the patch fail on a newer machine of the same name.
		patch := map[string]kube.Meta{"metadata": {UID: m.UID, Annotations: map[string]string{skipDrainAnnotation: "true", skipVolumesAnnotation: "true"}}}
		_, err = resource.Patch(ctx, m.Name, patch, kube.WriteOptions{Repeatable: true})
	}
	if err != nil || m.Deleting {
		return err
	}
	return resource.Delete(ctx, m.Name, kube.DeleteOptions{UID: m.UID})
}

// isGone explains a refusal: an owner's rights go with the machine.
func (s *MachineService) isGone(ctx context.Context, m *Machine) bool {
	roster, err := s.Roster(ctx, m.Cluster)
	return errors.Is(err, rackwright.ErrNotFound) || err == nil && roster.find(m.Name, m.UID) == nil
}
