package workflow_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/workflow"
)

// urlLimit is the request line that MAAS's nginx accepts by default.
const urlLimit = 8192

// fleetWays are the ways to deploy a number of nodes.
var fleetWays = map[string]func(s *site, nodes int) error{
	"cluster": func(s *site, nodes int) error {
		return errorOf(workflow.DeployRKE2Cluster(s.ctx(), s.rancher, s.cluster(3, nodes-3), workflow.Options{}))
	},
	"goroutines": func(s *site, nodes int) error {
		return eachAtOnce(s.ctx(), nodes, func(ctx context.Context, i int) error {
			node := s.node(fmt.Sprint("node", i), rancher.Worker)
			if i < 3 {
				node.Roles = rancher.Etcd | rancher.ControlPlane
			}
			return errorOf(workflow.DeployRKE2Node(ctx, s.rancher, node, workflow.Options{}))
		})
	},
	// The baseline makes no safety check, and never looks at Rancher.
	"poll each machine": func(s *site, nodes int) error {
		return eachAtOnce(s.ctx(), nodes, func(ctx context.Context, _ int) error {
			machine, err := s.maas.Machines.Allocate(ctx, maas.Selector{Any: true}, maas.AllocateOptions{})
			if err == nil {
				machine, err = s.maas.Machines.Deploy(ctx, machine.SystemID, maas.DeployOptions{})
			}
			for err == nil && machine.Status == maas.StatusDeploying {
				time.Sleep(s.poll)
				machine, err = s.maas.Machines.Get(ctx, machine.SystemID)
			}
			return err
		})
	},
}

func eachAtOnce(ctx context.Context, count int, work func(context.Context, int) error) error {
	errs := make([]error, count)
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { errs[i] = work(ctx, i) })
	}
	group.Wait()
	return errors.Join(errs...)
}

type fleetCost struct {
	maasRequests, records, allocations, rancherRequests, longestURL int
}

// newFleetSite has deployments that last 60 polls, and requests that take a
// hundredth of one.
func newFleetSite(t testing.TB, nodes int, poll time.Duration) *site {
	s := newSite(t, siteConfig{poll: poll, deployPolls: 60})
	s.addMachines(nodes, maastest.MachineSpec{Hostname: "metal"})
	latency := maastest.Fault{Delay: poll / 100, Times: -1}
	s.metal.Inject(latency)
	s.server.Inject(latency)
	return s
}

func (s *site) cost() fleetCost {
	cost := fleetCost{records: s.metal.RecordsReturned(), rancherRequests: len(s.server.Requests())}
	for _, request := range s.metal.Requests() {
		cost.maasRequests++
		cost.longestURL = max(cost.longestURL, len(request.String()))
		if isOp("allocate")(request) {
			cost.allocations++
		}
	}
	return cost
}

func simulateFleet(t *testing.T, way string, nodes int) (cost fleetCost) {
	synctest.Test(t, func(t *testing.T) {
		s := newFleetSite(t, nodes, sitePoll)
		if err := fleetWays[way](s, nodes); err != nil {
			t.Fatal(err)
		}
		s.expectCount(maas.StatusDeployed, nodes)
		cost = s.cost()
	})
	t.Logf("%s, %d nodes: %+v", way, nodes, cost)
	return cost
}

// This counts requests on a simulated clock; it times nothing.
func TestRequestBudget(t *testing.T) {
	const nodes = 200
	for _, way := range []string{"cluster", "goroutines"} {
		few, many := simulateFleet(t, way, nodes/10), simulateFleet(t, way, nodes)
		if way == "cluster" && (many.maasRequests > 7*nodes || many.records > 8*nodes) {
			t.Errorf("over 7 MAAS requests or 8 records a node: %+v", many)
		}
		if many.maasRequests+many.rancherRequests > 9*nodes {
			t.Errorf("%s: over 9 requests a node: %+v", way, many)
		}
		if many.rancherRequests > few.rancherRequests*3/2 {
			t.Errorf("%s: ten times the nodes took %d Rancher requests, against %d", way, many.rancherRequests, few.rancherRequests)
		}
		expectEqual(t, way+": allocations tried", many.allocations, nodes)
	}
}

func BenchmarkFleet(b *testing.B) {
	for _, nodes := range []int{20, 200, 2000} {
		for _, way := range []string{"cluster", "goroutines", "poll each machine"} {
			b.Run(fmt.Sprint(way, "/", nodes), func(b *testing.B) {
				b.ReportAllocs()
				var cost fleetCost
				for b.Loop() {
					b.StopTimer()
					s := newFleetSite(b, nodes, 200*time.Millisecond)
					b.StartTimer()
					if err := fleetWays[way](s, nodes); err != nil {
						b.Fatal(err)
					}
					cost = s.cost()
				}
				if cost.longestURL > urlLimit {
					b.Errorf("a URL has %d bytes", cost.longestURL)
				}
				b.ReportMetric(float64(cost.maasRequests)/float64(nodes), "maas-requests/node")
				b.ReportMetric(float64(cost.records)/float64(nodes), "records/node")
				b.ReportMetric(float64(cost.rancherRequests), "rancher-requests")
				b.ReportMetric(float64(cost.longestURL), "longest-url")
			})
		}
	}
}
