package workflow

import (
	"context"
	"errors"
	"slices"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/records"
	"github.com/rackwright/rackwright/maas"
)

func (h *maasHost) checkRemove(ctx context.Context, existing HostInfo) error {
	machine, err := h.client.Machines.Get(ctx, existing.ID)
	if errors.Is(err, rackwright.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if machine.Locked {
		return errorf(rackwright.ErrConflict, "%v is locked; unlock it in MAAS first", existing.Resource)
	}
	return nil
}

func (h *maasHost) remove(ctx context.Context, run *Run, owner Owner, _ HostInfo) error {
	held, err := h.heldOrAdopted(ctx, owner)
	if err != nil {
		return err
	}
	for _, m := range held {
		if m.taken() {
			run.Warn(takenError(m).Error())
			continue
		}
		run.Found(maasResource(m.Machine))
		if err := h.discard(ctx, run, owner, m, true); err != nil {
			return err
		}
	}
	if len(held) > 0 {
		return nil
	}
	// An earlier call's erasure can still fail, and leave the data in place.
	erasing, err := records.Collect(h.client.Machines.List(ctx, maas.MachineFilter{AgentName: owner.Mark, Statuses: []maas.Status{maas.StatusDiskErasing}}))
	if err != nil {
		return err
	}
	if len(erasing) > 0 {
		return h.awaitOwnRelease(ctx, run, erasing[0])
	}
	return h.finishRelease(ctx, run, owner)
}

// finishRelease repeats a release that failed. MAAS has cleared the agent name by
// then, and has done any erasing, so only the annotations find the machine.
func (h *maasHost) finishRelease(ctx context.Context, run *Run, owner Owner) error {
	stuck := func(ctx context.Context) ([]maas.Machine, error) {
		machines, err := records.Collect(h.client.Machines.List(ctx, maas.MachineFilter{Statuses: []maas.Status{maas.StatusFailedReleasing}}))
		return slices.DeleteFunc(machines, func(machine maas.Machine) bool { return machine.Annotations[annotationMark] != owner.Mark }), err
	}
	machines, err := stuck(ctx)
	if err != nil {
		return err
	}
	for _, machine := range machines {
		run.Found(maasResource(machine))
		movedOn := func(ctx context.Context) (bool, error) {
			now, err := stuck(ctx)
			return !slices.ContainsFunc(now, func(other maas.Machine) bool { return other.SystemID == machine.SystemID }), err
		}
		if err := run.Write(ctx, "release the machine", func(ctx context.Context) error {
			if moved, err := movedOn(ctx); err != nil || moved {
				return err
			}
			_, err := h.client.Machines.Release(ctx, machine.SystemID, maas.ReleaseOptions{Comment: h.release.Comment})
			return h.readBack(ctx, err, movedOn)
		}); err != nil {
			return err
		}
		if err := h.awaitOwnRelease(ctx, run, machine); err != nil {
			return err
		}
	}
	return nil
}

func takenError(m maasHolding) error {
	return errorf(rackwright.ErrConflict, "%s allocated the VM %s (%s) before we could, so it is theirs and stays; have them release or rename it",
		m.Owner, m.Hostname, m.SystemID)
}

// stillHeld reads one of the owner's machines afresh.
func (h *maasHost) stillHeld(ctx context.Context, owner Owner, systemID string) (maasHolding, bool, error) {
	held, err := h.heldOrAdopted(ctx, owner)
	i := slices.IndexFunc(held, func(m maasHolding) bool { return m.SystemID == systemID && !m.taken() })
	if err != nil || i < 0 {
		return maasHolding{}, false, err
	}
	return held[i], true, nil
}

// writeIfHeld checks the mark right before a write that ends our hold on a
// machine, and reads the mark back if the reply is lost.
func (h *maasHost) writeIfHeld(ctx context.Context, owner Owner, systemID string, write func(maasHolding) error) error {
	m, held, err := h.stillHeld(ctx, owner, systemID)
	if err != nil || !held {
		return err
	}
	gone := func(ctx context.Context) (bool, error) {
		_, held, err := h.stillHeld(ctx, owner, systemID)
		return !held, err
	}
	if err = h.readBack(ctx, write(m), gone); err != nil && !errors.Is(err, rackwright.ErrOutcomeUnknown) {
		if isGone, readErr := gone(ctx); readErr == nil && isGone {
			return nil // a concurrent run was first
		}
	}
	return err
}

// discard deletes a VM that we composed, and releases any other machine. A VM is
// not released first, which would clear its mark. Unless evenIfBooted, it spares
// a machine that a concurrent run has deployed since it was seen.
func (h *maasHost) discard(ctx context.Context, run *Run, owner Owner, seen maasHolding, evenIfBooted bool) error {
	step, released := "release the machine", run.options.DryRun
	if seen.composed(owner) {
		step, released = "delete the VM", false
	}
	err := run.Write(ctx, step, func(ctx context.Context) error {
		spared := false
		err := h.writeIfHeld(ctx, owner, seen.SystemID, func(m maasHolding) error {
			if spared = m.booted() && !evenIfBooted; spared {
				return nil
			}
			if m.composed(owner) {
				return h.client.Machines.Delete(ctx, m.SystemID)
			}
			seen, released = m, true
			return h.sendRelease(ctx, m.Machine)
		})
		if err == nil && !spared {
			run.Removed(maasResource(seen.Machine))
		}
		return err
	})
	if err != nil || !released {
		return err
	}
	return h.awaitOwnRelease(ctx, run, seen.Machine)
}

// awaitOwnRelease counts the machine as ours until its release has succeeded.
func (h *maasHost) awaitOwnRelease(ctx context.Context, run *Run, machine maas.Machine) error {
	run.Found(maasResource(machine))
	err := h.awaitReleased(ctx, run, machine)
	if err == nil && !run.options.DryRun {
		run.Removed(maasResource(machine))
	}
	return err
}

// sendRelease erases only a machine that has been written to.
func (h *maasHost) sendRelease(ctx context.Context, machine maas.Machine) error {
	options := h.release
	if machine.Status == maas.StatusAllocated {
		options = maas.ReleaseOptions{Comment: options.Comment}
	}
	_, err := h.client.Machines.Release(ctx, machine.SystemID, options)
	return err
}

func (h *maasHost) awaitReleased(ctx context.Context, run *Run, machine maas.Machine) error {
	if machine.PowerType == maas.PowerTypeManual && machine.Status != maas.StatusAllocated {
		run.Warn("MAAS cannot switch " + machine.Hostname + " off: the released machine is still running until someone does")
	}
	return run.Wait(ctx, "wait for the machine to be released", func(ctx context.Context, progress func(string)) error {
		return h.client.Machines.WaitReleased(ctx, machine.SystemID, maas.WaitOptions{
			Progress: func(pending string) { progress(machine.Hostname + ": " + pending) },
		})
	})
}

// quarantine marks a machine that failed to deploy as Broken, so that nobody is
// given it again. A VM is deleted instead.
func (h *maasHost) quarantine(ctx context.Context, run *Run, owner Owner, reason string) error {
	held, err := h.held(ctx, owner)
	if err != nil || len(held) == 0 {
		return err
	}
	failed := held[0]
	if failed.composed(owner) {
		return h.discard(ctx, run, owner, failed, false)
	}
	return run.Write(ctx, "quarantine the machine", func(ctx context.Context) error {
		err := h.writeIfHeld(ctx, owner, failed.SystemID, func(m maasHolding) error {
			if m.booted() {
				return errorf(rackwright.ErrConflict, "%v is %v by now, so it is not quarantined", maasResource(m.Machine), m.Status)
			}
			_, err := h.client.Machines.MarkBroken(ctx, m.SystemID, "rackwright: "+owner.Description+": "+reason)
			return err
		})
		if err == nil {
			run.Removed(maasResource(failed.Machine))
		}
		return err
	})
}
