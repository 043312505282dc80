package juju

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/wait"
)

// WaitOptions tunes a wait. All waits on one model share one status poll.
type WaitOptions struct {
	// Progress is told the reason for waiting, whenever that changes.
	Progress func(pending string)
	// ReadyStates are the workload states that count as ready. The default is
	// [StateActive]; add [StateUnknown] for a charm that sets no status.
	ReadyStates []State
	// OutlastErrors goes on waiting when a unit's hook fails, since Juju retries
	// hooks by default. Otherwise that ends the wait with [rackwright.ErrFailed].
	OutlastErrors bool
}

// pollOne returns a poller of one value, which every waiter gets.
func pollOne[V any](interval time.Duration, poll func(context.Context) (V, error)) *wait.Poller[struct{}, V] {
	return wait.NewPoller(interval, func(ctx context.Context, _ []struct{}) (map[struct{}]V, error) {
		value, err := poll(ctx)
		return map[struct{}]V{{}: value}, err
	})
}

// waitUntil waits until holdups finds nothing in the model's status.
func (m *ModelClient) waitUntil(ctx context.Context, what string, options WaitOptions, holdups func(Status) ([]string, error)) error {
	const most = 5
	return m.poller.Wait(ctx, struct{}{}, wait.Goal{For: what, Progress: options.Progress}, func(status Status) (wait.State, error) {
		reasons, err := holdups(status)
		if len(reasons) > most {
			reasons = append(reasons[:most], fmt.Sprintf("and %d more", len(reasons)-most))
		}
		return wait.State{Done: len(reasons) == 0, Pending: strings.Join(reasons, "; ")}, err
	})
}

// WaitReady waits until every application is ready, as
// [ApplicationService.WaitReady] has it. Those with no units are passed over.
func (m *ModelClient) WaitReady(ctx context.Context, options WaitOptions) error {
	return m.waitUntil(ctx, "all applications to be ready", options, func(status Status) (all []string, _ error) {
		for _, application := range sortedValues(status.Applications, strings.Compare) {
			if len(application.Units) == 0 && status.wantedUnits(application) == 0 && !application.undescribed() {
				continue
			}
			reasons, err := status.applicationHoldups(application, options)
			if err != nil {
				return nil, err
			}
			all = append(all, reasons...)
		}
		return all, nil
	})
}

// undescribed reports whether the controller gave an error in place of the
// application's units and scale.
func (a Application) undescribed() bool {
	return len(a.Units) == 0 && a.Status.State == StateUnknown && a.Status.Message != ""
}

// wantedUnits is the number of units that Juju is working towards.
func (s Status) wantedUnits(a Application) (wanted int) {
	if s.Model.Type == ModelKubernetes {
		return a.Scale
	}
	for _, principal := range a.SubordinateTo {
		if len(s.Applications[principal].SubordinateTo) == 0 {
			wanted += len(s.Applications[principal].Units)
		}
	}
	if len(a.SubordinateTo) == 0 {
		return len(a.Units)
	}
	return wanted
}

func (s Status) applicationHoldups(a Application, options WaitOptions) (reasons []string, _ error) {
	if a.Life != LifeAlive {
		return nil, errorf(rackwright.ErrFailed, "wait for application "+a.Name, "it is being removed")
	}
	if a.Status.State == StateError && len(a.Units) == 0 && !options.OutlastErrors {
		return nil, errorf(rackwright.ErrFailed, "wait for application "+a.Name, "it is in %v", a.Status)
	}
	if a.undescribed() {
		return []string{fmt.Sprintf("%s is %v", a.Name, a.Status)}, nil
	}
	for _, unit := range a.Units {
		reason, failed := s.unitHoldup(unit, options)
		if failed {
			return nil, errorf(rackwright.ErrFailed, "wait for application "+a.Name, "%s", reason)
		}
		if reason != "" {
			reasons = append(reasons, reason)
		}
	}
	switch wanted := s.wantedUnits(a); {
	case len(a.Units) != wanted:
		reasons = slices.Insert(reasons, 0, fmt.Sprintf("%s has %d of %d units", a.Name, len(a.Units), wanted))
	case wanted == 0 && s.Model.Type != ModelKubernetes:
		reasons = append(reasons, a.Name+" has no units; a subordinate gets them once it is integrated")
	}
	return reasons, nil
}

// unitHoldup says why a unit is not ready, or "" if it is.
func (s Status) unitHoldup(u Unit, options WaitOptions) (reason string, failed bool) {
	ready := options.ReadyStates
	if len(ready) == 0 {
		ready = []State{StateActive}
	}
	if machine, placed := s.Machines[u.Machine]; placed && u.Agent.State == StateAllocating {
		if reason, failed := s.machineHoldup(machine); reason != "" {
			return fmt.Sprintf("unit %s waits for its machine: %s", u.Name, reason), failed
		}
	}
	switch {
	case u.Life != LifeAlive:
		return describeUnit(u), false
	case !slices.Contains(ready, u.Workload.State):
		return fmt.Sprintf("unit %s is %v", u.Name, u.Workload), u.Workload.State == StateError && !options.OutlastErrors
	case u.Agent.State != StateIdle:
		return fmt.Sprintf("the agent of unit %s is %v", u.Name, u.Agent), u.Agent.State == StateError && !options.OutlastErrors
	}
	return "", false
}

func (s Status) machineHoldup(m Machine) (reason string, failed bool) {
	// A container stays pending for ever if its host cannot be provisioned.
	if hostID, _, nested := strings.Cut(m.ID, "/"); nested && s.Machines[hostID].Instance.State == StateProvisioningError {
		m = s.Machines[hostID]
	}
	switch {
	case m.Life != LifeAlive:
		return fmt.Sprintf("machine %s is being removed", m.ID), true
	case m.Instance.State == StateProvisioningError:
		return fmt.Sprintf("machine %s has a %v", m.ID, m.Instance), true
	case m.Agent.State == StateStarted:
		return "", false
	}
	return fmt.Sprintf("machine %s is %v, and its instance %v", m.ID, m.Agent, m.Instance), m.Agent.State == StateError
}

// describeUnit says why a unit is still there.
func describeUnit(u Unit) string {
	text := fmt.Sprintf("unit %s is %s and %v", u.Name, u.Life, u.Workload)
	if u.Workload.State == StateError {
		text += ", and stays until the hook succeeds or its removal is forced"
	}
	return text
}
