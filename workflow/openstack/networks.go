package openstack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"github.com/rackwright/rackwright/internal/input"
)

type network struct {
	ID           string   `json:"id"`
	Name         string   `json:"name"`
	ProjectID    string   `json:"project_id"`
	Shared       bool     `json:"shared"`
	External     bool     `json:"router:external"`
	Subnets      []string `json:"subnets"`
	PortSecurity *bool    `json:"port_security_enabled"`
}

func (n network) identify() (id, name string) { return n.ID, n.Name }

// networkList is the networks that a project can see.
type networkList struct {
	project string
	all     []network
}

func (c *Cloud) listNetworks(ctx context.Context) (networkList, error) {
	project, err := c.ProjectID(ctx)
	if err != nil {
		return networkList{}, err
	}
	all, err := list(ctx, c, call{service: neutron, op: "list networks", key: "networks"},
		func(client *gophercloud.ServiceClient) pagination.Pager { return networks.List(client, nil) },
		func(page pagination.Page) ([]network, error) {
			var body struct {
				Networks []network `json:"networks"`
			}
			err := page.(networks.NetworkPage).ExtractInto(&body)
			return body.Networks, err
		})
	// An admin is also shown other projects' private networks.
	all = slices.DeleteFunc(all, func(n network) bool { return n.ProjectID != project && !n.Shared && !n.External })
	return networkList{project, all}, err
}

func (l networkList) where(keep func(network) bool) []network {
	return slices.DeleteFunc(slices.Clone(l.all), func(n network) bool { return !keep(n) })
}

func (l networkList) name(id string) string {
	if found, err := pick("network", id, l.all, network.identify); err == nil && found.Name != "" {
		return found.Name
	}
	return id
}

func (l networkList) takesServers(n network) bool { return n.Shared || n.ProjectID == l.project }

// forServer resolves ServerSpec.Networks.
func (l networkList) forServer(references []string, problems *input.Problems) []network {
	if len(references) == 0 {
		only, err := theOnly("network", l.where(l.takesServers))
		if problems.Add("Networks", err); err != nil {
			return nil
		}
		references = []string{only.ID}
	}
	var found []network
	for _, reference := range references {
		n, err := pick("network", reference, l.all, network.identify)
		switch {
		case err != nil:
			problems.Add("Networks", err)
		case !l.takesServers(n):
			problems.Addf("Networks", "%q only gives floating IPs; name one of the project's networks here", n.Name)
		case len(n.Subnets) == 0:
			problems.Addf("Networks", "%q has no subnet; create one", n.Name)
		case n.PortSecurity != nil && !*n.PortSecurity:
			problems.Addf("Networks", "%q has port security turned off, so no security group would apply; choose another", n.Name)
		default:
			found = append(found, n)
		}
	}
	if len(found) < len(references) {
		return nil
	}
	return found
}

// external resolves the network that floating IPs come from.
func (l networkList) external(reference string) (network, error) {
	candidates := l.where(func(n network) bool { return n.External })
	if reference == "" {
		return theOnly("external network", candidates)
	}
	return pick("external network", reference, candidates, network.identify)
}

func theOnly(kind string, candidates []network) (network, error) {
	var names []string
	for _, n := range candidates {
		names = append(names, n.Name)
	}
	switch len(candidates) {
	case 0:
		return network{}, fmt.Errorf("the project can use no %s; ask the cloud's operator for one", kind)
	case 1:
		return candidates[0], nil
	}
	return network{}, fmt.Errorf("is empty, and the project has several to choose from: %s", someOf(names))
}

// lacksRoute reports whether it is certain that no router joins the two
// networks. Only a network's owner sees all its ports, and a router may be
// another project's; in those cases attaching the address gives the answer.
func (c *Cloud) lacksRoute(ctx context.Context, project string, inside network, externalID string) (bool, error) {
	if inside.ProjectID != project {
		return false, nil
	}
	// A router's port is owned by one of these, according to how the router is run.
	for _, deviceOwner := range strings.Fields("network:router_interface network:ha_router_replicated_interface network:router_interface_distributed") {
		interfaces, err := c.listPorts(ctx, ports.ListOpts{NetworkID: inside.ID, DeviceOwner: deviceOwner})
		if err != nil {
			return false, err
		}
		for _, port := range interfaces {
			router, err := fetch(ctx, c, call{service: neutron, op: "get router " + port.DeviceID, key: "router"},
				func(client *gophercloud.ServiceClient) (*routers.Router, error) {
					return routers.Get(ctx, client, port.DeviceID).Extract()
				})
			if isWithheld(err) {
				return false, nil
			}
			if err != nil || router.GatewayInfo.NetworkID == externalID {
				return false, err
			}
		}
	}
	return true, nil
}
