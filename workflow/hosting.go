package workflow

import (
	"context"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// hosting is one owner's use of a host: the half that machines and nodes share.
type hosting struct {
	driver  driver
	request BootRequest
	// unmarked is the host that this call will adopt, if any.
	unmarked *HostInfo
}

func checkHost(problems *input.Problems, field string, host Host) {
	if host == nil {
		problems.Addf(field, "is required; set it to a host such as workflow.MAASMachine")
		return
	}
	problems.Add(field, host.driver().Validate())
}

// checkHostForLookup is checkHost for a read or a removal, which needs only the
// host's client.
func checkHostForLookup(problems *input.Problems, field string, host Host) {
	if host == nil {
		problems.Addf(field, "is required; its client is enough")
	} else if validate := host.driver().validateLookup; validate != nil {
		problems.Add(field, validate())
	}
}

// read finds the owner's host, and compares its user data unless the request
// has no digest.
func (h *hosting) read(ctx context.Context) error {
	info, err := h.driver.Read(ctx, h.request.Owner)
	if err != nil {
		return err
	}
	if info.Health == "" {
		return errorf(rackwright.ErrInvalid, "the host's Read returned no Health; it must say Gone, Incomplete or Healthy")
	}
	have, want := digest(info.Digest).userData(), digest(h.request.Digest).userData()
	if have != "" && want != "" && have != want {
		info.Differences = append(info.Differences, Difference{
			Field: "UserData", Have: "digest " + have, Want: "digest " + want, Change: NeedsReplacement,
		})
	}
	h.request.Existing = info
	return nil
}

// inspect is read for a call that writes.
func (h *hosting) inspect(ctx context.Context, run *Run) error {
	if err := h.read(ctx); err != nil {
		return err
	}
	if h.exists() {
		run.Found(h.request.Existing.Resource)
	}
	return nil
}

func (h *hosting) exists() bool {
	health := h.request.Existing.Health
	return health != Gone && health != ""
}

// lookForUnmarked picks the host to adopt, if the caller asked for that.
func (h *hosting) lookForUnmarked(ctx context.Context, run *Run) error {
	if h.exists() || !run.options.Adopt || h.driver.FindUnmarked == nil {
		return nil
	}
	info, err := h.driver.FindUnmarked(ctx, h.request.Owner)
	if err != nil {
		return err
	}
	if info.Health == Gone { // perhaps because an earlier call's adoption has just landed
		return h.inspect(ctx, run)
	}
	h.unmarked = &info
	return nil
}

func (h *hosting) differences() []Difference {
	if h.unmarked != nil {
		return h.unmarked.Differences
	}
	return h.request.Existing.Differences
}

// mustBoot reports whether there is still something for the platform to do.
func (h *hosting) mustBoot() bool { return h.unmarked == nil && h.request.Existing.Health != Healthy }

func (h *hosting) checkPlatform(ctx context.Context, run *Run) error {
	if !h.mustBoot() || h.driver.Check == nil {
		return nil
	}
	return h.driver.Check(ctx, run, h.request)
}

func (h *hosting) boot(ctx context.Context, run *Run) (HostInfo, error) {
	if h.unmarked == nil {
		return h.driver.Boot(ctx, run, h.request)
	}
	err := run.Write(ctx, "adopt "+h.unmarked.String(), func(ctx context.Context) error {
		return h.driver.Adopt(ctx, h.request.Owner, *h.unmarked)
	})
	if err == nil {
		run.Found(h.unmarked.Resource)
	}
	return *h.unmarked, err
}

func (h *hosting) checkRemove(ctx context.Context) error {
	if !h.exists() || h.driver.CheckRemove == nil {
		return nil
	}
	return h.driver.CheckRemove(ctx, h.request.Existing)
}

func (h *hosting) remove(ctx context.Context, run *Run) error {
	if err := h.driver.Remove(ctx, run, h.request.Owner, h.request.Existing); err != nil {
		return err
	}
	if host := &h.request.Existing; !run.options.DryRun {
		run.Removed(host.Resource)
		*host = HostInfo{Resource: host.Resource, Health: Gone, ManualPower: host.ManualPower}
	}
	return nil
}

func healthOf(complete bool, differences []Difference) Health {
	switch {
	case len(differences) > 0:
		return Drifted
	case complete:
		return Healthy
	}
	return Incomplete
}
