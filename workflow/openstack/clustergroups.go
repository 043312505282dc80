package openstack

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/workflow"
)

// ClusterGroupOptions adjusts [ClusterSecurityGroups].
type ClusterGroupOptions struct {
	Ports rancher.PortOptions
	// ClientsFrom may reach ingress and NodePort services. By default only the
	// cluster's own nodes may. No other port is ever opened to these networks.
	ClientsFrom []netip.Prefix
}

// clusterTiers are a cluster's groups. A node joins each whose roles it has one of.
var clusterTiers = []struct {
	suffix  string
	members rancher.Roles
	// portsOf is the role whose ports the group opens, less those of earlier tiers.
	portsOf rancher.Roles
}{
	{"-nodes", rancher.AllRoles, rancher.Worker},
	{"-servers", rancher.Etcd | rancher.ControlPlane, rancher.ControlPlane},
	{"-etcd", rancher.Etcd, rancher.Etcd},
}

// ClusterSecurityGroups turns Rancher's port table into three groups for a
// [Firewall]: prefix+"-nodes" for every node, prefix+"-servers" for nodes with
// the etcd or control plane role, and prefix+"-etcd" for those with etcd. Each
// port admits only the group that needs it.
func ClusterSecurityGroups(prefix string, options ClusterGroupOptions) ([]SecurityGroup, error) {
	var problems input.Problems
	problems.Add("Ports", options.Ports.Validate())
	checkSources("ClientsFrom", options.ClientsFrom, &problems)
	if prefix == "" {
		problems.Addf("prefix", "is empty; use the cluster's name")
	}
	if err := problems.Err(system, "list cluster security groups"); err != nil {
		return nil, err
	}
	var groups []SecurityGroup
	var opened []rancher.Port
	for _, tier := range clusterTiers {
		ports, err := rancher.RequiredPorts(tier.portsOf, options.Ports)
		if err != nil {
			return nil, err
		}
		group := SecurityGroup{Name: prefix + tier.suffix}
		for _, port := range ports {
			if port.Purpose = ""; slices.Contains(opened, port) {
				continue
			}
			opened = append(opened, port)
			rule := ruleFor(port)
			rule.FromGroups = []string{prefix + "-nodes"}
			switch port.From {
			case rancher.FromClients:
				rule.From = options.ClientsFrom
			case rancher.FromServers:
				rule.FromGroups = []string{prefix + "-servers"}
			}
			group.Rules = append(group.Rules, rule)
		}
		groups = append(groups, group)
	}
	return groups, nil
}

// ruleFor returns a rule that has no source yet.
func ruleFor(port rancher.Port) Rule {
	if port.Protocol == rancher.ICMP {
		return Rule{Protocol: Ping}
	}
	return Rule{Protocol: Protocol(port.Protocol), Ports: portRange{port.First, port.Last}.String()}
}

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
	unlock, shared, err := s.lockIfUnshared(ctx, leavingServerID)
	if err != nil {
		return err
	}
	defer unlock()
	if shared {
		return nil
	}
	if err := s.survey(ctx, run); err != nil {
		return err
	}
	err = s.checkRemovable(ctx, s.ours(), []string{leavingServerID})
	if hasCode(err, codeGroupInUse) { // the node is gone all the same
		run.Warn("the cluster's security groups stay: " + err.Error())
		return nil
	} else if err != nil {
		return err
	}
	return s.delete(ctx, run, s.ours())
}
