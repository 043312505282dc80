package main

import (
	"bytes"
	"net/http"
	"os"
	"testing"

	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
)

// failedDeployment returns a workspace whose apply has failed on the machine "big".
func (s *site) failedDeployment() *workspace {
	s.t.Helper()
	w := s.workspace(worker)
	s.maas.FailDeployment("big", "curtin found no disk")
	contains(s.t, w.fail("apply", "-auto-approve"), "curtin found no disk", "still exists: maas machine big (big001)", "untaint")
	s.maas.FailDeployment("big", "")
	equal(s.t, "status", w.state()["w"].Status, "tainted")
	equal(s.t, "system_id", w.attribute("w", "system_id"), "big001")
	s.expect("big001", 1, "server")
	return w
}

func TestApplyAfterAFailure(t *testing.T) {
	s := newSite(t)
	s.failedDeployment().apply(plan{"w": replace})
	s.expect("big001", 2, "server worker1")
}

func TestUntaintAfterAFailure(t *testing.T) {
	s := newSite(t)
	w := s.failedDeployment()
	w.run("untaint", "rackwright_rke2_node.w")
	w.apply(plan{"w": "update"})
	s.expect("big001", 2, "server worker1")
}

func TestImportFinishesANodeWhoseStateWasLost(t *testing.T) {
	s := newSite(t)
	s.failedDeployment()
	w := s.workspace(worker)
	contains(t, w.fail("apply", "-auto-approve"), "already exists and is incomplete")
	w.run("import", "rackwright_rke2_node.w", "prod/worker1")
	w.apply(plan{"w": "update"})
	s.expect("big001", 2, "server worker1")
}

func TestRemovingAFailedNodeLeaksNothing(t *testing.T) {
	s := newSite(t)
	w := s.failedDeployment()
	w.configure("")
	w.apply(plan{"w": "delete"})
	s.expect("", 1, "server")
}

func TestFailureBeforeAnyWriteSavesNothing(t *testing.T) {
	s := newSite(t)
	w := s.workspace(worker)
	w.edit(`"nvme"`, `"nvme", "sata"`)
	s.readOnly(func() { contains(t, w.fail("apply", "-auto-approve"), "no free machine") })
	equal(t, "resources in the state", len(w.state()), 0)
}

// MAAS allocates the machine, but its reply and every read after it are lost.
func TestUnknownOutcomeIsSaved(t *testing.T) {
	s := newSite(t)
	w := s.workspace(worker)
	w.edit(`tags = ["nvme"]`, "any = true")
	s.maas.Inject(maastest.Fault{
		Match:     func(r maastest.Request) bool { return r.Write && r.Query.Get("op") == "allocate" },
		Before:    func() { s.maas.Inject(maastest.Fault{Status: http.StatusForbidden, Times: -1}) },
		LoseReply: true,
	})
	contains(t, w.fail("apply", "-auto-approve"), "outcome unknown")
	s.maas.ClearFaults()
	s.expect("small1", 0, "server")
	w.apply(plan{"w": replace})
	s.expect("small1", 1, "server worker1")
}

func TestInterruptedApplyCarriesOn(t *testing.T) {
	s := newSite(t)
	s.maas.AddMachine(maastest.MachineSpec{SystemID: "manual", Tags: []string{"slow"}, PowerType: maas.PowerTypeManual})
	w := s.workspace(worker)
	w.edit("nvme", "slow")
	var out bytes.Buffer
	apply := w.command("apply", "-auto-approve")
	apply.Stdout, apply.Stderr = &out, &out
	check(t, apply.Start())
	eventually(t, "the deployment to start", func() bool {
		machine, _ := s.maas.Machine("manual")
		return machine.AwaitsSwitchOn
	})
	check(t, apply.Process.Signal(os.Interrupt))
	equal(t, "the apply failed", apply.Wait() != nil, true)
	contains(t, out.String(), "still exists: maas machine")

	w.run("untaint", "rackwright_rke2_node.w")
	w.plan(plan{"w": "update"})
	s.maas.SwitchOn("manual")
	w.run("apply", "plan")
	w.run("plan", "-detailed-exitcode")
	equal(t, "ready", w.attribute("w", "ready"), "true")
	s.expect("manual", 1, "server worker1")
}

func TestTimeout(t *testing.T) {
	s := newSite(t)
	s.rancher.SetNodeReady("worker1", false)
	w := s.workspace(worker)
	w.edit("wait_for", "timeouts = { create = \"2s\" }\nwait_for")
	contains(t, w.fail("apply", "-auto-approve"), "deadline exceeded")
	w.destroy()
	big, _ := s.maas.Machine("big")
	s.expect("", big.Deployments, "server")
}

func TestCreateNeverTaintsAWorkingNode(t *testing.T) {
	s := newSite(t)
	owner := s.deployed()
	other := s.workspace(worker)
	other.edit("htop", "vim")
	owner.edit("wait_for", "lifecycle { create_before_destroy = true }\nwait_for")
	s.readOnly(func() {
		contains(t, other.fail("apply", "-auto-approve"), `import it with the ID "prod/worker1"`)
		contains(t, owner.fail("apply", "-auto-approve", "-replace=rackwright_rke2_node.w"), "already exists")
	})
	equal(t, "resources in the state", len(other.state()), 0)
	owner.plan(plan{})
}
