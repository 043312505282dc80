package openstack

import (
	"cmp"
	"context"
	"regexp"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/workflow"
)

// groupSet is one owner's security groups, as declared and as last surveyed.
type groupSet struct {
	cloud    *Cloud
	owner    owner
	declared []SecurityGroup
	// note follows the mark in a new group's description.
	note string
	// references names existing groups that the owner uses besides those in its rules.
	references []string

	project []storedGroup
	kept    map[string]storedGroup // by name; has no mark yet if it is being adopted
	twins   []storedGroup
	outside map[string]string // the ids of references to other owners' groups
	// obstacles are what stops a deployment, but not a read or a removal.
	obstacles []error
	fresh     map[string]bool // the names of groups that this run has created
}

func (s *groupSet) declares(name string) bool {
	return slices.ContainsFunc(s.declared, func(g SecurityGroup) bool { return g.Name == name })
}

// ours returns every group that has our mark or is about to get it.
func (s *groupSet) ours() []storedGroup {
	all := slices.Clone(s.twins)
	for _, group := range s.kept {
		all = append(all, group)
	}
	slices.SortFunc(all, func(a, b storedGroup) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return all
}

func (s *groupSet) survey(ctx context.Context, run *workflow.Run) error {
	project, err := s.cloud.listGroups(ctx)
	if err != nil {
		return err
	}
	var marked []storedGroup
	for _, group := range project {
		isOurs, err := s.owner.claims(group.Description, s.declares(group.Name) || group.Name == s.owner.name, group.resource())
		if err != nil {
			return err
		}
		if isOurs {
			marked = append(marked, group)
			run.Found(group.resource())
		}
	}
	for _, earlier := range s.ours() {
		if !containsGroup(marked, earlier.ID) {
			run.Removed(earlier.resource())
		}
	}
	s.project, s.obstacles = project, nil
	if err := s.rank(ctx, marked); err != nil {
		return err
	}
	s.checkNames(run.Options().Adopt)
	return s.resolveReferences(ctx)
}

func containsGroup(groups []storedGroup, id string) bool {
	return slices.ContainsFunc(groups, func(g storedGroup) bool { return g.ID == id })
}

// rank keeps one group of each name: one in use, or else with rules, or else the oldest.
func (s *groupSet) rank(ctx context.Context, marked []storedGroup) error {
	count := map[string]int{}
	for _, group := range marked {
		count[group.Name]++
	}
	members, err := s.cloud.membersOf(ctx, slices.DeleteFunc(slices.Clone(marked), func(g storedGroup) bool { return count[g.Name] == 1 }))
	if err != nil {
		return err
	}
	inUse := func(g storedGroup) bool {
		return slices.ContainsFunc(members, func(p ports.Port) bool { return slices.Contains(p.SecurityGroups, g.ID) })
	}
	slices.SortFunc(marked, func(a, b storedGroup) int {
		return cmp.Or(first(inUse(a), inUse(b)), first(len(a.ingress()) > 0, len(b.ingress()) > 0), a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
	})
	s.kept, s.twins = map[string]storedGroup{}, nil
	for _, group := range marked {
		if _, taken := s.kept[group.Name]; taken {
			s.twins = append(s.twins, group)
		} else {
			s.kept[group.Name] = group
		}
	}
	return nil
}

func (s *groupSet) named(name string) []storedGroup {
	return slices.DeleteFunc(slices.Clone(s.project), func(g storedGroup) bool { return g.Name != name })
}

func (s *groupSet) checkNames(adopt bool) {
	for _, want := range s.declared {
		_, exists := s.kept[want.Name]
		switch others := s.named(want.Name); {
		case exists || len(others) == 0:
		case adopt && len(others) > 1:
			s.obstacles = append(s.obstacles, conflict("", "%d security groups are named %q; rename all but the one to adopt", len(others), want.Name))
		case adopt && parseMark(others[0].Description) == mark{}:
			s.kept[want.Name] = others[0]
		default:
			s.obstacles = append(s.obstacles, nameTaken(others[0].resource(), others[0].Description))
		}
	}
}

var uuid = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

func (s *groupSet) resolveReferences(ctx context.Context) error {
	references := slices.Clone(s.references)
	for _, group := range s.declared {
		for _, rule := range group.Rules {
			references = append(references, rule.FromGroups...)
		}
	}
	slices.Sort(references)
	s.outside = map[string]string{}
	for _, reference := range slices.DeleteFunc(slices.Compact(references), s.declares) {
		matches := s.named(reference)
		if len(matches) == 0 && uuid.MatchString(reference) { // it may be shared from another project
			if group, err := s.cloud.getGroup(ctx, reference); err == nil {
				matches = append(matches, group)
			} else if !isGone(err) {
				return err
			}
		}
		if err := s.checkReference(reference, matches); err != nil {
			s.obstacles = append(s.obstacles, err)
		} else {
			s.outside[reference] = matches[0].ID
		}
	}
	return nil
}

func (s *groupSet) checkReference(reference string, matches []storedGroup) error {
	switch {
	case len(matches) > 1:
		return invalid("", "%d security groups are named %q; give the id of one", len(matches), reference)
	case len(matches) == 1 && containsGroup(s.ours(), matches[0].ID):
		return invalid("", "%v is one of this deployment's own; declare it, and refer to it by name", matches[0].resource())
	case len(matches) == 1:
		return nil
	}
	var names []string
	for _, group := range s.project {
		names = append(names, group.Name)
	}
	for _, group := range s.declared {
		names = append(names, group.Name)
	}
	return invalid("", "there is no security group %q%s", reference, input.DidYouMean(reference, names))
}

// id resolves a reference. For a group that does not exist yet it returns the name.
func (s *groupSet) id(reference string) string {
	return cmp.Or(s.outside[reference], s.kept[reference].ID, reference)
}

func (s *groupSet) name(id string) string {
	if i := slices.IndexFunc(s.project, func(g storedGroup) bool { return g.ID == id }); i >= 0 {
		return s.project[i].Name
	}
	return id
}
