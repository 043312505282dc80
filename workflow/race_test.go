package workflow_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
	"github.com/rackwright/rackwright/workflow"
)

// interleave delays each request by a seeded amount, so that each seed gives
// concurrent runs another order.
func (s *site) interleave(seed uint64) {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	fault := maastest.Fault{Times: -1, Before: func() {
		mu.Lock()
		delay := time.Duration(random.Int64N(int64(s.poll / 5)))
		mu.Unlock()
		time.Sleep(delay)
	}}
	s.metal.Inject(fault)
	s.server.Inject(fault)
}

func together(t *testing.T, runs ...func() error) {
	t.Helper()
	var group sync.WaitGroup
	for _, run := range runs {
		group.Go(func() {
			if err := run(); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

func TestConcurrentRunsOfOneSpecEndWithOneMachinePerNode(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			spare, vms, sameClients := int(seed%2)*4, seed%3 == 1, seed%5 == 0
			machines := 3 + spare
			if vms {
				machines = 1 + spare
			}
			onSite(t, machines, func(t *testing.T, s *site) {
				s.metal.AddVMHost(maastest.VMHostSpec{})
				s.interleave(seed)
				deploy := func(s *site) func() error {
					cluster := s.cluster(1, 2)
					if vms {
						cluster.Pools[1].Host = s.vm()
					}
					return func() error { _, err := s.deployCluster(cluster, workflow.Options{}); return err }
				}
				other := s.twin()
				if sameClients {
					other = s
				}
				together(t, deploy(s), deploy(other))
				time.Sleep(time.Minute)
				s.expectNodes("server-1 worker-1 worker-2")
				s.expectCount(maas.StatusDeployed, 3)
				s.expectCount(maas.StatusReady, spare)
				expectEqual(t, "the number of machines", len(s.metal.Machines()), 3+spare)
			})
		})
	}
}

func TestTwoClustersNeverShareAMachine(t *testing.T) {
	for seed := range uint64(20) {
		onSite(t, 8, func(t *testing.T, s *site) {
			s.interleave(seed)
			var mu sync.Mutex
			hosts := map[string]bool{}
			deploy := func(s *site, name string) func() error {
				return func() error {
					cluster := s.cluster(1, 3)
					cluster.Name = name
					result, err := s.deployCluster(cluster, workflow.Options{})
					mu.Lock()
					defer mu.Unlock()
					for _, node := range result.Nodes {
						hosts[node.Host.ID] = true
					}
					return err
				}
			}
			together(t, deploy(s, "prod"), deploy(s.twin(), "test"))
			expectEqual(t, "the number of distinct hosts", len(hosts), 8)
			for _, machine := range s.metal.Machines() {
				expectEqual(t, "deployments of "+machine.Hostname, machine.Deployments, 1)
			}
		})
	}
}
