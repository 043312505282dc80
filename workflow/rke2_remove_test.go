package workflow_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/workflow"
)

// withWorker deploys a server and returns a deployed worker, which is on metal2.
func (s *site) withWorker() workflow.RKE2Node {
	s.deployNode(s.node("server", rancher.AllRoles))
	worker := s.node("worker", rancher.Worker)
	s.deployNode(worker)
	return worker
}

func TestHostIsKeptUntilTheDrainIsOver(t *testing.T) {
	onSite(t, 2, func(t *testing.T, s *site) {
		worker := s.withWorker()
		s.server.HangDrain("worker", true)
		_, err := workflow.RemoveRKE2Node(s.within(time.Minute), s.rancher, worker, workflow.Options{})
		expectFailure(t, err, context.DeadlineExceeded, "drain and delete node worker", "maas machine metal2")
		s.expectCount(maas.StatusDeployed, 2)
		_, err = workflow.DeployRKE2Node(s.ctx(), s.rancher, worker, workflow.Options{})
		expectFailure(t, err, rackwright.ErrConflict, "being deleted")
		succeed(workflow.RemoveRKE2Node(s.ctx(), s.rancher, worker, workflow.Options{SkipDrain: true}))(t)
		s.expectCount(maas.StatusDeployed, 1)
	})
}

func TestDeletedClusterCountsAsRemoved(t *testing.T) {
	onSite(t, 2, func(t *testing.T, s *site) {
		worker := s.withWorker()
		s.server.DeleteCluster("prod")
		expectEqual(t, "the health", succeed(workflow.ReadRKE2Node(s.ctx(), s.rancher, worker))(t).Health, workflow.Drifted)
		s.withoutWrites(func() {
			expectFailure(t, errorOf(workflow.DeployRKE2Node(s.ctx(), s.rancher, worker, workflow.Options{})), rackwright.ErrConflict, `Cluster is "gone"`)
		})
		succeed(workflow.RemoveRKE2Node(s.ctx(), s.rancher, worker, workflow.Options{}))(t)
		expectEqual(t, "the Deployed machines", fmt.Sprint(s.inStatus(maas.StatusDeployed)), "[metal1]")
	})
}

func TestMachineReleasedByHandIsDriftAndItsNewOwnerIsLeftAlone(t *testing.T) {
	onSite(t, 2, func(t *testing.T, s *site) {
		worker := s.withWorker()
		s.metal.SetStatus("metal2", maas.StatusReady)
		s.server.SetNodeReady("worker", false)
		s.server.HangDrain("worker", true)
		succeed(s.deployMachine(s.anyMachine(), workflow.Options{}))(t)

		read := succeed(workflow.ReadRKE2Node(s.ctx(), s.rancher, worker))(t)
		if read.Health != workflow.Drifted || read.Host.Health != workflow.Gone || !workflow.NeedReplacement(read.Differences) {
			t.Errorf("got %+v", read)
		}
		s.withoutWrites(func() {
			_, err := workflow.DeployRKE2Node(s.ctx(), s.rancher, worker, workflow.Options{})
			expectFailure(t, err, rackwright.ErrConflict, "stale rancher node worker")
		})
		succeed(workflow.RemoveRKE2Node(s.ctx(), s.rancher, worker, workflow.Options{}))(t)
		expectEqual(t, "the number of nodes", len(s.server.Machines("prod")), 1)
		s.expectCount(maas.StatusDeployed, 2)
	})
}

func TestUnreachableOrForbiddenIsNeverGone(t *testing.T) {
	for _, fault := range []maastest.Fault{
		{Refuse: true, Times: -1}, {Status: http.StatusForbidden, Times: -1}, {Status: http.StatusNotFound, Times: -1},
	} {
		onSite(t, 2, func(t *testing.T, s *site) {
			worker := s.withWorker()
			for _, server := range []interface {
				Inject(maastest.Fault)
				ClearFaults()
			}{s.metal, s.server} {
				server.Inject(fault)
				if read, err := workflow.ReadRKE2Node(s.ctx(), s.rancher, worker); err == nil || read.Health != "" {
					t.Errorf("with %+v, a read gave %q and %v", fault, read.Health, err)
				}
				if _, err := workflow.RemoveRKE2Node(s.ctx(), s.rancher, worker, workflow.Options{}); err == nil {
					t.Errorf("with %+v, a removal succeeded", fault)
				}
				server.ClearFaults()
			}
			s.expectCount(maas.StatusDeployed, 2)
		})
	}
}

func TestChangedServerURLIsNeverGone(t *testing.T) {
	onSite(t, 2, func(t *testing.T, s *site) {
		worker := s.withWorker()
		s.server.SetSetting("server-url", "https://moved.example")
		_, err := workflow.ReadRKE2Node(s.ctx(), s.rancher, worker)
		expectFailure(t, err, rackwright.ErrConflict, "server-url has changed")
	})
}

func TestEtcdMembersLeaveOneAtATimeAndKeepQuorum(t *testing.T) {
	onSite(t, 3, func(t *testing.T, s *site) {
		var servers []workflow.RKE2Node
		for _, name := range []string{"a", "b", "c"} {
			servers = append(servers, s.node(name, rancher.AllRoles))
			s.deployNode(servers[len(servers)-1])
		}
		s.server.SetNodeReady("a", false)
		s.withoutWrites(func() {
			_, err := workflow.RemoveRKE2Node(s.ctx(), s.rancher, servers[1], workflow.Options{AllowLastEtcd: true})
			expectFailure(t, err, rackwright.ErrConflict, "quorum")
		})
		s.server.SetNodeReady("a", true)

		var removals sync.WaitGroup
		for _, server := range servers {
			removals.Go(func() {
				if _, err := workflow.RemoveRKE2Node(s.ctx(), s.rancher, server, workflow.Options{AllowLastEtcd: true}); err != nil {
					t.Error(err)
				}
			})
		}
		removals.Wait()
		expectEqual(t, "the most etcd members leaving at once", s.server.MostEtcdLeaving("prod"), 1)
		s.expectCount(maas.StatusReady, 3)
	})
}

func TestNodeThatRegistersDuringItsRemovalIsNotLeft(t *testing.T) {
	onSite(t, 2, func(t *testing.T, s *site) {
		s.deployNode(s.node("server", rancher.AllRoles))
		worker := s.node("worker", rancher.Worker)
		_, err := workflow.DeployRKE2Node(s.within(2*sitePoll), s.rancher, worker, workflow.Options{})
		expectFailure(t, err, context.DeadlineExceeded, "to be Deployed")
		s.metal.Inject(maastest.Fault{Match: isOp("release"), Delay: 2 * sitePoll})
		result := succeed(workflow.RemoveRKE2Node(s.ctx(), s.rancher, worker, workflow.Options{}))(t)
		expectEqual(t, "the steps", fmt.Sprint(result.Steps), "[release the machine delete node worker]")
		expectEqual(t, "the number of nodes", len(s.server.Machines("prod")), 1)
	})
}

func TestParseIDs(t *testing.T) {
	host := workflow.MAASMachine{Client: &maas.Client{}}
	_, err := workflow.ParseRKE2NodeID("worker3", host)
	expectFailure(t, err, rackwright.ErrInvalid, `"prod/worker3"`)
	_, err = workflow.ParseRKE2NodeID("prod/a/b", nil)
	expectFailure(t, err, rackwright.ErrInvalid, "Name:", "Host:")
	expectEqual(t, "the ID", succeed(workflow.ParseRKE2NodeID(" prod/worker3\n", host))(t).ID(), "prod/worker3")
}
