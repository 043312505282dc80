package maas

import (
	"context"
	"errors"
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/records"
	"github.com/rackwright/rackwright/internal/share"
	"github.com/rackwright/rackwright/internal/wait"
)

// MachineService finds, allocates, deploys and releases machines.
//
// An admin key can deploy, release and delete other users' machines, and MAAS
// does not warn of it.
type MachineService struct {
	client *Client

	listings       share.Flights[string, Candidates]
	claims         claims
	statusPoll     *wait.Poller[*statusWatch, sighting]
	userDataPoll   *wait.Poller[*userDataWatch, []Event]
	userDataChecks share.Batch[string, bootReport]
	// lacksNotStatus is set for a MAAS before 3.3, whose polls return busy machines too.
	lacksNotStatus atomic.Bool
}

func newMachineService(client *Client, interval time.Duration) *MachineService {
	s := &MachineService{client: client}
	s.statusPoll = wait.NewPoller(interval, s.pollStatuses)
	s.userDataPoll = wait.NewPoller(interval, s.pollUserData)
	return s
}

// MachineFilter narrows a list on the server. A machine must meet every field
// that is set, and one value of each list, except Tags.
type MachineFilter struct {
	// SystemIDs, Hostnames and MACs may be of any length. One that is empty but
	// not nil matches nothing. Hostnames are exact and have no domain.
	SystemIDs []string
	Hostnames []string
	MACs      []string

	Statuses []Status
	// NotStatuses needs MAAS 3.3 or later.
	NotStatuses []Status
	// Tags must all be on the machine, and NotTags must not.
	Tags    []string
	NotTags []string
	// AgentName is the text given when the machine was allocated.
	AgentName string
	Owner     string
	Zone      string
	Pool      string
	Domain    string
	// Architecture is like "amd64" or "amd64/generic".
	Architecture string
	MinCores     int
	MinMemoryMiB int
}

func (f MachineFilter) params() (params, error) {
	var problems input.Problems
	checkNotBlank(&problems, "SystemIDs", f.SystemIDs...)
	checkNotBlank(&problems, "Hostnames", f.Hostnames...)
	checkTags(&problems, "Tags", f.Tags...)
	checkTags(&problems, "NotTags", f.NotTags...)
	p := params{}.text("id", f.SystemIDs...).text("hostname", f.Hostnames...).macs("mac_address", &problems, "MACs", f.MACs...).
		statuses("status", &problems, f.Statuses).statuses("not_status", &problems, f.NotStatuses).
		text("tags", f.Tags...).text("not_tags", f.NotTags...).text("agent_name", f.AgentName).text("owner", f.Owner).
		text("zone", f.Zone).text("pool", f.Pool).text("domain", f.Domain).text("arch", f.Architecture).
		number("cpu_count", f.MinCores).number("mem", f.MinMemoryMiB)
	return p, problems.Err(system, "list machines")
}

func (p params) statuses(name string, problems *input.Problems, wanted []Status) params {
	for _, status := range wanted {
		if status.known() {
			p.text(name, statuses[status].label)
		} else {
			problems.Addf("Statuses", "cannot filter on the unknown %v", status)
		}
	}
	return p
}

// anyEmptied reports whether a list is empty but not nil. Leaving such a list
// out of a query would widen it to every machine.
func anyEmptied(lists ...[]string) bool {
	return slices.ContainsFunc(lists, func(list []string) bool { return list != nil && len(list) == 0 })
}

// List yields the machines that match, decoding one at a time. A key that is
// not an admin's does not see machines allocated to others.
func (s *MachineService) List(ctx context.Context, filter MachineFilter) iter.Seq2[Machine, error] {
	return func(yield func(Machine, error) bool) {
		p, err := filter.params()
		if err != nil {
			yield(Machine{}, err)
		}
		if err != nil || anyEmptied(filter.SystemIDs, filter.Hostnames, filter.MACs) {
			return
		}
		queries := p.split("id", "hostname", "mac_address")
		seen := map[string]bool{}
		for _, query := range queries {
			for machine, err := range stream[Machine](ctx, s.client, get("list machines", "machines").with(query)) {
				if err == nil && len(queries) > 1 {
					if seen[machine.SystemID] {
						continue
					}
					seen[machine.SystemID] = true
				}
				if !yield(machine, err) || err != nil {
					return
				}
			}
		}
	}
}

// Get returns the machine that has the system id.
func (s *MachineService) Get(ctx context.Context, systemID string) (Machine, error) {
	return s.record(ctx, get("read machine "+systemID, "machines", systemID))
}

var systemIDShape = regexp.MustCompile(`^([a-z0-9]{6}|node-[0-9a-f-]{36})$`)

// Find returns the machine that has the given system id, hostname, FQDN or MAC
// address. If that fits two machines, the error is [rackwright.ErrConflict].
func (s *MachineService) Find(ctx context.Context, reference string) (Machine, error) {
	const op = "find machine"
	reference = input.Value(reference)
	if reference == "" {
		return Machine{}, invalid(op, "give a system id, hostname, FQDN or MAC address")
	}
	matches, err := s.matching(ctx, reference)
	switch {
	case err != nil:
		return Machine{}, err
	case len(matches) == 0:
		return Machine{}, failure(rackwright.ErrNotFound, op, "no machine that this key can see has the system id, name or MAC address %q", reference)
	case len(matches) > 1:
		return Machine{}, failure(rackwright.ErrConflict, op, "%q fits both %s and %s; use an FQDN or a MAC address", reference, matches[0].label(), matches[1].label())
	}
	return matches[0], nil
}

func (s *MachineService) matching(ctx context.Context, reference string) ([]Machine, error) {
	var filters []MachineFilter
	if mac, err := ParseMAC(reference); err == nil {
		filters = append(filters, MachineFilter{MACs: []string{mac}})
	} else if strings.Contains(reference, ":") {
		return nil, err
	}
	if name, domain := splitFQDN(reference); name != "" && !strings.Contains(reference, ":") {
		filters = append(filters, MachineFilter{Hostnames: spellings(name), Domain: domain})
	}
	var matches []Machine
	for _, filter := range filters {
		found, err := records.Collect(s.List(ctx, filter))
		if err != nil {
			return nil, err
		}
		matches = append(matches, found...)
	}
	if systemIDShape.MatchString(reference) {
		machine, err := s.Get(ctx, reference)
		if err == nil {
			matches = append(matches, machine)
		} else if !errors.Is(err, rackwright.ErrNotFound) {
			return nil, err
		}
	}
	return slices.CompactFunc(matches, func(a, b Machine) bool { return a.SystemID == b.SystemID }), nil
}

func splitFQDN(name string) (hostname, domain string) {
	hostname, domain, _ = strings.Cut(strings.TrimSuffix(name, "."), ".")
	return hostname, strings.ToLower(domain)
}

// spellings makes up for MAAS matching hostnames by exact letter case.
func spellings(hostname string) []string {
	return slices.Compact([]string{hostname, strings.ToLower(hostname)})
}

func (m Machine) label() string { return m.Hostname + " (" + m.SystemID + ")" }

// action is a POST on one machine.
func action(verb, systemID, op string) call {
	return post(verb+" machine "+systemID, "machines", systemID).op(op)
}

func (s *MachineService) record(ctx context.Context, call call) (Machine, error) {
	return fetch[Machine](ctx, s.client, call)
}
