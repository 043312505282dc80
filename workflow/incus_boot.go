package workflow

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/incus"
)

func (h IncusInstance) bootSpec(request BootRequest, bootID string) (incus.InstanceSpec, error) {
	spec := h.spec(request.Owner.Name)
	maps.Copy(spec.Config, incusMarks(request.Owner))
	spec.Config[incusKeyRun], spec.Config[incusKeyDigest], spec.Config[incusKeyImage] = bootID, request.Digest, h.Image.String()
	userData, err := request.UserData(bootID)
	if err == nil && !userData.IsZero() {
		spec.UserData, err = userData.Render(cloudinit.RenderOptions{Platform: cloudinit.Incus})
	}
	if err == nil {
		err = spec.Validate()
	}
	return spec, err
}

func (h IncusInstance) boot(ctx context.Context, run *Run, request BootRequest) (HostInfo, error) {
	info, name := request.Existing, request.Owner.Name
	var err error
	if info.Health == Gone {
		info = HostInfo{Resource: h.resource(name), Health: Incomplete, Zone: h.member()}
		err = run.writeAndWait(ctx, "create instance "+name, func(ctx context.Context) (err error) {
			info, err = h.create(ctx, run, request)
			return err
		})
	} else if len(info.Differences) > 0 {
		err = run.Write(ctx, "update instance "+name, func(ctx context.Context) error { return h.configure(ctx, request.Owner, request.Owner.Mark) })
	}
	if err == nil && info.Status != string(incus.InstanceRunning) {
		err = run.Write(ctx, "start instance "+name, func(ctx context.Context) error { return h.start(ctx, name) })
	}
	// An IPv6 address alone may only mean that DHCP has not answered yet.
	if err == nil && (info.Health != Healthy || !info.Addresses[0].Is4()) {
		err = run.Wait(ctx, "wait for an address of "+name, func(ctx context.Context, progress func(string)) (err error) {
			info.Addresses, err = h.Client.Instances.WaitAddresses(ctx, name, incus.WaitOptions{Progress: progress})
			return err
		})
	}
	if err == nil && !run.options.DryRun {
		info.Health, info.Status, info.Differences = Healthy, string(incus.InstanceRunning), nil
	}
	return info, err
}

// create makes the instance, or goes on with one that carries the mark: that of
// a concurrent call, or of this one if its reply was lost.
func (h IncusInstance) create(ctx context.Context, run *Run, request BootRequest) (HostInfo, error) {
	name := request.Owner.Name
	spec, err := h.bootSpec(request, run.ID())
	if err != nil {
		return HostInfo{}, err
	}
	waiting := incus.WaitOptions{Progress: run.waiting("create instance " + name)}
	instance, cause := h.Client.WithMember(h.member()).Instances.Create(ctx, spec, waiting)
	if cause != nil {
		if instance, err = h.findSettled(ctx, name); err != nil {
			return HostInfo{}, incusJoin(cause, errorf(rackwright.ErrOutcomeUnknown, "whether the instance exists could not be read"))
		}
		if instance.Config[incusKeyMark] != request.Owner.Mark {
			return HostInfo{}, cause
		}
	}
	info := h.describe(instance)
	if info.BootID == run.ID() {
		run.Made(info.Resource, func(ctx context.Context) error { return h.destroy(ctx, request.Owner) })
		return info, nil
	}
	run.Found(info.Resource)
	if digest(info.Digest).userData() != digest(request.Digest).userData() || len(info.Differences) > 0 {
		return info, errorf(rackwright.ErrConflict, "a concurrent call made %v with other settings or user data", info.Resource)
	}
	return info, nil
}

// findSettled is find once the server has finished what it was doing to the
// instance. An instance is listed as Stopped while it is made, and not at all
// while its image downloads.
func (h IncusInstance) findSettled(ctx context.Context, name string) (incus.Instance, error) {
	client := h.Client.WithMember("")
	for operation, err := range client.Operations.List(ctx) {
		if err != nil {
			return incus.Instance{}, err
		}
		if !incusChanges(operation, name) {
			continue
		}
		if _, err := client.Operations.Wait(ctx, operation.ID, incus.WaitOptions{}); err != nil && ctx.Err() != nil {
			return incus.Instance{}, err // its failure is its caller's to report
		}
	}
	return h.find(ctx, name)
}

func incusChanges(operation incus.Operation, name string) bool {
	verb, _, _ := strings.Cut(operation.Description, " ")
	return operation.Status == incus.OperationRunning &&
		slices.Contains([]string{"Creating", "Starting", "Stopping", "Restarting", "Updating", "Deleting"}, verb) &&
		slices.ContainsFunc(operation.Resources["instances"], func(url string) bool {
			path, _, _ := strings.Cut(url, "?")
			return path == "/1.0/instances/"+name
		})
}

// insist repeats a write that met another one in progress or whose outcome
// is unknown, until the instance is as wanted.
func (h IncusInstance) insist(ctx context.Context, name string, write func() error, done func(incus.Instance) bool) error {
	for tries := 2; ; tries-- {
		cause := write()
		if !errors.Is(cause, rackwright.ErrConflict) && !errors.Is(cause, rackwright.ErrOutcomeUnknown) && !errors.Is(cause, rackwright.ErrNotFound) {
			return cause
		}
		instance, err := h.findSettled(ctx, name)
		if err == nil && done(instance) {
			return nil
		}
		if err != nil || tries == 0 {
			return cause
		}
	}
}

func (h IncusInstance) start(ctx context.Context, name string) error {
	return h.insist(ctx, name, func() error { return h.Client.Instances.Start(ctx, name) },
		func(instance incus.Instance) bool { return instance.Status == incus.InstanceRunning })
}

func (h IncusInstance) checkRemove(ctx context.Context, existing HostInfo) error {
	instance, err := h.find(ctx, existing.Name)
	if err != nil {
		return err
	}
	return h.checkUnprotected(instance)
}

// checkUnprotected must come before the stop, since the server refuses only the delete.
func (h IncusInstance) checkUnprotected(instance incus.Instance) error {
	if bridgeSwitch(instance.ExpandedConfig["security.protection.delete"]) == "true" {
		return errorf(rackwright.ErrConflict, "%v is protected; unset security.protection.delete on it or its profile first", h.resource(instance.Name))
	}
	return nil
}

func (h IncusInstance) remove(ctx context.Context, run *Run, owner Owner, _ HostInfo) error {
	var instance incus.Instance
	err := run.Check(ctx, "find instance "+owner.Name, func(ctx context.Context) (err error) {
		instance, err = h.findSettled(ctx, owner.Name)
		return err
	})
	if err != nil || instance.Config[incusKeyMark] != owner.Mark {
		return err
	}
	run.Found(h.resource(owner.Name))
	return run.Write(ctx, "delete instance "+owner.Name, func(ctx context.Context) error {
		err := h.destroy(ctx, owner)
		if err == nil {
			run.Removed(h.resource(owner.Name))
		}
		return err
	})
}

// destroy checks the mark again before each attempt to stop and delete.
func (h IncusInstance) destroy(ctx context.Context, owner Owner) error {
	gone := func(instance incus.Instance) bool { return instance.Config[incusKeyMark] != owner.Mark }
	return h.insist(ctx, owner.Name, func() error {
		instance, err := h.find(ctx, owner.Name)
		if err != nil || gone(instance) {
			return err
		}
		if err := h.checkUnprotected(instance); err != nil {
			return err
		}
		if instance.Status != incus.InstanceStopped {
			if err := h.Client.Instances.Stop(ctx, owner.Name, incus.StopOptions{Force: true}); err != nil {
				return err
			}
		}
		return h.Client.Instances.Delete(ctx, owner.Name)
	}, gone)
}
