package workflow

import (
	"context"
	"errors"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/maas"
)

func (b *maasBoot) deploy(ctx context.Context, m maasHolding) error {
	if err := b.annotate(ctx, m); err != nil {
		return err
	}
	if m.Hostname == b.owner.Mark {
		if err := b.writeOwn(ctx, "name the VM "+b.owner.Name, m, func(ctx context.Context) error {
			_, err := b.client.Machines.Update(ctx, m.SystemID, maas.MachineChange{Hostname: b.owner.Name})
			return b.readBack(ctx, err, func(ctx context.Context) (bool, error) {
				machine, err := b.client.Machines.Get(ctx, m.SystemID)
				return machine.Hostname == b.owner.Name, err
			})
		}); err != nil {
			return err
		}
	}
	if b.prepare != nil {
		if err := b.writeOwn(ctx, "prepare the machine", m, func(ctx context.Context) error { return b.prepare(ctx, b.holds[0].Machine) }); err != nil {
			return err
		}
	}
	if err := b.writeOwn(ctx, "deploy the machine", m, b.sendDeploy); err != nil {
		return err
	}
	b.holds[0].Status, b.attempted = maas.StatusDeploying, true
	return nil
}

// annotate sets every key, since those of an earlier use can outlive a quarantine.
func (b *maasBoot) annotate(ctx context.Context, m maasHolding) error {
	annotations := map[string]string{
		annotationMark: b.owner.Mark, annotationOwner: b.owner.Description, annotationRun: b.run.ID(), annotationDigest: b.request.Digest,
		annotationComposed: "", annotationAdopted: "",
	}
	if m.composed(b.owner) {
		annotations[annotationComposed] = "true"
	}
	err := b.run.Write(ctx, "annotate the machine", func(ctx context.Context) error {
		_, err := b.client.Machines.SetAnnotations(ctx, m.SystemID, annotations)
		return err
	})
	return b.unlessMovedOn(ctx, m, err)
}

// writeOwn checks, right before a write, that m is still Allocated and the
// owner's only machine. An admin key could otherwise act on anyone's.
func (b *maasBoot) writeOwn(ctx context.Context, step string, m maasHolding, write func(context.Context) error) error {
	unchanged := true
	err := b.run.Write(ctx, step, func(ctx context.Context) error {
		if err := b.look(ctx); err != nil {
			return err
		}
		if unchanged = b.holdsOnly(m); !unchanged {
			return nil
		}
		return write(ctx)
	})
	if !unchanged {
		return errLookAgain
	}
	return b.unlessMovedOn(ctx, m, err)
}

func (b *maasBoot) holdsOnly(m maasHolding) bool {
	return b.holdsClaimed() && b.holds[0].SystemID == m.SystemID && b.holds[0].Status == maas.StatusAllocated && (len(b.holds) == 1 || b.holds[1].taken())
}

// unlessMovedOn excuses a refusal that a concurrent run's progress explains.
func (b *maasBoot) unlessMovedOn(ctx context.Context, m maasHolding, err error) error {
	refused := errors.Is(err, rackwright.ErrConflict) || errors.Is(err, rackwright.ErrNotFound) || errors.Is(err, rackwright.ErrForbidden)
	if refused && b.look(ctx) == nil && !b.holdsOnly(m) {
		return errLookAgain
	}
	return err
}

func (b *maasBoot) sendDeploy(ctx context.Context) error {
	systemID := b.holds[0].SystemID
	userData, err := renderForMAAS(b.request, systemID)
	if err != nil {
		return err
	}
	_, err = b.client.Machines.Deploy(ctx, systemID, maas.DeployOptions{
		UserData: userData, Series: b.series, Kernel: b.kernel, AgentName: b.owner.Mark, Comment: "rackwright: " + b.owner.Description,
	})
	return b.readBack(ctx, err, func(ctx context.Context) (bool, error) {
		machine, err := b.client.Machines.Get(ctx, systemID)
		return machine.Status != maas.StatusAllocated, err
	})
}

func (b *maasBoot) awaitDeployed(ctx context.Context, m maasHolding) error {
	b.attempted = true
	if m.PowerType == maas.PowerTypeManual && m.Status == maas.StatusDeploying {
		b.run.Warn("MAAS cannot switch " + m.Hostname + " on: someone must switch it on or restart it, so that it boots from the network")
	}
	err := b.run.Wait(ctx, "wait for the machine to be Deployed", func(ctx context.Context, progress func(string)) error {
		machine, err := b.client.Machines.WaitDeployed(ctx, m.SystemID, maas.WaitOptions{
			Progress: func(pending string) { progress(m.Hostname + ": " + pending) },
		})
		if machine.SystemID != "" {
			b.holds[0].Machine = machine
		}
		return err
	})
	switch {
	case b.run.options.DryRun:
		return nil
	case err == nil:
		return errLookAgain // an allocation that landed late would show by now
	case errors.Is(err, rackwright.ErrConflict) || errors.Is(err, rackwright.ErrNotFound):
		// Someone released it. That is their decision, unless a concurrent run has another.
		if b.look(ctx) == nil && b.holdsClaimed() && b.holds[0].SystemID != m.SystemID {
			return errLookAgain
		}
	}
	return err
}
