package rancher_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

func TestNothingIsReadyUntilEveryRoleHasRegistered(t *testing.T) {
	inEachWorld(t, func(w *world) {
		machines := w.client.Machines
		w.seed()
		etcd := w.join("a", rancher.Etcd)
		wantEqual(w, need(machines.WaitRegistered(w.ctx, "prod", etcd, quietly)).Roles, rancher.Etcd)
		seen, err := machines.WaitReady(w.briefly(), "prod", etcd, quietly)
		wantFailure(w, err, context.DeadlineExceeded, "(a) has registered", "waiting for at least one control plane", "role controlplane or worker")
		wantEqual(w, seen.NodeName, "a")
		wantEqual(w, need(machines.Roster(w.ctx, "prod")).MissingRoles(), rancher.ControlPlane|rancher.Worker)

		w.join("b", rancher.ControlPlane)
		worker := need(machines.WaitReady(w.ctx, "prod", w.join("c", rancher.Worker), quietly))
		wantEqual(w, []any{worker.Ready, worker.HasNode, worker.Pending, len(worker.InternalAddresses)}, []any{true, true, "", 1})
		wantEqual(w, w.server.Machines("prod")[2].Ready, true)
		wantEqual(w, w.server.KubeconfigsMinted(), 0)
	})
}

func TestWaitEndsAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		event  func(w *world)
		kind   error
		phrase string
	}{
		"failed plan":     {func(w *world) { w.server.FailInstall("a", "exit 1"); w.join("b", rancher.Etcd|rancher.ControlPlane) }, rackwright.ErrFailed, "exit 1"},
		"deleted machine": {func(w *world) { w.server.DeleteNode("a") }, rackwright.ErrFailed, "someone deleted"},
		"deleted cluster": {func(w *world) { w.server.DeleteCluster("prod") }, rackwright.ErrNotFound, "cluster prod"},
		"second machine":  {func(w *world) { w.join("a", rancher.Worker) }, rackwright.ErrConflict, "2 machines"},
	} {
		t.Run(name, func(t *testing.T) {
			inEachWorld(t, func(w *world) {
				w.seed()
				once := sync.OnceFunc(func() { c.event(w) })
				_, err := w.client.Machines.WaitReady(w.briefly(), "prod", w.join("a", rancher.Worker), rancher.WaitOptions{Progress: func(string) { once() }})
				wantFailure(w, err, c.kind, c.phrase)
			})
		})
	}
}

func TestWaitRidesOutAnOutage(t *testing.T) {
	inWorld(t, ranchertest.Config{}, func(w *world) {
		w.seed()
		filter := w.join("a", rancher.AllRoles)
		w.server.Inject(ranchertest.Fault{Status: 502, Times: 40})
		wantEqual(w, need(w.client.Machines.WaitReady(w.ctx, "prod", filter, quietly)).Ready, true)
	})
}

func TestAStaleNodeOfTheSameNameIsNotSuccess(t *testing.T) {
	inEachWorld(t, func(w *world) {
		stale := w.seed(rancher.AllRoles, rancher.Worker)[1]
		filter := w.join("n1", rancher.Worker)
		wantFailure(w, errorOf(w.client.Machines.WaitReady(w.briefly(), "prod", filter, quietly)), context.DeadlineExceeded, "waiting for probes")
		wantFailure(w, errorOf(w.client.Machines.Find(w.ctx, "prod", rancher.MachineFilter{NodeName: "n1"})), rackwright.ErrConflict, stale)
		wantNoError(w, w.client.Machines.Remove(w.ctx, "prod", stale, rancher.RemoveOptions{}))
		need(w.client.Machines.WaitReady(w.ctx, "prod", filter, quietly))
	})
}

func TestWaitExplainsAnAbsentOrUnhealthyHost(t *testing.T) {
	inEachWorld(t, func(w *world) {
		w.seed(rancher.AllRoles)
		_, err := w.client.Machines.WaitRegistered(w.briefly(), "prod", rancher.MachineFilter{NodeName: "x"}, quietly)
		wantFailure(w, err, context.DeadlineExceeded, "cloud-init-output.log")
		w.server.SetNodeReady("n0", false)
		_, err = w.client.Machines.WaitReady(w.briefly(), "prod", rancher.MachineFilter{NodeName: "n0"}, quietly)
		wantFailure(w, err, context.DeadlineExceeded, "is not Ready: Node condition Ready is False")
		wantFailure(w, errorOf(w.client.Machines.WaitReady(w.ctx, "prod", rancher.MachineFilter{}, quietly)), rackwright.ErrInvalid)
	})
}

func TestRosterLooksUpAndCannotBeChanged(t *testing.T) {
	inEachWorld(t, func(w *world) {
		names := w.seed(rancher.AllRoles, rancher.Worker, rancher.Etcd)
		w.server.AddCluster(ranchertest.ClusterSpec{Name: "other"})
		w.server.AddMachine("other", ranchertest.MachineSpec{NodeName: "n1", Roles: rancher.AllRoles})
		roster := need(w.client.Machines.Roster(w.ctx, "prod"))
		for machine := range roster.All() {
			clear(machine.Labels)
			clear(machine.InternalAddresses)
		}
		machine, found := roster.Get(names[1])
		wantEqual(w, []any{found, machine.Cluster, machine.Labels["rke.cattle.io/node-name"], machine.InternalAddresses[0].IsValid()}, []any{true, "prod", "n1", true})
		wantEqual(w, roster.ByNodeName("n1"), []rancher.Machine{machine})
		wantEqual(w, []int{roster.Len(), len(roster.EtcdMembers()), len(roster.ByLabel("rke.cattle.io/worker-role", "true"))}, []int{3, 2, 2})

		both := rancher.MachineFilter{NodeName: "n2", Labels: rancher.Labels{"rke.cattle.io/worker-role": "true"}}
		wantEqual(w, need(gather(w.client.Machines.List(w.ctx, "prod", both))), nil)
		wantEqual(w, len(need(gather(w.client.Machines.List(w.ctx, "prod", rancher.MachineFilter{})))), 3)
		wantFailure(w, errorOf(w.client.Machines.Get(w.ctx, "other", names[0])), rackwright.ErrNotFound)
	})
}

func TestAnUpgradeThatRetiresTheMachineAPI(t *testing.T) {
	for _, nonAdmin := range []bool{false, true} {
		inWorld(t, ranchertest.Config{NonAdmin: nonAdmin}, func(w *world) {
			names := w.seed(rancher.Worker)
			w.server.Inject(ranchertest.Fault{Match: on("GET", "/apis/cluster.x-k8s.io"), Status: 200, Body: `{"versions":[{"groupVersion":"cluster.x-k8s.io/v1beta1"}]}`})
			w.server.Inject(ranchertest.Fault{Match: func(r ranchertest.Request) bool { return nonAdmin && on("GET", "v1beta1")(r) }, Status: 403})
			wantNoError(w, w.client.Machines.Remove(w.ctx, "prod", names[0], rancher.RemoveOptions{}))
			wantEqual(w, w.server.Machines("prod"), nil)
		})
	}
}

// deploy makes the calls of one node's deployment.
func deploy(ctx context.Context, server *ranchertest.Server, client *rancher.Client, i int) error {
	name, roles := fmt.Sprint("n", i), rancher.Worker
	if i < 3 {
		roles = rancher.Etcd | rancher.ControlPlane
	}
	mark := rancher.Labels{"deployment": name}
	need(client.Preflight(ctx))
	need(client.Clusters.Get(ctx, "prod"))
	if stale := need(client.Machines.Roster(ctx, "prod")).ByNodeName(name); stale != nil {
		return fmt.Errorf("%s is there already", name)
	}
	registration := need(client.Clusters.WaitRegistration(ctx, "prod", quietly))
	script := need(rancher.JoinScript(registration, rancher.JoinOptions{NodeName: name, Roles: roles, Labels: mark}))
	if err := server.Boot(name, []byte(script.Reveal())); err != nil {
		return err
	}
	need(client.Machines.WaitReady(ctx, "prod", rancher.MachineFilter{Labels: mark}, quietly))
	return errorOf(client.Nodes.Get(ctx, "prod", name))
}

func inParallel(n int, work func(i int) error) error {
	errs := make([]error, n)
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { errs[i] = work(i) })
	}
	group.Wait()
	return errors.Join(errs...)
}

func TestRequestsDoNotGrowWithTheNodeCount(t *testing.T) {
	inWorld(t, ranchertest.Config{}, func(w *world) {
		w.seed()
		wantNoError(w, inParallel(500, func(i int) error { return deploy(w.ctx, w.server, w.client, i) }))
		if requests := len(w.server.Requests()); requests > 150 {
			w.Errorf("500 deployments took %d requests", requests)
		}
	})
}

// The times include the fake's own work.
func BenchmarkConcurrentDeployments(b *testing.B) {
	for _, nodes := range []int{20, 200, 2000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			b.ReportAllocs()
			requests := 0
			for b.Loop() {
				server := ranchertest.NewServer(ranchertest.Config{InMemory: true})
				server.AddCluster(ranchertest.ClusterSpec{Name: "prod"})
				client := need(rancher.New(server.ClientConfig()))
				wantNoError(b, inParallel(nodes, func(i int) error { return deploy(b.Context(), server, client, i) }))
				requests += len(server.Requests())
				server.Close()
			}
			b.ReportMetric(float64(requests)/float64(b.N), "requests/op")
		})
	}
}
