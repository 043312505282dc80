package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/records"
	"github.com/rackwright/rackwright/maas"
)

// MAASVM is a [Host]: a VM that MAAS composes to size, and deletes on removal.
// It needs an admin key, and a MAAS that still has VM hosts.
type MAASVM struct {
	Client *maas.Client
	// VMHost is a VM host's name or id. If it is empty, the host with the most
	// free memory that fits is used, from those in Spec.Zone if there are any.
	VMHost string
	// Spec gives the size. Its Hostname stays empty: the VM takes the name of
	// the machine or node.
	Spec maas.VMSpec
	// Series, Kernel, Storage and Prepare are as in [MAASMachine].
	Series  string
	Kernel  string
	Storage *maas.StorageSpec
	Prepare func(ctx context.Context, machine maas.Machine) error
}

// Validate reports all that is wrong with the host, without I/O.
func (v MAASVM) Validate() error {
	problems := v.host().checkSettings()
	problems.Add("Spec", v.Spec.Validate())
	if v.Spec.Hostname != "" {
		problems.Addf("Spec.Hostname", "must be empty; the VM takes the name of the machine or node")
	}
	return problems.Err("", "")
}

func (v MAASVM) driver() driver {
	d := v.host().driver()
	d.Validate, d.Check, d.place = v.Validate, v.check, v.place
	return d
}

func (v MAASVM) host() *maasHost {
	return &maasHost{
		client: v.Client, series: v.Series, kernel: v.Kernel, storage: v.Storage, prepare: v.Prepare,
		composes: true, acquire: v.acquire, compare: v.compare,
	}
}

func (v MAASVM) compare(machine maas.Machine) []Difference {
	if v.Spec.Cores == 0 {
		return nil // only a client was given, for a read
	}
	var differences []Difference
	differ := func(field, have, want string) {
		if want != "" && have != want {
			differences = append(differences, Difference{Field: field, Have: have, Want: want, Change: NeedsReplacement})
		}
	}
	if machine.VMHost == nil {
		differ("Host", "MAASMachine", "MAASVM")
		return differences
	}
	if want := input.Value(v.VMHost); want != strconv.Itoa(machine.VMHost.ID) {
		differ("VMHost", machine.VMHost.Name, want)
	}
	differ("Spec.Cores", strconv.Itoa(machine.Cores), strconv.Itoa(v.Spec.Cores))
	// Commissioning records the memory that the guest sees, which can be a little less.
	if machine.MemoryMiB > v.Spec.MemoryMiB || machine.MemoryMiB < v.Spec.MemoryMiB*95/100 {
		differ("Spec.MemoryMiB", strconv.Itoa(machine.MemoryMiB), strconv.Itoa(v.Spec.MemoryMiB))
	}
	var have, want []int
	for _, disk := range machine.Disks {
		if disk.Type == "physical" {
			have = append(have, int(math.Round(float64(disk.SizeBytes)/1e9)))
		}
	}
	for _, disk := range v.Spec.Disks {
		want = append(want, disk.SizeGB)
	}
	slices.Sort(have)
	slices.Sort(want)
	differ("Spec.Disks", fmt.Sprint(have, " GB"), fmt.Sprint(want, " GB"))
	differ("Spec.Zone", machine.Zone.Name, input.Value(v.Spec.Zone))
	differ("Spec.Pool", machine.Pool.Name, input.Value(v.Spec.Pool))
	return differences
}

// vmHosts returns the hosts that the template allows.
func (v MAASVM) vmHosts(ctx context.Context) ([]maas.VMHost, error) {
	if v.VMHost != "" {
		host, err := v.Client.VMHosts.Get(ctx, v.VMHost)
		return []maas.VMHost{host}, err
	}
	hosts, err := records.Collect(v.Client.VMHosts.List(ctx))
	elsewhere := func(host maas.VMHost) bool { return host.Zone.Name != input.Value(v.Spec.Zone) }
	if inZone := slices.DeleteFunc(slices.Clone(hosts), elsewhere); len(inZone) > 0 {
		hosts = inZone
	}
	if err == nil && len(hosts) == 0 {
		err = errorf(rackwright.ErrNotFound, "MAAS has no VM host; add one, or use a MAASMachine")
	}
	return hosts, err
}

// fitting returns the hosts with room for the VM, the roomiest first.
func (v MAASVM) fitting(hosts []maas.VMHost) (fit []maas.VMHost, err error) {
	var short []error
	for _, host := range hosts {
		if err := host.CheckFit(v.Spec); err != nil {
			short = append(short, err)
		} else {
			fit = append(fit, host)
		}
	}
	if len(fit) == 0 {
		return nil, errors.Join(short[:min(len(short), 5)]...)
	}
	slices.SortStableFunc(fit, func(a, b maas.VMHost) int { return cmp.Compare(b.Free().MemoryMiB, a.Free().MemoryMiB) })
	return fit, nil
}

func (v MAASVM) hostsWithRoom(ctx context.Context) ([]maas.VMHost, error) {
	hosts, err := v.vmHosts(ctx)
	if err != nil {
		return nil, err
	}
	return v.fitting(hosts)
}

func (v MAASVM) check(ctx context.Context, _ *Run, request BootRequest) error {
	if err := v.host().checkKey(ctx); err != nil {
		return err
	}
	problems := []error{v.host().checkBoot(ctx, request, v.Spec.Architecture)}
	if request.Existing.Health != Gone {
		return problems[0]
	}
	if v.Spec.Zone != "" {
		_, err := v.Client.Zones.Get(ctx, v.Spec.Zone)
		problems = append(problems, err)
	}
	if v.Spec.Pool != "" {
		_, err := v.Client.Pools.Get(ctx, v.Spec.Pool)
		problems = append(problems, err)
	}
	_, err := v.hostsWithRoom(ctx)
	if err = errors.Join(err, v.checkNameFree(ctx, request.Owner)); err != nil {
		// A concurrent run of this request may have used the room and the name.
		if held, readErr := v.host().held(ctx, request.Owner); readErr == nil && len(held) > 0 {
			err = nil
		}
	}
	return errors.Join(append(problems, err)...)
}

func (v MAASVM) checkNameFree(ctx context.Context, owner Owner) error {
	namesakes, err := records.Collect(v.Client.Machines.List(ctx, maas.MachineFilter{Hostnames: []string{owner.Name}}))
	if err != nil || len(namesakes) == 0 {
		return err
	}
	return errorf(rackwright.ErrConflict, "MAAS already has a machine named %s (%s) that is not ours; choose another name", owner.Name, namesakes[0].SystemID)
}

// acquire composes the VM under the owner's mark as its hostname, since it can
// carry no other until it is allocated.
func (v MAASVM) acquire(ctx context.Context, b *maasBoot) (maas.Machine, error) {
	vm := maas.Machine{Hostname: b.owner.Mark}
	switch {
	case len(b.holds) == 0:
		var err error
		if vm.SystemID, err = v.compose(ctx, b); err != nil {
			return vm, err
		}
	case b.holds[0].taken():
		return vm, takenError(b.holds[0])
	default:
		vm = b.holds[0].Machine
	}
	b.attempted = true
	b.holds = []maasHolding{{Machine: vm}}
	err := b.run.Wait(ctx, "wait for the VM to be Ready", func(ctx context.Context, progress func(string)) error {
		_, err := v.Client.Machines.WaitReady(ctx, vm.SystemID, maas.WaitOptions{Progress: progress})
		return err
	})
	if err == nil {
		var machine maas.Machine
		if machine, err = b.allocate(ctx, "allocate the VM", maas.Selector{SystemID: vm.SystemID}); !b.run.options.DryRun {
			vm = machine
		}
	}
	if errors.Is(err, rackwright.ErrConflict) || errors.Is(err, rackwright.ErrNotFound) {
		err = errLookAgain // a concurrent run, or a stranger, was faster
	}
	return vm, err
}

func (v MAASVM) compose(ctx context.Context, b *maasBoot) (systemID string, err error) {
	spec := v.Spec
	spec.Hostname = b.owner.Mark
	composedByOther := false
	composed := func(ctx context.Context) (bool, error) {
		err := b.look(ctx)
		composedByOther = err == nil && len(b.holds) > 0
		return composedByOther, err
	}
	err = b.run.Write(ctx, fmt.Sprintf("compose a VM (%d cores, %d MiB)", spec.Cores, spec.MemoryMiB), func(ctx context.Context) error {
		hosts, err := v.hostsWithRoom(ctx)
		if i := slices.IndexFunc(hosts, func(host maas.VMHost) bool { return vmHostKey(host) == b.request.preferred }); i > 0 {
			hosts[0], hosts[i] = hosts[i], hosts[0]
		}
		for _, host := range hosts {
			if systemID, err = v.Client.VMHosts.Compose(ctx, host.ID, spec); err == nil {
				b.made(maas.Machine{SystemID: systemID, Hostname: spec.Hostname})
				return nil
			}
			if !errors.Is(err, rackwright.ErrConflict) {
				return b.readBack(ctx, err, composed)
			}
			if found, err := composed(ctx); found || err != nil {
				return err
			}
		}
		if found, _ := composed(ctx); found {
			return nil
		}
		return err
	})
	if err == nil && composedByOther {
		err = errLookAgain
	}
	return systemID, err
}

func vmHostKey(host maas.VMHost) string { return "VM host " + strconv.Itoa(host.ID) }
