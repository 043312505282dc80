package workflow

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/internal/input"
)

// check finds before the write what the server would find only in the operation.
func (h IncusInstance) check(ctx context.Context, run *Run, request BootRequest) error {
	if request.Existing.Health != Gone {
		return nil
	}
	if _, err := h.Client.Projects.Get(ctx, h.Client.Project()); errors.Is(err, rackwright.ErrNotFound) {
		return errorf(rackwright.ErrInvalid, "there is no project %q; create it first", h.Client.Project())
	} else if err != nil {
		return err
	}
	instance, err := h.find(ctx, request.Owner.Name)
	if err != nil {
		return err
	}
	var taken error
	if instance.Name != "" && instance.Config[incusKeyMark] != request.Owner.Mark {
		taken = h.taken(instance)
	}
	if request.Node != nil && h.Type != incus.VirtualMachine {
		run.Warn("an Incus container runs RKE2 only if it is privileged and prepared for that; set Type to incus.VirtualMachine otherwise")
	}
	var problems input.Problems
	_, err = h.bootSpec(request, run.ID())
	problems.Add("", err)
	if err := cmp.Or(h.checkMember(ctx, &problems), h.checkImage(ctx, &problems), h.checkDevices(ctx, &problems)); err != nil {
		return incusJoin(problems.Err("", ""), taken, err)
	}
	return incusJoin(problems.Err("", ""), taken)
}

func (h IncusInstance) checkMember(ctx context.Context, problems *input.Problems) error {
	if h.member() == "" {
		return nil
	}
	member, err := h.Client.Members.Get(ctx, h.member())
	switch {
	case errors.Is(err, rackwright.ErrNotFound), errors.Is(err, rackwright.ErrUnsupported):
		problems.Addf("Member", "there is no cluster member %q; leave it empty to let the server choose", h.member())
		return nil
	case err == nil && member.Status != incus.MemberOnline:
		return errorf(rackwright.ErrUnavailable, "member %s is %s; wait for it, or choose another", member.Name, member.Status)
	}
	return err
}

func (h IncusInstance) checkImage(ctx context.Context, problems *input.Problems) error {
	if h.Image.Server != "" {
		return nil // only the Incus server may be able to reach it
	}
	image, err := h.Client.WithMember("").Images.Find(ctx, h.Image.String())
	if errors.Is(err, rackwright.ErrNotFound) {
		problems.Addf("Image", "the server's store has no image %q; pull it first, or set Image.Server", h.Image)
		return nil
	}
	if want := cmp.Or(h.Type, incus.Container); err == nil && image.Type != want {
		problems.Addf("Image", "%q is for a %s, not a %s; change Type or the image", h.Image, image.Type, want)
	}
	return err
}

func (h IncusInstance) checkDevices(ctx context.Context, problems *input.Problems) error {
	client, devices, profiles := h.Client.WithMember(""), map[string]incus.Device{}, h.Profiles
	if profiles == nil {
		profiles = []string{"default"}
	}
	whole := true
	for _, name := range profiles {
		profile, err := client.Profiles.Get(ctx, name)
		if errors.Is(err, rackwright.ErrNotFound) {
			whole = false
			problems.Addf("Profiles", "project %q has no profile %q", client.Project(), name)
		} else if err != nil {
			return err
		}
		maps.Copy(devices, profile.Devices)
	}
	maps.Copy(devices, h.spec("").Devices)
	var hasNIC, hasRoot bool
	for _, name := range slices.Sorted(maps.Keys(devices)) {
		device := devices[name]
		hasNIC, hasRoot = hasNIC || device["type"] == "nic", hasRoot || device["type"] == "disk" && device["path"] == "/"
		if device["type"] != "nic" || device["network"] == "" {
			continue
		}
		network, err := bridgeGet(ctx, client, device["network"])
		if err != nil {
			return err
		}
		if network.Status != incus.Created {
			problems.Addf("Network", "network %q of NIC %s is %s; create it first", device["network"], name, cmp.Or(network.Status, "missing"))
		}
	}
	if whole && !hasNIC {
		problems.Addf("Network", "the instance would have no NIC; set it, or use a profile that has one")
	}
	if whole && !hasRoot {
		problems.Addf("Devices", `the instance would have no root disk; add a "disk" device with the path "/" and a "pool", or use a profile that has one`)
	}
	return nil
}
