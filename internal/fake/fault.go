// Package fake is what the public fakes share: fault injection, the request
// log, and serving on loopback or in memory.
package fake

import (
	"net/url"
	"slices"
	"sync"
	"time"
)

// Request is one request that a fake received.
type Request struct {
	// Method and Path are HTTP's. For an RPC they are the method and the facade.
	Method string
	Path   string
	Query  url.Values
	// Write is false for a request that only reads.
	Write bool
}

// String gives the request as "METHOD path?query".
func (r Request) String() string {
	if len(r.Query) == 0 {
		return r.Method + " " + r.Path
	}
	return r.Method + " " + r.Path + "?" + r.Query.Encode()
}

// Fault disturbs the requests that it matches. Set at most one of Refuse,
// Status, LoseReply and LandAfter.
type Fault struct {
	// Match picks the requests; nil picks all.
	Match func(Request) bool
	// Skip lets this many matching requests pass first.
	Skip int
	// Times is how many requests to disturb: 0 means one, and -1 all.
	Times int

	// Before runs when the fault strikes, before the request takes effect.
	Before func()
	// Delay holds the request back first.
	Delay time.Duration
	// Refuse drops the request unprocessed: as a refused connection in memory,
	// as a closed one on a socket.
	Refuse bool
	// Status answers with this HTTP status and Body, without processing the request.
	Status int
	Body   string
	// RetryAfter adds that header to the Status reply.
	RetryAfter time.Duration
	// LoseReply processes the request, then drops the connection.
	LoseReply bool
	// LandAfter drops the connection at once, and processes the request this much later.
	LandAfter time.Duration
}

// Injector logs requests and picks their faults. The zero value is ready to use.
type Injector struct {
	mu       sync.Mutex
	faults   []*Fault
	requests []Request
}

// Inject adds a fault. Where several would strike, the earliest added does.
func (in *Injector) Inject(fault Fault) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.faults = append(in.faults, &fault)
}

// ClearFaults removes all faults.
func (in *Injector) ClearFaults() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.faults = nil
}

// Requests returns the requests received so far, disturbed ones included.
func (in *Injector) Requests() []Request {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.requests)
}

// ClearRequests empties the log.
func (in *Injector) ClearRequests() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.requests = nil
}

// Receive logs a request and returns its fault, or the zero Fault. It has
// already run the fault's Before; the rest is the caller's to carry out.
func (in *Injector) Receive(request Request) Fault {
	fault := in.pick(request)
	if fault.Before != nil {
		fault.Before()
	}
	return fault
}

func (in *Injector) pick(request Request) Fault {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.requests = append(in.requests, request)
	for i, fault := range in.faults {
		if fault.Match != nil && !fault.Match(request) {
			continue
		}
		if fault.Skip > 0 {
			fault.Skip--
			continue
		}
		if fault.Times > 1 {
			fault.Times--
		} else if fault.Times >= 0 {
			in.faults = slices.Delete(in.faults, i, i+1)
		}
		return *fault
	}
	return Fault{}
}
