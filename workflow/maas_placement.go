package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
)

// placement shares MAAS's free capacity out among a cluster's pools, on paper.
// It reserves nothing: a node whose choice is taken meanwhile takes another.
type placement struct {
	// zones counts, by zone, the hosts of the pool that is being placed.
	zones    map[string]int
	machines map[capacityKey]*seat
	vmHosts  map[capacityKey]maas.VMHost
	// listed holds the candidates by selector, which pools often share.
	listed map[capacityKey]maas.Candidates
}

type capacityKey struct{ server, id string }

// machinePool is one pool's candidates.
type machinePool struct {
	server     string
	candidates maas.Candidates
	// untried lists, for each zone, the candidates not yet looked at, cheapest first.
	untried [][]maas.Candidate
	zones   map[string]int
}

// seat is a node that needs a machine.
type seat struct {
	pool *machinePool
	node *hosting
}

func newPlacement() *placement {
	return &placement{machines: map[capacityKey]*seat{}, vmHosts: map[capacityKey]maas.VMHost{}, listed: map[capacityKey]maas.Candidates{}}
}

func newMachinePool(server string, candidates maas.Candidates, zones map[string]int) *machinePool {
	pool := &machinePool{server: server, candidates: candidates, zones: zones}
	index := map[string]int{}
	for candidate := range candidates.All() {
		if _, known := index[candidate.Zone]; !known {
			index[candidate.Zone], pool.untried = len(pool.untried), append(pool.untried, nil)
		}
		pool.untried[index[candidate.Zone]] = append(pool.untried[index[candidate.Zone]], candidate)
	}
	return pool
}

// seat finds s a machine. If its candidates are all taken, it moves a node of
// another pool that has a choice, so that an earlier, less choosy pool cannot
// starve a later one.
func (p *placement) seat(s *seat, visited map[*machinePool]bool) bool {
	if p.seatOnFree(s) {
		return true
	}
	visited[s.pool] = true
	for candidate := range s.pool.candidates.All() {
		holder := p.machines[capacityKey{s.pool.server, candidate.SystemID}]
		if !visited[holder.pool] && p.seat(holder, visited) {
			holder.pool.zones[candidate.Zone]--
			p.assign(s, candidate)
			return true
		}
	}
	return false
}

func (p *placement) seatOnFree(s *seat) bool {
	pool := s.pool
	for i, queue := range pool.untried {
		for len(queue) > 0 && p.machines[capacityKey{pool.server, queue[0].SystemID}] != nil {
			queue = queue[1:]
		}
		pool.untried[i] = queue
	}
	if pool.untried = slices.DeleteFunc(pool.untried, func(queue []maas.Candidate) bool { return len(queue) == 0 }); len(pool.untried) == 0 {
		return false
	}
	emptiest := slices.MinFunc(pool.untried, func(a, b []maas.Candidate) int { return cmp.Compare(pool.zones[a[0].Zone], pool.zones[b[0].Zone]) })
	p.assign(s, emptiest[0])
	return true
}

func (p *placement) assign(s *seat, candidate maas.Candidate) {
	p.machines[capacityKey{s.pool.server, candidate.SystemID}] = s
	s.pool.zones[candidate.Zone]++
	s.node.request.preferred = candidate.SystemID
}

func (p *placement) candidates(ctx context.Context, m MAASMachine) (candidates maas.Candidates, err error) {
	key := capacityKey{fmt.Sprintf("%p", m.Client), m.Select.String()} // another key may see other machines
	if candidates, listed := p.listed[key]; listed {
		return candidates, nil
	}
	if candidates, err = m.Client.Machines.Candidates(ctx, m.Select); err == nil {
		p.listed[key] = candidates
	}
	return candidates, err
}

func (m MAASMachine) place(ctx context.Context, p *placement, nodes []*hosting) error {
	if err := m.host().checkKey(ctx); err != nil {
		return err
	}
	candidates, err := p.candidates(ctx, m)
	if err != nil {
		return err
	}
	pool, seated := newMachinePool(m.Client.URL(), candidates, p.zones), 0
	for seated < len(nodes) && p.seat(&seat{pool, nodes[seated]}, map[*machinePool]bool{}) {
		seated++
	}
	architecture := m.Select.Architecture
	if candidates.Len() > 0 {
		architecture = candidates.At(0).Architecture
	}
	bootErr := m.host().checkBoot(ctx, nodes[0].request, architecture)
	switch {
	case seated == len(nodes):
		return bootErr
	case len(nodes) == 1 && candidates.Len() == 0 && m.pinned() && !nodes[0].exists():
		return errors.Join(bootErr, m.checkWithoutCandidates(ctx, nodes[0].request.Owner))
	}
	soon, err := m.becomingFree(ctx)
	if err != nil {
		return err
	}
	have := seated
	for _, machine := range soon {
		if key := (capacityKey{pool.server, machine.SystemID}); p.machines[key] == nil && have < len(nodes) {
			p.machines[key], have = &seat{pool, nodes[have]}, have+1
		}
	}
	return errors.Join(bootErr, m.host().unlessHeld(ctx, nodes, len(nodes)-have, errorf(rackwright.ErrConflict,
		"%d more machines are needed (%v), and only %d are free for this pool; release or commission more, or lower the count", len(nodes), m.Select, have)))
}

// unlessHeld returns shortage, unless a concurrent run of the same request has
// meanwhile taken machines for that many of the nodes.
func (h *maasHost) unlessHeld(ctx context.Context, nodes []*hosting, short int, shortage error) error {
	for i, node := range nodes {
		if short <= 0 || short > len(nodes)-i {
			break
		}
		if node.exists() {
			continue // it is being replaced
		}
		held, err := h.held(ctx, node.request.Owner)
		if err != nil {
			return err
		}
		short -= min(len(held), 1)
	}
	if short > 0 {
		return shortage
	}
	return nil
}

func (v MAASVM) place(ctx context.Context, p *placement, nodes []*hosting) error {
	hosts, err := v.vmHosts(ctx)
	if err != nil {
		return err
	}
	key := func(host maas.VMHost) capacityKey { return capacityKey{v.Client.URL(), vmHostKey(host)} }
	for placed, node := range nodes {
		for i, host := range hosts {
			if planned, ok := p.vmHosts[key(host)]; ok {
				hosts[i] = planned
			}
		}
		fit, err := v.fitting(hosts)
		if err != nil {
			return v.host().unlessHeld(ctx, nodes, len(nodes)-placed, &rackwright.Error{
				Kind: rackwright.ErrConflict, Message: plural(len(nodes), "more VM") + " needed, and there is room for only " + plural(placed, "VM"), Err: err,
			})
		}
		host := slices.MinFunc(fit, func(a, b maas.VMHost) int { return cmp.Compare(p.zones[a.Zone.Name], p.zones[b.Zone.Name]) })
		p.zones[host.Zone.Name]++
		p.vmHosts[key(host)], node.request.preferred = withVM(host, v.Spec), vmHostKey(host)
	}
	return nil
}

// withVM returns the host as it will be once the VM is composed.
func withVM(host maas.VMHost, spec maas.VMSpec) maas.VMHost {
	host.Used.Cores += spec.Cores
	host.Used.MemoryMiB += spec.MemoryMiB
	host.StoragePools = slices.Clone(host.StoragePools)
	for _, disk := range spec.Disks {
		size := int64(disk.SizeGB) * 1e9
		host.Used.StorageBytes += size
		for i, pool := range host.StoragePools {
			if pool.Name == disk.StoragePool || disk.StoragePool == "" && pool.Default {
				host.StoragePools[i].UsedBytes += size
			}
		}
	}
	return host
}
