package workflow

import (
	"context"
	"net/netip"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/rancher"
)

// Host is where a machine or node runs: a [MAASMachine], a [MAASVM], an
// [IncusInstance], a [RunningHost], an OpenStack server, or a [CustomHost] for
// any other platform. A host is a template, so a pool can use one many times.
//
// Only this package implements Host, so that it can grow.
type Host interface {
	driver() driver
}

// CustomHost plugs another platform into the workflows. Read, Boot and Remove
// are required. The functions may be called concurrently, for different owners.
type CustomHost struct {
	// Validate checks the template before a deploy, without I/O.
	Validate func() error
	// Read finds the owner's host by its mark, and compares it with the fields
	// of the template that are set. If there is none, the result's Health is
	// [Gone]; otherwise it is [Healthy] once booted and [Incomplete] before.
	Read func(ctx context.Context, owner Owner) (HostInfo, error)
	// Check makes the checks that reading allows, before any write. It is
	// called unless the existing host is already Healthy.
	Check func(ctx context.Context, run *Run, request BootRequest) error
	// Boot makes the host, or finishes the existing one, and waits until it
	// runs. It is called on every deploy, and writes nothing if all is done. It
	// writes through [Run.Write], so that a dry run can call it too, sets the
	// owner's mark in the write that makes the host, and calls [Run.Made]. An
	// error of kind [rackwright.ErrFailed] lets a cluster try another host.
	Boot func(ctx context.Context, run *Run, request BootRequest) (HostInfo, error)
	// Remove removes whatever carries the owner's mark, through [Run.Write], and
	// waits until it is gone. It is called even if Read found nothing, so that it
	// can clear what a failed Boot left.
	Remove func(ctx context.Context, run *Run, owner Owner, existing HostInfo) error

	// Watch blocks until the platform learns that the host's user data failed,
	// or until ctx ends.
	Watch func(ctx context.Context, host HostInfo) error
	// CheckRemove says, before a node is drained, whether Remove would refuse
	// its host.
	CheckRemove func(ctx context.Context, existing HostInfo) error
	// CheckCapacity says whether a pool can have count more hosts.
	CheckCapacity func(ctx context.Context, count int) error
	// FindUnmarked and Adopt serve [Options.Adopt], and come together.
	// FindUnmarked is Read for a host that has no mark but is the one that the
	// template or the owner's name points to. Adopt is the one write that marks
	// it. Boot is not called afterwards.
	FindUnmarked func(ctx context.Context, owner Owner) (HostInfo, error)
	Adopt        func(ctx context.Context, owner Owner, host HostInfo) error
}

// Owner is on whose behalf a host exists.
type Owner struct {
	// Mark identifies the owner, as "rw1-" and 32 hex digits. The digit after
	// "rw" is the version of the format.
	Mark string
	// Name is the machine's or node's name. It is a DNS label.
	Name string
	// Description is the readable form of the mark, on one line.
	Description string
}

// BootRequest is what a host is asked to boot.
type BootRequest struct {
	Owner Owner
	// Existing is what Read found.
	Existing HostInfo
	// UserData returns what to boot with. bootID tells this host from any other
	// that the owner has had, as [Run.ID] does. Store it, and return it from
	// then on as [HostInfo.BootID].
	UserData func(bootID string) (cloudinit.UserData, error)
	// Digest stands for the caller's own user data. Store it, and return it
	// from then on as [HostInfo.Digest]. It has at most 33 hex digits and dots.
	Digest string
	// Node describes the cluster node that the host will be. It is nil for
	// [DeployMachine].
	Node *NodeRequest

	// joinScript is the part of UserData that a host that is already up can run.
	joinScript func(bootID string) (rackwright.Secret, error)
	// preferred is the place that a cluster chose for this host, if any.
	preferred string
}

// NodeRequest is what a platform may need to know of a node, for its firewall.
type NodeRequest struct {
	// ClusterOwner is the same for all nodes of one cluster. Its Name is the cluster's.
	ClusterOwner Owner
	Roles        rancher.Roles
	Distribution rancher.Distribution
	CNI          rancher.CNI
}

// HostInfo describes a host as its platform sees it.
type HostInfo struct {
	// Resource identifies the host. In a dry run its ID may be empty.
	Resource
	Health Health
	// Status is the platform's own word for the host's state.
	Status    string
	Zone      string
	Addresses []netip.Addr
	// Differences lists how the host differs from its template.
	Differences []Difference
	// BootID and Digest are those of the [BootRequest] that the host booted with.
	// They are empty if it has not booted, or was adopted.
	BootID string
	Digest string
	// Failed says that the host is Incomplete because its last boot failed.
	Failed bool
	// ManualPower says that the platform cannot switch the host on or off. After
	// a release, such a machine is still running.
	ManualPower bool
}

// driver is a CustomHost and what only built-in hosts can do.
type driver struct {
	CustomHost
	// alreadyUp says that the host runs no user data, only the join script.
	alreadyUp bool
	// validateLookup checks what a read or a removal needs.
	validateLookup func() error
	// checkUserData is Watch's one-off form.
	checkUserData func(context.Context, HostInfo) error
	// place checks that a pool's missing nodes fit, and chooses where they go.
	place func(context.Context, *placement, []*hosting) error
	// placeChecks says that place does the work of Check for all those nodes.
	placeChecks bool
	// quarantine sets a failed host aside, where Remove would offer it again.
	quarantine func(ctx context.Context, run *Run, owner Owner, reason string) error
}

func (d driver) userDataFailure(ctx context.Context, host HostInfo) error {
	if d.checkUserData == nil {
		return nil
	}
	return d.checkUserData(ctx, host)
}

func (h CustomHost) driver() driver {
	complete := func() error {
		if h.Read == nil || h.Boot == nil || h.Remove == nil {
			return errorf(rackwright.ErrInvalid, "a CustomHost needs Read, Boot and Remove")
		}
		if (h.FindUnmarked == nil) != (h.Adopt == nil) {
			return errorf(rackwright.ErrInvalid, "a CustomHost needs both FindUnmarked and Adopt, or neither")
		}
		return nil
	}
	d := driver{CustomHost: h, validateLookup: complete}
	d.Validate = func() error {
		if err := complete(); err != nil || h.Validate == nil {
			return err
		}
		return h.Validate()
	}
	return d
}
