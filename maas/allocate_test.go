package maas_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
)

var anyMachine = maas.Selector{Any: true}

func (s site) allocate(selector maas.Selector, options maas.AllocateOptions) (maas.Machine, error) {
	return s.machines().Allocate(s.t.Context(), selector, options)
}

func (s site) addMachines(count int) (ids []string) {
	for i := range count {
		ids = append(ids, s.AddMachine(maastest.MachineSpec{Hostname: fmt.Sprint("m", i)}))
	}
	return ids
}

func TestEachSelectorFieldPicksItsMachine(t *testing.T) {
	for want, selector := range map[string]maas.Selector{
		"system_id=target": {SystemID: " target "}, "hostname=wanted": {Hostname: "wanted"}, "hostname=wanted.maas": {Hostname: "wanted.maas"},
		"hostname=WANTED.Maas.": {Hostname: "WANTED.Maas."}, "mac=52:54:00:ab:cd:03": {MAC: "52-54-00-AB-CD-03"},
		"tags=gpu,nvme": {Tags: []string{"nvme", "gpu", "nvme"}}, "not_tags=slow": {NotTags: []string{"slow"}},
		"cores>=5": {MinCores: 5}, "memory_mib>=8193": {MinMemoryMiB: 8193}, "disk_gb>=201": {MinDiskGB: 201},
		"zone=az1": {Zone: "az1"}, "pool=k8s": {Pool: "k8s"}, "arch=arm64": {Architecture: "arm64"},
	} {
		t.Run(want, func(t *testing.T) {
			onSite(t, maastest.Config{}, func(t *testing.T, s site) {
				s.AddVMHost(maastest.VMHostSpec{Tags: []string{"gpu", "nvme"}, Zone: "az1"})
				cheaper := s.AddMachine(maastest.MachineSpec{Tags: []string{"slow", "gpu"}, DisksGB: []int{200, 900}})
				s.AddMachine(maastest.MachineSpec{
					SystemID: "target", Hostname: "wanted", MACs: []string{"52:54:00:00:00:01", "52:54:00:ab:cd:03"}, Tags: []string{"gpu", "nvme"},
					Cores: 8, MemoryMiB: 16384, DisksGB: []int{400}, Zone: "az1", Pool: "k8s", Architecture: "arm64",
				})
				equal(t, selector.String(), want)
				equal(t, len(selector.Compare(must(s.machines().Get(t.Context(), cheaper)))), 1)

				machine := must(s.allocate(selector, maas.AllocateOptions{AgentName: "run-1", Prefer: cheaper}))
				equal(t, selector.Compare(machine), nil)
				equal(t, s.state("wanted").AgentName, "run-1")

				wantError(t, errOf(s.allocate(selector, maas.AllocateOptions{})), rackwright.ErrConflict, "no free machine matches ("+want+")")
				equal(t, len(s.Server.Machines()), 2) // nothing was composed
			})
		})
	}
}

func TestAllocateSaysWhyANamedMachineIsNotFree(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		id := s.AddMachine(maastest.MachineSpec{Hostname: "busy", Status: maas.StatusDeployed, Owner: "alice"})
		s.AddMachine(maastest.MachineSpec{Hostname: "small"})
		for want, selector := range map[string]maas.Selector{
			"is Deployed; its owner is alice": {SystemID: id},
			"MinCores: want 8, got 4":         {Hostname: "small", MinCores: 8},
			"no such machine":                 {MAC: "00:00:00:00:00:01"},
		} {
			wantError(t, errOf(s.allocate(selector, maas.AllocateOptions{})), rackwright.ErrConflict, want)
		}
		wantError(t, errOf(s.allocate(maas.Selector{Tags: []string{"nosuch"}}, maas.AllocateOptions{})), rackwright.ErrInvalid, "No such tag")
	})
}

func TestCandidatesAreCheapestFirst(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		s.AddMachine(maastest.MachineSpec{Hostname: "large", Cores: 2, MemoryMiB: 65536})
		s.AddMachine(maastest.MachineSpec{Hostname: "broken", Cores: 1, Status: maas.StatusBroken})
		id := s.AddMachine(maastest.MachineSpec{Hostname: "small", Zone: "az1", PowerType: maas.PowerTypeManual})
		candidates := must(s.machines().Candidates(t.Context(), anyMachine))
		equal(t, candidates.Len(), 2)
		equal(t, candidates.At(0), maas.Candidate{SystemID: id, Hostname: "small", Zone: "az1", Architecture: "amd64/generic", PowerType: "manual"})
		equal(t, slices.Collect(candidates.All())[1].Hostname, "large")
	})
}

func TestReservedVMIsTakenOnlyBySystemID(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		id := s.AddMachine(maastest.MachineSpec{Hostname: "rw1-abc", MACs: []string{"52:54:00:00:00:01"}})
		equal(t, must(s.machines().Candidates(t.Context(), anyMachine)).Len(), 0)
		equal(t, must(s.machines().Candidates(t.Context(), maas.Selector{SystemID: id})).Len(), 1)
		for _, selector := range []maas.Selector{anyMachine, {Hostname: "rw1-abc"}, {MAC: "52:54:00:00:00:01"}} {
			wantError(t, errOf(s.allocate(selector, maas.AllocateOptions{Prefer: id})), rackwright.ErrConflict)
		}
		equal(t, s.count(isWrite), 0)
		wantError(t, errOf(s.allocate(maas.Selector{SystemID: id}, maas.AllocateOptions{})), nil)
	})
}

func TestPreferNeedsNoListing(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		ids := s.addMachines(3)
		must(s.machines().Candidates(t.Context(), anyMachine))
		time.Sleep(time.Minute)
		s.ClearRequests()
		equal(t, must(s.allocate(maas.Selector{MinCores: 2}, maas.AllocateOptions{Prefer: ids[2]})).Hostname, "m2")
		equal(t, len(s.Requests()), 1)
		equal(t, must(s.allocate(anyMachine, maas.AllocateOptions{Prefer: ids[2]})).Hostname, "m0")
		equal(t, must(s.as("bob").Machines.Allocate(t.Context(), anyMachine, maas.AllocateOptions{Prefer: "gone00"})).Hostname, "m1")
	})
}

func TestAllocateMovesOnOnlyAfterARefusal(t *testing.T) {
	allocates := isOp("allocate")
	for name, c := range map[string]struct {
		fault maastest.Fault
		kind  error
		taken int
	}{
		"lost reply":    {maastest.Fault{LoseReply: true}, rackwright.ErrOutcomeUnknown, 1},
		"landing late":  {maastest.Fault{LandAfter: time.Second}, rackwright.ErrOutcomeUnknown, 1},
		"server error":  {maastest.Fault{Status: 500}, rackwright.ErrOutcomeUnknown, 0},
		"busy database": {maastest.Fault{Status: 409, RetryAfter: 5 * time.Second, Times: 5}, rackwright.ErrUnavailable, 0},
		"no connection": {maastest.Fault{Refuse: true}, nil, 1},
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, maastest.Config{}, func(t *testing.T, s site) {
				ids := s.addMachines(2)
				c.fault.Match = allocates
				s.Inject(c.fault)
				machine, err := s.allocate(anyMachine, maas.AllocateOptions{AgentName: "run-1"})
				if wantError(t, err, c.kind); !errors.Is(err, rackwright.ErrUnavailable) {
					equal(t, machine.SystemID, ids[0])
				}
				time.Sleep(time.Minute)
				equal(t, len(must(all(s.machines().List(t.Context(), maas.MachineFilter{AgentName: "run-1"})))), c.taken)
				equal(t, s.state("m1").Status, maas.StatusReady)
			})
		})
	}
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		s.addMachines(2)
		s.Inject(maastest.Fault{Match: allocates, Before: func() { s.SetStatus("m0", maas.StatusAllocated) }})
		equal(t, must(s.allocate(anyMachine, maas.AllocateOptions{})).Hostname, "m1")
	})
	onSite(t, maastest.Config{}, func(t *testing.T, s site) { // listed as Ready, yet always refused
		s.addMachines(3)
		s.Inject(maastest.Fault{Match: allocates, Status: 409, Times: -1})
		wantError(t, errOf(s.allocate(anyMachine, maas.AllocateOptions{})), rackwright.ErrConflict)
		equal(t, s.count(allocates), 3)
	})
}

func TestCandidateListIsRefetchedWhenOldOrUsedUp(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		ids := s.addMachines(3)
		next := func() string { return must(s.allocate(anyMachine, maas.AllocateOptions{})).Hostname }
		must(s.machines().Candidates(t.Context(), anyMachine))
		equal(t, next(), "m0")
		equal(t, s.count(isList), 1)

		s.AddMachine(maastest.MachineSpec{Hostname: "tiny", Cores: 1})
		time.Sleep(time.Hour)
		equal(t, next()+next()+next(), "tinym1m2")
		equal(t, s.count(isList), 2)

		must(s.machines().Release(t.Context(), ids[1], maas.ReleaseOptions{}))
		equal(t, next(), "m1")
	})
}

func TestConcurrentAllocationsClaimDistinctMachines(t *testing.T) {
	const machines, callers = 200, 210
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		s.addMachines(machines)
		s.Inject(maastest.Fault{Delay: time.Second, Times: -1})
		var group sync.WaitGroup
		errs := make([]error, callers)
		for i := range callers {
			// Two selectors, so that two lists offer the same machines.
			group.Go(func() { _, errs[i] = s.allocate(maas.Selector{MinCores: 1 + i%2}, maas.AllocateOptions{}) })
		}
		group.Wait()
		errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
		equal(t, len(errs), callers-machines)
		wantError(t, errs[0], rackwright.ErrConflict)
		equal(t, s.count(isOp("allocate")), machines)
		if lists := s.count(isList); lists > 4 {
			t.Errorf("%d listings", lists)
		}
	})
}

func TestCompetingClientsNeverShareAMachine(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		s.addMachines(40)
		var group sync.WaitGroup
		for _, user := range []string{"alice", "bob"} {
			client := s.as(user)
			for range 20 {
				group.Go(func() {
					if _, err := client.Machines.Allocate(t.Context(), anyMachine, maas.AllocateOptions{}); err != nil {
						t.Error(err)
					}
				})
			}
		}
		group.Wait()
		owners := map[string]int{}
		for _, machine := range s.Server.Machines() {
			owners[machine.Owner]++
		}
		equal(t, owners, map[string]int{"alice": 20, "bob": 20})
	})
}

func TestAllocateSetsTheLayoutOnItsMachineOnly(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		small := s.AddMachine(maastest.MachineSpec{})
		large := s.AddMachine(maastest.MachineSpec{DisksGB: []int{400}})
		must(s.machines().Candidates(t.Context(), anyMachine))
		lvm := maas.StorageSpec{Layout: maas.LayoutLVM}
		machine := must(s.allocate(maas.Selector{MinDiskGB: 400}, maas.AllocateOptions{Storage: &lvm, Prefer: small}))
		equal(t, machine.Disks[1].Filesystem.MountPoint, "/")
		equal(t, maas.Selector{MinDiskGB: 400}.Compare(machine), nil)
		equal(t, s.state(large).StorageLayout+s.state(small).StorageLayout, "lvmflat")
		wantError(t, errOf(s.machines().SetStorageLayout(t.Context(), large, lvm)), rackwright.ErrConflict, "not Ready")
	})
}
