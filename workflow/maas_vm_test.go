package workflow_test

import (
	"fmt"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
	"github.com/rackwright/rackwright/workflow"
)

func TestVMLifecycle(t *testing.T) {
	onSite(t, 0, func(t *testing.T, s *site) {
		s.metal.AddVMHost(maastest.VMHostSpec{Name: "small", Cores: 2})
		s.metal.AddVMHost(maastest.VMHostSpec{Name: "large"})
		s.metal.AddZone("east")
		host := s.vm()
		host.Spec.Zone, host.Spec.Disks = "east", []maas.VMDisk{{SizeGB: 50}, {SizeGB: 20}}
		var plan workflow.MachineResult
		s.withoutWrites(func() { plan = succeed(s.deployMachine(host, workflow.Options{DryRun: true}))(t) })
		result := succeed(s.deployMachine(host, workflow.Options{}))(t)
		expectEqual(t, "the plan", fmt.Sprint(plan.Steps), fmt.Sprint(result.Steps))
		vm := s.machine("db")
		expectEqual(t, "the VM", fmt.Sprintf("%s %d %d %v %s", vm.VMHost, vm.Cores, vm.MemoryMiB, vm.DisksGB, vm.Zone), "large 4 8192 [50 20] east")

		s.withoutWrites(func() {
			succeed(s.deployMachine(host, workflow.Options{}))(t)
			host.VMHost, host.Spec.Cores, host.Spec.Disks = "small", 2, host.Spec.Disks[:1]
			_, err := s.deployMachine(host, workflow.Options{})
			expectFailure(t, err, rackwright.ErrConflict, `VMHost is "large"`, `Spec.Cores is "4"`, "Spec.Disks")
		})
		s.metal.ClearRequests()
		succeed(s.releaseMachine(workflow.MAASMachine{Client: s.maas}))(t)
		expectEqual(t, "the number of machines", len(s.metal.Machines()), 0)
		for _, request := range s.metal.Requests() {
			if isOp("release")(request) {
				t.Error("the VM was released, which clears its mark, before it was deleted")
			}
		}
	})
}

func TestVMProblemsComeTogetherBeforeAnyWrite(t *testing.T) {
	onSite(t, 0, func(t *testing.T, s *site) {
		s.metal.AddVMHost(maastest.VMHostSpec{Name: "small", Cores: 2})
		s.metal.AddMachine(maastest.MachineSpec{Hostname: "db"})
		host := s.vm()
		host.Series, host.Spec.Pool = "warty", "nowhere"
		s.withoutWrites(func() {
			_, err := s.deployMachine(host, workflow.Options{})
			expectFailure(t, err, rackwright.ErrConflict, "4 cores needed", "warty", "nowhere", "already has a machine named db")
			host.Client = succeed(maas.New(s.metal.UserConfig("alice")))(t)
			_, err = s.deployMachine(host, workflow.Options{})
			expectFailure(t, err, rackwright.ErrForbidden, "admin")
		})
	})
}

func TestVMThatAStrangerTookIsReportedAndLeft(t *testing.T) {
	onSite(t, 0, func(t *testing.T, s *site) {
		s.metal.AddVMHost(maastest.VMHostSpec{})
		alice := succeed(maas.New(s.metal.UserConfig("alice")))(t)
		s.metal.Inject(maastest.Fault{Match: isOp("allocate"), Before: func() {
			succeed(alice.Machines.Allocate(t.Context(), maas.Selector{SystemID: s.metal.Machines()[0].SystemID}, maas.AllocateOptions{}))(t)
		}})
		_, err := s.deployMachine(s.vm(), workflow.Options{OnFailure: workflow.Undo})
		expectFailure(t, err, rackwright.ErrConflict, "alice allocated the VM")
		succeed(s.releaseMachine(s.vm()))(t)
		s.expectCount(maas.StatusAllocated, 1)

		// Testing a deployed machine gives it a status that a new VM has too.
		id := s.metal.Machines()[0].SystemID
		s.metal.SetStatus(id, maas.StatusDeployed)
		s.metal.SetStatus(id, maas.StatusTesting)
		s.withoutWrites(func() { succeed(s.releaseMachine(s.vm()))(t) })
	})
}

func TestVMThatFailedCommissioningIsComposedAgain(t *testing.T) {
	onSite(t, 0, func(t *testing.T, s *site) {
		s.metal.AddVMHost(maastest.VMHostSpec{})
		s.metal.FailCommissioning("*", "no DHCP lease")
		_, err := s.deployMachine(s.vm(), workflow.Options{})
		expectFailure(t, err, rackwright.ErrFailed, "no DHCP lease", "still exists")
		s.metal.FailCommissioning("*", "")
		succeed(s.deployMachine(s.vm(), workflow.Options{}))(t)
		expectEqual(t, "the number of machines", len(s.metal.Machines()), 1)
	})
}
