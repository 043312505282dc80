package openstack

import (
	"net/netip"
	"slices"

	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/rancher"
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
