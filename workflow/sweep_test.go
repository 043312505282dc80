package workflow_test

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rackwright/rackwright/internal/sweep"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
	"github.com/rackwright/rackwright/workflow"
)

// state describes both servers. Which of the like "metal" machines a node got
// is left out, but not how often machines were deployed in all.
func (s *site) state() []string {
	var lines []string
	deployments := 0
	for _, m := range s.metal.Machines() {
		deployments += m.Deployments
		lines = append(lines, fmt.Sprintf("machine %s: %v, owner %q, agent %q, marked as %q",
			strings.TrimRight(m.Hostname, "0123456789"), m.Status, m.Owner, m.AgentName, m.Annotations["rackwright-owner"]))
	}
	for _, c := range s.server.Clusters() {
		lines = append(lines, fmt.Sprintf("cluster %s: %v %s deleting=%t, etcd leaving together=%t",
			c.Name, c.Labels, c.Annotations["rackwright.io/pools"], c.Deleting, s.server.MostEtcdLeaving(c.Name) > 1))
		for _, m := range s.server.Machines(c.Name) {
			lines = append(lines, fmt.Sprintf("node %s/%s: %v ready=%t owner=%s rack=%s", c.Name, m.NodeName, m.Roles, m.Ready, m.Labels["rackwright.io/owner"], m.NodeLabels["rack"]))
		}
	}
	slices.Sort(lines)
	return append(lines, fmt.Sprint("deployments: ", deployments))
}

// sweepSite sweeps run on a site that holds other people's things too.
func sweepSite(t *testing.T, arrange func(*site), run func(context.Context, *site) error) {
	t.Parallel()
	sweep.Run(t, sweep.Scenario{Late: 2 * sitePoll, Timeout: 5 * time.Minute, Setup: func(t *testing.T) sweep.World {
		s := newSite(t, siteConfig{})
		s.addMachines(5, maastest.MachineSpec{Hostname: "metal"})
		s.metal.AddMachine(maastest.MachineSpec{Hostname: "alices", Status: maas.StatusDeployed, Owner: "alice"})
		s.metal.AddMachine(maastest.MachineSpec{Hostname: "reserved", Status: maas.StatusAllocated, AgentName: "juju"})
		s.metal.AddVMHost(maastest.VMHostSpec{})
		s.server.AddCluster(ranchertest.ClusterSpec{Name: "other"})
		s.server.AddMachine("other", ranchertest.MachineSpec{NodeName: "worker", Roles: rancher.AllRoles})
		if arrange != nil {
			arrange(s)
		}
		return sweep.World{
			Systems: map[string]sweep.System{"maas": s.metal, "rancher": s.server},
			Run:     func(ctx context.Context) error { return run(ctx, s.twin()) },
			State:   s.state,
		}
	}})
}

type nodeWorkflow func(context.Context, *rancher.Client, workflow.RKE2Node, workflow.Options) (workflow.RKE2NodeResult, error)

func errorOf[T any](_ T, err error) error { return err }

func TestSweepMachine(t *testing.T) {
	for name, host := range map[string]func(*site) workflow.Host{
		"any": func(s *site) workflow.Host { return s.anyMachine() },
		"named, erased": func(s *site) workflow.Host {
			host := s.named("metal2")
			host.Release.Erase = true
			return host
		},
		"VM": func(s *site) workflow.Host { return s.vm() },
		"reinstall": func(s *site) workflow.Host {
			return workflow.MAASMachine{Client: s.maas, Select: maas.Selector{Hostname: "alices"}, Reinstall: true}
		},
	} {
		t.Run("deploy "+name, func(t *testing.T) {
			sweepSite(t, nil, func(ctx context.Context, s *site) error {
				return errorOf(workflow.DeployMachine(ctx, workflow.Machine{Name: "db", Host: host(s)}, workflow.Options{}))
			})
		})
		t.Run("release "+name, func(t *testing.T) {
			sweepSite(t, func(s *site) { succeed(s.deployMachine(host(s), workflow.Options{}))(s.t) }, func(ctx context.Context, s *site) error {
				return errorOf(workflow.ReleaseMachine(ctx, workflow.Machine{Name: "db", Host: host(s)}, workflow.Options{}))
			})
		})
	}
	t.Run("deploy after a failed deployment", func(t *testing.T) {
		sweepSite(t, func(s *site) {
			s.metal.FailDeployment("*", "bad disk")
			_, _ = s.deployMachine(s.named("metal2"), workflow.Options{})
			s.expectCount(maas.StatusFailedDeployment, 1)
			s.metal.FailDeployment("*", "")
		}, func(ctx context.Context, s *site) error {
			return errorOf(workflow.DeployMachine(ctx, workflow.Machine{Name: "db", Host: s.named("metal2")}, workflow.Options{}))
		})
	})
}

func TestSweepNode(t *testing.T) {
	withWorker := func(s *site) { s.withWorker() }
	t.Run("deploy", func(t *testing.T) {
		sweepSite(t, nil, func(ctx context.Context, s *site) error {
			return errorOf(workflow.DeployRKE2Node(ctx, s.rancher, s.node("one", rancher.AllRoles), workflow.Options{}))
		})
	})
	for name, update := range map[string]nodeWorkflow{"deploy with Update": workflow.DeployRKE2Node, "update": workflow.UpdateRKE2Node} {
		t.Run(name, func(t *testing.T) {
			sweepSite(t, withWorker, func(ctx context.Context, s *site) error {
				node := s.node("worker", rancher.Worker)
				node.Labels = rancher.Labels{"rack": "r2"}
				return errorOf(update(ctx, s.rancher, node, workflow.Options{Update: true}))
			})
		})
	}
	t.Run("adopt", func(t *testing.T) {
		sweepSite(t, func(s *site) {
			s.metal.AddMachine(maastest.MachineSpec{Hostname: "old", Status: maas.StatusDeployed, Addresses: []netip.Addr{s.server.Machines("other")[0].Address}})
		}, func(ctx context.Context, s *site) error {
			node := workflow.RKE2Node{Cluster: "other", Name: "worker", Roles: rancher.AllRoles, Host: s.named("old")}
			return errorOf(workflow.DeployRKE2Node(ctx, s.rancher, node, workflow.Options{Adopt: true}))
		})
	})
	t.Run("remove", func(t *testing.T) {
		sweepSite(t, withWorker, func(ctx context.Context, s *site) error {
			return errorOf(workflow.RemoveRKE2Node(ctx, s.rancher, s.node("worker", rancher.Worker), workflow.Options{}))
		})
	})
}

func TestSweepCluster(t *testing.T) {
	deployed := func(servers, workers int) func(*site) {
		return func(s *site) { succeed(s.deployCluster(s.cluster(servers, workers), workflow.Options{}))(s.t) }
	}
	deploy := func(options workflow.Options, change func(*site, *workflow.RKE2Cluster)) func(context.Context, *site) error {
		return func(ctx context.Context, s *site) error {
			cluster := s.cluster(1, 1)
			change(s, &cluster)
			return errorOf(workflow.DeployRKE2Cluster(ctx, s.rancher, cluster, options))
		}
	}
	t.Run("deploy", func(t *testing.T) {
		sweepSite(t, nil, deploy(workflow.Options{}, func(s *site, c *workflow.RKE2Cluster) { c.Pools[1].Host = s.vm() }))
	})
	t.Run("quarantine", func(t *testing.T) {
		sweepSite(t, deployed(1, 1), deploy(workflow.Options{}, func(s *site, c *workflow.RKE2Cluster) {
			// A fault may change which machine comes first, so whichever does is the bad one.
			host := s.anyMachine()
			host.Prepare = func(_ context.Context, machine maas.Machine) error {
				reason := "bad disk"
				if len(s.inStatus(maas.StatusBroken)) > 0 {
					reason = ""
				}
				s.metal.FailDeployment(machine.Hostname, reason)
				return nil
			}
			c.Pools[1].Host, c.Pools[1].Count, c.MaxQuarantined = host, 2, 1
		}))
	})
	t.Run("shrink", func(t *testing.T) {
		sweepSite(t, deployed(3, 2), deploy(workflow.Options{Shrink: true}, func(*site, *workflow.RKE2Cluster) {}))
	})
	t.Run("replace", func(t *testing.T) {
		sweepSite(t, deployed(3, 1), deploy(workflow.Options{}, func(_ *site, c *workflow.RKE2Cluster) {
			c.Pools[0].Count, c.Replace = 3, map[string]string{"prod-server-2": "today"}
		}))
	})
	t.Run("remove", func(t *testing.T) {
		sweepSite(t, deployed(1, 2), func(ctx context.Context, s *site) error {
			return errorOf(workflow.RemoveRKE2Cluster(ctx, s.rancher, s.cluster(1, 1), workflow.Options{}))
		})
	})
}
