package maas

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/records"
)

// AllocateOptions are the optional arguments of [MachineService.Allocate].
type AllocateOptions struct {
	// AgentName is stored with the allocation, in one step. A unique one finds
	// the machine again through [MachineFilter] if the reply is lost.
	AgentName string
	Comment   string
	// Prefer is the system id of a machine to try first. If this client has
	// seen it in [MachineService.Candidates], that needs no further read.
	Prefer string
	// Storage, if set, is applied to each machine just before it is asked for,
	// because MAAS changes layouts only while a machine is Ready. It needs an
	// admin key. A machine that another client takes in between keeps the layout.
	Storage *StorageSpec
}

// Allocate takes the cheapest Ready machine that matches. It always asks MAAS
// for one machine by system id, so MAAS never composes a VM in its place.
// Concurrent calls share a recent list of candidates and try different ones.
//
// If nothing is free, the error is [rackwright.ErrConflict]. If a reply is
// lost, it is [rackwright.ErrOutcomeUnknown], no other machine is tried, and
// the record holds only the SystemID that was asked for.
func (s *MachineService) Allocate(ctx context.Context, selector Selector, options AllocateOptions) (Machine, error) {
	var problems input.Problems
	problems.Add("", selector.Validate())
	checkAgentName(&problems, options.AgentName)
	if options.Storage != nil {
		problems.Add("Storage", options.Storage.Validate())
	}
	if err := problems.Err(system, "allocate a machine"); err != nil {
		return Machine{}, err
	}
	a := &allocation{service: s, selector: selector.clean(), options: options, tried: map[string]bool{}}
	for {
		systemID, err := a.claim(ctx)
		if err != nil {
			return Machine{}, err
		}
		machine, err := a.attempt(ctx, systemID)
		if errors.Is(err, rackwright.ErrOutcomeUnknown) {
			return Machine{SystemID: systemID}, err
		}
		if !errors.Is(err, rackwright.ErrConflict) && !errors.Is(err, rackwright.ErrNotFound) {
			return machine, err
		}
	}
}

// allocation is the state of one Allocate call.
type allocation struct {
	service  *MachineService
	selector Selector
	options  AllocateOptions
	tried    map[string]bool
}

// claim returns the next machine to try.
func (a *allocation) claim(ctx context.Context) (string, error) {
	claims, key := &a.service.claims, a.selector.key()
	if len(a.tried) == 0 {
		if systemID, err := a.firstChoice(ctx); err != nil || systemID != "" && claims.take(systemID) {
			return systemID, err
		}
	}
	if systemID, ok := claims.next(key, a.tried); ok {
		return systemID, nil
	}
	if !a.tried[a.selector.SystemID] {
		if _, err := a.service.candidates(ctx, a.selector); err != nil {
			return "", err
		}
		if systemID, ok := claims.next(key, a.tried); ok {
			return systemID, nil
		}
	}
	return "", failure(rackwright.ErrConflict, "allocate a machine", "%s", a.whyNothing(ctx))
}

// firstChoice returns the machine that can be tried without the whole list, if any.
func (a *allocation) firstChoice(ctx context.Context) (string, error) {
	prefer := input.Value(a.options.Prefer)
	switch {
	case a.selector.MAC != "", len(spellings(a.selector.Hostname)) > 1: // only a listing can check these
		return "", nil
	case a.options.Storage != nil: // nothing may be written to a machine that does not match
		return a.preferIfListed(prefer), nil
	case a.selector.SystemID != "":
		return a.selector.SystemID, nil
	case prefer == "" || a.service.claims.knownUnreserved(prefer):
		return prefer, nil
	}
	_, err := a.service.candidates(ctx, Selector{SystemID: prefer})
	if err != nil || !a.service.claims.knownUnreserved(prefer) {
		return "", err
	}
	return prefer, nil
}

func (a *allocation) preferIfListed(prefer string) string {
	if a.service.claims.onOffer(a.selector.key(), prefer) {
		return prefer
	}
	return ""
}

func (a *allocation) attempt(ctx context.Context, systemID string) (Machine, error) {
	defer a.service.claims.settle(systemID)
	a.tried[systemID] = true
	p := a.selector.constraints().text("system_id", systemID).text("agent_name", a.options.AgentName).text("comment", a.options.Comment)
	if names := spellings(a.selector.Hostname); len(names) == 1 { // MAAS would demand both of two
		p.text("name", strings.TrimSuffix(names[0], "."))
	}
	if a.options.Storage != nil {
		if _, err := a.service.SetStorageLayout(ctx, systemID, *a.options.Storage); err != nil {
			return Machine{}, err
		}
		delete(p, "storage") // it was met when listed, and the new layout may hide that
	}
	return a.service.record(ctx, post("allocate machine "+systemID, "machines").op("allocate").with(p))
}

// whyNothing explains a failed allocation, reading the machine if one was named.
func (a *allocation) whyNothing(ctx context.Context) string {
	summary := fmt.Sprintf("no free machine matches (%v)", a.selector)
	named := a.selector.identity(params{})
	if len(named) == 0 {
		return summary + "; release or commission one, or loosen the selector"
	}
	machines, err := records.Collect(stream[Machine](ctx, a.service.client, get("list machines", "machines").with(named)))
	if err != nil {
		return summary
	} else if len(machines) == 0 {
		return summary + ": MAAS has no such machine, or it is allocated to a user whose machines this key cannot see"
	}
	machine := machines[0]
	reasons := []string{fmt.Sprintf("%s is %v", machine.label(), machine.Status)}
	if machine.Owner != "" {
		reasons = append(reasons, "its owner is "+machine.Owner)
	}
	if isReserved(machine.Hostname) && a.selector.SystemID == "" {
		reasons = append(reasons, "its hostname reserves it for whoever composed it")
	}
	for _, mismatch := range a.selector.Compare(machine) {
		reasons = append(reasons, mismatch.String())
	}
	return summary + ": " + strings.Join(reasons, "; ")
}
