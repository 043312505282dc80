package maas

import (
	"cmp"
	"context"
	"iter"
	"net/url"
	"slices"
	"strings"

	"github.com/rackwright/rackwright/internal/records"
	"github.com/rackwright/rackwright/internal/share"
)

// ReservedHostnamePrefix marks a VM that was composed for one caller, who has
// yet to allocate it. Only a [Selector] that has its SystemID picks a machine
// whose hostname starts with this.
const ReservedHostnamePrefix = "rw1-"

// Candidate is a machine that was Ready when it was listed.
type Candidate struct {
	SystemID     string
	Hostname     string
	Zone         string
	Architecture string
	PowerType    PowerType
}

// Candidates is a list that cannot be changed, so that callers can share it.
type Candidates struct {
	list []Candidate
}

// Len returns the number of candidates.
func (c Candidates) Len() int { return len(c.list) }

// At returns the candidate at index i, which must be less than Len.
func (c Candidates) At(i int) Candidate { return c.list[i] }

// All yields the candidates in order.
func (c Candidates) All() iter.Seq[Candidate] { return slices.Values(c.list) }

// Candidates returns the Ready machines that match, cheapest first by MAAS's
// measure of cores plus GiB. Concurrent calls share a request, which is always
// sent after they were made. It reserves nothing.
func (s *MachineService) Candidates(ctx context.Context, selector Selector) (Candidates, error) {
	if err := selector.Validate(); err != nil {
		return Candidates{}, err
	}
	return s.candidates(ctx, selector.clean())
}

func (s Selector) listQuery() params { return s.identity(s.constraints()).text("status", "ready") }
func (s Selector) key() string       { return url.Values(s.listQuery()).Encode() }

func (s *MachineService) candidates(ctx context.Context, selector Selector) (Candidates, error) {
	key := selector.key()
	found, err := s.listings.Do(ctx, key, func(ctx context.Context) (Candidates, error) {
		began := s.claims.now()
		list, err := s.listCandidates(ctx, selector)
		if err == nil {
			s.claims.offer(key, list, began)
		}
		return Candidates{list}, err
	})
	return found, share.WithKind(system, "list free machines", err)
}

// candidateRecord is the part of a machine's record that is worth decoding here.
type candidateRecord struct {
	SystemID     string    `json:"system_id"`
	Hostname     string    `json:"hostname"`
	Zone         Zone      `json:"zone"`
	Architecture string    `json:"architecture"`
	PowerType    PowerType `json:"power_type"`
	Cores        int       `json:"cpu_count"`
	MemoryMiB    int       `json:"memory"`
}

func (s *MachineService) listCandidates(ctx context.Context, selector Selector) ([]Candidate, error) {
	call := get("list free machines", "machines").with(selector.listQuery())
	records, err := records.Collect(stream[candidateRecord](ctx, s.client, call))
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(records, func(a, b candidateRecord) int {
		return cmp.Compare(a.Cores*1024+a.MemoryMiB, b.Cores*1024+b.MemoryMiB)
	})
	list := make([]Candidate, 0, len(records))
	for _, r := range records {
		if r.SystemID != "" && (r.SystemID == selector.SystemID || !isReserved(r.Hostname)) {
			list = append(list, Candidate{r.SystemID, r.Hostname, r.Zone.Name, r.Architecture, r.PowerType})
		}
	}
	return list, nil
}

func isReserved(hostname string) bool { return strings.HasPrefix(hostname, ReservedHostnamePrefix) }
