package openstack

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"github.com/rackwright/rackwright/workflow"
)

// storedGroup is a security group as Neutron lists it.
type storedGroup struct {
	ID          string       `json:"id"`
	Name        string       `json:"name"`
	Description string       `json:"description"`
	Revision    int          `json:"revision_number"`
	Created     time.Time    `json:"created_at"`
	Rules       []storedRule `json:"security_group_rules"`
}

func (g storedGroup) resource() workflow.Resource {
	return workflow.Resource{Kind: "openstack security group", ID: g.ID, Name: g.Name}
}

func (g storedGroup) ingress() []storedRule {
	return slices.DeleteFunc(slices.Clone(g.Rules), func(r storedRule) bool { return r.Direction != string(rules.DirIngress) })
}

// listGroups filters by project, since an admin is shown every project's groups.
func (c *Cloud) listGroups(ctx context.Context) ([]storedGroup, error) {
	project, err := c.ProjectID(ctx)
	if err != nil {
		return nil, err
	}
	return list(ctx, c, call{service: neutron, op: "list security groups", key: "security_groups"},
		func(client *gophercloud.ServiceClient) pagination.Pager {
			return groups.List(client, groups.ListOpts{ProjectID: project})
		},
		func(page pagination.Page) ([]storedGroup, error) {
			var body struct {
				Groups []storedGroup `json:"security_groups"`
			}
			err := page.(groups.SecGroupPage).ExtractInto(&body)
			return body.Groups, err
		})
}

func (c *Cloud) getGroup(ctx context.Context, id string) (storedGroup, error) {
	var body struct {
		Group storedGroup `json:"security_group"`
	}
	err := c.do(ctx, call{service: neutron, op: "get security group " + id, key: "security_group"}, func(client *gophercloud.ServiceClient) error {
		return groups.Get(ctx, client, url.PathEscape(id)).ExtractInto(&body)
	})
	return body.Group, err
}

func (c *Cloud) deleteGroup(ctx context.Context, group storedGroup) error {
	err := c.do(ctx, call{service: neutron, op: "delete security group " + group.Name}, func(client *gophercloud.ServiceClient) error {
		return groups.Delete(ctx, client, group.ID).Err
	})
	return c.deleted(ctx, err, func(ctx context.Context) error {
		_, err := c.getGroup(ctx, group.ID)
		return err
	})
}

func (c *Cloud) deleteRule(ctx context.Context, id string) error {
	err := c.do(ctx, call{service: neutron, op: "delete rule " + id}, func(client *gophercloud.ServiceClient) error {
		return rules.Delete(ctx, client, id).Err
	})
	return c.deleted(ctx, err, func(ctx context.Context) error {
		return c.do(ctx, call{service: neutron, op: "get rule " + id}, func(client *gophercloud.ServiceClient) error {
			return rules.Get(ctx, client, id).Err
		})
	})
}

func (c *Cloud) listPorts(ctx context.Context, filter ports.ListOpts) ([]ports.Port, error) {
	return list(ctx, c, call{service: neutron, op: "list ports", key: "ports"},
		func(client *gophercloud.ServiceClient) pagination.Pager { return ports.List(client, filter) }, ports.ExtractPorts)
}

// membersOf returns the ports in any of the groups.
func (c *Cloud) membersOf(ctx context.Context, of []storedGroup) ([]ports.Port, error) {
	if len(of) == 0 {
		return nil, nil
	}
	var ids []string
	for _, group := range of {
		ids = append(ids, group.ID)
	}
	found, err := c.listPorts(ctx, ports.ListOpts{SecurityGroups: ids})
	// The filter is an extension, which a cloud without it ignores.
	return slices.DeleteFunc(found, func(port ports.Port) bool {
		return !slices.ContainsFunc(port.SecurityGroups, func(id string) bool { return slices.Contains(ids, id) })
	}), err
}

func (c *Cloud) listAddresses(ctx context.Context) ([]floatingips.FloatingIP, error) {
	project, err := c.ProjectID(ctx)
	if err != nil {
		return nil, err
	}
	return list(ctx, c, call{service: neutron, op: "list floating IPs", key: "floatingips"},
		func(client *gophercloud.ServiceClient) pagination.Pager {
			return floatingips.List(client, floatingips.ListOpts{ProjectID: project})
		}, floatingips.ExtractFloatingIPs)
}

func (c *Cloud) getAddress(ctx context.Context, id string) (floatingips.FloatingIP, error) {
	return fetch(ctx, c, call{service: neutron, op: "get floating IP " + id, key: "floatingip"},
		func(client *gophercloud.ServiceClient) (*floatingips.FloatingIP, error) {
			return floatingips.Get(ctx, client, id).Extract()
		})
}

func (c *Cloud) deleteAddress(ctx context.Context, address floatingips.FloatingIP) error {
	err := c.do(ctx, call{service: neutron, op: "release floating IP " + address.FloatingIP}, func(client *gophercloud.ServiceClient) error {
		return floatingips.Delete(ctx, client, address.ID).Err
	})
	return c.deleted(ctx, err, func(ctx context.Context) error {
		_, err := c.getAddress(ctx, address.ID)
		return err
	})
}

func addressResource(address floatingips.FloatingIP) workflow.Resource {
	return workflow.Resource{Kind: "openstack floating IP", ID: address.ID, Name: address.FloatingIP}
}
