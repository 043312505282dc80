package workflow_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
	"github.com/rackwright/rackwright/workflow"
)

func (s *site) cluster(servers, workers int) workflow.RKE2Cluster {
	return workflow.RKE2Cluster{Name: "prod", Spec: &rancher.ClusterSpec{}, Pools: []workflow.NodePool{
		{Name: "server", Count: servers, Roles: rancher.Etcd | rancher.ControlPlane, Host: s.anyMachine()},
		{Name: "worker", Count: workers, Roles: rancher.Worker, Host: s.anyMachine()},
	}}
}

func (s *site) deployCluster(cluster workflow.RKE2Cluster, options workflow.Options) (workflow.RKE2ClusterResult, error) {
	return workflow.DeployRKE2Cluster(s.ctx(), s.rancher, cluster, s.watched(options))
}

func (s *site) expectNodes(want string) {
	s.t.Helper()
	var names []string
	for _, machine := range s.server.Machines("prod") {
		if name := strings.TrimPrefix(machine.NodeName, "prod-"); machine.Ready {
			names = append(names, name)
		} else {
			names = append(names, name+"(down)")
		}
	}
	expectEqual(s.t, "the cluster", strings.Join(names, " "), want)
}

func TestClusterLifecycle(t *testing.T) {
	onSite(t, 5, func(t *testing.T, s *site) {
		s.metal.AddVMHost(maastest.VMHostSpec{})
		cluster := s.cluster(3, 2)
		cluster.Pools[1].Host, cluster.Concurrency = s.vm(), 1
		var plan workflow.RKE2ClusterResult
		s.withoutWrites(func() { plan = succeed(s.deployCluster(cluster, workflow.Options{DryRun: true}))(t) })
		result := succeed(s.deployCluster(cluster, workflow.Options{}))(t)
		expectEqual(t, "the number of planned steps", len(plan.Steps), len(result.Steps))
		expectEqual(t, "the health", result.Health, workflow.Healthy)
		s.expectNodes("server-1 server-2 server-3 worker-1 worker-2")
		s.expectEvent("prod-worker-2: node done")

		byID := succeed(workflow.ParseRKE2ClusterID(result.ID, workflow.MAASMachine{Client: s.maas}))(t)
		s.withoutWrites(func() {
			succeed(s.deployCluster(cluster, workflow.Options{}))(t)
			read := succeed(workflow.ReadRKE2Cluster(s.ctx(), s.rancher, byID))(t)
			expectEqual(t, "the import", fmt.Sprint(read.Health, len(read.Nodes)), "healthy5")
			expectEqual(t, "a larger request", succeed(workflow.ReadRKE2Cluster(s.ctx(), s.rancher, s.cluster(3, 3)))(t).Nodes[5].Health, workflow.Gone)
			succeed(workflow.RemoveRKE2Cluster(s.ctx(), s.rancher, cluster, workflow.Options{DryRun: true}))(t)
		})
		expectEqual(t, "kubeconfigs minted", s.server.KubeconfigsMinted(), 0)

		succeed(workflow.RemoveRKE2Cluster(s.ctx(), s.rancher, byID, workflow.Options{}))(t)
		expectEqual(t, "clusters and machines", fmt.Sprint(len(s.server.Clusters()), len(s.metal.Machines())), "0 5")
		s.expectCount(maas.StatusReady, 5)
		expectEqual(t, "the health", succeed(workflow.ReadRKE2Cluster(s.ctx(), s.rancher, cluster))(t).Health, workflow.Gone)
	})
}

func TestClusterCapacityAndRolesAreCheckedAsAWhole(t *testing.T) {
	onSite(t, 3, func(t *testing.T, s *site) {
		s.metal.AddVMHost(maastest.VMHostSpec{Cores: 10})
		cluster := s.cluster(2, 2) // each pool would fit alone
		cluster.Pools[0].Roles = rancher.Etcd
		for _, name := range []string{"vms", "more"} {
			cluster.Pools = append(cluster.Pools, workflow.NodePool{Name: name, Count: 2, Roles: rancher.Worker, Host: s.vm()})
		}
		s.withoutWrites(func() {
			_, err := s.deployCluster(cluster, workflow.Options{})
			expectFailure(t, err, rackwright.ErrConflict, "pool worker:", "only 1 are free", "pool more:", "room for only 0 VMs", "no controlplane node")
		})
		s.expectEvent("use an odd number")
	})
}

func TestChoosyPoolIsNotStarvedAndNodesSpreadOverZones(t *testing.T) {
	onSite(t, 0, func(t *testing.T, s *site) {
		s.metal.AddMachine(maastest.MachineSpec{Hostname: "gpu", Zone: "a", Tags: []string{"gpu"}, Cores: 1}) // the cheapest
		for _, zone := range []string{"a", "b", "c"} {
			s.addMachines(3, maastest.MachineSpec{Hostname: zone, Zone: zone})
		}
		cluster := s.cluster(2, 1)
		cluster.Pools[1].Host = workflow.MAASMachine{Client: s.maas, Select: maas.Selector{Tags: []string{"gpu"}}}
		succeed(s.deployCluster(cluster, workflow.Options{}))(t)
		cluster.Pools[0].Count = 3
		zones := map[string]bool{}
		for _, node := range succeed(s.deployCluster(cluster, workflow.Options{}))(t).Nodes[:3] {
			zones[node.Host.Zone] = true
		}
		expectEqual(t, "the number of zones with a server", len(zones), 3)
	})
}

func TestConcurrencyBoundsWritesButNotWaits(t *testing.T) {
	onSite(t, 13, func(t *testing.T, s *site) {
		var writing, most atomic.Int64
		s.metal.Inject(maastest.Fault{Match: func(r maastest.Request) bool { return r.Write }, Times: -1, Before: func() {
			if now := writing.Add(1); now > most.Load() {
				most.Store(now)
			}
			time.Sleep(100 * time.Millisecond)
			writing.Add(-1)
		}})
		cluster := s.cluster(1, 12)
		cluster.Concurrency = 3
		began := time.Now()
		succeed(s.deployCluster(cluster, workflow.Options{}))(t)
		expectEqual(t, "the most writes at once", most.Load(), 3)
		if took := time.Since(began); took > 15*sitePoll {
			t.Errorf("took %v of simulated time, so the waits did not overlap", took)
		}
	})
}

func TestOneBadNodeDoesNotStopTheRest(t *testing.T) {
	onSite(t, 5, func(t *testing.T, s *site) {
		s.metal.FailDeployment("metal3", "bad disk")
		cluster := s.cluster(1, 3)
		result, err := s.deployCluster(cluster, workflow.Options{})
		failure := expectFailure(t, err, rackwright.ErrFailed, "1 of 4 nodes failed", "prod-worker-2", "bad disk")
		s.expectNodes("server-1 worker-1 worker-3")
		if result.Nodes[2].Err == nil || result.Nodes[3].Health != workflow.Healthy || len(failure.Remaining) != 8 {
			t.Errorf("got %+v and %v", result.Nodes, failure.Remaining)
		}

		cluster.MaxQuarantined = 1
		result = succeed(s.deployCluster(cluster, workflow.Options{}))(t)
		expectEqual(t, "the quarantined machine", result.Nodes[2].Quarantined[0].Name, "metal3")
		s.expectNodes("server-1 worker-1 worker-2 worker-3")
		succeed(workflow.RemoveRKE2Cluster(s.ctx(), s.rancher, cluster, workflow.Options{}))(t)
		expectEqual(t, "the Broken machines", fmt.Sprint(s.inStatus(maas.StatusBroken)), "[metal3]")
	})
}

func TestQuarantineHasALimitAndALostRoleEndsTheOtherWaits(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		s.addMachines(5, maastest.MachineSpec{Hostname: "bad", Tags: []string{"server"}, Cores: 64})
		s.metal.FailDeployment("bad*", "bad image")
		cluster := s.cluster(1, 1)
		cluster.MaxQuarantined, cluster.Pools[0].Host = 2, workflow.MAASMachine{Client: s.maas, Select: maas.Selector{Tags: []string{"server"}}}
		_, err := s.deployCluster(cluster, workflow.Options{OnFailure: workflow.Undo})
		expectFailure(t, err, rackwright.ErrFailed, "bad image", "every etcd node has failed")
		s.expectCount(maas.StatusBroken, 2)
		s.expectCount(maas.StatusReady, 3)
		s.expectNodes("worker-1(down)")
	})
}

func TestHostOfARegisteredNodeIsNeverQuarantined(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, _, fresh := incusNodeWorld(t)
		client, node := fresh()
		cluster := workflow.RKE2Cluster{Name: "prod", MaxQuarantined: 1, Pools: []workflow.NodePool{
			{Name: "server", Count: 1, Roles: rancher.AllRoles, Host: node.Host},
		}}
		before := succeed(workflow.DeployRKE2Cluster(t.Context(), client, cluster, workflow.Options{}))(t).Nodes[0]
		incusOK(t, w.client(t).Instances.Stop(t.Context(), before.Name, incus.StopOptions{Force: true}))
		w.fake.FailNextStart("out of memory")
		_, err := workflow.DeployRKE2Cluster(t.Context(), client, cluster, workflow.Options{})
		expectFailure(t, err, rackwright.ErrFailed, "out of memory", "not set aside", "Replace")

		after := succeed(workflow.DeployRKE2Cluster(t.Context(), client, cluster, workflow.Options{}))(t).Nodes[0]
		expectEqual(t, "the host's boot", after.Host.BootID, before.Host.BootID)
	})
}

func TestClusterGrowsAndShrinksOnlyWhenAsked(t *testing.T) {
	onSite(t, 9, func(t *testing.T, s *site) {
		succeed(s.deployCluster(s.cluster(3, 1), workflow.Options{}))(t)
		s.metal.FailDeployment("metal9", "bad disk") // a host that never registers
		result, err := s.deployCluster(s.cluster(5, 4), workflow.Options{})
		expectFailure(t, err, rackwright.ErrFailed, "1 of 9")
		for _, step := range result.Steps {
			if step.Subject == "prod-server-1" || step.Subject == "prod-worker-1" {
				t.Errorf("growing took the step %v", step)
			}
		}
		s.withoutWrites(func() {
			_, err := s.deployCluster(s.cluster(1, 1), workflow.Options{Update: true})
			expectFailure(t, err, rackwright.ErrConflict, "prod-worker-4", "Options.Shrink")
			onePool := s.cluster(5, 4)
			onePool.Pools = onePool.Pools[:1]
			_, err = s.deployCluster(onePool, workflow.Options{Shrink: true})
			expectFailure(t, err, rackwright.ErrConflict, `the pool "worker"`, "Count of 0")
		})
		expectEqual(t, "the health", succeed(s.deployCluster(s.cluster(1, 1), workflow.Options{Shrink: true}))(t).Health, workflow.Healthy)
		s.expectNodes("server-1 worker-1")
		s.expectCount(maas.StatusReady, 7)
		expectEqual(t, "the most etcd members leaving at once", s.server.MostEtcdLeaving("prod"), 1)
	})
}

func TestNodesAreReplacedOnceUnderTheirNames(t *testing.T) {
	onSite(t, 4, func(t *testing.T, s *site) {
		cluster := s.cluster(3, 1)
		before := succeed(s.deployCluster(cluster, workflow.Options{}))(t)
		s.withoutWrites(func() {
			bigger := s.cluster(3, 1)
			bigger.Pools[1].Host, bigger.Replace = workflow.MAASMachine{Client: s.maas, Select: maas.Selector{MinCores: 64}}, map[string]string{"prod-worker-1": "x"}
			expectFailure(t, errorOf(s.deployCluster(bigger, workflow.Options{})), rackwright.ErrConflict, "only 0 are free")
		})
		cluster.Replace = map[string]string{"prod-server-1": "ticket 1", "prod-server-2": "ticket 1", "prod-worker-1": "ticket 2"}
		fewest := 3
		options := workflow.Options{Progress: func(workflow.Event) {
			members := 0
			for _, machine := range s.server.Machines("prod") {
				if machine.Ready && machine.Roles.Has(rancher.Etcd) {
					members++
				}
			}
			fewest = min(fewest, members)
		}}
		after := succeed(workflow.DeployRKE2Cluster(s.ctx(), s.rancher, cluster, options))(t)
		for i, node := range after.Nodes {
			expectEqual(t, node.Name+" being new", node.Machine.UID != before.Nodes[i].Machine.UID, cluster.Replace[node.Name] != "")
		}
		expectEqual(t, "the fewest working etcd members", fewest, 2)
		s.expectNodes("server-1 server-2 server-3 worker-1")
		s.withoutWrites(func() {
			succeed(s.deployCluster(cluster, workflow.Options{}))(t)
			succeed(s.deployCluster(s.cluster(3, 1), workflow.Options{}))(t)
		})
	})
}

func TestControlPlaneNodesAreReplacedInTurn(t *testing.T) {
	onSite(t, 4, func(t *testing.T, s *site) {
		cluster := s.cluster(1, 1)
		cluster.Pools[0].Roles, cluster.WaitFor = rancher.Etcd, workflow.NodeRegistered
		cluster.Pools = append(cluster.Pools, workflow.NodePool{Name: "api", Count: 2, Roles: rancher.ControlPlane, Host: s.anyMachine()})
		succeed(s.deployCluster(cluster, workflow.Options{}))(t)
		time.Sleep(time.Hour)

		cluster.Replace = map[string]string{"prod-api-1": "today", "prod-api-2": "today"}
		fewest := 2
		succeed(workflow.DeployRKE2Cluster(s.ctx(), s.rancher, cluster, workflow.Options{Progress: func(workflow.Event) {
			serving := slices.DeleteFunc(s.server.Machines("prod"), func(m ranchertest.Machine) bool { return !m.Ready || m.Roles != rancher.ControlPlane })
			fewest = min(fewest, len(serving))
		}}))(t)
		expectEqual(t, "the fewest working control plane nodes", fewest, 1)
		s.expectNodes("api-1 api-2 server-1 worker-1")
	})
}

func TestServedReplaceEntryNeverWipesTheHostAgain(t *testing.T) {
	onSite(t, 2, func(t *testing.T, s *site) {
		cluster := s.cluster(1, 1)
		cluster.Replace = map[string]string{"prod-worker-1": "ticket 1"}
		worker := succeed(s.deployCluster(cluster, workflow.Options{}))(t).Nodes[1]
		s.server.HangDrain(worker.Name, true)
		if err := s.rancher.Machines.Delete(s.ctx(), "prod", worker.Machine.Name, rancher.DeleteMachineOptions{}); err != nil {
			t.Fatal(err)
		}
		s.withoutWrites(func() {
			expectFailure(t, errorOf(s.deployCluster(cluster, workflow.Options{SkipDrain: true})), rackwright.ErrConflict, "being deleted")
		})

		s.server.DeleteNode(worker.Name)
		cluster.Replace[worker.Name] = "ticket 2"
		succeed(s.deployCluster(cluster, workflow.Options{}))(t)
		s.expectNodes("server-1 worker-1")
	})
}

func TestSomeoneElsesClusterIsNeitherChangedNorDeleted(t *testing.T) {
	onSite(t, 2, func(t *testing.T, s *site) {
		s.server.AddCluster(ranchertest.ClusterSpec{Name: "prod"})
		s.server.AddMachine("prod", ranchertest.MachineSpec{NodeName: "theirs", Roles: rancher.AllRoles})
		cluster := s.cluster(0, 2)
		succeed(s.deployCluster(cluster, workflow.Options{}))(t)
		cluster.Spec = &rancher.ClusterSpec{TLSSANs: []string{"api.example"}, SnapshotRetention: 9, Labels: rancher.Labels{"team": "a"}}
		s.withoutWrites(func() {
			_, err := s.deployCluster(cluster, workflow.Options{Update: true})
			expectFailure(t, err, rackwright.ErrConflict, "not ours to update")
		})
		succeed(s.deployCluster(cluster, workflow.Options{Update: true, Adopt: true}))(t)
		s.withoutWrites(func() { succeed(s.deployCluster(cluster, workflow.Options{}))(t) })

		succeed(workflow.RemoveRKE2Cluster(s.ctx(), s.rancher, cluster, s.watched(workflow.Options{})))(t)
		s.expectEvent("stays, because it has 1 other node")
		s.expectNodes("theirs")
		s.expectCount(maas.StatusReady, 2)
	})
}

func TestClusterThatStaysKeepsItsLastEtcdMember(t *testing.T) {
	onSite(t, 4, func(t *testing.T, s *site) {
		s.server.AddCluster(ranchertest.ClusterSpec{Name: "prod"})
		succeed(s.deployCluster(s.cluster(3, 1), workflow.Options{}))(t)
		s.withoutWrites(func() {
			_, err := workflow.RemoveRKE2Cluster(s.ctx(), s.rancher, s.cluster(3, 1), workflow.Options{})
			expectFailure(t, err, rackwright.ErrConflict, "AllowLastEtcd")
		})
		succeed(workflow.RemoveRKE2Cluster(s.ctx(), s.rancher, s.cluster(3, 1), workflow.Options{AllowLastEtcd: true}))(t)
		s.expectCount(maas.StatusReady, 4)
		expectEqual(t, "the cluster's annotations", s.server.Clusters()[0].Annotations["rackwright.io/pools"], "")
	})
}

func TestClusterDeadlineNamesThePendingNodes(t *testing.T) {
	onSite(t, 2, func(t *testing.T, s *site) {
		s.server.SetNodeReady("prod-worker-1", false)
		_, err := s.deployCluster(s.cluster(1, 1), workflow.Options{})
		expectFailure(t, err, context.DeadlineExceeded, "1 of 2 nodes", "prod-worker-1", "not Ready")
	})
}

func TestClusterValidation(t *testing.T) {
	host := workflow.MAASMachine{Client: &maas.Client{}, Select: maas.Selector{Any: true}}
	err := workflow.RKE2Cluster{Name: "prod", Concurrency: -1, Replace: map[string]string{"prod-a-7": "x"}, Pools: []workflow.NodePool{
		{Name: "a", Count: 1, Host: host, Roles: rancher.AllRoles},
		{Name: "a", Count: -1},
		{Name: "b", Names: []string{"prod-a-1", "Upper"}, Host: host, Roles: rancher.Worker},
		{Name: strings.Repeat("c", 57), Count: 1, Host: host, Roles: rancher.Worker},
	}}.Validate()
	expectFailure(t, err, rackwright.ErrInvalid, "Concurrency:", `did you mean "prod-a-1"?`, "used twice", "Pools[1].Count:", "Pools[1].Host:",
		"also a node of pool a", `"Upper"`, "Pools[3].node name:")
}
