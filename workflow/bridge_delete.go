package workflow

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
)

func (j *bridgeJob) delete(ctx context.Context, run *Run) error {
	return j.converge(ctx, run, j.checkDelete, func(ctx context.Context, run *Run) error {
		if !j.site.exists() {
			return nil
		}
		return run.Write(ctx, "delete bridge "+j.spec.Name, func(ctx context.Context) error {
			err := j.remove(ctx)
			if err == nil {
				run.Removed(j.spec.resource())
			}
			return err
		})
	})
}

func (j *bridgeJob) checkDelete(ctx context.Context, run *Run) error {
	if err := j.inspect(ctx, run); err != nil || !j.site.exists() {
		return err
	}
	var inUse error
	if users := j.site.network.UsedBy; len(users) > 0 {
		const most = 10
		listed := strings.ReplaceAll(strings.Join(users[:min(len(users), most)], ", "), "/1.0/", "")
		inUse = errorf(rackwright.ErrConflict, "the bridge is in use by %s (%d in all); remove their NICs first", listed, len(users))
	}
	return incusJoin(j.checkMayDelete(run.options), inUse, j.site.checkMembers())
}

func (j *bridgeJob) checkMayDelete(options Options) error {
	switch n := j.site.network; {
	case n.Type != "bridge":
		return errorf(rackwright.ErrConflict, "network %s is of type %s, not a bridge, so it is left alone", n.Name, n.Type)
	case j.owned():
		return nil
	case !j.unmarked():
		return j.notOurs("delete it from that scope")
	case options.Adopt || n.Status == incus.Pending && options.DeletePending:
		return nil
	case n.Status == incus.Pending:
		return j.notOurs("a Pending bridge cannot carry one, so set Options.DeletePending if it is yours")
	}
	return j.notOurs("set Options.Adopt to delete it all the same")
}

// remove relies on the client, which spares members that lack a definition.
func (j *bridgeJob) remove(ctx context.Context) error {
	err := j.client.Networks.Delete(ctx, j.spec.Name)
	if err != nil && !errors.Is(err, rackwright.ErrNotFound) {
		return err
	}
	j.site = nil
	return nil
}

// undo deletes the bridge only if all of it is still this call's own work.
func (j *bridgeJob) undo(ctx context.Context, runID string) error {
	unlock, err := j.client.Networks.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	network, err := bridgeGet(ctx, j.client, j.spec.Name)
	if err != nil || !network.Managed {
		return err
	}
	onlyOurDefinitions := network.Status == incus.Pending && slices.Equal(network.Locations, j.defined)
	if network.Config[incusKeyRun] != runID && !onlyOurDefinitions {
		return errorf(rackwright.ErrConflict, "another caller has taken up the bridge, so it stays")
	}
	return j.remove(ctx)
}
