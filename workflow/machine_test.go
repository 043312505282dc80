package workflow_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
	"github.com/rackwright/rackwright/workflow"
)

func (s *site) deployMachine(host workflow.Host, options workflow.Options) (workflow.MachineResult, error) {
	return workflow.DeployMachine(s.ctx(), workflow.Machine{Name: "db", Host: host}, s.watched(options))
}

func (s *site) releaseMachine(host workflow.Host) (workflow.MachineResult, error) {
	return workflow.ReleaseMachine(s.ctx(), workflow.Machine{Name: "db", Host: host}, s.watched(workflow.Options{}))
}

func TestMachineLifecycle(t *testing.T) {
	onSite(t, 2, func(t *testing.T, s *site) {
		host := s.anyMachine()
		host.Series, host.Release = "jammy", maas.ReleaseOptions{Erase: true}
		spec := workflow.Machine{Name: "db", Scope: "team", Host: host, UserData: cloudinit.Script("", "#!/bin/sh\necho hello\n")}
		var plan workflow.MachineResult
		s.withoutWrites(func() { plan = succeed(workflow.DeployMachine(s.ctx(), spec, workflow.Options{DryRun: true}))(t) })

		result := succeed(workflow.DeployMachine(s.ctx(), spec, workflow.Options{}))(t)
		if !slices.Equal(plan.Steps, result.Steps) || len(plan.Steps) == 0 {
			t.Errorf("planned %v, took %v", plan.Steps, result.Steps)
		}
		if result.ID != "team/db" || result.Health != workflow.Healthy || len(result.Host.Addresses) == 0 {
			t.Errorf("got %+v", result)
		}
		machine := s.machine(result.Host.ID)
		expectEqual(t, "the series", machine.Series, "jammy")
		expectEqual(t, "the user data", machine.UserData.Reveal(), "#!/bin/sh\necho hello\n")

		byID := succeed(workflow.ParseMachineID(result.ID, workflow.MAASMachine{Client: s.maas}))(t)
		s.withoutWrites(func() {
			expectEqual(t, "the rerun's host", succeed(workflow.DeployMachine(s.ctx(), spec, workflow.Options{}))(t).Host.ID, machine.SystemID)
			expectEqual(t, "the health", succeed(workflow.ReadMachine(s.ctx(), byID))(t).Health, workflow.Healthy)
			succeed(workflow.ReleaseMachine(s.ctx(), spec, workflow.Options{DryRun: true}))(t)
		})
		succeed(workflow.ReleaseMachine(s.ctx(), spec, workflow.Options{}))(t)
		expectEqual(t, "erasures", s.machine(machine.SystemID).Erasures, 1)
		s.expectCount(maas.StatusReady, 2)
		s.withoutWrites(func() {
			expectEqual(t, "the health", succeed(workflow.ReadMachine(s.ctx(), spec))(t).Health, workflow.Gone)
			succeed(workflow.ReleaseMachine(s.ctx(), byID, workflow.Options{}))(t)
		})
	})
}

func TestMachineIsPickedByEachKindOfSelector(t *testing.T) {
	for _, selector := range []maas.Selector{
		{Hostname: "Wanted"}, {MAC: "52-54-00-AB-CD-03"}, {Tags: []string{"gpu"}}, {MinCores: 32}, {MinMemoryMiB: 65536}, {Zone: "east"}, {Pool: "lab"},
	} {
		onSite(t, 2, func(t *testing.T, s *site) {
			s.metal.AddMachine(maastest.MachineSpec{
				Hostname: "wanted", MACs: []string{"52:54:00:ab:cd:03"}, Tags: []string{"gpu"}, Cores: 32, MemoryMiB: 65536, Zone: "east", Pool: "lab",
			})
			result := succeed(s.deployMachine(workflow.MAASMachine{Client: s.maas, Select: selector}, workflow.Options{}))(t)
			expectEqual(t, "the machine for "+selector.String(), result.Host.Name, "wanted")
		})
	}
}

func TestMachineIsNeverComposedByAccident(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		s.metal.AddVMHost(maastest.VMHostSpec{})
		s.metal.Inject(maastest.Fault{Match: isOp("allocate"), Before: func() { s.metal.SetStatus("metal1", maas.StatusBroken) }})
		_, err := s.deployMachine(s.anyMachine(), workflow.Options{})
		if expectFailure(t, err, rackwright.ErrConflict, "no free machine").Partial {
			t.Errorf("%v claims to have left something", err)
		}
		expectEqual(t, "the number of machines", len(s.metal.Machines()), 1)
	})
}

func TestMachineDifferencesAreReportedAndNeverApplied(t *testing.T) {
	onSite(t, 2, func(t *testing.T, s *site) {
		succeed(s.deployMachine(s.named("metal1"), workflow.Options{}))(t)
		host := s.named("metal2")
		host.Series = "ubuntu/jammy"
		changed := workflow.Machine{Name: "db", Host: host, UserData: cloudinit.Script("", "#!/bin/sh\n")}
		s.withoutWrites(func() {
			_, err := workflow.DeployMachine(s.ctx(), changed, workflow.Options{Update: true})
			expectFailure(t, err, rackwright.ErrConflict, `Select.Hostname is "metal1", not "metal2"`, `Series is "noble", not "jammy"`, "UserData is")
		})
		read := succeed(workflow.ReadMachine(s.ctx(), changed))(t)
		if read.Health != workflow.Drifted || !workflow.NeedReplacement(read.Differences) {
			t.Errorf("got %+v", read)
		}
	})
}

func TestSomeoneElsesMachineIsReinstalledOnlyOnRequest(t *testing.T) {
	onSite(t, 0, func(t *testing.T, s *site) {
		s.metal.AddMachine(maastest.MachineSpec{Hostname: "theirs", Status: maas.StatusDeployed, Owner: "alice"})
		host := s.named("theirs")
		s.withoutWrites(func() {
			_, err := s.deployMachine(host, workflow.Options{})
			expectFailure(t, err, rackwright.ErrConflict, "Deployed for alice", "RunningHost", "Reinstall")
			_, err = s.deployMachine(host, workflow.Options{Adopt: true})
			expectFailure(t, err, rackwright.ErrForbidden, "belongs to alice")
			succeed(s.releaseMachine(host))(t)
		})

		host.Reinstall = true
		succeed(s.deployMachine(host, workflow.Options{}))(t)
		s.withoutWrites(func() {
			succeed(s.deployMachine(host, workflow.Options{}))(t)
			_, err := workflow.DeployMachine(s.ctx(), workflow.Machine{Name: "other", Host: host}, workflow.Options{})
			expectFailure(t, err, rackwright.ErrConflict, "in use as machine db")
		})
		expectEqual(t, "deployments", s.machine("theirs").Deployments, 1)
	})
}

// As when an interrupted reinstall's release lands late.
func TestNamedMachineThatIsReleasedDuringTheCheckIsTaken(t *testing.T) {
	onSite(t, 0, func(t *testing.T, s *site) {
		id := s.metal.AddMachine(maastest.MachineSpec{Hostname: "theirs", Status: maas.StatusDeployed})
		byMark := func(r maastest.Request) bool { return r.Query.Has("agent_name") }
		s.metal.Inject(maastest.Fault{Match: byMark, Skip: 1, Before: func() {
			succeed(s.maas.Machines.Release(t.Context(), id, maas.ReleaseOptions{}))(t)
		}})
		expectEqual(t, "the machine", succeed(s.deployMachine(s.named("theirs"), workflow.Options{}))(t).Host.ID, id)
	})
}

func TestReinstallChecksBeforeItReleases(t *testing.T) {
	onSite(t, 0, func(t *testing.T, s *site) {
		s.metal.AddMachine(maastest.MachineSpec{Hostname: "mainframe", Architecture: "s390x/generic", Status: maas.StatusDeployed})
		s.metal.AddMachine(maastest.MachineSpec{Hostname: "enlisted", Uncommissioned: true})
		s.metal.SetStatus("enlisted", maas.StatusDeployed)
		s.metal.AddVMHost(maastest.VMHostSpec{})
		var composed maas.Machine
		if err := s.maas.Do(t.Context(), maas.Request{Method: "POST", Path: "machines", Op: "allocate"}, &composed); err != nil {
			t.Fatal(err)
		}
		s.metal.SetStatus(composed.SystemID, maas.StatusDeployed)

		reinstall := func(hostname string) error {
			host := s.named(hostname)
			host.Reinstall = true
			_, err := s.deployMachine(host, workflow.Options{})
			return err
		}
		s.withoutWrites(func() {
			expectFailure(t, reinstall("mainframe"), rackwright.ErrInvalid, "no image", "s390x")
			expectFailure(t, reinstall("enlisted"), rackwright.ErrConflict, "commissioning")
			expectFailure(t, reinstall(composed.Hostname), rackwright.ErrConflict, "commissioning")
		})
	})
}

// Marking a running machine Broken releases it, yet leaves its annotations.
func TestAdoptionEndsWhenTheMachineChangesHands(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		ctx, id := t.Context(), s.machine("metal1").SystemID
		succeed(s.deployMachine(s.anyMachine(), workflow.Options{}))(t)
		succeed(s.releaseMachine(s.anyMachine()))(t) // a release before the adoption does not count
		s.metal.SetStatus(id, maas.StatusDeployed)
		succeed(s.deployMachine(s.named("metal1"), workflow.Options{Adopt: true}))(t)
		read := func() workflow.Health {
			return succeed(workflow.ReadMachine(s.ctx(), workflow.Machine{Name: "db", Host: s.named("metal1")}))(t).Health
		}
		expectEqual(t, "the health", read(), workflow.Healthy)

		succeed(s.maas.Machines.MarkBroken(ctx, id, "fan"))(t)
		succeed(s.maas.Machines.MarkFixed(ctx, id, ""))(t)
		succeed(s.maas.Machines.Deploy(ctx, id, maas.DeployOptions{}))(t)
		if len(succeed(s.maas.Machines.WaitDeployed(ctx, id, maas.WaitOptions{}))(t).Annotations) == 0 {
			t.Fatal("the fake cleared the annotations")
		}
		s.withoutWrites(func() {
			expectEqual(t, "the health", read(), workflow.Gone)
			succeed(s.releaseMachine(s.named("metal1")))(t)
			succeed(s.releaseMachine(workflow.MAASMachine{Client: s.maas}))(t)
		})
	})
}

func TestAdoptedMachineIsFoundByItsID(t *testing.T) {
	onSite(t, 0, func(t *testing.T, s *site) {
		s.metal.AddMachine(maastest.MachineSpec{Hostname: "old", Status: maas.StatusDeployed})
		s.metal.AddMachine(maastest.MachineSpec{Hostname: "bystander", Status: maas.StatusDeployed})
		succeed(s.deployMachine(s.named("old"), workflow.Options{Adopt: true}))(t)
		s.withoutWrites(func() { succeed(s.deployMachine(s.named("old"), workflow.Options{}))(t) })
		expectEqual(t, "deployments", s.machine("old").Deployments, 0)
		succeed(s.maas.Machines.Update(t.Context(), s.machine("old").SystemID, maas.MachineChange{Hostname: "renamed"}))(t)
		expectEqual(t, "the health", succeed(workflow.ReadMachine(s.ctx(), workflow.Machine{Name: "db", Host: s.named("old")}))(t).Health, workflow.Drifted)
		succeed(s.releaseMachine(workflow.MAASMachine{Client: s.maas}))(t)
		expectEqual(t, "the Deployed machines", fmt.Sprint(s.inStatus(maas.StatusDeployed)), "[bystander]")
	})
}

// An admin key could deploy or release the machine although it has changed hands.
func TestMarkIsCheckedAgainBeforeDeployAndRelease(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		alice := succeed(maas.New(s.metal.UserConfig("alice")))(t)
		steal := func() {
			s.metal.SetStatus("metal1", maas.StatusReady)
			succeed(alice.Machines.Allocate(t.Context(), maas.Selector{Any: true}, maas.AllocateOptions{}))(t)
		}
		host := s.anyMachine()
		host.Prepare = func(context.Context, maas.Machine) error { steal(); return nil }
		_, err := s.deployMachine(host, workflow.Options{})
		expectFailure(t, err, rackwright.ErrConflict, "no free machine")
		expectEqual(t, "deployments", s.machine("metal1").Deployments, 0)

		s.metal.SetStatus("metal1", maas.StatusReady)
		succeed(s.deployMachine(s.anyMachine(), workflow.Options{}))(t)
		succeed(workflow.ReleaseMachine(s.ctx(), workflow.Machine{Name: "db", Host: s.anyMachine()}, workflow.Options{Progress: func(e workflow.Event) {
			if e.Kind == workflow.EventStarted && e.Step == "release the machine" {
				steal()
			}
		}}))(t)
		expectEqual(t, "the status of alice's machine", s.machine("metal1").Status, maas.StatusAllocated)
	})
}

func TestFailedDeploymentIsKeptThenResumed(t *testing.T) {
	onSite(t, 2, func(t *testing.T, s *site) {
		s.metal.FailDeployment("*", "curtin could not partition sda")
		result, err := s.deployMachine(s.anyMachine(), workflow.Options{})
		failure := expectFailure(t, err, rackwright.ErrFailed, "curtin could not partition sda", "recent events")
		if result.ID != "db" || !result.Host.Failed || len(failure.Remaining) != 1 || failure.Remaining[0].ID != result.Host.ID {
			t.Errorf("got %+v and %+v", result, failure)
		}
		expectEqual(t, "the step", failure.Step, "wait for the machine to be Deployed")

		s.metal.FailDeployment("*", "")
		expectEqual(t, "the machine", succeed(s.deployMachine(s.anyMachine(), workflow.Options{}))(t).Host.ID, result.Host.ID)
		s.expectCount(maas.StatusReady, 1)
	})
}

func TestUndoTouchesOnlyWhatThisCallMade(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		broken := errors.New("no such bond")
		host := s.anyMachine()
		host.Prepare = func(context.Context, maas.Machine) error { return broken }
		_, err := s.deployMachine(host, workflow.Options{OnFailure: workflow.Undo})
		if failure := expectFailure(t, err, broken, "prepare the machine"); failure.Partial || len(failure.Undone) != 1 {
			t.Errorf("got %+v", failure)
		}
		s.expectCount(maas.StatusReady, 1)

		_, err = s.deployMachine(host, workflow.Options{})
		expectFailure(t, err, broken, "still exists: maas machine metal1")
		_, err = s.deployMachine(host, workflow.Options{OnFailure: workflow.Undo})
		expectFailure(t, err, broken, "still exists: maas machine metal1")
		s.expectCount(maas.StatusAllocated, 1)
	})
}

func TestPrepareRunsBetweenAllocateAndDeploy(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		host := s.anyMachine()
		host.Storage = &maas.StorageSpec{Layout: maas.LayoutLVM}
		host.Prepare = func(ctx context.Context, machine maas.Machine) error {
			expectEqual(t, "the status in Prepare", machine.Status, maas.StatusAllocated)
			_, err := s.maas.Interfaces.CreateBridge(ctx, machine.SystemID, maas.BridgeSpec{Name: "br0", ParentID: machine.BootInterface.ID})
			return err
		}
		succeed(s.deployMachine(host, workflow.Options{}))(t)
		expectEqual(t, "the layout", s.machine("metal1").StorageLayout, maas.LayoutLVM)
		expectEqual(t, "the interfaces", fmt.Sprint(s.machine("metal1").Interfaces), "[eno1 br0]")
	})
}

func TestManualPowerIsReportedBothWays(t *testing.T) {
	onSite(t, 0, func(t *testing.T, s *site) {
		s.metal.AddMachine(maastest.MachineSpec{Hostname: "vsphere", PowerType: maas.PowerTypeManual})
		time.AfterFunc(10*time.Minute, func() { s.metal.SwitchOn("vsphere") })
		succeed(s.deployMachine(s.anyMachine(), workflow.Options{}))(t)
		s.expectEvent("someone must switch it on")
		expectEqual(t, "ManualPower", succeed(s.releaseMachine(s.anyMachine()))(t).Host.ManualPower, true)
		s.expectEvent("the released machine is still running")
	})
}

func TestMachineWhoseUserDataFailedIsIncomplete(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		succeed(s.deployMachine(s.anyMachine(), workflow.Options{}))(t)
		s.metal.ReportUserDataFailure("metal1", "scripts-user failed")
		read := succeed(workflow.ReadMachine(s.ctx(), workflow.Machine{Name: "db", Host: s.anyMachine()}))(t)
		if read.Health != workflow.Incomplete || !strings.Contains(read.Host.Status, "scripts-user failed") {
			t.Errorf("got %+v", read)
		}
		_, err := s.deployMachine(s.anyMachine(), workflow.Options{})
		expectFailure(t, err, rackwright.ErrFailed, "scripts-user failed")
	})
}

func TestLockedOrBrokenMachineIsNotReleased(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		id := succeed(s.deployMachine(s.anyMachine(), workflow.Options{}))(t).Host.ID
		succeed(s.maas.Machines.Lock(t.Context(), id, ""))(t)
		_, err := s.releaseMachine(s.anyMachine())
		expectFailure(t, err, rackwright.ErrConflict, "unlock it")
		succeed(s.maas.Machines.Unlock(t.Context(), id, ""))(t)
		succeed(s.maas.Machines.MarkBroken(t.Context(), id, "fan"))(t)
		s.withoutWrites(func() { succeed(s.releaseMachine(s.anyMachine()))(t) })
	})
}

func TestFailedErasureIsReportedByTheNextCallToo(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		host := s.anyMachine()
		host.Release.Erase = true
		succeed(s.deployMachine(host, workflow.Options{}))(t)
		s.metal.FailRelease("*", "sda is busy")
		_, err := workflow.ReleaseMachine(s.within(sitePoll), workflow.Machine{Name: "db", Host: host}, workflow.Options{})
		expectFailure(t, err, context.DeadlineExceeded)
		_, err = s.releaseMachine(host)
		expectFailure(t, err, rackwright.ErrFailed, "sda is busy")
		s.metal.FailRelease("*", "")
		succeed(s.releaseMachine(host))(t)
		s.expectCount(maas.StatusReady, 1)
	})
}

// MAAS clears the agent name before it tries to switch the machine off.
func TestFailedReleaseIsFinishedByTheNextCall(t *testing.T) {
	onSite(t, 1, func(t *testing.T, s *site) {
		s.metal.AddMachine(maastest.MachineSpec{Hostname: "theirs", Status: maas.StatusFailedReleasing})
		succeed(s.deployMachine(s.anyMachine(), workflow.Options{}))(t)
		s.metal.FailRelease("*", "the BMC does not answer")
		for range 2 {
			_, err := s.releaseMachine(s.anyMachine())
			expectFailure(t, err, rackwright.ErrFailed, "the BMC does not answer", "still exists: maas machine metal1")
		}
		s.metal.FailRelease("*", "")
		s.withoutWrites(func() {
			succeed(workflow.ReleaseMachine(s.ctx(), workflow.Machine{Name: "db", Host: s.anyMachine()}, workflow.Options{DryRun: true}))(t)
		})
		succeed(s.releaseMachine(s.anyMachine()))(t)
		s.expectCount(maas.StatusReady, 1)
		expectEqual(t, "the status of the other machine", s.machine("theirs").Status, maas.StatusFailedReleasing)
	})
}

func TestMachineValidation(t *testing.T) {
	err := workflow.Machine{Name: "DB_1", Scope: "a/b", Host: workflow.MAASMachine{Reinstall: true}, UserData: cloudinit.Script("", "echo")}.Validate()
	expectFailure(t, err, rackwright.ErrInvalid, "Name:", "Scope:", "Host.Client:", "Host.Select:", "Host.Reinstall:", "UserData")
	expectFailure(t, workflow.Machine{Name: "db"}.Validate(), rackwright.ErrInvalid, "Host: is required")
	expectFailure(t, workflow.Machine{Name: "db", Host: workflow.CustomHost{}}.Validate(), rackwright.ErrInvalid, "needs Read, Boot and Remove")
	expectFailure(t, workflow.Machine{Name: "db", Host: workflow.RunningHost{}}.Validate(), rackwright.ErrInvalid, "runs no user data")
}
