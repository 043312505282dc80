package maas

import (
	"context"
	"errors"
	"slices"

	"github.com/rackwright/rackwright"
)

// rollCallEvery is the number of polls between checks that the busy machines still exist.
const rollCallEvery = 10

// errHidden marks a machine that exists but is now another user's.
var errHidden = errors.New("it is now allocated to another user")

// statusWatch is one wait. Only the poll's goroutine touches it.
type statusWatch struct {
	systemID string
	phase    *phase
	// polls counts those since the last roll call, and is 0 before the first.
	polls       int
	latestEvent string
}

// sighting is what one poll learnt of a machine. It has no record while the machine is busy.
type sighting struct {
	machine     *Machine
	latestEvent string
	err         error
}

// pollStatuses asks only for machines that are no longer busy, because a list
// costs MAAS in proportion to the records that it returns.
func (s *MachineService) pollStatuses(ctx context.Context, watches []*statusWatch) (map[*statusWatch]sighting, error) {
	seen := make(map[*statusWatch]sighting, len(watches))
	byPhase := map[*phase][]*statusWatch{}
	for _, w := range watches {
		byPhase[w.phase] = append(byPhase[w.phase], w)
	}
	for phase, group := range byPhase {
		s.pollPhase(ctx, phase, group, seen)
	}
	silent := slices.DeleteFunc(slices.Clone(watches), func(w *statusWatch) bool { _, ok := seen[w]; return ok })
	s.rollCall(ctx, dueForRollCall(silent), seen)
	for _, w := range silent {
		if _, ok := seen[w]; !ok {
			seen[w] = sighting{latestEvent: w.latestEvent}
		}
	}
	return seen, nil
}

func (s *MachineService) pollPhase(ctx context.Context, phase *phase, watches []*statusWatch, seen map[*statusWatch]sighting) {
	waiting, ids := bySystemID(watches)
	filter := MachineFilter{SystemIDs: ids}
	if !s.lacksNotStatus.Load() {
		filter.NotStatuses = phase.busy
	}
	for machine, err := range s.List(ctx, filter) {
		if filter.NotStatuses != nil && refusesField(err, "not_status") {
			s.lacksNotStatus.Store(true)
			s.pollPhase(ctx, phase, watches, seen)
			return
		}
		if err != nil {
			failAll(waiting, err, seen)
			return
		}
		if slices.Contains(phase.busy, machine.Status) {
			continue
		}
		for _, w := range waiting[machine.SystemID] {
			seen[w] = sighting{machine: &machine}
		}
		delete(waiting, machine.SystemID)
	}
}

func refusesField(err error, field string) bool {
	detail, ok := errors.AsType[*rackwright.Error](err)
	return ok && slices.ContainsFunc(detail.Fields, func(f rackwright.FieldError) bool { return f.Field == field })
}

// dueForRollCall picks new watches, or all once one is overdue, so that they fall into step.
func dueForRollCall(watches []*statusWatch) []*statusWatch {
	all := slices.ContainsFunc(watches, func(w *statusWatch) bool { return w.polls >= rollCallEvery })
	var due []*statusWatch
	for _, w := range watches {
		if all || w.polls == 0 {
			due = append(due, w)
		} else {
			w.polls++
		}
	}
	return due
}

// rollCall finds machines that the status poll is silent about because they
// are gone. MAAS returns events only for machines that exist and are visible,
// and a busy machine has some, so only those without any need to be read.
func (s *MachineService) rollCall(ctx context.Context, watches []*statusWatch, seen map[*statusWatch]sighting) {
	absent, ids := bySystemID(watches)
	err := s.client.Events.rewind(ctx, ids, LevelInfo, func(event Event) bool {
		for _, w := range absent[event.SystemID] {
			w.polls, w.latestEvent = 1, s.client.http.Redact(event.String())
		}
		delete(absent, event.SystemID)
		return true
	})
	if errors.Is(err, rackwright.ErrUnavailable) {
		failAll(absent, err, seen)
		return
	}
	// After any other error the reads below still give the answer, at a higher cost.
	for systemID, group := range absent {
		_, err := s.Get(ctx, systemID)
		if detail, ok := errors.AsType[*rackwright.Error](err); ok && errors.Is(err, rackwright.ErrForbidden) {
			detail.Message, detail.Err = "", errHidden
		}
		for _, w := range group {
			if err != nil {
				seen[w] = sighting{err: err}
			} else {
				w.polls = 1
			}
		}
	}
}

func bySystemID(watches []*statusWatch) (groups map[string][]*statusWatch, ids []string) {
	groups = map[string][]*statusWatch{}
	for _, w := range watches {
		if groups[w.systemID] == nil {
			ids = append(ids, w.systemID)
		}
		groups[w.systemID] = append(groups[w.systemID], w)
	}
	return groups, ids
}

func failAll(groups map[string][]*statusWatch, err error, seen map[*statusWatch]sighting) {
	for _, group := range groups {
		for _, w := range group {
			seen[w] = sighting{err: err}
		}
	}
}
