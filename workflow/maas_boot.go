package workflow

import (
	"context"
	"errors"
	"slices"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
)

// errLookAgain says that someone else, such as a concurrent run of the same
// request, has changed what the owner holds.
var errLookAgain = errors.New("the owner's machines have changed")

// maxBootRounds is several times what a boot takes, even in a race.
const maxBootRounds = 24

// maasBoot takes the owner's machines, whatever state they are in, to exactly
// one that is Deployed.
type maasBoot struct {
	*maasHost
	run     *Run
	request BootRequest
	owner   Owner
	holds   []maasHolding
	// attempted says that this call has started or awaited a deployment, so that
	// a failed one is its own failure and not a leftover to clear.
	attempted bool
}

func (h *maasHost) boot(ctx context.Context, run *Run, request BootRequest) (HostInfo, error) {
	if request.Existing.Health == Healthy {
		return request.Existing, nil
	}
	b := &maasBoot{maasHost: h, run: run, request: request, owner: request.Owner}
	err := b.converge(ctx)
	if run.options.DryRun {
		return request.Existing, err
	}
	if len(b.holds) == 0 || b.holds[0].taken() {
		return HostInfo{Health: Gone}, err
	}
	return h.describe(b.holds[0]), err
}

func (b *maasBoot) converge(ctx context.Context) error {
	if b.request.Existing.Health != Gone {
		if err := b.look(ctx); err != nil {
			return err
		}
	}
	for range maxBootRounds {
		done, err := b.advance(ctx)
		if errors.Is(err, errLookAgain) {
			err = b.look(ctx)
		}
		if done || err != nil {
			return err
		}
	}
	return errorf(rackwright.ErrConflict, "the machine of %s keeps changing; is another program acting on it?", b.owner.Description)
}

// look reads what the owner holds.
func (b *maasBoot) look(ctx context.Context) error {
	held, err := b.heldOrAdopted(ctx, b.owner)
	if err != nil {
		return err
	}
	for _, before := range b.holds {
		if !slices.ContainsFunc(held, func(m maasHolding) bool { return m.SystemID == before.SystemID && !m.taken() }) {
			b.run.Removed(maasResource(before.Machine))
		}
	}
	b.holds = held
	for _, m := range held {
		if !m.taken() {
			b.run.Found(maasResource(m.Machine))
		}
	}
	return nil
}

// advance takes the one step that the holdings call for.
func (b *maasBoot) advance(ctx context.Context) (done bool, err error) {
	if len(b.holds) > 1 && !b.holds[1].taken() {
		return false, b.dropSurplus(ctx)
	}
	if len(b.holds) > 0 && !b.attempted && b.holds[0].failedToCommission() {
		return false, b.drop(ctx, b.holds[0])
	}
	if !b.holdsClaimed() {
		machine, err := b.acquire(ctx, b)
		if err == nil {
			machine.Status = maas.StatusAllocated // so too in a dry run
			b.holds = []maasHolding{{Machine: machine, claimed: true}}
		}
		return false, err
	}
	switch machine := b.holds[0]; machine.Status {
	case maas.StatusAllocated:
		return false, b.deploy(ctx, machine)
	case maas.StatusDeploying:
		return b.run.options.DryRun, b.awaitDeployed(ctx, machine)
	case maas.StatusDeployed:
		return true, nil
	case maas.StatusFailedDeployment:
		if b.attempted {
			return false, b.awaitDeployed(ctx, machine) // for MAAS's reason
		}
		// MAAS deploys a failed machine again only after a release.
		b.request.preferred = machine.SystemID
		return false, b.drop(ctx, machine)
	default:
		return false, errorf(rackwright.ErrConflict, "%v is ours but is %v; set that right in MAAS, or remove it", maasResource(machine.Machine), machine.Status)
	}
}

// made records a machine that this call allocated or composed.
func (b *maasBoot) made(machine maas.Machine) {
	b.run.Made(maasResource(machine), func(ctx context.Context) error {
		return b.discard(ctx, b.run, b.owner, maasHolding{Machine: machine}, true)
	})
}

// allocate takes a machine under the owner's mark, and never a second one
// because a reply was lost.
func (b *maasBoot) allocate(ctx context.Context, step string, selector maas.Selector) (machine maas.Machine, err error) {
	var refusal error
	err = b.run.Write(ctx, step, func(ctx context.Context) error {
		options := maas.AllocateOptions{
			AgentName: b.owner.Mark, Comment: "rackwright: " + b.owner.Description, Prefer: b.request.preferred, Storage: b.storage,
		}
		if machine, err = b.client.Machines.Allocate(ctx, selector, options); err == nil {
			b.made(machine)
			return nil
		}
		if errors.Is(err, rackwright.ErrConflict) {
			refusal = err
		}
		return b.readBack(ctx, err, func(ctx context.Context) (bool, error) {
			if err := b.look(ctx); err != nil || !b.holdsClaimed() {
				return false, err
			}
			refusal = errLookAgain
			return true, nil
		})
	})
	if errors.Is(refusal, rackwright.ErrConflict) {
		// A concurrent run of this request may be taking the only match for us, or
		// hold it as another node's duplicate, which it is about to give back.
		for range readBackPolls {
			if b.pause(ctx) == nil && b.look(ctx) == nil && b.holdsClaimed() {
				return machine, errLookAgain
			}
		}
	}
	if err == nil {
		err = refusal
	}
	return machine, err
}

func (b *maasBoot) holdsClaimed() bool { return len(b.holds) > 0 && b.holds[0].claimed }

func (b *maasBoot) dropSurplus(ctx context.Context) error {
	if !b.holds[0].booted() && !b.run.options.DryRun {
		// A run that saw only its own machine is deploying it now. Let that show.
		if err := errors.Join(b.pause(ctx), b.pause(ctx), b.look(ctx)); err != nil {
			return err
		}
	}
	for _, surplus := range slices.Clone(b.holds[min(1, len(b.holds)):]) {
		if surplus.booted() {
			return errorf(rackwright.ErrConflict, "both %v and %v are deployed for %s; release the one that is not in use, or remove both",
				maasResource(b.holds[0].Machine), maasResource(surplus.Machine), b.owner.Description)
		}
		if surplus.taken() {
			continue
		}
		if err := b.drop(ctx, surplus); err != nil {
			return err
		}
	}
	return nil
}

// drop gives up a machine, unless someone has moved it on since it was read.
func (b *maasBoot) drop(ctx context.Context, m maasHolding) error {
	if err := b.discard(ctx, b.run, b.owner, m, false); err != nil {
		return err
	}
	if b.run.options.DryRun {
		b.holds = slices.DeleteFunc(b.holds, func(other maasHolding) bool { return other.SystemID == m.SystemID })
		return nil
	}
	return errLookAgain
}
