package workflow

import (
	"context"
	"errors"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
)

// RemoveRKE2Node undoes [DeployRKE2Node], but leaves the cluster. It drains and
// deletes the node in Rancher, and then removes the host as [ReleaseMachine]
// does. It succeeds if they are gone already, or the whole cluster is.
//
// Etcd members leave one at a time, and never so that etcd loses its quorum.
// See [Options.AllowLastEtcd] and [Options.SkipDrain].
func RemoveRKE2Node(ctx context.Context, client *rancher.Client, node RKE2Node, options Options) (RKE2NodeResult, error) {
	node.identityOnly = true
	return executeNode(ctx, "remove", node, options, func(ctx context.Context, run *Run) (m *member, err error) {
		if err := run.Check(ctx, stepCheck, func(ctx context.Context) error {
			if m, err = lookUpMember(ctx, client, node); err != nil {
				return err
			}
			if err := m.find(ctx, run); err != nil {
				return err
			}
			return m.checkRemoval(ctx, run)
		}); err != nil {
			return m, err
		}
		return m, m.retire(ctx, run)
	})
}

func lookUpMember(ctx context.Context, client *rancher.Client, node RKE2Node) (*member, error) {
	s, err := newSite(client, node.Cluster, nil)
	if err := errors.Join(err, node.validateLookup()); err != nil {
		return nil, err
	}
	if err := s.read(ctx); err != nil {
		return nil, err
	}
	return newMember(s, node, "", "")
}

func (m *member) checkRemoval(ctx context.Context, run *Run) error {
	problems := []error{m.checkHostRemoval(ctx, run)}
	if len(m.foreign) > 0 && m.machine == nil && m.hostIsAdopted() {
		problems = append(problems, errorf(rackwright.ErrConflict,
			"the host of node %s is adopted but the node is not, so it would not be drained; deploy once more with Options.Adopt", m.spec.Name))
	} else if len(m.foreign) > 0 {
		run.Warn("the node named " + m.spec.Name + " (machine " + m.foreign[0].Name + ") is not ours, and stays")
	}
	for _, machine := range m.ourMachines() {
		problems = append(problems, m.site.roster.CheckRemove(machine.Name, m.removeOptions(run, machine)))
	}
	return errors.Join(problems...)
}

func (m *member) checkHostRemoval(ctx context.Context, run *Run) error {
	if !m.exists() && len(m.stale) > 0 && m.stale[0].Ready {
		run.Warn("node " + m.spec.Name + " is Ready, but Host finds no host of it; if it runs on another platform, that host stays")
	}
	return m.checkRemove(ctx)
}

func (m *member) removeOptions(run *Run, machine rancher.Machine) rancher.RemoveOptions {
	// Pods on a host that no longer runs never finish leaving.
	dead := !m.exists() && !machine.Ready && machine.HasNode
	return rancher.RemoveOptions{UID: machine.UID, SkipDrain: run.options.SkipDrain || dead, AllowLastEtcd: run.options.AllowLastEtcd}
}

// retire removes the node from Rancher, and only then its host.
func (m *member) retire(ctx context.Context, run *Run) error {
	mayStillRegister := m.exists() && m.machine == nil && m.site.exists()
	for _, machine := range m.ourMachines() {
		if err := m.removeMachine(ctx, run, machine, m.removeOptions(run, machine)); err != nil {
			return err
		}
	}
	if !run.options.DryRun {
		m.machine, m.stale, m.settings = nil, nil, nodeSettings{}
	}
	if err := m.remove(ctx, run); err != nil || !mayStillRegister || run.options.DryRun {
		return err
	}
	for machine, err := range m.site.client.Machines.List(ctx, m.site.name, m.ownerFilter()) {
		if errors.Is(err, rackwright.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		run.Found(nodeResource(machine))
		late := rancher.RemoveOptions{UID: machine.UID, SkipDrain: true, AllowLastEtcd: run.options.AllowLastEtcd || !machine.HasNode}
		if err := m.removeMachine(ctx, run, machine, late); err != nil {
			return err
		}
	}
	return nil
}

func (m *member) removeMachine(ctx context.Context, run *Run, machine rancher.Machine, options rancher.RemoveOptions) error {
	machines, step := m.site.client.Machines, "drain and delete node "+m.spec.Name
	if options.SkipDrain {
		step = "delete node " + m.spec.Name
	}
	options.Progress = run.waiting(step)
	return run.writeAndWait(ctx, step, func(ctx context.Context) error {
		// Etcd members take turns anyway. The others start under the limit on writes.
		if run.writeSlots != nil && !machine.Roles.Has(rancher.Etcd) {
			err := run.inWriteSlot(ctx, func(ctx context.Context) error {
				return machines.Delete(ctx, m.site.name, machine.Name, rancher.DeleteMachineOptions{UID: options.UID, SkipDrain: options.SkipDrain})
			})
			if err != nil && !errors.Is(err, rackwright.ErrNotFound) {
				return err
			}
			options.SkipDrain = false // already asked for
		}
		err := machines.Remove(ctx, m.site.name, machine.Name, options)
		if err == nil {
			run.Removed(nodeResource(machine))
		}
		return err
	})
}
