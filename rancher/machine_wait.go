package rancher

import (
	"context"
	"slices"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/wait"
)

// WaitRegistered waits until a host that matches the filter has registered.
// Unlike readiness, that does not depend on the cluster's other nodes. It ends
// early as [MachineService.WaitReady] does.
func (s *MachineService) WaitRegistered(ctx context.Context, cluster string, filter MachineFilter, options WaitOptions) (Machine, error) {
	return s.await(ctx, &machineWait{cluster: cluster, filter: filter}, "register", options)
}

// WaitReady waits until the machine that matches the filter has a Ready node.
// No node gets there until the cluster has all three roles, so start every host
// before waiting for any.
//
// It ends at once with [rackwright.ErrFailed] if the installation fails or the
// machine is deleted, with [rackwright.ErrConflict] if several machines match or
// the cluster is being deleted, and with [rackwright.ErrNotFound] if the cluster
// is gone. With any error it returns the machine as last seen, if it was seen.
func (s *MachineService) WaitReady(ctx context.Context, cluster string, filter MachineFilter, options WaitOptions) (Machine, error) {
	return s.await(ctx, &machineWait{cluster: cluster, filter: filter, needReady: true}, "be ready", options)
}

// WaitGone waits until the machine that Rancher calls name, or its whole
// cluster, no longer exists.
func (s *MachineService) WaitGone(ctx context.Context, cluster, name string, options WaitOptions) error {
	if err := (MachineFilter{Name: name}).requireNarrow("wait for a machine to be gone"); err != nil {
		return err
	}
	return s.waitGone(ctx, cluster, name, "", options.Progress)
}

func (s *MachineService) waitGone(ctx context.Context, cluster, name, uid string, progress func(string)) error {
	goal := wait.Goal{For: "machine " + name + " to be gone", Progress: progress}
	return s.rosters.until(ctx, cluster, goal, func(roster *Roster, err error) (wait.State, error) {
		if err != nil {
			return judgeVanishing(err)
		}
		m := roster.find(name, uid)
		if m == nil {
			return wait.Done(), nil
		}
		if uid = m.UID; !m.Deleting {
			return wait.Pending("Rancher has not begun to delete " + m.label()), nil
		}
		return wait.Pending(m.Pending), nil
	})
}

type machineWait struct {
	cluster   string
	filter    MachineFilter
	needReady bool
	op        string
	last      Machine
}

func (s *MachineService) await(ctx context.Context, w *machineWait, verb string, options WaitOptions) (Machine, error) {
	if err := w.filter.requireNarrow("wait for a machine of cluster " + w.cluster); err != nil {
		return Machine{}, err
	}
	goal := wait.Goal{For: "the machine with " + w.filter.describe() + " to " + verb, Progress: options.Progress}
	w.op = "wait for " + goal.For
	err := s.rosters.until(ctx, w.cluster, goal, w.judge)
	return w.last, err
}

func (w *machineWait) judge(roster *Roster, err error) (wait.State, error) {
	if err != nil {
		return wait.State{}, err
	}
	if roster.deleting {
		return wait.State{}, beingDeleted(w.op, w.cluster)
	}
	if seen := roster.find(w.last.Name, w.last.UID); w.last.Name != "" && (seen == nil || seen.Deleting) {
		return wait.State{}, failure(rackwright.ErrFailed, w.op, "someone deleted %s", w.last.label())
	}
	staying := slices.DeleteFunc(roster.match(w.filter), func(m *Machine) bool { return m.Deleting })
	switch {
	case len(staying) == 0:
		const absent = "the host has not registered with Rancher; if it is up, see the join script's output, in /var/log/cloud-init-output.log"
		return wait.Pending(joinReasons("; cluster: ", absent, roster.pending)), nil
	case len(staying) > 1:
		return wait.State{}, ambiguous(w.op, w.filter, staying)
	}
	w.last = roster.export(staying[0])
	if !w.last.Ready && w.last.Failure != "" {
		return wait.State{}, w.last.installError(w.op)
	}
	return wait.State{Done: w.last.Ready || !w.needReady, Pending: w.last.Pending}, nil
}
