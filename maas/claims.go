package maas

import (
	"maps"
	"sync"
	"time"
)

const (
	// offerLifetime is how long a list of candidates is used. A stale entry
	// costs only a refused allocation.
	offerLifetime = 30 * time.Second
	// claimLifetime is how long an idle machine is remembered.
	claimLifetime = 15 * time.Minute
)

// claims hands concurrent allocations on one client different candidates, so
// that they neither race each other in MAAS nor list the machines each.
type claims struct {
	mu sync.Mutex
	// clock orders listings and attempts; the time of day is too coarse for that.
	clock    uint64
	offers   map[string]*offer // by selector
	machines map[string]claim  // by system id
	swept    time.Time
}

// offer is the latest list of candidates for one selector.
type offer struct {
	remaining []Candidate
	listed    map[string]bool
	began     uint64
	received  time.Time
}

type claim struct {
	inFlight bool
	// settled is the clock when the last attempt ended. A listing that began
	// earlier is out of date about this machine.
	settled uint64
	// unreserved is true if a listing showed a hostname that anyone may take.
	unreserved bool
	touched    time.Time
}

func (c *claims) now() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clock++
	return c.clock
}

func (c *claims) offer(key string, list []Candidate, began uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sweep()
	o := &offer{remaining: list, listed: make(map[string]bool, len(list)), began: began, received: time.Now()}
	c.offers[key] = o
	for _, candidate := range list {
		o.listed[candidate.SystemID] = true
		c.update(candidate.SystemID, func(m *claim) { m.unreserved = !isReserved(candidate.Hostname) })
	}
}

// sweep keeps a long-lived client from growing without bound.
func (c *claims) sweep() {
	if c.offers == nil {
		c.offers, c.machines = map[string]*offer{}, map[string]claim{}
	}
	if time.Since(c.swept) < claimLifetime {
		return
	}
	c.swept = time.Now()
	maps.DeleteFunc(c.offers, func(_ string, o *offer) bool { return time.Since(o.received) > offerLifetime })
	maps.DeleteFunc(c.machines, func(_ string, m claim) bool { return !m.inFlight && time.Since(m.touched) > claimLifetime })
}

func (c *claims) update(systemID string, change func(*claim)) {
	m := c.machines[systemID]
	change(&m)
	m.touched = time.Now()
	c.machines[systemID] = m
}

// next claims the cheapest candidate on offer that nobody has claimed and the
// caller has not tried.
func (c *claims) next(key string, tried map[string]bool) (systemID string, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	o := c.offers[key]
	if o == nil || time.Since(o.received) > offerLifetime {
		return "", false
	}
	for len(o.remaining) > 0 {
		systemID, o.remaining = o.remaining[0].SystemID, o.remaining[1:]
		if m := c.machines[systemID]; !m.inFlight && m.settled < o.began && !tried[systemID] {
			c.update(systemID, func(m *claim) { m.inFlight = true })
			return systemID, true
		}
	}
	return "", false
}

// take claims one machine, and reports whether nobody else was allocating it.
func (c *claims) take(systemID string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sweep()
	free := !c.machines[systemID].inFlight
	c.update(systemID, func(m *claim) { m.inFlight = true })
	return free
}

func (c *claims) settle(systemID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clock++
	c.update(systemID, func(m *claim) { m.inFlight, m.settled = false, c.clock })
}

func (c *claims) knownUnreserved(systemID string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machines[systemID].unreserved
}

func (c *claims) onOffer(key, systemID string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	o := c.offers[key]
	return o != nil && time.Since(o.received) <= offerLifetime && o.listed[systemID]
}
