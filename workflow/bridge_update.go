package workflow

import (
	"context"
	"errors"
	"maps"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
)

// changeFor returns the edit that removes one member's differences, or the
// shared ones for nil. It applies only to the bridge as it was checked.
func (j *bridgeJob) changeFor(m *bridgeMember) (change incus.Change, needed bool) {
	change = incus.Change{Set: map[string]string{}, IfMatch: j.site.network.ETag}
	if m != nil {
		change.IfMatch = m.view.ETag
	}
	for _, delta := range j.deltas() {
		level := delta.member
		if level != nil && level.target == "" {
			level = nil // without a cluster, one update carries both
		}
		if level != m {
			continue
		}
		if needed = true; delta.want == "" {
			change.Unset = append(change.Unset, delta.key)
		} else {
			change.Set[delta.key] = delta.want
		}
	}
	return change, needed
}

// updateMembers goes first, because a shared update changes every member's ETag.
func (j *bridgeJob) updateMembers(ctx context.Context, run *Run) error {
	for _, m := range j.site.members {
		if change, needed := j.changeFor(m); needed {
			if err := j.update(ctx, run, "update bridge "+j.spec.Name+" on "+m.Name, m.target, change); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *bridgeJob) updateShared(ctx context.Context, run *Run) error {
	change, differs := j.changeFor(nil)
	verb := "update"
	switch {
	case !j.owned():
		verb = "adopt"
	case differs || j.describedOtherwise():
	case j.site.network.Config[incusKeyUnfinished] != "":
		verb = "label"
	default:
		return nil
	}
	maps.Copy(change.Set, j.marks())
	change.Unset, change.Description = append(change.Unset, incusKeyUnfinished, incusKeyUserKeys), &j.spec.Description
	return j.update(ctx, run, verb+" bridge "+j.spec.Name, "", change)
}

func (j *bridgeJob) update(ctx context.Context, run *Run, step, target string, change incus.Change) error {
	return run.Write(ctx, step, func(ctx context.Context) error {
		err := j.client.WithMember(target).Networks.Update(ctx, j.spec.Name, change)
		if err == nil && target == "" {
			run.Found(j.spec.resource())
		}
		if errors.Is(err, rackwright.ErrConflict) {
			return bridgeRaced{err}
		}
		return err
	})
}
