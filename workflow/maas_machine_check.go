package workflow

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/records"
	"github.com/rackwright/rackwright/maas"
)

// beforeReady lists the statuses that end in Ready by themselves.
func beforeReady() []maas.Status {
	return []maas.Status{maas.StatusReleasing, maas.StatusDiskErasing, maas.StatusCommissioning, maas.StatusTesting}
}

// becomingFree lists the matches that MAAS is about to make Ready, such as one
// that an earlier call released.
func (m MAASMachine) becomingFree(ctx context.Context) ([]maas.Machine, error) {
	machines, err := records.Collect(m.Client.Machines.List(ctx, maas.MachineFilter{Statuses: beforeReady(), Tags: m.Select.Tags}))
	return slices.DeleteFunc(machines, func(machine maas.Machine) bool {
		return len(m.Select.Compare(machine)) > 0 || strings.HasPrefix(machine.Hostname, maas.ReservedHostnamePrefix)
	}), err
}

func (m MAASMachine) check(ctx context.Context, _ *Run, request BootRequest) error {
	if err := m.host().checkKey(ctx); err != nil {
		return err
	}
	architecture, err := m.Select.Architecture, error(nil)
	if request.Existing.Health == Gone {
		var candidates maas.Candidates
		if candidates, err = m.Client.Machines.Candidates(ctx, m.Select); err == nil && candidates.Len() > 0 {
			architecture = candidates.At(0).Architecture
		} else if err == nil {
			err = m.checkWithoutCandidates(ctx, request.Owner)
		}
	}
	return errors.Join(err, m.host().checkBoot(ctx, request, architecture))
}

// prospects says whether the owner may yet have a machine although none was
// free. It reads in the order that a machine moves, so as not to miss one.
func (m MAASMachine) prospects(ctx context.Context, owner Owner) (soon []maas.Machine, possible bool, err error) {
	if soon, err = m.becomingFree(ctx); err != nil || len(soon) > 0 {
		return soon, true, err
	}
	if candidates, err := m.Client.Machines.Candidates(ctx, m.Select); err != nil || candidates.Len() > 0 {
		return nil, true, err
	}
	held, err := m.host().held(ctx, owner) // by a concurrent run
	return nil, len(held) > 0, err
}

// checkWithoutCandidates says why no machine is to be had, unless one may yet be.
func (m MAASMachine) checkWithoutCandidates(ctx context.Context, owner Owner) error {
	if _, possible, err := m.prospects(ctx, owner); err != nil || possible {
		return err
	}
	if !m.pinned() {
		return errorf(rackwright.ErrConflict, "no free machine in MAAS matches (%v); release or commission one, or loosen the selector", m.Select)
	}
	machines, err := m.named(ctx)
	if err != nil {
		return err
	}
	if len(machines) == 0 {
		return errorf(rackwright.ErrNotFound, "MAAS has no machine with %v, or it is allocated to a user whose machines this key cannot see", m.Select)
	}
	machine := machines[0]
	// A release may have landed since the reads above.
	freed := slices.Contains(append(beforeReady(), maas.StatusReady), machine.Status) && len(m.Select.Compare(machine)) == 0
	if err := m.whyNotFree(machine); err != nil && !freed {
		return err
	}
	return m.Client.BootImages.Check(ctx, m.Series, machine.Architecture)
}

// whyNotFree is nil for a machine that may be reinstalled.
func (m MAASMachine) whyNotFree(machine maas.Machine) error {
	resource := maasResource(machine)
	switch mismatches := m.Select.Compare(machine); {
	case len(mismatches) > 0:
		return errorf(rackwright.ErrConflict, "%v does not meet the selector: %v", resource, mismatches)
	case machine.Annotations[annotationMark] != "" && machine.Owner != "":
		return errorf(rackwright.ErrConflict, "%v is in use as %s; remove that first or, if it is gone, delete the machine's annotation %s",
			resource, machine.Annotations[annotationOwner], annotationMark)
	case machine.Status != maas.StatusDeployed && machine.Status != maas.StatusFailedDeployment:
		return errorf(rackwright.ErrConflict, "%v is %v, not Ready; make it Ready in MAAS, or select another", resource, machine.Status)
	case !m.Reinstall:
		return errorf(rackwright.ErrConflict, "%v is %v for %s, and user data never runs on it again; "+
			"join it as it is with a RunningHost, or set Reinstall to wipe it", resource, machine.Status, machine.Owner)
	case machine.Locked:
		return errorf(rackwright.ErrConflict, "%v is locked; unlock it in MAAS to have it reinstalled", resource)
	case machine.CommissioningStatus != "Passed":
		return errorf(rackwright.ErrConflict, "%v has not passed commissioning, so a release would leave it New or delete it; "+
			"join it as it is with a RunningHost, or release and commission it in MAAS", resource)
	}
	return nil
}
