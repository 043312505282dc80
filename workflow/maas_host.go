package workflow

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/records"
	"github.com/rackwright/rackwright/internal/wait"
	"github.com/rackwright/rackwright/maas"
)

// maasHost is what MAASMachine and MAASVM share: all but how a machine is had.
type maasHost struct {
	client         *maas.Client
	series, kernel string
	storage        *maas.StorageSpec
	prepare        func(context.Context, maas.Machine) error
	release        maas.ReleaseOptions

	// composes says that the owner may have a VM that is not allocated yet.
	composes bool
	// acquire allocates one machine under the owner's mark.
	acquire func(context.Context, *maasBoot) (maas.Machine, error)
	// compare lists how a machine differs from the template.
	compare func(maas.Machine) []Difference
	// adoptable lists the machines among which an adopted one would be.
	adoptable func(context.Context) ([]maas.Machine, error)
}

func (h *maasHost) driver() driver {
	return driver{
		CustomHost: CustomHost{
			Read: h.read, Boot: h.boot, Remove: h.remove, CheckRemove: h.checkRemove,
			Watch: func(ctx context.Context, host HostInfo) error { return h.client.Machines.WatchUserData(ctx, host.ID) },
		},
		validateLookup: func() error { return h.checkSettings().Err("", "") },
		checkUserData:  func(ctx context.Context, host HostInfo) error { return h.client.Machines.CheckUserData(ctx, host.ID) },
		quarantine:     h.quarantine,
	}
}

func (h *maasHost) checkSettings() *input.Problems {
	var problems input.Problems
	if h.client == nil {
		problems.Addf("Client", "is nil; make one with maas.New")
	}
	problems.Add("Release", h.release.Validate())
	if h.storage != nil {
		problems.Add("Storage", h.storage.Validate())
	}
	return &problems
}

// checkKey proves the API key, and that it has the rights that a boot needs.
func (h *maasHost) checkKey(ctx context.Context) error {
	user, err := h.client.WhoAmI(ctx)
	if err == nil && !user.Admin && (h.composes || h.storage != nil) {
		return errorf(rackwright.ErrForbidden, "composing a VM and setting a storage layout need an admin's API key, and %s is not an admin", user.Name)
	}
	return err
}

// checkBoot checks the image and the user data for machines of an architecture.
func (h *maasHost) checkBoot(ctx context.Context, request BootRequest, architecture string) error {
	_, err := renderForMAAS(request, "")
	return errors.Join(err, h.client.BootImages.Check(ctx, h.series, architecture))
}

func renderForMAAS(request BootRequest, systemID string) (rackwright.Secret, error) {
	userData, err := request.UserData(systemID)
	if err != nil {
		return rackwright.Secret{}, err
	}
	return userData.Render(cloudinit.RenderOptions{Platform: cloudinit.MAAS})
}

// held returns all of the owner's machines, the one to keep first. There are
// several only after a race, or a write that landed late.
func (h *maasHost) held(ctx context.Context, owner Owner) ([]maasHolding, error) {
	var unclaimed []maas.Machine
	if h.composes {
		// Read first, since a VM gains the mark before it loses the name.
		var err error
		if unclaimed, err = records.Collect(h.client.Machines.List(ctx, maas.MachineFilter{Hostnames: []string{owner.Mark}})); err != nil {
			return nil, err
		}
	}
	marked, err := records.Collect(h.client.Machines.List(ctx, maas.MachineFilter{AgentName: owner.Mark}))
	if err != nil {
		return nil, err
	}
	var held []maasHolding
	for _, machine := range marked {
		unclaimed = slices.DeleteFunc(unclaimed, func(vm maas.Machine) bool { return vm.SystemID == machine.SystemID })
		if inUse(machine) {
			held = append(held, maasHolding{Machine: machine, claimed: true})
		}
	}
	for _, vm := range unclaimed {
		held = append(held, maasHolding{Machine: vm})
	}
	slices.SortFunc(held, func(a, b maasHolding) int {
		return cmp.Or(cmp.Compare(b.progress(), a.progress()), strings.Compare(a.SystemID, b.SystemID))
	})
	return held, nil
}

// inUse is false for a machine that has been given back, although a mark stays
// on it while its disks are erased.
func inUse(machine maas.Machine) bool {
	return machine.Owner != "" && !slices.Contains([]maas.Status{maas.StatusReady, maas.StatusReleasing, maas.StatusDiskErasing, maas.StatusBroken}, machine.Status)
}

// heldOrAdopted is held for reading and removing. MAAS cannot put an agent name
// on a running machine, so an adopted one is marked by its annotations alone.
func (h *maasHost) heldOrAdopted(ctx context.Context, owner Owner) ([]maasHolding, error) {
	held, err := h.held(ctx, owner)
	if err != nil || len(held) > 0 || h.adoptable == nil {
		return held, err
	}
	machines, err := h.adoptable(ctx)
	for _, machine := range machines {
		if !inUse(machine) || machine.Annotations[annotationMark] != owner.Mark {
			continue
		}
		if adopted, err := h.stillAdopted(ctx, machine); err != nil {
			return nil, err
		} else if adopted {
			held = append(held, maasHolding{Machine: machine, claimed: true})
		}
	}
	return held, err
}

// stillAdopted looks for a release since the event that the adoption recorded.
// The annotations alone prove nothing: they outlast being marked Broken, and
// then pass to the machine's next owner.
func (h *maasHost) stillAdopted(ctx context.Context, machine maas.Machine) (bool, error) {
	since, err := strconv.Atoi(machine.Annotations[annotationAdopted])
	if err != nil {
		return false, nil //nolint:nilerr // no adoption is recorded
	}
	for event, err := range h.client.Events.List(ctx, maas.EventFilter{SystemIDs: []string{machine.SystemID}, After: since}) {
		if err != nil || event.Type == "Releasing" {
			return false, err
		}
	}
	return true, nil
}

// maasHolding is a machine of ours.
type maasHolding struct {
	maas.Machine
	// claimed is false for a composed VM that only its hostname marks as ours.
	claimed bool
}

// progress ranks machines so that every concurrent run keeps the same one.
func (m maasHolding) progress() int {
	switch {
	case !m.claimed:
		return 0
	case m.Status == maas.StatusFailedDeployment:
		return 1
	case m.Status == maas.StatusAllocated:
		return 2
	case m.Status == maas.StatusDeploying:
		return 3
	}
	return 4
}

func (m maasHolding) booted() bool { return m.progress() >= 3 }

// taken reports a VM of ours that another client allocated before we could.
// Commissioning sets an owner too, but no series, which a deployed VM keeps
// while it is tested.
func (m maasHolding) taken() bool {
	return !m.claimed && m.Owner != "" && (m.Series != "" || !slices.Contains([]maas.Status{
		maas.StatusNew, maas.StatusCommissioning, maas.StatusFailedCommissioning, maas.StatusTesting, maas.StatusFailedTesting, maas.StatusReady,
	}, m.Status))
}

func (m maasHolding) failedToCommission() bool {
	return !m.claimed && slices.Contains([]maas.Status{maas.StatusNew, maas.StatusFailedCommissioning, maas.StatusFailedTesting}, m.Status)
}

func (m maasHolding) composed(owner Owner) bool {
	return m.Hostname == owner.Mark || m.Annotations[annotationComposed] != "" && m.Annotations[annotationMark] == owner.Mark
}

func maasResource(machine maas.Machine) Resource {
	return Resource{Kind: "maas machine", ID: machine.SystemID, Name: machine.Hostname}
}

func (h *maasHost) read(ctx context.Context, owner Owner) (HostInfo, error) {
	held, err := h.heldOrAdopted(ctx, owner)
	if held = slices.DeleteFunc(held, maasHolding.taken); err != nil || len(held) == 0 {
		return HostInfo{Health: Gone}, err
	}
	info := h.describe(held[0])
	if len(held) > 1 {
		info.Health = Incomplete
	}
	return info, nil
}

func (h *maasHost) describe(m maasHolding) HostInfo {
	info := HostInfo{
		Resource: maasResource(m.Machine), Health: Incomplete, Status: m.Status.String(), Zone: m.Zone.Name, Addresses: m.Addresses,
		Failed: m.Status == maas.StatusFailedDeployment || m.failedToCommission(), ManualPower: m.PowerType == maas.PowerTypeManual,
	}
	if m.claimed {
		info.Differences = h.compare(m.Machine)
	}
	if !m.booted() {
		return info
	}
	if m.Status == maas.StatusDeployed {
		info.Health = Healthy
	}
	if m.Annotations[annotationAdopted] == "" {
		// Concurrent runs that share a machine agree on its id, and not on a run id.
		info.BootID, info.Digest = m.SystemID, m.Annotations[annotationDigest]
	}
	differ := func(field, have, want string) {
		if have != "" && want != "" && have != want {
			info.Differences = append(info.Differences, Difference{Field: field, Have: have, Want: want, Change: NeedsReplacement})
		}
	}
	series := input.Value(h.series)
	differ("Series", m.Series, series[strings.LastIndex(series, "/")+1:])
	differ("Kernel", m.Kernel, h.kernel)
	return info
}

// readBackPolls is how long a write whose reply was lost gets to show itself.
// MAAS finishes a request after its client has gone.
const readBackPolls = 6

// readBack returns nil if err is nil, or is an unknown outcome that took effect.
func (h *maasHost) readBack(ctx context.Context, err error, tookEffect func(context.Context) (bool, error)) error {
	if !errors.Is(err, rackwright.ErrOutcomeUnknown) {
		return err
	}
	for range readBackPolls {
		if took, readErr := tookEffect(ctx); readErr == nil && took {
			return nil
		}
		if h.pause(ctx) != nil {
			break
		}
	}
	return err
}

func (h *maasHost) pause(ctx context.Context) error { return wait.Sleep(ctx, h.client.PollInterval()) }
