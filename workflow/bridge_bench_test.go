package workflow_test

import (
	"slices"
	"testing"
	"time"

	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/internal/incuslab"
	"github.com/rackwright/rackwright/internal/testenv"
	"github.com/rackwright/rackwright/workflow"
)

// BenchmarkClusterBridgeBesideCLI makes one bridge both ways in each iteration,
// taking turns to go first, and reports the medians. Run it with -benchtime 20x.
func BenchmarkClusterBridgeBesideCLI(b *testing.B) {
	lab := incuslab.Start(b, "3")
	testenv.Program(b, "incus")
	config := incus.Config{URL: lab.Socket("m1")}
	settings := []string{"ipv4.address=10.70.0.1/24", "ipv4.nat=true", "ipv6.address=none"}
	ways := [2]func(){
		func() {
			_, err := workflow.CreateClusterBridge(b.Context(), incusNew(b, config), workflow.ClusterBridge{Name: "bench0", Config: incusConfig(settings...)}, workflow.Options{})
			incusOK(b, err)
		},
		func() {
			for _, args := range [][]string{{"--target", "m1"}, {"--target", "m2"}, {"--target", "m3"}, settings} {
				if output, err := lab.Command(b.Context(), append([]string{"network", "create", "bench0"}, args...)...).CombinedOutput(); err != nil {
					b.Fatalf("%v: %s", err, output)
				}
			}
		},
	}
	var seconds [2][]float64
	cleaner := incusNew(b, config)
	for round := 0; b.Loop(); round++ {
		for _, way := range []int{round % 2, 1 - round%2} {
			began := time.Now()
			ways[way]()
			seconds[way] = append(seconds[way], time.Since(began).Seconds())
			incusOK(b, cleaner.Networks.Delete(b.Context(), "bench0"))
		}
	}
	median := func(values []float64) float64 {
		slices.Sort(values)
		return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(seconds[0]), "workflow-s")
	b.ReportMetric(median(seconds[1]), "cli-s")
	b.ReportMetric(median(seconds[0])/median(seconds[1]), "ratio")
}
