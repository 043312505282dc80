package workflow

import (
	"context"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/rancher"
)

// UpdateRKE2Node gives a registered node the request's Labels and Taints, and
// takes off those that only an earlier request named. The host needs only its
// client, so a node from [ParseRKE2NodeID] will do.
//
// Unlike [DeployRKE2Node] with [Options.Update], it never takes or boots a host,
// and other differences, such as a machine retagged in MAAS, do not stop it. If
// Kubernetes has yet to see the node, it waits until the node is Ready.
func UpdateRKE2Node(ctx context.Context, client *rancher.Client, node RKE2Node, options Options) (RKE2NodeResult, error) {
	node.identityOnly = true
	return executeNode(ctx, "update", node, options, func(ctx context.Context, run *Run) (m *member, err error) {
		if err := run.Check(ctx, stepCheck, func(ctx context.Context) error {
			if err := node.validateSettings(); err != nil {
				return err
			}
			if m, err = lookUpMember(ctx, client, node); err != nil {
				return err
			}
			return m.findRegistered(ctx, run)
		}); err != nil {
			return m, err
		}
		return m, m.convergeSettings(ctx, run)
	})
}

func (n RKE2Node) validateSettings() error {
	var problems input.Problems
	problems.Add("", rancher.JoinOptions{Roles: rancher.AllRoles, Labels: n.Labels, Taints: n.Taints}.Validate())
	checkNoMarks(&problems, "Labels", n.Labels)
	return problems.Err("", "")
}

func (m *member) findRegistered(ctx context.Context, run *Run) error {
	if err := m.find(ctx, run); err != nil {
		return err
	}
	if m.machine == nil {
		return errorf(rackwright.ErrNotFound, "cluster %s has no node named %s that is ours and still has its host; deploy it first", m.site.name, m.spec.Name)
	}
	return m.readSettings(ctx, m.site.liveNode)
}

func (m *member) convergeSettings(ctx context.Context, run *Run) error {
	settled := func() bool { return m.settings.known && len(m.settings.differences(m.spec)) == 0 }
	if !settled() && (!m.settings.known || !m.machine.HasNode) {
		if err := m.await(ctx, run, NodeReady); err != nil {
			return err
		}
	}
	if settled() {
		return nil
	}
	return m.updateSettings(ctx, run)
}
