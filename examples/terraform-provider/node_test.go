package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
	"github.com/rackwright/rackwright/rancher"
)

func TestNodeLifecycle(t *testing.T) {
	s := newSite(t)
	w := s.workspace(worker)
	s.readOnly(func() { w.plan(plan{"w": "create"}) })
	w.run("apply", "plan")
	s.expect("big001", 1, "server worker1")
	big, _ := s.maas.Machine("big")
	contains(t, big.UserData.Reveal(), "htop")
	for name, want := range map[string]string{
		"id": "prod/worker1", "system_id": "big001", "hostname": "big", "ready": "true", "addresses": fmt.Sprintf("[%q]", big.Addresses[0]),
	} {
		equal(t, name, w.attribute("w", name), want)
	}
	s.readOnly(func() { w.run("plan", "-detailed-exitcode") })
	lacks(t, w.read("terraform.tfstate"), s.rancher.RegistrationToken("prod").Reveal())

	w.edit(`tier = "web"`, `tier = "db"`)
	lacks(t, w.apply(plan{"w": "update"}), "known after apply")
	equal(t, "label", s.worker().NodeLabels["tier"], "db")

	w.edit(`labels    = { tier = "db" }`, "")
	w.edit(`["gpu:NoSchedule"]`, "[]")
	w.apply(plan{"w": "update"})
	equal(t, "label", s.worker().NodeLabels["tier"], "")
	equal(t, "taints", len(s.worker().Taints), 0)
	s.expect("big001", 1, "server worker1")

	w.destroy()
	s.expect("", 1, "server")
}

func TestLabelDriftIsUndoneInPlace(t *testing.T) {
	s := newSite(t)
	w := s.deployed()
	_, err := s.rancherClient.Nodes.Update(t.Context(), "prod", "worker1", rancher.NodeChange{
		SetLabels: rancher.Labels{"tier": "edited", "theirs": "kept"}, RemoveTaints: s.worker().Taints,
	})
	check(t, err)
	contains(t, w.apply(plan{"w": "update"}), `"edited" -> "web"`)
	node := s.worker()
	equal(t, "labels", node.NodeLabels["tier"]+" "+node.NodeLabels["theirs"], "web kept")
	equal(t, "taints", fmt.Sprint(node.Taints), "[gpu=:NoSchedule]")
}

func TestMachineReleasedByHand(t *testing.T) {
	s := newSite(t)
	w := s.deployed()
	stale := s.worker().Name
	_, err := s.maasClient.Machines.Release(t.Context(), "big001", maas.ReleaseOptions{})
	check(t, err)
	check(t, s.maasClient.Machines.WaitReleased(t.Context(), "big001", maas.WaitOptions{}))
	w.apply(plan{"w": replace})
	s.expect("big001", 2, "server worker1")
	equal(t, "the stale node is gone", s.worker().Name != stale, true)

	s.maas.SetStatus("big", maas.StatusReady)
	s.rancher.DeleteNode("worker1")
	w.apply(plan{"w": "create"})
	s.expect("big001", 3, "server worker1")
}

func TestDestroySparesAMachineThatIsSomeoneElsesByNow(t *testing.T) {
	s := newSite(t)
	w := s.deployed()
	s.maas.SetStatus("big", maas.StatusReady)
	_, err := s.maasClient.Machines.Allocate(t.Context(), maas.Selector{Hostname: "big"}, maas.AllocateOptions{})
	check(t, err)
	w.run("destroy", "-auto-approve", "-refresh=false")
	s.expect("big001", 1, "server")
}

func TestNodeDeletedInRancherIsNotWiped(t *testing.T) {
	s := newSite(t)
	w := s.deployed()
	s.rancher.DeleteNode("worker1")
	contains(t, w.plan(plan{"w": "update"}), "reinstall that with -replace")
	w.apply(plan{"w": replace}, "-replace=rackwright_rke2_node.w")
	s.expect("big001", 2, "server worker1")
}

func TestForbiddenIsNotGone(t *testing.T) {
	s := newSite(t)
	w := s.deployed()
	s.maas.Inject(maastest.Fault{Status: http.StatusForbidden, Times: -1})
	contains(t, w.fail("apply", "-auto-approve"), "forbidden")
	s.maas.ClearFaults()
	w.run("plan", "-detailed-exitcode")
}

func TestImport(t *testing.T) {
	s := newSite(t)
	s.deployed()
	w := s.workspace(worker)
	contains(t, w.fail("import", "rackwright_rke2_node.w", "worker1"), `as in "prod/worker3"`)
	contains(t, w.fail("import", "rackwright_rke2_node.w", "prod/server"), "non-existent")
	w.run("import", "rackwright_rke2_node.w", "prod/worker1")
	for name, want := range map[string]string{"system_id": "big001", "roles": `["worker"]`, "labels": `{"tier":"web"}`, "taints": `["gpu=:NoSchedule"]`} {
		equal(t, name, w.attribute("w", name), want)
	}

	for _, edit := range [][2]string{{"htop", "vim"}, {`["worker"]`, `["etcd"]`}, {"wait_for", "series = \"jammy\"\nwait_for"}} {
		w.edit(edit[0], edit[1])
		w.plan(plan{"w": replace})
		w.configure(worker)
	}
	w.edit("nvme", "sata")
	contains(t, w.plan(plan{"w": "update"}), "does not meet its selector")

	w.configure(worker)
	s.readOnly(func() { w.apply(plan{"w": "update"}) })
	w.destroy()
	s.expect("", 1, "server")
}

func TestImportBlock(t *testing.T) {
	s := newSite(t)
	s.deployed()
	w := s.workspace(worker + "\nimport {\n to = rackwright_rke2_node.w\n id = \"prod/worker1\"\n}")
	w.edit("wait_for", "series = \"noble\"\nwait_for")
	s.readOnly(func() { w.apply(plan{"w": "update"}) })
}

// The workers are started first, and would hold every slot if they waited to be Ready.
func TestSplitRolesBeyondTenSlots(t *testing.T) {
	s := newEmptySite(t)
	for range 15 {
		s.maas.AddMachine(maastest.MachineSpec{Tags: []string{"rke2"}})
	}
	config, err := os.ReadFile("cluster/main.tf")
	check(t, err)
	w := s.workspace(string(config))
	check(t, os.Remove(filepath.Join(w.dir, "versions.tf")))
	w.edit("depends_on = [rackwright_rke2_node.server]", `timeouts = { create = "2m" }`)
	w.edit("count = 3", "count = 3\ndepends_on = [rackwright_rke2_node.worker]")
	w.run("apply", "-auto-approve")
	eventually(t, "15 Ready nodes", func() bool {
		ready := 0
		for _, node := range s.rancher.Machines("prod") {
			if node.Ready {
				ready++
			}
		}
		return ready == 15
	})
	w.run("plan", "-detailed-exitcode")

	w.configure(string(config))
	w.run("apply", "-auto-approve")
	contains(t, w.fail("destroy", "-auto-approve"), "AllowLastEtcd")
	equal(t, "nodes left", len(s.rancher.Machines("prod")), 1)
	equal(t, "etcd members leaving at once", s.rancher.MostEtcdLeaving("prod"), 1)

	last := s.rancher.Machines("prod")[0].NodeName
	w.run("apply", "-auto-approve", "-var=allow_last_etcd=true", fmt.Sprintf("-target=rackwright_rke2_node.server[%d]", last[len(last)-1]-'1'))
	w.destroy()
	s.expect("", 15, "")
}
