//go:build unix

package maas_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/rackwright/rackwright/maas"
)

const fleetSize = 10_000

// fleetReply is a list of a recorded Deployed machine, indented as MAAS does it.
// It holds one copy, so that the heap shows only what the reader keeps.
func fleetReply() func() io.Reader {
	var record bytes.Buffer
	must(0, json.Indent(&record, recorded(54).Response.Body, "    ", "    "))
	next := append([]byte(",\n    "), record.Bytes()...)
	return func() io.Reader {
		parts := []io.Reader{bytes.NewReader([]byte("[")), bytes.NewReader(next[1:])}
		for range fleetSize - 1 {
			parts = append(parts, bytes.NewReader(next))
		}
		return io.MultiReader(append(parts, bytes.NewReader([]byte("\n]")))...)
	}
}

// BenchmarkList10000 reports the process's CPU time, garbage collection
// included, and the peak live heap, for the iterator and for its baseline.
func BenchmarkList10000(b *testing.B) {
	reply := fleetReply()
	b.Run("iterator", func(b *testing.B) {
		client := clientOn(func(*http.Request) *http.Response {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(reply())}
		})
		measure(b, func(sampleHeap func()) (count int) {
			for machine, err := range client.Machines.List(b.Context(), maas.MachineFilter{}) {
				if count += len(must(machine, err).Interfaces); count%500 == 0 {
					sampleHeap()
				}
			}
			return count
		})
	})
	b.Run("ReadAll+json", func(b *testing.B) {
		measure(b, func(sampleHeap func()) int {
			var machines []maas.Machine
			body := must(io.ReadAll(reply()))
			must(0, json.Unmarshal(body, &machines))
			sampleHeap()
			runtime.KeepAlive(body)
			defer runtime.KeepAlive(machines)
			return len(machines)
		})
	})
}

func measure(b *testing.B, list func(sampleHeap func()) int) {
	runtime.GC()
	began := cpuTime()
	for b.Loop() {
		if count := list(func() {}); count != fleetSize {
			b.Fatalf("listed %d machines", count)
		}
	}
	b.ReportMetric(float64((cpuTime()-began).Milliseconds())/float64(b.N), "cpu-ms/op")

	// Sampling forces collections, so it gets a run of its own.
	var peak uint64
	list(func() {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		peak = max(peak, stats.HeapAlloc)
	})
	b.ReportMetric(float64(peak)/1e6, "peak-live-MB")
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
