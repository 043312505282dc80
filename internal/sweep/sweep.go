// Package sweep proves that a workflow survives a fault at any request. For
// each request of a clean run and each fault, it runs the workflow, runs it
// again with fresh clients, and compares the end state with the clean run's.
//
// To cover a new workflow, call Run from a test with Sweep in its name. Plain
// "go test" runs a fixed sample of the cases; RACKWRIGHT_SWEEP=all runs every one.
package sweep

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/rackwright/rackwright/internal/fake"
)

// System is a server that can be made to fail: a public fake, or a fake.Server
// in front of a real one.
type System interface {
	Inject(fake.Fault)
	ClearFaults()
	Requests() []fake.Request
	ClearRequests()
}

// World is the servers of one case, seeded and ready.
type World struct {
	Systems map[string]System
	// Run calls the workflow with fresh clients.
	Run func(context.Context) error
	// State describes all that exists, other owners' resources included, without
	// the ids and times that differ between runs.
	State func() []string
}

// Scenario is one workflow from one starting state.
type Scenario struct {
	// Setup builds a new world, and cleans it up through t.Cleanup.
	Setup func(t *testing.T) World
	// Late is how long after its connection dropped a late write lands. Make it
	// a few poll intervals; the default is 50 ms.
	Late time.Duration
	// Timeout bounds one run of the workflow. The default is one minute.
	Timeout time.Duration
	// RealTime runs outside synctest, for servers behind sockets.
	RealTime bool
	// Parallel lets RealTime cases overlap.
	Parallel bool
	// Only, if set, picks the cases to run. The count says how many it left out.
	Only func(fault string, request fake.Request) bool
}

// sampleStride is prime, so that a sample has every kind of fault.
const sampleStride = 11

// Run sweeps the scenario and logs how many cases ran.
func Run(t *testing.T, s Scenario) {
	t.Helper()
	s.Late, s.Timeout = cmp.Or(s.Late, 50*time.Millisecond), cmp.Or(s.Timeout, time.Minute)
	var want []string
	requests := map[string][]fake.Request{}
	t.Run("clean", func(t *testing.T) { s.inWorld(t, func(t *testing.T, w World) { want = s.clean(t, w, requests) }) })
	if t.Failed() || len(requests) == 0 {
		return
	}
	var ran, missed atomic.Int64
	cases, leftOut, stride := 0, 0, sampleStride
	if os.Getenv("RACKWRIGHT_SWEEP") == "all" {
		stride = 1
	}
	t.Run("faults", func(t *testing.T) {
		for _, system := range slices.Sorted(maps.Keys(requests)) {
			faults := faults
			if !s.RealTime {
				faults = slices.Concat(faults, overtaken(len(requests[system])))
			}
			for n, request := range requests[system] {
				for _, f := range faults {
					if f.writesOnly && !request.Write {
						continue
					}
					if cases++; cases%stride != 0 || s.Only != nil && !s.Only(f.String(), request) {
						leftOut++
						continue
					}
					name := fmt.Sprintf("%s %d %s %s %s", system, n, f, request.Method, request.Path)
					t.Run(strings.ReplaceAll(name, "/", "."), func(t *testing.T) {
						if s.Parallel {
							t.Parallel()
						}
						s.inWorld(t, func(t *testing.T, w World) {
							if s.disturbed(t, w, strike{system, position(requests[system], n), request.Write, f}, want) {
								ran.Add(1)
							} else {
								missed.Add(1)
							}
						})
					})
				}
			}
		}
	})
	t.Logf("fault sweep: %d cases ran (%d more never met their request, %d left out)", ran.Load(), missed.Load(), leftOut)
	if missed.Load() > ran.Load() {
		t.Error("most faults never struck, so the sweep proves little")
	}
}

// strike aims a fault at the nth read or nth write of a system. Counting them
// apart keeps each write in the sweep even when the number of polls varies.
type strike struct {
	system string
	nth    int
	write  bool
	fault  fault
}

func position(requests []fake.Request, n int) (nth int) {
	for _, earlier := range requests[:n] {
		if earlier.Write == requests[n].Write {
			nth++
		}
	}
	return nth
}

func (s Scenario) inWorld(t *testing.T, test func(*testing.T, World)) {
	run := func(t *testing.T) {
		w := s.Setup(t)
		for _, system := range w.Systems {
			system.ClearRequests()
		}
		test(t, w)
	}
	if s.RealTime {
		run(t)
	} else {
		synctest.Test(t, run)
	}
}

func (s Scenario) call(ctx context.Context, w World) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	return w.Run(ctx)
}

// settle lets the servers finish what they have begun.
func (s Scenario) settle() {
	if !s.RealTime {
		time.Sleep(s.Late + s.Timeout)
	}
}

func (s Scenario) clean(t *testing.T, w World, requests map[string][]fake.Request) []string {
	if err := s.call(t.Context(), w); err != nil {
		t.Fatalf("clean run: %v", err)
	}
	for name, system := range w.Systems {
		if received := system.Requests(); len(received) > 0 {
			requests[name] = received
		}
		system.ClearRequests()
	}
	if len(requests) == 0 {
		t.Fatal("the clean run made no request")
	}
	s.settle()
	if err := s.call(t.Context(), w); err != nil {
		t.Fatalf("rerun: %v", err)
	}
	for name, system := range w.Systems {
		for _, request := range system.Requests() {
			if request.Write {
				t.Errorf("the rerun wrote to %s: %v", name, request)
			}
		}
	}
	return w.State()
}

// disturbed runs one case and reports whether the fault struck.
func (s Scenario) disturbed(t *testing.T, w World, at strike, want []string) bool {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var struck atomic.Pointer[time.Time]
	injected := at.fault.build(s.Late, cancel)
	before := injected.Before
	injected.Skip = at.nth
	injected.Match = func(r fake.Request) bool { return r.Write == at.write || struck.Load() != nil }
	injected.Before = func() {
		struck.CompareAndSwap(nil, new(time.Now()))
		if before != nil {
			before()
		}
		if injected.Times < 0 && s.RealTime {
			time.AfterFunc(s.Late, cancel) // a wait would ride the outage out until Timeout
		}
	}
	w.Systems[at.system].Inject(injected)
	first := s.call(ctx, w)
	if !s.RealTime {
		synctest.Wait() // or the scheduler would decide when an abandoned request lands
	}
	w.Systems[at.system].ClearFaults()
	if n := at.fault.landsBefore; n > 0 {
		w.Systems[at.system].Inject(fake.Fault{Skip: n - 1, Delay: 2 * injected.LandAfter})
	}

	if err := s.call(t.Context(), w); err != nil {
		t.Errorf("second run: %v\nfirst run: %v", err, first)
	}
	if when := struck.Load(); when != nil && injected.LandAfter > 0 {
		time.Sleep(time.Until(when.Add(2 * s.Late)))
	}
	s.settle()
	if diff := gocmp.Diff(want, w.State()); diff != "" {
		t.Errorf("the end state differs from a clean run's (-clean +got):\n%s\nfirst run: %v", diff, first)
	}
	return struck.Load() != nil
}
