package openstack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/workflow"
)

// Firewall is a set of security groups that are managed together, and whose
// rules may name each other.
type Firewall struct {
	// Name identifies the set within the project. It appears only in the groups' marks.
	Name   string
	Groups []SecurityGroup
}

// FirewallResult is what a call found or left.
type FirewallResult struct {
	// ID is the firewall's name. See [ParseFirewallID].
	ID string
	// Health is empty after a failure or a dry run.
	Health workflow.Health
	// Pending says why the firewall is Incomplete.
	Pending string
	// Groups is sorted by name.
	Groups      []GroupInfo
	Differences []workflow.Difference
	Steps       []workflow.Step
}

// GroupInfo describes a security group that exists.
type GroupInfo struct {
	ID   string
	Name string
	// Rules holds one entry for each incoming rule that a [Rule] can express.
	Rules []Rule
}

// ParseFirewallID returns the firewall that an ID names, for [ReadFirewall] and
// [RemoveFirewall].
func ParseFirewallID(id string) (Firewall, error) {
	firewall := Firewall{Name: input.Value(id)}
	return firewall, validateName(firewall.Name)
}

func validateName(name string) error {
	var problems input.Problems
	checkName("Name", name, &problems)
	return problems.Err(system, "")
}

// ID returns the ID that the firewall's results have.
func (f Firewall) ID() string { return f.Name }

// Validate reports all that is wrong with the firewall, without I/O.
func (f Firewall) Validate() error {
	var problems input.Problems
	checkName("Name", f.Name, &problems)
	if len(f.Groups) == 0 {
		problems.Addf("Groups", "is empty; to delete every group, call RemoveFirewall")
	}
	for i, group := range f.Groups {
		field := fmt.Sprintf("Groups[%d]", i)
		problems.Add(field, group.Validate())
		if slices.ContainsFunc(f.Groups[:i], func(g SecurityGroup) bool { return g.Name == group.Name }) {
			problems.Addf(field+".Name", "%q is declared twice; merge the rules", group.Name)
		}
	}
	return problems.Err(system, "validate firewall")
}

// DeployFirewall creates the groups and their rules. Rules are compared by what
// they admit, however they are spelt. Adding or removing a rule of a finished
// group, or dropping a group, is an in-place difference.
func DeployFirewall(ctx context.Context, cloud *Cloud, firewall Firewall, options workflow.Options) (FirewallResult, error) {
	set := &groupSet{cloud: cloud, owner: owner{ownerFirewall, firewall.Name}, declared: firewall.Groups}
	result := FirewallResult{ID: firewall.Name}
	var err error
	result.Steps, err = cloud.execute(ctx, "deploy firewall", set.owner, options, firewall.Validate(), func(ctx context.Context, run *workflow.Run) error {
		if err := run.Check(ctx, stepCheck, func(ctx context.Context) error {
			if err := set.survey(ctx, run); err != nil {
				return err
			}
			result.Differences = set.differences()
			return together(set.check(ctx, run), cloud.checkQuota(ctx, set.needs()))
		}); err != nil {
			return err
		}
		return set.converge(ctx, run)
	})
	result.Groups = set.infos()
	if err == nil && !options.DryRun {
		result.Health, result.Differences = workflow.Healthy, nil
	}
	return result, err
}

// ReadFirewall finds the firewall's groups, and compares them with Groups
// unless that is empty.
func ReadFirewall(ctx context.Context, cloud *Cloud, firewall Firewall) (FirewallResult, error) {
	set := &groupSet{cloud: cloud, owner: owner{ownerFirewall, firewall.Name}, declared: firewall.Groups}
	result := FirewallResult{ID: firewall.Name}
	problem := validateName(firewall.Name)
	if len(firewall.Groups) > 0 {
		problem = firewall.Validate()
	}
	if err := cloud.inspect(ctx, problem, set.survey); err != nil {
		return result, err
	}
	if result.Groups = set.infos(); len(result.Groups) > 0 {
		result.Pending = set.pending()
	}
	if len(result.Groups) > 0 && len(firewall.Groups) > 0 {
		result.Differences = set.differences()
	}
	result.Health = healthOf(len(result.Groups) > 0, result.Pending, result.Differences)
	return result, nil
}

// RemoveFirewall deletes every group that has the firewall's mark, and needs
// only Name. It deletes none while a port or another group's rule uses any.
func RemoveFirewall(ctx context.Context, cloud *Cloud, firewall Firewall, options workflow.Options) (FirewallResult, error) {
	set := &groupSet{cloud: cloud, owner: owner{ownerFirewall, firewall.Name}}
	result := FirewallResult{ID: firewall.Name}
	var err error
	result.Steps, err = cloud.execute(ctx, "remove firewall", set.owner, options, validateName(firewall.Name), func(ctx context.Context, run *workflow.Run) error {
		if err := run.Check(ctx, stepCheck, func(ctx context.Context) error {
			if err := set.survey(ctx, run); err != nil {
				return err
			}
			return set.checkRemovable(ctx, set.ours(), nil)
		}); err != nil {
			return err
		}
		return set.delete(ctx, run, set.ours())
	})
	if err == nil && !options.DryRun {
		result.Health = workflow.Gone
	}
	return result, err
}

func (s *groupSet) infos() []GroupInfo {
	var infos []GroupInfo
	for _, group := range s.ours() {
		if containsGroup(s.twins, group.ID) {
			continue
		}
		info := GroupInfo{ID: group.ID, Name: group.Name}
		for _, stored := range group.ingress() {
			if rule, ok := stored.permit().rule(s.name); ok {
				info.Rules = append(info.Rules, rule)
			}
		}
		slices.SortFunc(info.Rules, func(a, b Rule) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		infos = append(infos, info)
	}
	return infos
}
