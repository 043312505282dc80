package openstack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/workflow"
)

// nodeRecord is a NodeRequest as a server's metadata holds it, so that a read
// knows which groups the server should be in.
func nodeRecord(node workflow.NodeRequest) string {
	return fmt.Sprintf("%s/%s/%s/%s/%s", node.ClusterOwner.Mark, node.ClusterOwner.Name, node.Roles, node.Distribution, node.CNI)
}

func parseNodeRecord(text string) *workflow.NodeRequest {
	fields := strings.Split(text, "/")
	if len(fields) < 5 {
		return nil
	}
	roles, err := rancher.ParseRoles(fields[2])
	if err != nil {
		return nil
	}
	return &workflow.NodeRequest{
		ClusterOwner: workflow.Owner{Mark: fields[0], Name: fields[1]},
		Roles:        roles, Distribution: rancher.Distribution(fields[3]), CNI: rancher.CNI(fields[4]),
	}
}

// joinCluster declares the groups of the node's cluster, and those that it joins.
func (i *instance) joinCluster(node workflow.NodeRequest) error {
	cluster := owner{ownerCluster, node.ClusterOwner.Mark}
	// Two Ranchers may each have a cluster of this name.
	prefix := node.ClusterOwner.Name + "-" + digest(cluster.name)[:6]
	options := rancher.PortOptions{Distribution: node.Distribution, CNI: node.CNI}
	if options.CNI.Validate() != nil { // a plugin outside the table needs a group of the caller's
		options.CNI = rancher.NoCNI
	}
	declared, err := ClusterSecurityGroups(prefix, ClusterGroupOptions{Ports: options})
	i.groups.owner, i.groups.declared, i.groups.note = cluster, declared, node.ClusterOwner.Description
	i.joins = nil
	for _, tier := range clusterTiers {
		if node.Roles&tier.members != 0 {
			i.joins = append(i.joins, prefix+tier.suffix)
		}
	}
	return err
}

// clusterOf finds the cluster of a node that has no server to ask, by the note
// in its groups' descriptions. It returns the zero owner if there is none.
func (c *Cloud) clusterOf(ctx context.Context, node workflow.Owner) (owner, error) {
	rest, isNode := strings.CutPrefix(node.Description, "node ")
	name, rancherURL, found := strings.Cut(rest, "/"+node.Name+" of ")
	if !isNode || !found {
		return owner{}, nil
	}
	groups, err := c.listGroups(ctx)
	for _, group := range groups {
		o := parseMark(group.Description).owner
		if o.kind == ownerCluster && group.Description == o.markBefore("cluster "+name+" of "+rancherURL) {
			return o, nil
		}
	}
	return owner{}, err
}

// lockIfUnshared takes the lock of a cluster's groups, and reports whether any
// server but the given one needs them. One that is still building has no port
// yet, so Neutron would not object.
func (s *groupSet) lockIfUnshared(ctx context.Context, exceptServerID string) (unlock func(), shared bool, _ error) {
	if s.owner.kind != ownerCluster { // its workflow holds the lock already
		return func() {}, false, nil
	}
	unlock, err := s.cloud.locks.lock(ctx, s.owner)
	if err != nil {
		return nil, false, err
	}
	if s.cloud.locks.addUsers(s.owner, 0) > 0 {
		return unlock, true, nil
	}
	if shared, err = s.cloud.hasServer(ctx, s.owner.tag(), exceptServerID); err != nil {
		unlock()
	}
	return unlock, shared, err
}

// hasServer reads one short page, so that removing n nodes does not list n² records.
func (c *Cloud) hasServer(ctx context.Context, tag, exceptID string) (found bool, _ error) {
	err := c.do(ctx, call{service: nova, op: "list servers", key: "servers"}, func(client *gophercloud.ServiceClient) error {
		return servers.ListSimple(client, servers.ListOpts{Tags: tag, Limit: 2}).EachPage(ctx, func(_ context.Context, page pagination.Page) (bool, error) {
			listed, err := servers.ExtractServers(page)
			found = slices.ContainsFunc(listed, func(s servers.Server) bool { return s.ID != exceptID })
			return !found, err
		})
	})
	return found, err
}

// releaseIfUnused deletes a cluster's groups once its last server is gone.
func (s *groupSet) releaseIfUnused(ctx context.Context, run *workflow.Run, leavingServerID string) error {
	if run.Options().DryRun {
		return s.planRelease(ctx, run, leavingServerID)
	}
	unlock, shared, err := s.lockIfUnshared(ctx, leavingServerID)
	if err != nil {
		return err
	}
	defer unlock()
	if shared {
		return nil
	}
	return s.release(ctx, run, []string{leavingServerID})
}

// planRelease is releaseIfUnused for a dry run. No server goes in one, so it
// keeps count of those that would have.
func (s *groupSet) planRelease(ctx context.Context, run *workflow.Run, leavingServerID string) error {
	return s.cloud.locks.with(ctx, s.owner, func() error {
		plan := s.cloud.locks.removalPlan(s.owner, run.ID())
		if plan.staying == nil {
			members, err := s.cloud.listServers(ctx, servers.ListOpts{Tags: s.owner.tag()})
			if err != nil {
				return err
			}
			plan.staying = map[string]bool{}
			for _, server := range members {
				plan.staying[server.ID] = true
			}
		}
		delete(plan.staying, leavingServerID)
		plan.leaving = append(plan.leaving, leavingServerID)
		if len(plan.staying) > 0 || plan.released {
			return nil
		}
		plan.released = true
		return s.release(ctx, run, plan.leaving)
	})
}

func (s *groupSet) release(ctx context.Context, run *workflow.Run, leavingServerIDs []string) error {
	if err := s.survey(ctx, run); err != nil {
		return err
	}
	err := s.checkRemovable(ctx, s.ours(), leavingServerIDs)
	if hasCode(err, codeGroupInUse) { // the node is gone all the same
		run.Warn("the cluster's security groups stay: " + err.Error())
		return nil
	} else if err != nil {
		return err
	}
	return s.delete(ctx, run, s.ours())
}

// convergeShared surveys and converges groups that other goroutines want too.
func (s *groupSet) convergeShared(ctx context.Context, run *workflow.Run) error {
	if s.owner.kind != ownerCluster { // there are only references to resolve
		return together(s.survey(ctx, run), together(s.obstacles...))
	}
	// Let a removal that began before this call was counted come to its end.
	if err := s.cloud.locks.with(ctx, s.owner, func() error { return nil }); err != nil {
		return err
	}
	// Most calls find all done, and so share one read and take no turn.
	if err := s.survey(ctx, run); err != nil || len(s.obstacles)+len(s.differences()) == 0 && s.pending() == "" {
		return err
	}
	if run.Options().DryRun && !s.cloud.locks.firstToPlan(s.owner, run.ID()) {
		return nil
	}
	return s.cloud.locks.with(ctx, s.owner, func() error {
		if err := s.survey(ctx, run); err != nil {
			return err
		}
		return s.converge(ctx, run)
	})
}
