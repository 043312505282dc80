package workflow_test

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
	"github.com/rackwright/rackwright/workflow"
)

func TestNodeLifecycle(t *testing.T) {
	for name, config := range map[string]ranchertest.Config{"2.15": {}, "2.9": {Version: "v2.9.3"}, "non-admin": {NonAdmin: true}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newSite(t, siteConfig{rancher: config})
				s.addMachines(2, maastest.MachineSpec{Hostname: "metal"})
				testNodeLifecycle(t, s)
			})
		})
	}
}

func testNodeLifecycle(t *testing.T, s *site) {
	node := s.node("one", rancher.AllRoles)
	node.Labels, node.Taints = rancher.Labels{"rack": "r1"}, []rancher.Taint{{Key: "gpu", Effect: rancher.NoSchedule}}
	node.UserData, node.AddressSubnet = cloudinit.Script("mine", "#!/bin/sh\necho mine\n"), netip.MustParsePrefix("10.20.0.0/16")
	var plan workflow.RKE2NodeResult
	s.withoutWrites(func() {
		plan = succeed(workflow.DeployRKE2Node(s.ctx(), s.rancher, node, workflow.Options{DryRun: true}))(t)
	})
	result := s.deployNode(node)
	expectEqual(t, "the plan", fmt.Sprint(plan.Steps), fmt.Sprint(result.Steps))
	joined := s.server.Machines("prod")
	if result.Health != workflow.Healthy || len(joined) != 1 || !joined[0].Ready || joined[0].Name != result.Machine.Name {
		t.Fatalf("got %+v; Rancher has %+v", result, joined)
	}
	parts := succeed(cloudinit.Parse([]byte(s.machine(result.Host.ID).UserData.Reveal())))(t).Documents()
	if len(parts) != 2 || !strings.Contains(parts[0].Content.Reveal(), "echo mine") {
		t.Errorf("the caller's script is not the first of two parts: %v", parts)
	}
	if printed := fmt.Sprintf("%+v %v", result, s.events); strings.Contains(printed, s.server.RegistrationToken("prod").Reveal()) {
		t.Error("the result or an event holds the token")
	}

	byID := succeed(workflow.ParseRKE2NodeID(result.ID, workflow.MAASMachine{Client: s.maas}))(t)
	s.withoutWrites(func() {
		expectEqual(t, "the rerun's health", s.deployNode(node).Health, workflow.Healthy)
		read := succeed(workflow.ReadRKE2Node(s.ctx(), s.rancher, byID))(t)
		expectEqual(t, "the import", fmt.Sprint(read.Health, read.Machine.Roles == rancher.AllRoles, read.Labels, read.Taints), "healthytrue rack=r1 [gpu=:NoSchedule]")
		_, err := workflow.RemoveRKE2Node(s.ctx(), s.rancher, byID, workflow.Options{})
		expectFailure(t, err, rackwright.ErrConflict, "last etcd member")
		succeed(workflow.RemoveRKE2Node(s.ctx(), s.rancher, byID, workflow.Options{AllowLastEtcd: true, DryRun: true}))(t)
	})
	removed := succeed(workflow.RemoveRKE2Node(s.ctx(), s.rancher, byID, workflow.Options{AllowLastEtcd: true}))(t)
	expectEqual(t, "the removal", fmt.Sprint(removed.Health, removed.Steps), "gone[drain and delete node one release the machine]")
	s.expectCount(maas.StatusReady, 2)
	expectEqual(t, "the health", succeed(workflow.ReadRKE2Node(s.ctx(), s.rancher, node))(t).Health, workflow.Gone)
}

func TestNodeProblemsComeTogetherBeforeAnyWrite(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		s.server.AddCluster(ranchertest.ClusterSpec{Name: "prod"})
		s.server.AddMachine("prod", ranchertest.MachineSpec{NodeName: "one", Roles: rancher.Worker, NotReady: true})
		s.server.SetSetting("cacerts", "not a certificate")
		node := s.node("one", rancher.Worker)
		node.ClusterSpec.Distribution = rancher.K3s
		node.Host = workflow.MAASMachine{Client: s.maas, Select: maas.Selector{MinCores: 99}, Series: "warty"}
		s.withoutWrites(func() {
			_, err := workflow.DeployRKE2Node(s.ctx(), s.rancher, node, workflow.Options{Update: true})
			expectFailure(t, err, rackwright.ErrInvalid, "cacerts", "already has a node named one", "ClusterSpec.Distribution", "warty", "no free machine")
		})
	})
}

func TestNodeRefusals(t *testing.T) {
	for name, test := range map[string]struct {
		arrange func(*site, *workflow.RKE2Node)
		kind    error
		text    string
	}{
		"no cluster": {func(_ *site, n *workflow.RKE2Node) { n.ClusterSpec = nil }, rackwright.ErrNotFound, "give its spec"},
		"imported cluster": {func(s *site, _ *workflow.RKE2Node) {
			s.server.AddCluster(ranchertest.ClusterSpec{Name: "prod", Imported: true})
		}, rackwright.ErrConflict, "custom cluster"},
		"unknown version": {func(_ *site, n *workflow.RKE2Node) {
			n.ClusterSpec.KubernetesVersion = "v1.2.3+rke2r1"
		}, rackwright.ErrInvalid, "v1.2.3"},
		"no server-url": {func(s *site, _ *workflow.RKE2Node) { s.server.SetSetting("server-url", "") }, rackwright.ErrInvalid, "server-url"},
		"bad MAAS key": {func(s *site, _ *workflow.RKE2Node) {
			s.metal.Inject(maastest.Fault{Status: http.StatusUnauthorized, Times: -1})
		}, rackwright.ErrUnauthorized, "maas"},
		"bad Rancher token": {func(s *site, _ *workflow.RKE2Node) {
			s.server.Inject(ranchertest.Fault{Status: http.StatusUnauthorized, Times: -1})
		}, rackwright.ErrUnauthorized, "rancher"},
		"bad label":   {func(_ *site, n *workflow.RKE2Node) { n.Labels = rancher.Labels{"a": "b,c"} }, rackwright.ErrInvalid, "Labels"},
		"mark label":  {func(_ *site, n *workflow.RKE2Node) { n.Labels = rancher.Labels{"rackwright.io/owner": "me"} }, rackwright.ErrInvalid, "ownership marks"},
		"bad taint":   {func(_ *site, n *workflow.RKE2Node) { n.Taints = []rancher.Taint{{Key: "a"}} }, rackwright.ErrInvalid, "Taints[0]"},
		"no roles":    {func(_ *site, n *workflow.RKE2Node) { n.Roles = 0 }, rackwright.ErrInvalid, "Roles"},
		"no client":   {func(s *site, _ *workflow.RKE2Node) { s.rancher = nil }, rackwright.ErrInvalid, "rancher.New"},
		"other goal":  {func(_ *site, n *workflow.RKE2Node) { n.WaitFor = "soon" }, rackwright.ErrInvalid, "WaitFor"},
		"other spec":  {func(_ *site, n *workflow.RKE2Node) { n.ClusterSpec.Name = "test" }, rackwright.ErrInvalid, "ClusterSpec.Name"},
		"no hostname": {func(s *site, n *workflow.RKE2Node) { n.Host = s.named("absent") }, rackwright.ErrNotFound, "hostname=absent"},
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, 1, func(t *testing.T, s *site) {
				node := s.node("one", rancher.AllRoles)
				test.arrange(s, &node)
				s.withoutWrites(func() {
					_, err := workflow.DeployRKE2Node(s.ctx(), s.rancher, node, workflow.Options{})
					expectEqual(t, "Partial", expectFailure(t, err, test.kind, test.text).Partial, false)
				})
			})
		})
	}
}

func TestMissingRolesAreAWarningAndAreNamedAtTheDeadline(t *testing.T) {
	onSite(t, 2, func(t *testing.T, s *site) {
		worker := s.node("worker", rancher.Worker)
		_, err := workflow.DeployRKE2Node(s.within(5*time.Minute), s.rancher, worker, s.watched(workflow.Options{OnFailure: workflow.Undo}))
		expectFailure(t, err, context.DeadlineExceeded, "role etcd or controlplane", "rancher node worker", "maas machine metal1")
		s.expectEvent("warning: cluster prod has no etcd,controlplane node yet")

		worker.WaitFor = workflow.NodeRegistered
		expectEqual(t, "the health once registered", s.deployNode(worker).Health, workflow.Incomplete)
		s.deployNode(s.node("server", rancher.Etcd|rancher.ControlPlane))
		worker.WaitFor = workflow.NodeReady
		s.withoutWrites(func() { expectEqual(t, "the health", s.deployNode(worker).Health, workflow.Healthy) })
	})
}

func TestFailedUserDataEndsTheWaitAndCanBeUndone(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		s.metal.Inject(maastest.Fault{Match: isOp("deploy"), Before: func() { s.server.RotateRegistrationToken("prod") }})
		_, err := workflow.DeployRKE2Node(s.ctx(), s.rancher, s.node("one", rancher.AllRoles), workflow.Options{OnFailure: workflow.Undo})
		failure := expectFailure(t, err, rackwright.ErrFailed, "cloud-init reported a failure", "post-installation failure")
		if failure.Partial || len(s.server.Clusters()) > 0 {
			t.Errorf("got %v; Rancher has %v", err, s.server.Clusters())
		}
		s.expectCount(maas.StatusReady, 1)
	})
}

func TestRegisteredNodeIsNeverUndone(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		s.server.FailInstall("one", "no space left")
		_, err := workflow.DeployRKE2Node(s.ctx(), s.rancher, s.node("one", rancher.AllRoles), workflow.Options{OnFailure: workflow.Undo})
		expectEqual(t, "what remains", len(expectFailure(t, err, rackwright.ErrFailed, "no space left").Remaining), 3)
		s.expectCount(maas.StatusDeployed, 1)
	})
}

func TestNodeThatRegisteredUnseenIsNeverUndone(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		// The last look at MAAS fails, after the host has booted and before the wait for Rancher.
		s.metal.Inject(maastest.Fault{Status: http.StatusForbidden, Skip: 2, Match: func(r maastest.Request) bool { return !r.Write && r.Query.Has("agent_name") }})
		_, err := workflow.DeployRKE2Node(s.ctx(), s.rancher, s.node("one", rancher.AllRoles), workflow.Options{OnFailure: workflow.Undo})
		expectFailure(t, err, rackwright.ErrForbidden, "rancher node one")
		s.expectCount(maas.StatusDeployed, 1)
	})
}

func TestLabelsAndTaintsChangeInPlace(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		node := s.node("one", rancher.AllRoles)
		node.Labels, node.Taints = rancher.Labels{"rack": "r1", "old": ""}, []rancher.Taint{{Key: "old", Effect: rancher.NoSchedule}}
		s.deployNode(node)
		succeed(s.rancher.Nodes.Update(t.Context(), "prod", "one", rancher.NodeChange{
			SetLabels: rancher.Labels{"theirs": "x"}, SetTaints: []rancher.Taint{{Key: "theirs", Effect: rancher.NoSchedule}},
		}))(t)

		for _, next := range []struct {
			labels rancher.Labels
			taints []rancher.Taint
			want   string
		}{
			{rancher.Labels{"rack": "r2", "new": "1"}, []rancher.Taint{{Key: "new", Value: "1", Effect: rancher.NoExecute}}, "r2 1 [theirs=:NoSchedule new=1:NoExecute]"},
			{nil, nil, "  [theirs=:NoSchedule]"},
		} {
			node.Labels, node.Taints = next.labels, next.taints
			s.withoutWrites(func() {
				_, err := workflow.DeployRKE2Node(s.ctx(), s.rancher, node, workflow.Options{})
				expectFailure(t, err, rackwright.ErrConflict, "Labels[rack]", "Taints[new:NoExecute]", "Options.Update")
				expectEqual(t, "the health", succeed(workflow.ReadRKE2Node(s.ctx(), s.rancher, node))(t).Health, workflow.Drifted)
			})
			succeed(workflow.DeployRKE2Node(s.ctx(), s.rancher, node, workflow.Options{Update: true}))(t)
			live := s.server.Machines("prod")[0]
			expectEqual(t, "the node", fmt.Sprintf("%s %s %v", live.NodeLabels["rack"], live.NodeLabels["new"], live.Taints), next.want)
			if _, kept := live.NodeLabels["old"]; kept || live.NodeLabels["theirs"] != "x" {
				t.Errorf("the labels are %v", live.NodeLabels)
			}
			s.withoutWrites(func() { s.deployNode(node) })
		}
		expectEqual(t, "deployments", s.machine("metal1").Deployments, 1)

		node.Roles = rancher.Worker
		s.withoutWrites(func() {
			_, err := workflow.DeployRKE2Node(s.ctx(), s.rancher, node, workflow.Options{Update: true})
			expectFailure(t, err, rackwright.ErrConflict, "Roles is", "needs replacement")
		})
	})
}

func TestRemovedLabelThatARestartBringsBackIsDrift(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		node := s.node("one", rancher.AllRoles)
		node.Labels = rancher.Labels{"old": "1"}
		s.deployNode(node)
		node.Labels = nil
		for range 2 {
			result := succeed(workflow.UpdateRKE2Node(s.ctx(), s.rancher, node, workflow.Options{}))(t)
			expectEqual(t, "the health", result.Health, workflow.Healthy)
			expectEqual(t, "the removed label", s.server.Machines("prod")[0].NodeLabels["old"], "")
			succeed(s.rancher.Nodes.Update(s.ctx(), "prod", "one", rancher.NodeChange{SetLabels: rancher.Labels{"old": "1"}}))(t)
			expectEqual(t, "the health after a restart", succeed(workflow.ReadRKE2Node(s.ctx(), s.rancher, node))(t).Health, workflow.Drifted)
		}
	})
}

func TestRequestThatChangedWhileTheHostBootedIsNotPassedOver(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		node := s.node("one", rancher.AllRoles)
		node.WaitFor, node.Taints = workflow.NodeRegistered, []rancher.Taint{{Key: "old", Effect: rancher.NoSchedule}}
		ctx, cancel := context.WithCancel(t.Context())
		s.metal.Inject(maastest.Fault{Match: isOp("deploy"), Before: cancel})
		_, err := workflow.DeployRKE2Node(ctx, s.rancher, node, workflow.Options{})
		expectFailure(t, err, rackwright.ErrOutcomeUnknown)
		synctest.Wait() // for the abandoned request to land

		node.Taints = nil
		_, err = workflow.DeployRKE2Node(s.ctx(), s.rancher, node, workflow.Options{})
		expectFailure(t, err, rackwright.ErrConflict, "Taints")
		succeed(workflow.DeployRKE2Node(s.ctx(), s.rancher, node, workflow.Options{Update: true}))(t)
		expectEqual(t, "the number of taints", len(s.server.Machines("prod")[0].Taints), 0)
	})
}

func TestNodeIsAdoptedWithItsHost(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		s.server.AddCluster(ranchertest.ClusterSpec{Name: "prod"})
		s.server.AddMachine("prod", ranchertest.MachineSpec{NodeName: "server", Roles: rancher.AllRoles})
		old := s.server.AddMachine("prod", ranchertest.MachineSpec{NodeName: "old", Roles: rancher.Worker, Labels: rancher.Labels{"theirs": "x"}})
		s.metal.AddMachine(maastest.MachineSpec{Hostname: "right", Status: maas.StatusDeployed, Addresses: []netip.Addr{old.Address}})
		s.metal.AddMachine(maastest.MachineSpec{Hostname: "wrong", Status: maas.StatusDeployed, Addresses: []netip.Addr{netip.MustParseAddr("10.20.9.9")}})
		node, adopt := s.node("old", rancher.Worker), workflow.Options{Adopt: true}
		s.withoutWrites(func() {
			_, err := workflow.DeployRKE2Node(s.ctx(), s.rancher, node, adopt)
			expectFailure(t, err, rackwright.ErrConflict, "together with the host")
			node.Host = s.named("wrong")
			_, err = workflow.DeployRKE2Node(s.ctx(), s.rancher, node, adopt)
			expectFailure(t, err, rackwright.ErrConflict, "has the addresses")
			succeed(workflow.RemoveRKE2Node(s.ctx(), s.rancher, node, workflow.Options{}))(t)
		})
		node.Host = s.named("right")
		succeed(workflow.DeployRKE2Node(s.ctx(), s.rancher, node, adopt))(t)
		s.withoutWrites(func() { expectEqual(t, "the health", s.deployNode(node).Health, workflow.Healthy) })
		succeed(workflow.RemoveRKE2Node(s.ctx(), s.rancher, node, workflow.Options{}))(t)
		expectEqual(t, "the number of nodes", len(s.server.Machines("prod")), 1)
		expectEqual(t, "the Deployed machines", fmt.Sprint(s.inStatus(maas.StatusDeployed)), "[wrong]")
	})
}

func TestDeadlineNamesANodeDeletedByHand(t *testing.T) {
	onSite(t, 2, func(t *testing.T, s *site) {
		worker := s.withWorker()
		s.server.DeleteNode(worker.Name)
		s.withoutWrites(func() {
			_, err := workflow.DeployRKE2Node(s.within(time.Minute), s.rancher, worker, s.watched(workflow.Options{}))
			expectFailure(t, err, context.DeadlineExceeded, "deleted in Rancher", "remove the node and deploy it again")
		})
		s.expectEvent("warning: an earlier call booted")
		succeed(workflow.RemoveRKE2Node(s.ctx(), s.rancher, worker, workflow.Options{}))(t)
		s.events = nil
		expectEqual(t, "the health", s.deployNode(worker).Health, workflow.Healthy)
		expectEqual(t, "a fresh host being suspected", strings.Contains(fmt.Sprint(s.events), "earlier call"), false)
	})
}

func TestAdoptedNodeDeletedByHandIsDrift(t *testing.T) {
	onSite(t, 0, func(t *testing.T, s *site) {
		s.server.AddCluster(ranchertest.ClusterSpec{Name: "prod"})
		old := s.server.AddMachine("prod", ranchertest.MachineSpec{NodeName: "old", Roles: rancher.AllRoles})
		s.metal.AddMachine(maastest.MachineSpec{Hostname: "metal", Status: maas.StatusDeployed, Addresses: []netip.Addr{old.Address}})
		node := s.node("old", rancher.AllRoles)
		node.Host = s.named("metal")
		succeed(workflow.DeployRKE2Node(s.ctx(), s.rancher, node, workflow.Options{Adopt: true}))(t)
		s.server.DeleteNode("old")
		s.withoutWrites(func() {
			expectEqual(t, "the health", succeed(workflow.ReadRKE2Node(s.ctx(), s.rancher, node))(t).Health, workflow.Drifted)
			_, err := workflow.DeployRKE2Node(s.ctx(), s.rancher, node, workflow.Options{})
			expectFailure(t, err, rackwright.ErrConflict, `Node is "gone"`, "remove it and deploy again")
		})
	})
}
