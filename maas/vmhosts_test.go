package maas_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
)

func vm(cores, memoryMiB, diskGB int) maas.VMSpec {
	return maas.VMSpec{Cores: cores, MemoryMiB: memoryMiB, Disks: []maas.VMDisk{{SizeGB: diskGB}}}
}

func TestComposeGivesTheSizeAndPlaceAskedFor(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		s.AddZone("az1")
		s.AddVMHost(maastest.VMHostSpec{Name: "2"})
		id := s.AddVMHost(maastest.VMHostSpec{Name: "lxd-b", Pool: "vms"})
		equal(t, must(s.VMHosts.Get(t.Context(), "2")).ID, 1) // a name comes before an id
		equal(t, must(s.VMHosts.Get(t.Context(), "1")).Name, "2")
		wantError(t, errOf(s.VMHosts.Get(t.Context(), "lxd-c")), rackwright.ErrNotFound, `did you mean "lxd-b"`)

		spec := maas.VMSpec{Hostname: "db1", Cores: 4, MemoryMiB: 4096, Architecture: "amd64", Zone: "az2", Pool: "default"}
		spec.Disks = []maas.VMDisk{{SizeGB: 40}, {SizeGB: 100, StoragePool: "default"}}
		wantError(t, errOf(s.VMHosts.Compose(t.Context(), id, spec)), rackwright.ErrNotFound, `no zone "az2"`)
		spec.Zone = "az1"
		got := s.state(must(s.VMHosts.Compose(t.Context(), id, spec)))
		equal(t, fmt.Sprintln(got.Hostname, got.Status, got.VMHost, got.Cores, got.MemoryMiB, got.DisksGB, got.Zone, got.Pool), "db1 Commissioning lxd-b 4 4096 [40 100] az1 default\n")
		wantError(t, errOf(s.VMHosts.Compose(t.Context(), id, spec)), rackwright.ErrConflict, "already exists")
		wantError(t, errOf(s.as("bob").VMHosts.Compose(t.Context(), id, spec)), rackwright.ErrForbidden)

		must(0, s.machines().Delete(t.Context(), got.SystemID))
		equal(t, must(s.VMHosts.Get(t.Context(), "lxd-b")).Used, maas.VMResources{})
	})
}

func TestCheckFitAgreesWithTheServer(t *testing.T) {
	for want, spec := range map[string]maas.VMSpec{
		"3 cores needed, 2 free": vm(3, 1024, 1), "MiB of memory needed": vm(1, 4097, 1), "GB of storage needed": vm(1, 1024, 51),
	} {
		onSite(t, maastest.Config{}, func(t *testing.T, s site) {
			id := s.AddVMHost(maastest.VMHostSpec{Name: "h", Cores: 4, CPUOverCommit: 2.5, MemoryMiB: 8192, MemoryOverCommit: 1.5, StorageGB: 100})
			pair := slices.Repeat([]maas.VMSpec{vm(4, 4096, 25)}, 2)
			host := must(s.VMHosts.Get(t.Context(), "h"))
			wantError(t, host.CheckFit(pair...), nil)
			wantError(t, host.CheckFit(append(pair, spec)...), rackwright.ErrConflict)
			wantError(t, host.CheckFit(vm(5, 1024, 1)), rackwright.ErrConflict, "larger than the host")
			for _, spec := range pair {
				must(s.VMHosts.Compose(t.Context(), id, spec))
			}

			host = must(s.VMHosts.Get(t.Context(), "h"))
			equal(t, host.Free(), maas.VMResources{Cores: 2, MemoryMiB: 4096, StorageBytes: 50e9})
			wantError(t, host.CheckFit(spec), rackwright.ErrConflict, want)
			s.ClearRequests()
			wantError(t, errOf(s.VMHosts.Compose(t.Context(), id, spec)), rackwright.ErrConflict, "Unable to compose")
			equal(t, len(s.Requests()), 1)
		})
	}
	foreign := maas.VMSpec{Architecture: "arm64", Disks: []maas.VMDisk{{StoragePool: "fast"}}}
	wantError(t, maas.VMHost{Architectures: []string{"amd64/generic"}}.CheckFit(foreign), rackwright.ErrConflict, "not arm64", `no storage pool "fast"`)
}

func TestCheckFitPutsUnplacedDisksInTheDefaultPool(t *testing.T) {
	host := maas.VMHost{
		Total: maas.VMResources{Cores: 4, MemoryMiB: 4096, StorageBytes: 1050e9}, CPUOverCommit: 1, MemoryOverCommit: 1,
		StoragePools: []maas.StoragePool{{Name: "small", TotalBytes: 50e9, Default: true}, {Name: "large", TotalBytes: 1000e9}},
	}
	spec := vm(1, 1024, 30)
	spec.Disks = append(spec.Disks, maas.VMDisk{SizeGB: 30, StoragePool: "small"})
	wantError(t, host.CheckFit(spec), rackwright.ErrConflict, "60 GB in storage pool small needed, 50 free")
	spec.Disks[1].StoragePool = "large"
	wantError(t, host.CheckFit(spec), nil)
}

// The host goes on making the VM after MAAS has stopped waiting for it.
func TestComposeThatTimesOutOnTheHostHasAnUnknownOutcome(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		s.Inject(maastest.Fault{Status: 503, Body: "Unable to compose a machine because 'lxd' driver timed out after 120 seconds."})
		wantError(t, errOf(s.VMHosts.Compose(t.Context(), s.AddVMHost(maastest.VMHostSpec{}), vm(1, 1024, 8))), rackwright.ErrOutcomeUnknown)
		equal(t, len(s.Requests()), 1)
	})
}

func TestComposeOutlastsTheRequestTimeout(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		s.Inject(maastest.Fault{Delay: 2 * time.Minute})
		wantError(t, errOf(s.VMHosts.Compose(t.Context(), s.AddVMHost(maastest.VMHostSpec{}), vm(1, 1024, 8))), nil)
	})
}

func TestMAASWithoutVMHosts(t *testing.T) {
	onSite(t, maastest.Config{VMHostsRemoved: true}, func(t *testing.T, s site) {
		wantError(t, errOf(s.VMHosts.Get(t.Context(), "lxd1")), rackwright.ErrUnsupported, "removed")
		wantError(t, errOf(s.VMHosts.Compose(t.Context(), 1, vm(1, 1024, 8))), rackwright.ErrUnsupported)
		s.addMachines(1)
		equal(t, must(s.allocate(anyMachine, maas.AllocateOptions{})).VMHost, nil)
	})
}

func TestBootImageCheck(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		for _, c := range [][2]string{{"", ""}, {"", "arm64/generic"}, {"jammy", "amd64"}, {" ubuntu/jammy\n", ""}} {
			wantError(t, s.BootImages.Check(t.Context(), c[0], c[1]), nil)
		}
		wantError(t, s.BootImages.Check(t.Context(), "focal", "amd64"), rackwright.ErrInvalid, "focal for amd64", "ubuntu/jammy for amd64")
		wantError(t, s.BootImages.Check(t.Context(), "centos/jammy", ""), rackwright.ErrInvalid)
		wantError(t, s.BootImages.Check(t.Context(), "", "s390x"), rackwright.ErrInvalid, "the default series noble for s390x")
		s.Inject(maastest.Fault{Match: isOp("get_config"), Status: 403})
		wantError(t, s.BootImages.Check(t.Context(), "", "amd64"), nil)
	})
	onSite(t, maastest.Config{Series: []string{}}, func(t *testing.T, s site) {
		wantError(t, s.BootImages.Check(t.Context(), "", ""), rackwright.ErrInvalid, "no images at all")
	})
}

func TestPreflightReadsAreShared(t *testing.T) {
	onSite(t, maastest.Config{}, func(t *testing.T, s site) {
		s.AddVMHost(maastest.VMHostSpec{})
		s.Inject(maastest.Fault{Delay: time.Second, Times: -1})
		ctx := t.Context()
		for name, read := range map[string]func(){
			"whoami": func() { must(s.WhoAmI(ctx)) }, "version": func() { must(s.Version(ctx)) },
			"images": func() { must(0, s.BootImages.Check(ctx, "noble", "")) }, "series": func() { must(s.BootImages.DefaultSeries(ctx)) },
			"zones": func() { must(s.Zones.Get(ctx, "default")) }, "pools": func() { must(s.Pools.Get(ctx, "0")) },
			"subnets": func() { must(s.Subnets.Get(ctx, "lab")) }, "hosts": func() { must(s.VMHosts.Get(ctx, "lxd1")) },
			"candidates": func() { must(s.machines().Candidates(ctx, anyMachine)) },
		} {
			s.ClearRequests()
			var group sync.WaitGroup
			for range 50 {
				group.Go(read)
			}
			if group.Wait(); len(s.Requests()) > 2 {
				t.Errorf("%s: %d requests", name, len(s.Requests()))
			}
		}
	})
}
