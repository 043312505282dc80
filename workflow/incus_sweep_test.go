package workflow_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/incus/incustest"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/internal/sweep"
	"github.com/rackwright/rackwright/workflow"
)

// incusScenario has another owner's bridge and instance, which must survive.
func incusScenario(config incustest.Config, prepare func(*testing.T, *incusWorld), run func(context.Context, *incus.Client) error) sweep.Scenario {
	config.InMemory = true
	return sweep.Scenario{Setup: func(t *testing.T) sweep.World {
		w := incusFakeWorld(t, config)
		w.fake.AddBridge("theirs0", incusConfig("ipv4.address=10.5.0.1/24"))
		_, err := w.client(t).Instances.Create(t.Context(), incus.InstanceSpec{Name: "theirs", Image: incus.ImageSource{Alias: "busybox"}}, incus.WaitOptions{})
		if incusOK(t, err); prepare != nil {
			prepare(t, w)
		}
		return sweep.World{
			Systems: map[string]sweep.System{"incus": w.fake}, State: w.fake.State,
			Run: func(ctx context.Context) error { return run(ctx, w.client(t)) },
		}
	}}
}

func TestSweepClusterBridge(t *testing.T) {
	bridge := workflow.ClusterBridge{Name: "br0", Description: "swept", Config: incusConfig("user.a=1")}
	bridge.MemberConfig = map[string]map[string]string{"m1": incusConfig("bridge.external_interfaces=spare1")}
	create := func(options workflow.Options) func(context.Context, *incus.Client) error {
		return func(ctx context.Context, client *incus.Client) error {
			_, err := workflow.CreateClusterBridge(ctx, client, bridge, options)
			return err
		}
	}
	remove := func(ctx context.Context, client *incus.Client) error {
		_, err := workflow.DeleteClusterBridge(ctx, client, bridge, workflow.Options{DeletePending: true})
		return err
	}
	older := func(t *testing.T, w *incusWorld) {
		w.create(t, workflow.ClusterBridge{Name: "br0", Config: incusConfig("user.b=1")}, workflow.Options{})
	}
	unmarked := func(_ *testing.T, w *incusWorld) { w.fake.AddBridge("br0", incusConfig("ipv4.address=10.6.0.1/24")) }
	partly := incusScenario(incustest.Config{}, func(t *testing.T, w *incusWorld) {
		w.fake.AddInterface("m3", "br0")
		w.define(t, "br0", nil, "m1")
	}, remove)
	// No caller can keep a definition from landing after the delete: see TestADefinitionThatLandsAfterTheDelete.
	partly.Only = func(fault string, request fake.Request) bool {
		afterTheDelete := fault == "overtaken until 20" && request.Query.Get("target") == "m3"
		return !bridgeIsDefine(request) || fault != "late" && fault != "cancelled and late" && !afterTheDelete
	}
	for name, scenario := range map[string]sweep.Scenario{
		"create":                incusScenario(incustest.Config{}, nil, create(workflow.Options{})),
		"create with undo":      incusScenario(incustest.Config{Modern: true}, nil, create(workflow.Options{OnFailure: workflow.Undo})),
		"create unclustered":    incusScenario(incustest.Config{Standalone: true}, nil, create(workflow.Options{})),
		"update":                incusScenario(incustest.Config{}, older, create(workflow.Options{Update: true})),
		"adopt":                 incusScenario(incustest.Config{}, unmarked, create(workflow.Options{Update: true, Adopt: true})),
		"delete":                incusScenario(incustest.Config{}, older, remove),
		"delete partly defined": partly,
	} {
		t.Run(name, func(t *testing.T) { sweep.Run(t, scenario) })
	}
}

// The sweep leaves these cases out. They end with a new Pending record, but harm
// nothing, and the next delete removes it.
func TestADefinitionThatLandsAfterTheDelete(t *testing.T) {
	for skip, member := range []string{"m2", "m3"} {
		for _, cancelled := range []bool{false, true} {
			incusInBubble(t, incustest.Config{}, func(t *testing.T, w *incusWorld) {
				w.fake.AddInterface("m3", "br0")
				want, bridge := w.fake.State(), workflow.ClusterBridge{Name: "br0"}
				w.define(t, "br0", nil, "m1")
				remove := func(ctx context.Context) error {
					_, err := workflow.DeleteClusterBridge(ctx, w.client(t), bridge, workflow.Options{DeletePending: true})
					return err
				}
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				fault := incustest.Fault{Match: bridgeIsDefine, Skip: skip, LandAfter: time.Minute}
				if cancelled {
					fault.Before = cancel
				}
				w.Inject(fault)
				if err := remove(ctx); (err != nil) != cancelled {
					t.Errorf("%s, cancelled=%v: %v", member, cancelled, err)
				}
				incusOK(t, remove(t.Context()))
				time.Sleep(time.Hour)

				if read := w.wantHealth(t, bridge, workflow.Incomplete); read.Status != incus.Pending {
					t.Errorf("%s, cancelled=%v: the read shows %+v", member, cancelled, read)
				}
				if incusOK(t, remove(t.Context())); !slices.Equal(want, w.fake.State()) {
					t.Errorf("%s, cancelled=%v: left %q", member, cancelled, w.fake.State())
				}
			})
		}
	}
}

func TestSweepIncusInstance(t *testing.T) {
	call := func(do func(context.Context, workflow.Machine, workflow.Options) (workflow.MachineResult, error), options workflow.Options) func(context.Context, *incus.Client) error {
		return func(ctx context.Context, client *incus.Client) error {
			_, err := do(ctx, incusMachine(client, "theirs0"), options)
			return err
		}
	}
	deploy := call(workflow.DeployMachine, workflow.Options{})
	deployed := func(t *testing.T, w *incusWorld) { incusOK(t, deploy(t.Context(), w.client(t))) }
	for name, scenario := range map[string]sweep.Scenario{
		"deploy":           incusScenario(incustest.Config{}, nil, deploy),
		"deploy with undo": incusScenario(incustest.Config{Modern: true}, nil, call(workflow.DeployMachine, workflow.Options{OnFailure: workflow.Undo})),
		"release":          incusScenario(incustest.Config{}, deployed, call(workflow.ReleaseMachine, workflow.Options{})),
	} {
		t.Run(name, func(t *testing.T) { sweep.Run(t, scenario) })
	}
}

func TestSweepRKE2NodeOnIncus(t *testing.T) {
	sweep.Run(t, sweep.Scenario{Setup: func(t *testing.T) sweep.World {
		w, manager, fresh := incusNodeWorld(t)
		return sweep.World{
			Systems: map[string]sweep.System{"incus": w.fake},
			State:   func() []string { return append(w.fake.State(), fmt.Sprint(len(manager.Machines("prod")), " nodes")) },
			Run: func(ctx context.Context) error {
				client, node := fresh()
				_, err := workflow.DeployRKE2Node(ctx, client, node, workflow.Options{})
				return err
			},
		}
	}})
}
