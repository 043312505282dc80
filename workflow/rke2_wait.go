package workflow

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
)

// Rancher keeps no trace of a deleted node, so it looks like one that has yet to register.
const mayBeDeleted = "an earlier call booted the host, and it joins only once: if its node or cluster was deleted in Rancher since, " +
	"remove the node and deploy it again, or list it in its cluster's Replace"

func (m *member) await(ctx context.Context, run *Run, goal NodeGoal) error {
	if m.machine != nil && (goal == NodeRegistered || m.machine.Ready) {
		return nil
	}
	step := "wait for node " + m.spec.Name + " to be Ready"
	if goal == NodeRegistered {
		step = "wait for node " + m.spec.Name + " to register"
	}
	if m.bootedEarlier && m.machine == nil {
		run.Warn(mayBeDeleted)
	}
	return run.Wait(ctx, step, func(ctx context.Context, progress func(string)) error {
		err := m.whileWatchingHost(ctx, func(ctx context.Context) error {
			return m.waitInRancher(ctx, goal, rancher.WaitOptions{Progress: progress})
		})
		if m.machine != nil {
			run.Found(nodeResource(*m.machine))
		} else if _, expired := errors.AsType[*rackwright.WaitError](err); expired && m.bootedEarlier {
			return fmt.Errorf("%w; %s", err, mayBeDeleted)
		}
		if err != nil {
			return err
		}
		if m.machine.Labels[labelDeployment] == run.ID() {
			m.settings = m.joinSettings() // too new to have drifted
			return nil
		}
		return m.readSettings(ctx, m.site.readNode)
	})
}

func (m *member) filter() rancher.MachineFilter {
	return rancher.MachineFilter{Labels: m.marks(m.request.Existing.BootID)}
}

// keepIfRegistered passes a failure on, and bars undoing it unless Rancher
// shows that the host has not registered, whichever step failed.
func (m *member) keepIfRegistered(ctx context.Context, run *Run, failure error) error {
	if failure == nil || !run.mayUndo(ctx, failure) {
		return failure
	}
	machine, err := m.site.client.Machines.Find(ctx, m.site.name, m.ownerFilter())
	if err == nil {
		run.Found(nodeResource(machine))
	}
	if !errors.Is(err, rackwright.ErrNotFound) {
		run.Commit()
	}
	return failure
}

func (m *member) ownerFilter() rancher.MachineFilter {
	return rancher.MachineFilter{Labels: rancher.Labels{labelOwner: m.request.Owner.Mark}}
}

func (m *member) waitInRancher(ctx context.Context, goal NodeGoal, options rancher.WaitOptions) error {
	machines := m.site.client.Machines
	note := func(machine rancher.Machine, err error) error {
		if machine.Name != "" {
			m.machine = &machine
		}
		return err
	}
	if goal == NodeRegistered || m.hopeless != nil {
		if err := note(machines.WaitRegistered(ctx, m.site.name, m.filter(), options)); err != nil || goal == NodeRegistered || m.machine.Ready {
			return err
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(m.hopeless, cancel)()
	}
	err := note(machines.WaitReady(ctx, m.site.name, m.filter(), options))
	if err != nil && m.hopeless != nil && m.hopeless.Err() != nil {
		return context.Cause(m.hopeless)
	}
	return err
}

// whileWatchingHost ends wait early if the platform reports failed user data.
func (m *member) whileWatchingHost(ctx context.Context, wait func(context.Context) error) error {
	if m.driver.Watch == nil {
		return wait(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var failure error
	var watcher sync.WaitGroup
	watcher.Go(func() {
		// Any other error only means that the platform cannot tell.
		if err := m.driver.Watch(ctx, m.request.Existing); errors.Is(err, rackwright.ErrFailed) {
			failure = err
			cancel()
		}
	})
	err := wait(ctx)
	cancel()
	if watcher.Wait(); failure != nil {
		return failure
	}
	return err
}
