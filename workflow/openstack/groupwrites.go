package openstack

import (
	"context"
	"fmt"
	"slices"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"

	"github.com/rackwright/rackwright/workflow"
)

func (s *groupSet) converge(ctx context.Context, run *workflow.Run) error {
	return s.cloud.converge(ctx, run, "security groups", s)
}

// reconfirm looks once more at groups that this run created. By now, an earlier
// run's create that was still on its way has landed.
func (s *groupSet) reconfirm(ctx context.Context, run *workflow.Run) error {
	if len(s.fresh) == 0 {
		return nil
	}
	if err := run.Check(ctx, "confirm security groups", func(ctx context.Context) error { return s.survey(ctx, run) }); err != nil {
		return err
	}
	return s.converge(ctx, run)
}

// advance makes all groups before any rule, since rules may name any of them.
func (s *groupSet) advance(ctx context.Context, run *workflow.Run) (outcome, error) {
	if err := together(together(s.obstacles...), run.Accept(s.differences())); err != nil {
		return unchanged, err
	}
	return advanceThrough(ctx, run, s.makeGroups, s.setRules)
}

// setRules deletes twins last, so that the rules which name them are replaced first.
func (s *groupSet) setRules(ctx context.Context, run *workflow.Run) (outcome, error) {
	result := unchanged
	for _, want := range s.declared {
		if gap := s.gap(want); len(gap.missing)+len(gap.unwanted)+len(gap.repeated) > 0 {
			result = changed
			if err := s.closeGap(ctx, run, want, gap); err != nil {
				return result, err
			}
		}
	}
	surplus := append(s.undeclared(), s.twins...)
	if len(surplus) == 0 {
		return result, nil
	}
	if err := s.checkRemovable(ctx, surplus, nil); err != nil {
		return result, err
	}
	return changed, s.delete(ctx, run, surplus)
}

func (s *groupSet) makeGroups(ctx context.Context, run *workflow.Run) (outcome, error) {
	result := unchanged
	for _, want := range s.declared {
		var err error
		if group, exists := s.kept[want.Name]; !exists {
			result = created
			err = run.Write(ctx, "create security group "+want.Name, func(ctx context.Context) error { return s.create(ctx, run, want.Name) })
		} else if parseMark(group.Description) == (mark{}) {
			result = max(result, changed)
			err = run.Write(ctx, "adopt security group "+want.Name, func(ctx context.Context) error { return s.adopt(ctx, run, group) })
		}
		if err != nil {
			return result, err
		}
	}
	return result, nil
}

func (s *groupSet) create(ctx context.Context, run *workflow.Run, name string) error {
	if s.fresh == nil {
		s.fresh = map[string]bool{}
	}
	s.fresh[name] = true
	made, err := fetch(ctx, s.cloud, call{service: neutron, op: "create security group " + name, key: "security_group"},
		func(client *gophercloud.ServiceClient) (*groups.SecGroup, error) {
			return groups.Create(ctx, client, groups.CreateOpts{Name: name, Description: s.owner.markBefore(s.note)}).Extract()
		})
	if err == nil {
		group := storedGroup{ID: made.ID, Name: name}
		s.kept[name] = group
		run.Made(group.resource(), func(ctx context.Context) error { return s.undo(ctx, group) })
	}
	return s.cloud.readBack(ctx, err, func(ctx context.Context) (bool, error) {
		err := s.survey(ctx, run)
		return s.kept[name].ID != "", err
	})
}

func (s *groupSet) undo(ctx context.Context, group storedGroup) error {
	unlock, shared, err := s.lockIfUnshared(ctx, "")
	if err != nil {
		return err
	}
	defer unlock()
	if shared {
		return conflict("", "%v is in use by other nodes", group.resource())
	}
	if s.project, err = s.cloud.listGroups(ctx); err != nil {
		return err
	}
	if err := s.checkRemovable(ctx, []storedGroup{group}, nil); err != nil {
		return err
	}
	return s.cloud.deleteGroup(ctx, group)
}

func (s *groupSet) adopt(ctx context.Context, run *workflow.Run, group storedGroup) error {
	description := s.owner.markBefore(group.Description)
	err := s.cloud.do(ctx, call{service: neutron, op: "mark security group " + group.Name}, func(client *gophercloud.ServiceClient) error {
		return groups.Update(ctx, client, group.ID, groups.UpdateOpts{Description: &description, RevisionNumber: &group.Revision}).Err
	})
	err = s.cloud.readBack(ctx, err, func(ctx context.Context) (bool, error) {
		now, err := s.cloud.getGroup(ctx, group.ID)
		return now.Description == description, err
	})
	if err == nil {
		run.Found(group.resource())
	}
	return err
}

// closeGap adds before it deletes, so that a changed rule never drops traffic
// that both its versions admit.
func (s *groupSet) closeGap(ctx context.Context, run *workflow.Run, want SecurityGroup, gap ruleGap) error {
	if len(gap.missing) > 0 {
		step := fmt.Sprintf("add %s to security group %s", s.summary(gap.missing), want.Name)
		if err := run.Write(ctx, step, func(ctx context.Context) error { return s.addRules(ctx, s.kept[want.Name], gap.missing) }); err != nil {
			return err
		}
	}
	for i, rule := range slices.Concat(gap.unwanted, gap.repeated) {
		what := rule.permit().describe(s.name)
		if i >= len(gap.unwanted) {
			what = "a second " + what
		}
		step := fmt.Sprintf("remove %s from security group %s", what, want.Name)
		if err := run.Write(ctx, step, func(ctx context.Context) error { return s.cloud.deleteRule(ctx, rule.ID) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *groupSet) summary(permits []permit) string {
	const most = 4
	text := permits[0].describe(s.name)
	for _, p := range permits[1:min(len(permits), most)] {
		text += ", " + p.describe(s.name)
	}
	if len(permits) > most {
		text += fmt.Sprintf(" and %d more", len(permits)-most)
	}
	return text
}

func (s *groupSet) addRules(ctx context.Context, group storedGroup, permits []permit) error {
	options := make([]rules.CreateOpts, len(permits))
	for i, p := range permits {
		options[i] = p.createOpts(group.ID, s.owner.mark())
	}
	err := s.cloud.do(ctx, call{service: neutron, op: "add rules to " + group.Name}, func(client *gophercloud.ServiceClient) error {
		return rules.CreateBulk(ctx, client, options).Err
	})
	return s.cloud.readBack(ctx, err, func(ctx context.Context) (bool, error) {
		now, err := s.cloud.getGroup(ctx, group.ID)
		return slices.ContainsFunc(now.ingress(), func(r storedRule) bool { return r.permit() == permits[0] }), err
	})
}

func (s *groupSet) delete(ctx context.Context, run *workflow.Run, doomed []storedGroup) error {
	for _, group := range doomed {
		step := "delete security group " + group.Name
		if containsGroup(s.twins, group.ID) {
			step = "delete a second security group " + group.Name
		}
		if err := run.Write(ctx, step, func(ctx context.Context) error {
			err := s.cloud.deleteGroup(ctx, group)
			if err == nil {
				run.Removed(group.resource())
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}
