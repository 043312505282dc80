package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/internal/input"
)

// IncusInstance is a [Host] that is a container or a virtual machine in the
// client's project. It takes the name of its machine or node, and is found by
// that name and its mark. Its addresses are those of its configured NICs.
//
// Cores, MemoryMiB and config keys can be changed in place.
type IncusInstance struct {
	Client *incus.Client
	// Image must have cloud-init for user data to run, as "debian/12/cloud" does.
	Image incus.ImageSource
	// Type defaults to a container. An RKE2 node normally needs [incus.VirtualMachine].
	Type incus.InstanceType
	// Member is where it goes. The default is the client's member, or else the server's choice.
	Member string
	// Profiles replaces the default profile, unless it is nil.
	Profiles []string
	// Network, if set, is what the NIC eth0 is attached to.
	Network string
	// Cores and MemoryMiB are limits, if they are not zero.
	Cores     int
	MemoryMiB int
	// Config, SecretConfig and Devices are as in [incus.InstanceSpec]. For a
	// larger disk, give a "root" device with a "size".
	Config       map[string]string
	SecretConfig map[string]rackwright.Secret
	Devices      map[string]incus.Device
}

// Validate reports all that is wrong with the host, without I/O.
func (h IncusInstance) Validate() error {
	var problems input.Problems
	problems.Add("", h.validateLookup())
	problems.Add("", h.spec("name").Validate())
	if h.Cores < 0 || h.MemoryMiB < 0 {
		problems.Addf("Cores", "it and MemoryMiB cannot be negative; leave one at zero for no limit")
	}
	given := bridgeRevealed(h.Config, h.SecretConfig)
	for _, key := range slices.Sorted(maps.Keys(given)) {
		switch {
		case key == "cloud-init.user-data" || key == "user.user-data":
			problems.Addf("Config["+key+"]", "is set by the workflow; give it as the machine's or node's UserData")
		case strings.HasPrefix(key, incusKeyPrefix):
			problems.Addf("Config["+key+"]", "is reserved; remove it")
		case key == "limits.cpu" && h.Cores != 0, key == "limits.memory" && h.MemoryMiB != 0:
			problems.Addf("Config["+key+"]", "is also set by Cores or MemoryMiB; keep one")
		}
	}
	if h.Network != "" && h.Devices["eth0"] != nil {
		problems.Addf("Network", `sets the device "eth0", which Devices has too; keep one`)
	}
	return problems.Err("", "")
}

func (h IncusInstance) validateLookup() error {
	var problems input.Problems
	if h.Client == nil {
		problems.Addf("Client", "is required; make one with incus.New")
	}
	return problems.Err("", "")
}

func (h IncusInstance) driver() driver {
	return driver{validateLookup: h.validateLookup, CustomHost: CustomHost{
		Validate: h.Validate, Read: h.read, Check: h.check, Boot: h.boot, Remove: h.remove,
		CheckRemove: h.checkRemove, FindUnmarked: h.findUnmarked, Adopt: h.adopt,
	}}
}

func (h IncusInstance) member() string { return cmp.Or(h.Member, h.Client.Member()) }

func (h IncusInstance) spec(name string) incus.InstanceSpec {
	spec := incus.InstanceSpec{
		Name: name, Type: h.Type, Image: h.Image, Profiles: h.Profiles,
		Config: bridgeRevealed(h.Config, nil), SecretConfig: h.SecretConfig, Devices: maps.Clone(h.Devices),
	}
	if h.Cores > 0 {
		spec.Config["limits.cpu"] = strconv.Itoa(h.Cores)
	}
	if h.MemoryMiB > 0 {
		spec.Config["limits.memory"] = strconv.Itoa(h.MemoryMiB) + "MiB"
	}
	if h.Network != "" {
		spec.Devices = bridgeWith(spec.Devices, "eth0", incus.Device{"type": "nic", "network": h.Network}, true)
	}
	return spec
}

func (h IncusInstance) resource(name string) Resource {
	return Resource{Kind: "incus instance", ID: h.Client.Project() + "/" + name, Name: name}
}

// find returns the instance of that name, whoever owns it, or one without a name.
func (h IncusInstance) find(ctx context.Context, name string) (incus.Instance, error) {
	instance, err := h.Client.Instances.Get(ctx, name)
	if errors.Is(err, rackwright.ErrNotFound) {
		return incus.Instance{}, nil
	}
	if err != nil {
		return incus.Instance{}, err
	}
	return instance, incusCheckMark(h.resource(name), instance.Config)
}

func (h IncusInstance) read(ctx context.Context, owner Owner) (HostInfo, error) {
	return h.readMarked(ctx, owner.Name, owner.Mark)
}

func (h IncusInstance) findUnmarked(ctx context.Context, owner Owner) (HostInfo, error) {
	info, err := h.readMarked(ctx, owner.Name, "")
	if err == nil && info.Health == Incomplete {
		err = errorf(rackwright.ErrConflict, "%v is %s or has no address; only a working instance can be adopted, so start it first", info.Resource, info.Status)
	}
	return info, err
}

func (h IncusInstance) readMarked(ctx context.Context, name, mark string) (HostInfo, error) {
	instance, err := h.find(ctx, name)
	if err != nil {
		return HostInfo{}, err
	}
	if instance.Name == "" || instance.Config[incusKeyMark] != mark {
		return HostInfo{Health: Gone}, nil
	}
	info := h.describe(instance)
	if instance.Status == incus.InstanceRunning {
		state, err := h.Client.Instances.State(ctx, name)
		if err != nil {
			return HostInfo{}, err
		}
		if info.Addresses = state.Addresses; len(info.Addresses) > 0 {
			info.Health = Healthy
		}
	}
	return info, nil
}

func (h IncusInstance) describe(instance incus.Instance) HostInfo {
	info := HostInfo{
		Resource: h.resource(instance.Name), Health: Incomplete, Status: string(instance.Status), Zone: instance.Member,
		BootID: instance.Config[incusKeyRun], Digest: instance.Config[incusKeyDigest],
	}
	compare := func(field, have, want string, change Change) {
		if want != "" && have != want {
			info.Differences = append(info.Differences, Difference{Field: field, Have: have, Want: want, Change: change})
		}
	}
	compare("Type", string(instance.Type), string(h.Type), NeedsReplacement)
	compare("Member", instance.Member, h.member(), NeedsReplacement)
	if made := instance.Config[incusKeyImage]; made != "" {
		compare("Image", made, h.Image.String(), NeedsReplacement)
	}
	if h.Profiles != nil {
		compare("Profiles", fmt.Sprint(instance.Profiles), fmt.Sprint(h.Profiles), NeedsReplacement)
	}
	spec := h.spec(instance.Name)
	for _, name := range slices.Sorted(maps.Keys(spec.Devices)) {
		for _, key := range slices.Sorted(maps.Keys(spec.Devices[name])) {
			compare("Devices["+name+"]["+key+"]", instance.ExpandedDevices[name][key], spec.Devices[name][key], NeedsReplacement)
		}
	}
	have, want := bridgeRevealed(instance.ExpandedConfig, instance.SecretConfig), bridgeRevealed(spec.Config, spec.SecretConfig)
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if _, secret := h.SecretConfig[key]; (secret || incus.IsSecretKey(key)) && have[key] != want[key] {
			compare("Config["+key+"]", "another secret", "the given secret", InPlace)
		} else {
			compare("Config["+key+"]", have[key], want[key], InPlace)
		}
	}
	return info
}

// adopt also applies the differences in place, which the caller has accepted by now.
func (h IncusInstance) adopt(ctx context.Context, owner Owner, _ HostInfo) error {
	return h.configure(ctx, owner, "")
}

// configure sets the template's config and the mark, if the instance still has the expected mark.
func (h IncusInstance) configure(ctx context.Context, owner Owner, expectedMark string) error {
	instance, err := h.find(ctx, owner.Name)
	if err != nil {
		return err
	}
	if mark := instance.Config[incusKeyMark]; mark != expectedMark && mark != owner.Mark {
		return h.taken(instance)
	}
	change := incus.Change{Set: h.spec(owner.Name).Config, SetSecret: h.SecretConfig, IfMatch: instance.ETag}
	maps.Copy(change.Set, incusMarks(owner))
	return h.Client.Instances.Update(ctx, owner.Name, change)
}

func (h IncusInstance) taken(instance incus.Instance) error {
	if instance.Config[incusKeyMark] == "" {
		return errorf(rackwright.ErrConflict, "%v exists and has no ownership mark; choose another name, or set Options.Adopt to take it over", h.resource(instance.Name))
	}
	return errorf(rackwright.ErrConflict, "%v exists and belongs to %q; choose another name", h.resource(instance.Name), instance.Config[incusKeyOwner])
}
