package workflow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
)

// checkDeploy reads every node and checks the whole cluster.
func (f *fleet) checkDeploy(ctx context.Context) error {
	f.listNodes(ctx)
	if err := f.checkEach(ctx, f.all(), func(ctx context.Context, n *fleetNode) error {
		if n.spec.identityOnly {
			return n.find(ctx, n.run)
		}
		return n.survey(ctx, n.run)
	}); err != nil {
		return err
	}
	problems := []error{f.checkOwnDifferences(), f.checkRoles(), f.checkCapacity(ctx)}
	return errors.Join(append(problems, f.checkEach(ctx, f.all(), f.checkOne))...)
}

func (f *fleet) checkOne(ctx context.Context, n *fleetNode) error {
	switch {
	case n.spec.identityOnly && !f.run.options.Shrink:
		return nil
	case n.spec.identityOnly:
		return n.checkRemoval(ctx, n.run)
	case n.mustReplace():
		return errors.Join(n.checkName(), n.checkRemoval(ctx, n.run), n.checkSuccessor(ctx))
	case n.driver.placeChecks && !n.exists():
		return n.checkNode(n.run)
	}
	return errors.Join(n.checkNode(n.run), n.checkPlatform(ctx, n.run))
}

// checkSuccessor checks what can be known of the next host while the present one still stands.
func (n *fleetNode) checkSuccessor(ctx context.Context) error {
	if n.driver.Check == nil {
		return nil
	}
	return n.driver.Check(ctx, n.run, n.request)
}

// mustReplace reports a node that was asked to be replaced and has not been.
func (n *fleetNode) mustReplace() bool {
	want, host := digest(n.request.Digest).replacement(), n.request.Existing
	if booted := host.Health == Healthy || host.Digest != ""; booted {
		return want != "" && digest(host.Digest).replacement() != want
	}
	return want != "" && len(n.stale) > 0
}

// outgrowsMachine says that the machine which a replacement frees cannot serve again.
func (n *fleetNode) outgrowsMachine() bool {
	return slices.ContainsFunc(n.request.Existing.Differences, func(d Difference) bool { return strings.HasPrefix(d.Field, selectorField) })
}

// differences are the cluster's own.
func (f *fleet) differences() []Difference {
	differences := f.site.differences("Spec")
	for _, n := range f.surplus {
		if n.exists() || len(n.ourMachines()) > 0 {
			differences = append(differences, Difference{Field: "Pools[" + n.pool + "]", Have: "with " + n.spec.Name, Want: "without it", Change: NeedsShrink})
		}
	}
	return differences
}

func (f *fleet) checkOwnDifferences() error {
	if err := f.run.Accept(f.differences()); err != nil {
		return err
	}
	if len(f.site.differences("Spec")) > 0 && !f.site.ours() && !f.adoptsCluster() {
		return errorf(rackwright.ErrConflict, "cluster %s differs from Spec, and is not ours to update; correct Spec, or set Options.Adopt", f.site.name)
	}
	return nil
}

func (f *fleet) adoptsCluster() bool {
	return f.run.options.Adopt && f.spec.Spec != nil && f.site.exists() && f.site.cluster.Spec.Labels[labelOwner] == ""
}

// outsiders lists the cluster's machines that are none of this call's nodes.
func (f *fleet) outsiders() []rancher.Machine {
	if !f.site.exists() {
		return nil
	}
	ours := map[string]bool{}
	for _, n := range f.all() {
		for _, machine := range n.ourMachines() {
			ours[machine.Name] = true
		}
		if n.adopting {
			ours[n.machine.Name] = true
		}
	}
	return slices.DeleteFunc(slices.Collect(f.site.roster.All()), func(machine rancher.Machine) bool { return ours[machine.Name] || machine.Deleting })
}

// roleCounts counts, for each role, the nodes that the cluster will have.
func (f *fleet) roleCounts() map[rancher.Roles]int {
	counts := map[rancher.Roles]int{}
	count := func(roles rancher.Roles) {
		for _, role := range singleRoles {
			if roles.Has(role) {
				counts[role]++
			}
		}
	}
	for _, n := range f.wanted {
		count(n.spec.Roles)
	}
	for _, machine := range f.outsiders() {
		count(machine.Roles)
	}
	return counts
}

var singleRoles = []rancher.Roles{rancher.Etcd, rancher.ControlPlane, rancher.Worker}

func (f *fleet) checkRoles() error {
	counts := f.roleCounts()
	if etcd := counts[rancher.Etcd]; etcd > 0 && etcd%2 == 0 {
		f.run.Warn(fmt.Sprintf("%d etcd nodes survive no more failures than %d would; use an odd number", etcd, etcd-1))
	}
	var missing rancher.Roles
	for _, role := range singleRoles {
		if counts[role] == 0 {
			missing |= role
		}
	}
	if missing == 0 {
		return nil
	}
	return errorf(rackwright.ErrInvalid, "cluster %s would have no %s node, and Rancher installs nothing until it has every role; give that role to a pool", f.site.name, missing)
}

// checkCapacity checks that all missing hosts can be had together, and spreads
// each pool over the zones.
func (f *fleet) checkCapacity(ctx context.Context) error {
	var problems []error
	p := newPlacement()
	for _, pool := range f.spec.Pools {
		p.zones = map[string]int{}
		var missing []*hosting
		for _, n := range f.wanted {
			switch {
			case n.pool != pool.Name:
			case !n.exists() && n.mustBoot(), n.mustReplace() && n.outgrowsMachine():
				missing = append(missing, &n.hosting)
			case n.exists():
				p.zones[n.request.Existing.Zone]++
			}
		}
		var err error
		switch d := pool.Host.driver(); {
		case len(missing) == 0:
		case d.place != nil:
			err = d.place(ctx, p, missing)
		case d.CheckCapacity != nil:
			err = d.CheckCapacity(ctx, len(missing))
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("pool %s: %w", pool.Name, err))
		}
	}
	return errors.Join(problems...)
}
