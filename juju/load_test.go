package juju_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/jujutest"
)

// patient keeps a stalled machine from passing for a dead socket.
func patient(c *juju.Config) {
	c.KeepAlive, c.ConnectTimeout, c.Transport.RequestTimeout = time.Hour, time.Hour, time.Hour
}

// The fake holds every call until all 1,000 are on the socket at once. Then it
// answers them out of order, while faults keep dropping the socket.
func TestStressThousandCallsWithDrops(t *testing.T) {
	const calls = 1000
	w := start(t, jujutest.Config{OnExchange: unchecked}, patient, func(c *juju.Config) { c.Transport.Retry.Attempts = 50 })
	var deliveries [calls]atomic.Int32
	var arrived, socketsAtPeak atomic.Int32
	allInFlight, resent := make(chan struct{}), make(chan struct{})
	pauses := rand.New(rand.NewPCG(4, 1000)).Perm(calls)
	w.server.Handle("Echo", "Echo", func(_ context.Context, params json.RawMessage) (any, error) {
		var n int
		ok(json.Unmarshal(params, &n))
		delivery := deliveries[n].Add(1)
		if arrived.Add(1) == calls {
			socketsAtPeak.Store(int32(w.server.Connections()))
			close(allInFlight)
		}
		<-allInFlight
		time.Sleep(time.Duration(pauses[n]) * 100 * time.Microsecond)
		// Which calls the faults strike depends on the scheduler. This one is always resent.
		if n == 1 && delivery == 1 {
			w.server.DropConnections()
			select {
			case <-resent:
			case <-w.ctx.Done():
			}
		} else if n == 1 && delivery == 2 {
			close(resent)
		}
		return n, nil
	})
	w.server.Inject(jujutest.Fault{Match: method("Echo"), Skip: 100, LoseReply: true})
	w.server.Inject(jujutest.Fault{Match: method("Echo"), Skip: calls + 20, Refuse: true})
	w.server.Inject(jujutest.Fault{Match: method("Login"), Skip: 2, LoseReply: true})
	for i := range 6 {
		w.server.Inject(jujutest.Fault{Match: method("Echo"), Skip: calls + 50*(i+1), LoseReply: true})
	}

	var unknown, answered atomic.Int32
	var callers sync.WaitGroup
	for n := range calls {
		callers.Go(func() {
			repeatable, got := n%4 != 0, -1
			switch err := w.client.Do(w.ctx, juju.Request{Facade: "Echo", Method: "Echo", Params: n, Repeatable: repeatable}, &got); {
			case !repeatable && errors.Is(err, rackwright.ErrOutcomeUnknown):
				unknown.Add(1)
			case err != nil || got != n:
				t.Errorf("call %d got %d, %v", n, got, err)
			default:
				answered.Add(1)
			}
		})
	}
	callers.Wait()
	for n := 0; n < calls; n += 4 {
		if sent := deliveries[n].Load(); sent != 1 {
			t.Errorf("write %d was delivered %d times", n, sent)
		}
	}
	if socketsAtPeak.Load() != 1 || w.count("Login") < 2 {
		t.Errorf("%d sockets at the peak and %d logins; want one socket, and drops", socketsAtPeak.Load(), w.count("Login"))
	}
	t.Logf("%d answered, %d writes of unknown outcome, %d logins", answered.Load(), unknown.Load(), w.count("Login"))
}

// largeStatus returns a status reply of at least the given size.
func largeStatus(bytes int) (response string, units int) {
	unit := `{"agent-status":{"status":"idle","since":"2024-12-04T01:44:44Z"},"workload-status":{"status":"active","info":"` +
		strings.Repeat("x", 900) + `"},"machine":"0"}`
	var text strings.Builder
	text.Grow(bytes + 4096)
	text.WriteString(`{"model":{"name":"big"},"applications":{"web":{"units":{"web/0":` + unit)
	for units = 1; text.Len() < bytes; units++ {
		fmt.Fprintf(&text, `,"web/%d":%s`, units, unit)
	}
	text.WriteString("}}}}")
	return text.String(), units
}

func TestReplyOf100MB(t *testing.T) {
	size := 100 << 20
	if raceEnabled {
		size = 4 << 20 // the detector makes the full size take minutes
	}
	w := start(t, jujutest.Config{OnExchange: unchecked}, patient)
	response, units := largeStatus(size)
	w.answer("Client", "FullStatus", response)
	equal(t, len(must(w.model(juju.ModelMachines).Status(w.ctx)).Applications["web"].Units), units)
}

func TestReplyOverTheLimitFailsOnlyItsOwnCall(t *testing.T) {
	inBubble(t, jujutest.Config{OnExchange: unchecked}, func(w world) {
		model := w.model(juju.ModelMachines)
		response, _ := largeStatus(1 << 20)
		w.answer("Client", "FullStatus", response)
		w.server.Inject(jujutest.Fault{Match: method("ModelGet"), Delay: time.Second})
		bystander := make(chan error)
		go func() { bystander <- errOf(model.Config(w.ctx)) }()
		time.Sleep(time.Millisecond)
		fails(w, errOf(model.Status(w.ctx)), rackwright.ErrUnsupported, "larger than 65536 bytes", "MaxReplyBytes")
		ok(<-bystander)
		equal(w, w.count("FullStatus"), 1)
	}, func(c *juju.Config) { c.Transport.MaxReplyBytes = 64 << 10 })
}

func benchmarkModel(b *testing.B) (*jujutest.Server, *juju.ModelClient) {
	server := jujutest.NewServer(jujutest.Config{})
	b.Cleanup(server.Close)
	client := must(juju.Dial(b.Context(), server.ClientConfig()))
	b.Cleanup(func() { _ = client.Close() })
	return server, must(client.Models.Open(b.Context(), "controller"))
}

// The benchmarks include the fake's own work, and TLS over loopback.
func BenchmarkConcurrentCalls(b *testing.B) {
	server, model := benchmarkModel(b)
	b.SetParallelism(32)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			ok(model.Do(b.Context(), juju.Request{Facade: "Pinger", Method: "Ping"}, nil))
			server.ClearRequests()
		}
	})
}

func BenchmarkStatus(b *testing.B) {
	for _, units := range []int{200, 2000} {
		b.Run(fmt.Sprint(units, " units"), func(b *testing.B) {
			_, model := benchmarkModel(b)
			must(model.Applications.Deploy(b.Context(), juju.ApplicationSpec{Charm: "ubuntu", Units: &units}, juju.DeployOptions{}))
			for b.Loop() {
				must(model.Status(b.Context()))
			}
		})
	}
}
