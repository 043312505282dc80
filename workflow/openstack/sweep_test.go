package openstack_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/internal/sweep"
	"github.com/rackwright/rackwright/workflow"
	"github.com/rackwright/rackwright/workflow/openstack"
)

// sweepScenario prepares a world, and returns the workflow to disturb.
type sweepScenario func(*world) func(context.Context) error

func sweepDeployRancher(w *world) func(context.Context) error {
	return sweepRancherServer(w.rancherServer(), w)
}

func sweepRancherServer(spec openstack.RancherServer, w *world) func(context.Context) error {
	return func(ctx context.Context) error {
		result, err := openstack.DeployRancherServer(ctx, w.cloud(), spec, workflow.Options{})
		if err == nil {
			spec.Client.Token = result.Token
		}
		return err
	}
}

func sweepRemoveRancher(w *world) func(context.Context) error {
	spec := w.rancherServer()
	spec.NoWait = true
	w.deploy(spec, workflow.Options{})
	return func(ctx context.Context) error {
		_, err := openstack.RemoveRancherServer(ctx, w.cloud(), spec, workflow.Options{})
		return err
	}
}

func sweepFirewall(firewall openstack.Firewall, w *world, options workflow.Options) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := openstack.DeployFirewall(ctx, w.cloud(), firewall, options)
		return err
	}
}

func sweepDeployFirewall(w *world) func(context.Context) error {
	return sweepFirewall(w.firewall(), w, workflow.Options{})
}

func sweepUpdateFirewall(w *world) func(context.Context) error {
	firewall := w.firewall()
	w.deployFirewall(firewall, workflow.Options{})
	firewall.Groups = firewall.Groups[:1]
	firewall.Groups[0].Rules[1] = openstack.Rule{Ports: "22", From: prefixes("198.51.100.0/24")}
	return sweepFirewall(firewall, w, workflow.Options{Update: true})
}

func sweepRemoveFirewall(w *world) func(context.Context) error {
	w.deployFirewall(w.firewall(), workflow.Options{})
	return func(ctx context.Context) error {
		_, err := openstack.RemoveFirewall(ctx, w.cloud(), w.firewall(), workflow.Options{})
		return err
	}
}

func sweepAdoptRancher(w *world) func(context.Context) error {
	w.newGroup(w.name, "")
	w.bootServer(w.name, object{})
	spec := w.rancherServer()
	spec.NoWait = true
	return func(ctx context.Context) error {
		_, err := openstack.DeployRancherServer(ctx, w.cloud(), spec, workflow.Options{Adopt: true, Update: true})
		return err
	}
}

func sweepDeployNode(w *world) func(context.Context) error {
	_, client := w.manager()
	return func(ctx context.Context) error {
		_, err := workflow.DeployRKE2Node(ctx, client(), w.node(), workflow.Options{})
		return err
	}
}

func sweepRemoveNode(w *world) func(context.Context) error {
	_, client := w.manager()
	_, err := workflow.DeployRKE2Node(w.t.Context(), client(), w.node(), workflow.Options{})
	must(w.t, err)
	return func(ctx context.Context) error {
		_, err := workflow.RemoveRKE2Node(ctx, client(), w.node(), workflow.Options{AllowLastEtcd: true})
		return err
	}
}

var sweepScenarios = map[string]sweepScenario{
	"deploy Rancher": sweepDeployRancher, "remove Rancher": sweepRemoveRancher, "adopt Rancher": sweepAdoptRancher,
	"deploy firewall": sweepDeployFirewall, "update firewall": sweepUpdateFirewall, "remove firewall": sweepRemoveFirewall,
	"deploy node": sweepDeployNode, "remove node": sweepRemoveNode,
}

func (s sweepScenario) world(w *world) sweep.World {
	return sweep.World{Systems: map[string]sweep.System{"openstack": w.front}, Run: s(w), State: w.state}
}

// TestSweepModel runs every fault at every request, among other owners' resources.
func TestSweepModel(t *testing.T) {
	for name, scenario := range sweepScenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sweep.Run(t, sweep.Scenario{Late: 700 * time.Millisecond, Setup: func(t *testing.T) sweep.World {
				w := newWorld(t, modelBackend(t))
				w.seedLookalikes()
				return scenario.world(w)
			}})
		})
	}
}

// TestSweepFirstLogin disturbs the requests to Rancher instead.
func TestSweepFirstLogin(t *testing.T) {
	t.Parallel()
	sweep.Run(t, sweep.Scenario{Setup: func(t *testing.T) sweep.World {
		w := newWorld(t, modelBackend(t))
		spec := w.rancherServer()
		return sweep.World{
			Systems: map[string]sweep.System{"rancher": spec.Client.Transport.HTTPClient.Transport.(*fake.Server)},
			Run:     sweepRancherServer(spec, w),
			State: func() []string {
				server := w.guest(w.servers()[0].id()).rancher
				return append(w.state(), server.Password().Reveal(), server.Setting("server-url"))
			},
		}
	}})
}

// TestLabSweep runs the cases that the lab has time for, since one that boots a
// server keeps Neutron busy for five seconds. They are the ones where a real
// service's behaviour decides the outcome. RACKWRIGHT_LAB_SWEEP=all runs them all.
func TestLabSweep(t *testing.T) {
	lab(t)
	type filter = func(fault string, request fake.Request) bool
	writes := func(_ string, request fake.Request) bool { return request.Write }
	landing := func(fault string, request fake.Request) bool {
		return request.Write && slices.Contains([]string{"reply lost", "late", "cancelled", "cancelled and late"}, fault)
	}
	landingInNova := func(fault string, request fake.Request) bool {
		return landing(fault, request) && strings.HasPrefix(request.Path, "/v2.1/")
	}
	chosen := map[string]filter{
		"deploy Rancher": writes, "remove Rancher": landing,
		"deploy firewall": landing, "update firewall": landing, "remove firewall": landing,
		"deploy node": landingInNova, "remove node": landingInNova,
	}
	for name, scenario := range sweepScenarios {
		only, runs := chosen[name]
		if os.Getenv("RACKWRIGHT_LAB_SWEEP") == "all" {
			only, runs = nil, true
		}
		if !runs {
			continue
		}
		t.Run(name, func(t *testing.T) {
			sweep.Run(t, sweep.Scenario{
				RealTime: true, Parallel: true, Late: 500 * time.Millisecond, Timeout: 5 * time.Minute, Only: only,
				Setup: func(t *testing.T) sweep.World { return scenario.world(newWorld(t, lab(t))) },
			})
		})
	}
}
