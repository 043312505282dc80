package workflow

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
)

// DeployRKE2Node takes or makes a host, boots it with a join script, and waits
// until Rancher shows that very node Ready. Give ctx a deadline: real hardware
// takes ten minutes or more, and the error then says what was still pending.
//
// Concurrent calls on the same clients share their reads and polls. For many
// nodes, [DeployRKE2Cluster] also checks the capacity for all of them first.
func DeployRKE2Node(ctx context.Context, client *rancher.Client, node RKE2Node, options Options) (RKE2NodeResult, error) {
	node.identityOnly = false
	return executeNode(ctx, "deploy", node, options, func(ctx context.Context, run *Run) (m *member, err error) {
		if err := run.Check(ctx, stepCheck, func(ctx context.Context) error {
			m, err = prepareNode(ctx, run, client, node)
			return err
		}); err != nil {
			return m, err
		}
		if missing := m.site.missingRoles() &^ node.Roles; missing != 0 {
			run.Warn(fmt.Sprintf("cluster %s has no %s node yet, and no node becomes Ready until it has every role", node.Cluster, missing))
		}
		if err := m.site.create(ctx, run); err != nil {
			return m, err
		}
		if m.mustBoot() {
			if err := m.site.fetchRegistration(ctx, run); err != nil {
				return m, err
			}
		}
		if err = m.start(ctx, run); err == nil {
			err = m.finish(ctx, run)
		}
		return m, m.keepIfRegistered(ctx, run, err)
	})
}

// executeNode runs a workflow on one node, and reports the node as body left it.
func executeNode(ctx context.Context, verb string, node RKE2Node, options Options, body func(context.Context, *Run) (*member, error)) (RKE2NodeResult, error) {
	result := RKE2NodeResult{ID: node.ID(), Name: node.Name}
	steps, err := Execute(ctx, verb+" RKE2 node "+result.ID, options, func(ctx context.Context, run *Run) error {
		m, err := body(ctx, run)
		if m != nil {
			result = m.outcome(run, err)
		}
		return err
	})
	result.Steps = steps
	return result, err
}

func (m *member) outcome(run *Run, err error) RKE2NodeResult {
	if err != nil || run.options.DryRun {
		return m.result()
	}
	return m.finalResult()
}

func prepareNode(ctx context.Context, run *Run, client *rancher.Client, node RKE2Node) (*member, error) {
	s, err := newSite(client, node.Cluster, node.ClusterSpec)
	if err := errors.Join(err, node.Validate()); err != nil {
		return nil, err
	}
	siteErr := errors.Join(s.preflight(ctx), s.requireMatch())
	m, err := newMember(s, node, run.ID(), "")
	if err != nil {
		return nil, errors.Join(siteErr, err)
	}
	if err := m.survey(ctx, run); err != nil {
		return m, errors.Join(siteErr, err)
	}
	return m, errors.Join(siteErr, m.checkNode(run), m.checkPlatform(ctx, run))
}

// requireMatch never leads to an update: editing one node's label must not
// upgrade its cluster, nor undo someone's upgrade.
func (s *site) requireMatch() error {
	var found []string
	for _, d := range s.differences("ClusterSpec") {
		found = append(found, fmt.Sprintf("%s is %q, not %q", d.Field, d.Have, d.Want))
	}
	if len(found) == 0 {
		return nil
	}
	return errorf(rackwright.ErrConflict, "cluster %s exists and differs from its spec: %s; correct the spec or leave it out, or update the cluster first",
		s.name, strings.Join(found, "; "))
}

// start boots or adopts the host.
func (m *member) start(ctx context.Context, run *Run) error {
	m.bootedEarlier = !m.mustBoot()
	host, err := m.boot(ctx, run)
	if host.Health != "" {
		m.request.Existing, m.unmarked = host, nil
	}
	if err != nil || !m.adopting {
		return err
	}
	return run.Write(ctx, "adopt node "+m.spec.Name, func(ctx context.Context) error {
		if err := m.site.client.Machines.SetLabels(ctx, m.site.name, m.machine.Name, m.marks("")); err != nil {
			return err
		}
		run.Found(nodeResource(*m.machine))
		return nil
	})
}

// finish waits for the node, and then applies what differs.
func (m *member) finish(ctx context.Context, run *Run) error {
	if err := m.await(ctx, run, m.spec.WaitFor); err != nil {
		return err
	}
	// A host that an earlier call booted joins as that call asked.
	differences := m.differences()
	if err := run.Accept(differences); err != nil || !anyChange(m.settings.differences(m.spec), InPlace) {
		return err
	}
	if !m.machine.HasNode {
		if err := m.await(ctx, run, NodeReady); err != nil {
			return err
		}
	}
	return m.updateSettings(ctx, run)
}
