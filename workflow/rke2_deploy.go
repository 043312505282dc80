package workflow

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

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
			err = m.finish(ctx, run, nil)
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

// finish waits for the node, and then applies what differs. If hopeless is not
// nil, its end stops a wait for readiness that cannot succeed.
func (m *member) finish(ctx context.Context, run *Run, hopeless context.Context) error {
	if err := m.await(ctx, run, m.spec.WaitFor, hopeless); err != nil {
		return err
	}
	// A host that an earlier call booted joins as that call asked.
	differences := m.differences()
	if err := run.Accept(differences); err != nil || !anyChange(m.settings.differences(m.spec), InPlace) {
		return err
	}
	if !m.machine.HasNode {
		if err := m.await(ctx, run, NodeReady, hopeless); err != nil {
			return err
		}
	}
	return m.updateSettings(ctx, run)
}

func (m *member) await(ctx context.Context, run *Run, goal NodeGoal, hopeless context.Context) error {
	if m.machine != nil && (goal == NodeRegistered || m.machine.Ready) {
		return nil
	}
	step := "wait for node " + m.spec.Name + " to be Ready"
	if goal == NodeRegistered {
		step = "wait for node " + m.spec.Name + " to register"
	}
	return run.Wait(ctx, step, func(ctx context.Context, progress func(string)) error {
		err := m.whileWatchingHost(ctx, func(ctx context.Context) error {
			return m.waitInRancher(ctx, goal, hopeless, rancher.WaitOptions{Progress: progress})
		})
		if m.machine != nil {
			run.Found(nodeResource(*m.machine))
		}
		if err != nil {
			return err
		}
		if m.machine.Labels[labelDeployment] == run.ID() {
			m.settings = m.joinSettings() // too new to have drifted
			return nil
		}
		return m.readSettings(ctx, m.site.readNode)
	})
}

func (m *member) filter() rancher.MachineFilter {
	return rancher.MachineFilter{Labels: m.marks(m.request.Existing.BootID)}
}

// keepIfRegistered passes a failure on, and bars undoing it unless Rancher
// shows that the host has not registered, whichever step failed.
func (m *member) keepIfRegistered(ctx context.Context, run *Run, failure error) error {
	if failure == nil || !run.mayUndo(ctx, failure) {
		return failure
	}
	machine, err := m.site.client.Machines.Find(ctx, m.site.name, m.ownerFilter())
	if err == nil {
		run.Found(nodeResource(machine))
	}
	if !errors.Is(err, rackwright.ErrNotFound) {
		run.Commit()
	}
	return failure
}

func (m *member) ownerFilter() rancher.MachineFilter {
	return rancher.MachineFilter{Labels: rancher.Labels{labelOwner: m.request.Owner.Mark}}
}

func (m *member) waitInRancher(ctx context.Context, goal NodeGoal, hopeless context.Context, options rancher.WaitOptions) error {
	machines := m.site.client.Machines
	note := func(machine rancher.Machine, err error) error {
		if machine.Name != "" {
			m.machine = &machine
		}
		return err
	}
	if goal == NodeRegistered || hopeless != nil {
		if err := note(machines.WaitRegistered(ctx, m.site.name, m.filter(), options)); err != nil || goal == NodeRegistered || m.machine.Ready {
			return err
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(hopeless, cancel)()
	}
	err := note(machines.WaitReady(ctx, m.site.name, m.filter(), options))
	if err != nil && hopeless != nil && hopeless.Err() != nil {
		return context.Cause(hopeless)
	}
	return err
}

// whileWatchingHost ends wait early if the platform reports failed user data.
func (m *member) whileWatchingHost(ctx context.Context, wait func(context.Context) error) error {
	if m.driver.Watch == nil {
		return wait(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var failure error
	var watcher sync.WaitGroup
	watcher.Go(func() {
		// Any other error only means that the platform cannot tell.
		if err := m.driver.Watch(ctx, m.request.Existing); errors.Is(err, rackwright.ErrFailed) {
			failure = err
			cancel()
		}
	})
	err := wait(ctx)
	cancel()
	if watcher.Wait(); failure != nil {
		return failure
	}
	return err
}
