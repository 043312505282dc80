package workflow

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/records"
	"github.com/rackwright/rackwright/maas"
)

// MAASMachine is a [Host]: a free machine in MAAS, which is allocated and
// deployed, and released on removal. It is never a VM that MAAS composed because
// nothing matched.
type MAASMachine struct {
	Client *maas.Client
	// Select picks the machine. An empty selector is invalid unless it says Any.
	Select maas.Selector
	// Series, such as "noble", and Kernel default to the site's.
	Series string
	Kernel string
	// Storage is a disk layout. MAAS takes one only from an admin and only for a
	// Ready machine, so it is set just before the allocation, not in Prepare.
	Storage *maas.StorageSpec
	// Prepare runs between allocating and deploying, to set up interfaces through
	// the client. It runs again when a deployment is resumed, so it must be safe
	// to repeat.
	Prepare func(ctx context.Context, machine maas.Machine) error
	// Release says how the machine is given back, such as with its disks erased.
	Release maas.ReleaseOptions
	// Reinstall allows wiping the machine although someone else has deployed it.
	// Select must then name it by system id, hostname or MAC. To join a machine
	// as it is, use [RunningHost].
	Reinstall bool
}

// Validate reports all that is wrong with the host, without I/O.
func (m MAASMachine) Validate() error {
	problems := m.host().checkSettings()
	problems.Add("Select", m.Select.Validate())
	if m.Reinstall && !m.pinned() {
		problems.Addf("Reinstall", "needs Select to name one machine, by SystemID, Hostname or MAC")
	}
	return problems.Err("", "")
}

func (m MAASMachine) driver() driver {
	h := m.host()
	d := h.driver()
	d.Validate, d.Check, d.place, d.placeChecks = m.Validate, m.check, m.place, true
	d.FindUnmarked, d.Adopt = m.findUnmarked, m.adopt
	return d
}

func (m MAASMachine) host() *maasHost {
	h := &maasHost{
		client: m.Client, series: m.Series, kernel: m.Kernel, storage: m.Storage, prepare: m.Prepare, release: m.Release,
		acquire: m.acquire, compare: m.compare,
	}
	switch {
	case m.pinned():
		h.adoptable = func(ctx context.Context) ([]maas.Machine, error) {
			if machines, err := m.named(ctx); err != nil || len(machines) > 0 {
				return machines, err
			}
			return m.adopted(ctx) // it may have been renamed
		}
	case m.Select.Validate() != nil:
		// Only an ID and a client were given, so the host may be of any kind.
		h.composes, h.adoptable = true, m.adopted
	}
	return h
}

func (m MAASMachine) pinned() bool { return m.Select.SystemID+m.Select.Hostname+m.Select.MAC != "" }

const selectorField = "Select."

func (m MAASMachine) compare(machine maas.Machine) []Difference {
	var differences []Difference
	for _, mismatch := range m.Select.Compare(machine) {
		differences = append(differences, Difference{Field: selectorField + mismatch.Field, Have: mismatch.Have, Want: mismatch.Want, Change: NeedsReplacement})
	}
	if machine.Annotations[annotationComposed] != "" && m.Select.Validate() == nil {
		differences = append(differences, Difference{Field: "Host", Have: "MAASVM", Want: "MAASMachine", Change: NeedsReplacement})
	}
	return differences
}

// named lists the machines that the selector names, whatever their status.
func (m MAASMachine) named(ctx context.Context) ([]maas.Machine, error) {
	identity := maas.Selector{SystemID: m.Select.SystemID, Hostname: m.Select.Hostname, MAC: m.Select.MAC}
	var filter maas.MachineFilter
	switch name, _, _ := strings.Cut(input.Value(identity.Hostname), "."); {
	case identity.SystemID != "":
		filter.SystemIDs = []string{input.Value(identity.SystemID)}
	case identity.MAC != "":
		filter.MACs = []string{identity.MAC}
	default:
		filter.Hostnames = slices.Compact([]string{name, strings.ToLower(name)})
	}
	machines, err := records.Collect(m.Client.Machines.List(ctx, filter))
	return slices.DeleteFunc(machines, func(machine maas.Machine) bool { return len(identity.Compare(machine)) > 0 }), err
}

// adopted reads all machines in use, because MAAS cannot filter on annotations.
func (m MAASMachine) adopted(ctx context.Context) (adopted []maas.Machine, err error) {
	for machine, err := range m.Client.Machines.List(ctx, maas.MachineFilter{NotStatuses: []maas.Status{maas.StatusNew, maas.StatusReady}}) {
		if err != nil {
			return nil, err
		}
		if machine.Annotations[annotationAdopted] != "" {
			adopted = append(adopted, machine)
		}
	}
	return adopted, nil
}

func (m MAASMachine) acquire(ctx context.Context, b *maasBoot) (maas.Machine, error) {
	if m.Reinstall {
		if err := m.takeFromOwner(ctx, b); err != nil {
			return maas.Machine{}, err
		}
	}
	machine, err := b.allocate(ctx, "allocate a machine ("+m.Select.String()+")", m.Select)
	if !errors.Is(err, rackwright.ErrConflict) {
		return machine, err
	}
	soon, possible, readErr := m.prospects(ctx, b.owner)
	if readErr != nil || !possible {
		return machine, err
	}
	if len(soon) == 0 {
		return machine, errLookAgain
	}
	err = b.run.Wait(ctx, "wait for "+soon[0].Hostname+" to be Ready", func(ctx context.Context, progress func(string)) error {
		_, err := m.Client.Machines.WaitReady(ctx, soon[0].SystemID, maas.WaitOptions{Progress: progress})
		if errors.Is(err, rackwright.ErrConflict) || errors.Is(err, rackwright.ErrFailed) || errors.Is(err, rackwright.ErrNotFound) {
			return nil // not ours, so only a machine that we will not get
		}
		return err
	})
	if err == nil {
		err = errLookAgain
	}
	return machine, err
}

// takeFromOwner releases the machine that the caller asked to have reinstalled.
func (m MAASMachine) takeFromOwner(ctx context.Context, b *maasBoot) error {
	inUse := func(ctx context.Context) (maas.Machine, bool, error) {
		machines, err := m.named(ctx)
		if err != nil || len(machines) != 1 {
			return maas.Machine{}, false, err
		}
		return machines[0], m.whyNotFree(machines[0]) == nil, nil
	}
	machine, deployed, err := inUse(ctx)
	if err != nil || !deployed {
		return err
	}
	if err := b.run.Write(ctx, "release "+machine.Hostname+" from "+machine.Owner+" to reinstall it", func(ctx context.Context) error {
		if _, deployed, err := inUse(ctx); err != nil || !deployed {
			return err
		}
		return b.readBack(ctx, b.sendRelease(ctx, machine), func(ctx context.Context) (bool, error) {
			_, deployed, err := inUse(ctx)
			return !deployed, err
		})
	}); err != nil {
		return err
	}
	return b.awaitReleased(ctx, b.run, machine)
}

func (m MAASMachine) findUnmarked(ctx context.Context, _ Owner) (HostInfo, error) {
	if !m.pinned() {
		return HostInfo{Health: Gone}, nil
	}
	machines, err := m.named(ctx)
	if err != nil || len(machines) != 1 || machines[0].Status != maas.StatusDeployed || machines[0].Annotations[annotationMark] != "" {
		return HostInfo{Health: Gone}, err
	}
	user, err := m.Client.WhoAmI(ctx)
	if err != nil {
		return HostInfo{}, err
	}
	if user.Name != machines[0].Owner {
		return HostInfo{}, errorf(rackwright.ErrForbidden, "%v belongs to %s, and MAAS lets only its owner mark it; use that user's key", maasResource(machines[0]), machines[0].Owner)
	}
	info := m.host().describe(maasHolding{Machine: machines[0], claimed: true})
	info.BootID = ""
	return info, nil
}

func (m MAASMachine) adopt(ctx context.Context, owner Owner, host HostInfo) error {
	latest := 0
	for event, err := range m.Client.Events.List(ctx, maas.EventFilter{SystemIDs: []string{host.ID}, Limit: 1}) {
		if err != nil {
			return err
		}
		latest = event.ID
	}
	_, err := m.Client.Machines.SetAnnotations(ctx, host.ID, map[string]string{
		annotationMark: owner.Mark, annotationOwner: owner.Description, annotationAdopted: strconv.Itoa(latest), annotationComposed: "",
	})
	return err
}
