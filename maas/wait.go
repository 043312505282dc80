package maas

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/records"
	"github.com/rackwright/rackwright/internal/wait"
)

// WaitOptions are the optional arguments of a wait.
type WaitOptions struct {
	// Progress is called, on the waiter's goroutine, when the reason for waiting changes.
	Progress func(pending string)
}

// phase is a stretch of work that MAAS does on a machine.
type phase struct {
	// goal completes "waiting for machine abc123 to be ...".
	goal string
	// busy lists the statuses in which the work goes on, and doing describes them.
	busy  []Status
	doing string
	// done is the status that the work ends in, and aborted the one it falls back to.
	done, aborted Status
}

func (p *phase) pending(latestEvent string) string {
	if latestEvent == "" {
		return p.doing
	}
	return p.doing + "; latest event: " + latestEvent
}

var (
	deploying = &phase{
		goal: "Deployed", doing: "MAAS is deploying it", done: StatusDeployed, aborted: StatusAllocated,
		busy: []Status{StatusDeploying},
	}
	readying = &phase{
		goal: "Ready", doing: "MAAS is commissioning, testing or releasing it", done: StatusReady, aborted: StatusNew,
		busy: []Status{StatusCommissioning, StatusTesting, StatusReleasing, StatusDiskErasing},
	}
	releasing = &phase{
		goal: "released", doing: "MAAS is releasing it or erasing its disks", done: StatusReady, aborted: StatusFailedReleasing,
		busy: []Status{StatusReleasing, StatusDiskErasing},
	}
)

// WaitDeployed waits for a deployment to end, and returns the machine as last
// seen. Deployed means that the machine has asked for its user data, not that
// this has run: see [MachineService.WatchUserData].
//
// A deployment that fails or is aborted is [rackwright.ErrFailed], with MAAS's
// reason and recent events. A machine that someone releases meanwhile is
// [rackwright.ErrConflict], and a deleted one [rackwright.ErrNotFound].
func (s *MachineService) WaitDeployed(ctx context.Context, systemID string, options WaitOptions) (Machine, error) {
	return s.await(ctx, systemID, deploying, options)
}

// WaitReady waits for commissioning, testing or a release to end in Ready. Its
// errors are those of [MachineService.WaitDeployed]; if someone allocates the
// machine before a poll sees it Ready, that is [rackwright.ErrConflict].
func (s *MachineService) WaitReady(ctx context.Context, systemID string, options WaitOptions) (Machine, error) {
	return s.await(ctx, systemID, readying, options)
}

// WaitReleased waits for the release that [MachineService.Release] began. It
// also succeeds if MAAS deleted the machine or someone has taken it again. A
// failed release or erasure is [rackwright.ErrFailed].
func (s *MachineService) WaitReleased(ctx context.Context, systemID string, options WaitOptions) error {
	machine, err := s.await(ctx, systemID, releasing, options)
	if releaseFellBack(machine) {
		return failure(rackwright.ErrFailed, "wait for machine "+systemID+" to be released",
			"%s is %v again, since MAAS could not switch it off, and has lost its agent name; repair its power control, then release it in MAAS",
			machine.Hostname, machine.Status)
	}
	movedOn := machine.SystemID != "" && !slices.Contains([]Status{StatusFailedReleasing, StatusFailedDiskErasing, StatusBroken}, machine.Status)
	if movedOn && machine.Status.known() || errors.Is(err, rackwright.ErrNotFound) || errors.Is(err, errHidden) {
		return nil
	}
	return err
}

// releaseFellBack tells a status that MAAS restored from a new deployment, which
// has a series.
func releaseFellBack(machine Machine) bool {
	return machine.Series == "" && slices.Contains([]Status{StatusDeploying, StatusDeployed, StatusFailedDeployment}, machine.Status)
}

func (s *MachineService) await(ctx context.Context, systemID string, phase *phase, options WaitOptions) (Machine, error) {
	goal := wait.Goal{For: fmt.Sprintf("machine %s to be %s", systemID, phase.goal), Progress: options.Progress}
	if err := checkWatchable(systemID, "wait for "+goal.For); err != nil {
		return Machine{}, err
	}
	var machine Machine
	err := s.statusPoll.Wait(ctx, &statusWatch{systemID: systemID, phase: phase}, goal, func(seen sighting) (wait.State, error) {
		if seen.machine == nil {
			return wait.Pending(phase.pending(seen.latestEvent)), seen.err
		}
		if machine = *seen.machine; !machine.Status.known() {
			return wait.Pending(fmt.Sprintf("it is in the unknown %v", machine.Status)), nil
		}
		return wait.Done(), nil
	})
	if err != nil || machine.Status == phase.done {
		return machine, err
	}
	return machine, s.explain(ctx, machine, phase, "wait for "+goal.For)
}

// checkWatchable keeps one waiter's bad id from spoiling the poll for all.
func checkWatchable(systemID, op string) error {
	if !isName(systemID, "_-") {
		return invalid(op, "%q is not a system id", systemID)
	}
	return nil
}

// explain returns the error for a machine that ended a phase in the wrong status.
func (s *MachineService) explain(ctx context.Context, machine Machine, phase *phase, op string) error {
	message := fmt.Sprintf("%s is %v", machine.Hostname, machine.Status)
	if !machine.Status.Failed() && machine.Status != phase.aborted {
		return failure(rackwright.ErrConflict, op, "%s, so the work was never started or someone else has acted on the machine", message)
	}
	if reason := cmp.Or(machine.ErrorDescription, machine.StatusMessage); reason != "" {
		message += ": " + reason
	}
	// The failure stands even if its events cannot be read.
	events, _ := records.Collect(s.client.Events.List(ctx, EventFilter{SystemIDs: []string{machine.SystemID}, Limit: 8}))
	if began := slices.IndexFunc(events, startsWork); began >= 0 {
		events = events[:began+1]
	}
	if len(events) > 0 {
		message += " (recent events: " + describeEvents(events) + ")"
	}
	return failure(rackwright.ErrFailed, op, "%s", s.client.http.Redact(message))
}

func startsWork(event Event) bool {
	return event.Type == eventDeploying || event.Type == "Commissioning" || event.Type == "Releasing"
}

// describeEvents takes events newest first, and tells them oldest first.
func describeEvents(events []Event) string {
	var lines []string
	for _, event := range slices.Backward(events) {
		lines = append(lines, event.String())
	}
	return strings.Join(lines, "; ")
}
