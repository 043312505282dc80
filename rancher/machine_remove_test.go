package rancher_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

var lastAllowed = rancher.RemoveOptions{AllowLastEtcd: true}

func TestEtcdMembersLeaveOneAtATime(t *testing.T) {
	inEachWorld(t, func(w *world) {
		names := w.seed(append(slices.Repeat([]rancher.Roles{rancher.AllRoles}, 5), rancher.Worker, rancher.Worker)...)
		for range 2 {
			wantNoError(w, inParallel(len(names), func(i int) error { return w.client.Machines.Remove(w.ctx, "prod", names[i], lastAllowed) }))
		}
		wantEqual(w, w.server.Machines("prod"), nil)
		wantEqual(w, []int{w.server.MostEtcdLeaving("prod"), len(w.writes())}, []int{1, len(names)})
	})
}

func TestParallelRemovalKeepsTheLastEtcdMember(t *testing.T) {
	inWorld(t, ranchertest.Config{}, func(w *world) {
		names := w.seed(rancher.Etcd, rancher.Etcd, rancher.Etcd)
		err := inParallel(3, func(i int) error { return w.client.Machines.Remove(w.ctx, "prod", names[i], rancher.RemoveOptions{}) })
		wantFailure(w, err, rackwright.ErrConflict, "last etcd member", "AllowLastEtcd")
		wantEqual(w, len(w.server.Machines("prod")), 1)
	})
}

func TestRemovalNeverBreaksQuorum(t *testing.T) {
	for _, c := range []struct {
		members, down, target int // the first members are the ones that are down
		refused               bool
	}{
		{3, 0, 0, false}, {3, 1, 2, true}, {3, 1, 0, false}, {2, 0, 0, false}, {2, 1, 1, true}, {5, 1, 4, false}, {5, 2, 4, true}, {5, 2, 0, false},
	} {
		inWorld(t, ranchertest.Config{}, func(w *world) {
			names := w.seed(slices.Repeat([]rancher.Roles{rancher.AllRoles}, c.members)...)
			for i := range c.down {
				w.server.SetNodeReady(fmt.Sprint("n", i), false)
			}
			checked := need(w.client.Machines.Roster(w.ctx, "prod")).CheckRemove(names[c.target], lastAllowed)
			removed := w.client.Machines.Remove(w.ctx, "prod", names[c.target], lastAllowed)
			wantEqual(w, []bool{checked != nil, removed != nil, len(w.writes()) == 0}, []bool{c.refused, c.refused, c.refused})
			if c.refused {
				wantFailure(w, removed, rackwright.ErrConflict, "quorum", "(n0)")
			}
		})
	}
}

func TestMembersThatNeverCameUpAreNoQuorum(t *testing.T) {
	inWorld(t, ranchertest.Config{}, func(w *world) {
		joined := w.seed(rancher.Etcd)[0]
		waiting := need(w.client.Machines.Find(w.ctx, "prod", w.join("b", rancher.Etcd)))
		wantFailure(w, w.client.Machines.Remove(w.ctx, "prod", joined, rancher.RemoveOptions{}), rackwright.ErrConflict, "last etcd member")
		wantNoError(w, w.client.Machines.Remove(w.ctx, "prod", waiting.Name, rancher.RemoveOptions{}))
	})
}

func TestAHungDrainHoldsUpEtcdUntilItIsSkipped(t *testing.T) {
	inEachWorld(t, func(w *world) {
		machines := w.client.Machines
		names := w.seed(rancher.AllRoles, rancher.AllRoles, rancher.AllRoles)
		w.server.HangDrain("n0", true)
		other := need(rancher.New(w.server.ClientConfig()))
		wantNoError(w, other.Machines.Delete(w.ctx, "prod", names[0], rancher.DeleteMachineOptions{}))
		wantFailure(w, machines.WaitGone(w.briefly(), "prod", names[0], quietly), context.DeadlineExceeded, "Drain")

		ctx := w.briefly()
		err := inParallel(2, func(i int) error { return machines.Remove(ctx, "prod", names[1+i], lastAllowed) })
		wantFailure(w, err, context.DeadlineExceeded, "another etcd member is leaving first", "(n0)")
		wantNoError(w, machines.Remove(w.ctx, "prod", names[0], rancher.RemoveOptions{SkipDrain: true}))
		wantNoError(w, machines.Remove(w.ctx, "prod", names[1], rancher.RemoveOptions{}))
		wantEqual(w, w.server.MostEtcdLeaving("prod"), 1)
	})
}

func TestARemovalSaysWhatHoldsItUpAfterTheDrain(t *testing.T) {
	for _, condition := range []string{"VolumeDetachSucceeded", "PreTerminateDeleteHookSucceeded"} {
		inWorld(t, ranchertest.Config{Version: "v2.9.12"}, func(w *world) {
			w.seed()
			w.server.Inject(ranchertest.Fault{Match: on("GET", "/machines"), Status: 200, Body: fmt.Sprintf(`{"metadata":{},"items":[{
				"apiVersion":"cluster.x-k8s.io/v1beta1","metadata":{"name":"custom-a","deletionTimestamp":"2026-01-01T00:00:00Z"},
				"status":{"conditions":[{"type":"DrainingSucceeded","status":"True"},{"type":%q,"status":"False","reason":"HeldUp"}]}}]}`, condition)})
			wantPhrases(w, need(w.client.Machines.Get(w.ctx, "prod", "custom-a")).Pending, "is being deleted: HeldUp")
		})
	}
}

func TestADeleteThatLandsLateStillCountsAsLeaving(t *testing.T) {
	inWorld(t, ranchertest.Config{DrainTime: time.Second}, func(w *world) {
		names := w.seed(rancher.AllRoles, rancher.AllRoles, rancher.AllRoles)
		ctx, cancel := context.WithCancel(w.ctx)
		w.server.Inject(ranchertest.Fault{Match: on("DELETE", "/machines"), Before: cancel, LandAfter: 30 * time.Millisecond})
		wantFailure(w, w.client.Machines.Remove(ctx, "prod", names[0], rancher.RemoveOptions{}), rackwright.ErrOutcomeUnknown)
		wantNoError(w, w.client.Machines.Remove(w.ctx, "prod", names[1], rancher.RemoveOptions{}))
		wantEqual(w, []int{len(w.server.Machines("prod")), w.server.MostEtcdLeaving("prod")}, []int{1, 1})
	})
}

func TestRemoveSparesAnotherMachineAndAcceptsAMissingOne(t *testing.T) {
	inEachWorld(t, func(w *world) {
		machines, names := w.client.Machines, w.seed(rancher.Worker, rancher.Worker)
		wantNoError(w, machines.Remove(w.ctx, "prod", names[0], rancher.RemoveOptions{UID: "earlier"}))
		wantFailure(w, machines.Delete(w.ctx, "prod", names[0], rancher.DeleteMachineOptions{UID: "earlier"}), rackwright.ErrConflict)
		wantNoError(w, machines.Remove(w.ctx, "absent", names[0], rancher.RemoveOptions{}))
		wantFailure(w, machines.Remove(w.ctx, "prod", "", rancher.RemoveOptions{}), rackwright.ErrInvalid)
		wantEqual(w, w.writes(), nil)

		w.server.Inject(ranchertest.Fault{Match: on("DELETE", "/machines"), Before: func() { w.server.DeleteNode("n0") }})
		wantNoError(w, machines.Remove(w.ctx, "prod", names[0], rancher.RemoveOptions{}))
		w.server.Inject(ranchertest.Fault{Match: on("DELETE", "/machines"), Status: 403})
		wantFailure(w, machines.Remove(w.ctx, "prod", names[1], rancher.RemoveOptions{}), rackwright.ErrForbidden)
	})
}
