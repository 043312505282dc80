package openstack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rackwright/rackwright/workflow"
)

// ruleGap is how a group's rules stand to the declared ones.
type ruleGap struct {
	missing  []permit
	unwanted []storedRule
	repeated []storedRule
	// unfinished says that the missing rules are work left undone, and not
	// drift. Rules are created all at once, so a crash leaves all or none.
	unfinished bool
}

func (s *groupSet) gap(want SecurityGroup) ruleGap {
	stored := s.kept[want.Name].ingress()
	slices.SortFunc(stored, func(a, b storedRule) int { return cmp.Compare(a.ID, b.ID) })
	gap := ruleGap{unfinished: len(stored) == 0 || s.fresh[want.Name]}
	wanted, seen := want.permits(s.id), map[permit]bool{}
	for _, rule := range stored {
		switch p := rule.permit(); {
		case containsGroup(s.twins, p.group): // goes when the twin does
			gap.unfinished = true
		case !slices.Contains(wanted, p):
			gap.unwanted = append(gap.unwanted, rule)
		case seen[p]:
			gap.repeated = append(gap.repeated, rule)
		default:
			seen[p] = true
		}
	}
	gap.missing = slices.DeleteFunc(wanted, func(p permit) bool { return seen[p] })
	return gap
}

func (s *groupSet) undeclared() []storedGroup {
	return slices.DeleteFunc(s.ours(), func(g storedGroup) bool { return s.declares(g.Name) || containsGroup(s.twins, g.ID) })
}

func (s *groupSet) differences() []workflow.Difference {
	var all []workflow.Difference
	add := func(field, have, want string) {
		all = append(all, workflow.Difference{Field: field, Have: have, Want: want, Change: workflow.InPlace})
	}
	for _, want := range s.declared {
		gap, field := s.gap(want), "rule of security group "+want.Name
		for _, p := range gap.missing {
			if !gap.unfinished {
				add(field, "", p.describe(s.name))
			}
		}
		for _, rule := range gap.unwanted {
			if !s.fresh[want.Name] { // else it came from the cloud's template for new groups
				add(field, rule.permit().describe(s.name), "")
			}
		}
	}
	for _, group := range s.undeclared() {
		add("security group", group.Name, "")
	}
	return all
}

// pending says what a deployment still has to do, or "" if nothing.
func (s *groupSet) pending() string {
	for _, want := range s.declared {
		if _, exists := s.kept[want.Name]; !exists {
			return fmt.Sprintf("security group %s does not exist", want.Name)
		}
		if gap := s.gap(want); len(gap.missing) > 0 || len(gap.repeated) > 0 {
			return fmt.Sprintf("the rules of security group %s are unfinished", want.Name)
		}
	}
	if len(s.twins) > 0 {
		return fmt.Sprintf("security group %s exists twice", s.twins[0].Name)
	}
	return ""
}

func (s *groupSet) needs() needs {
	const egressRules = 2 // which every new group gets
	var n needs
	for _, want := range s.declared {
		if _, exists := s.kept[want.Name]; !exists {
			n.groups, n.rules = n.groups+1, n.rules+egressRules
		}
		n.rules += len(s.gap(want).missing)
	}
	return n
}

// check returns all that stands in the way of converging.
func (s *groupSet) check(ctx context.Context, run *workflow.Run) error {
	if len(s.obstacles) > 0 {
		return together(s.obstacles...)
	}
	if err := run.Accept(s.differences()); err != nil {
		return err
	}
	return s.checkRemovable(ctx, s.undeclared(), nil)
}

// checkRemovable refuses groups that anyone but the given servers depends on.
func (s *groupSet) checkRemovable(ctx context.Context, doomed []storedGroup, serverIDs []string) error {
	members, err := s.cloud.membersOf(ctx, doomed)
	if err != nil {
		return err
	}
	var problems []error
	ours := s.ours()
	for _, group := range doomed {
		var users []string
		for _, port := range members {
			if slices.Contains(port.SecurityGroups, group.ID) && !slices.Contains(serverIDs, port.DeviceID) {
				users = append(users, "port "+port.ID)
			}
		}
		// Neutron would allow this one, and silently delete the other group's rule.
		for _, other := range s.project {
			if !containsGroup(ours, other.ID) && slices.ContainsFunc(other.Rules, func(r storedRule) bool { return r.Group == group.ID }) {
				users = append(users, "a rule of security group "+other.Name)
			}
		}
		if len(users) > 0 {
			problem := conflict("", "%v is still used by %s; detach it there first", group.resource(), strings.Join(users, ", "))
			detailOf(problem).Code = codeGroupInUse
			problems = append(problems, problem)
		}
	}
	return together(problems...)
}
