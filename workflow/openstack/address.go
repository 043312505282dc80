package openstack

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"

	"github.com/rackwright/rackwright/workflow"
)

func (i *instance) ownsAddress(address floatingips.FloatingIP) bool {
	return parseMark(address.Description) == mark{i.owner, markVersion}
}

func (i *instance) ourAddresses() []floatingips.FloatingIP {
	if !i.ownsAddress(i.address) {
		return i.spare
	}
	return append([]floatingips.FloatingIP{i.address}, i.spare...)
}

// deviceOf returns the id of our server that an address leads to, or "".
func (i *instance) deviceOf(address floatingips.FloatingIP) string {
	for _, port := range i.ports {
		if port.ID == address.PortID {
			return port.DeviceID
		}
	}
	return ""
}

func (i *instance) isAttached(address floatingips.FloatingIP) bool {
	return i.hasServer() && i.deviceOf(address) == i.server.ID
}

func (i *instance) servesOthers(address floatingips.FloatingIP) bool {
	return address.PortID != "" && i.deviceOf(address) == ""
}

// rankAddresses picks the address that the caller gave, or else the best of
// ours, or else one that someone has attached to the server.
func (i *instance) rankAddresses(all []floatingips.FloatingIP) error {
	var ours, attached []floatingips.FloatingIP
	i.address = floatingips.FloatingIP{}
	for _, address := range all {
		given := i.givenAddress.IsValid() && address.FloatingIP == i.givenAddress.String()
		isOurs, err := i.owner.claims(address.Description, given || i.isAttached(address), addressResource(address))
		switch {
		case err != nil:
			return err
		case given:
			i.address = address
		case isOurs:
			ours = append(ours, address)
		case i.isAttached(address):
			attached = append(attached, address)
		}
	}
	booted := i.server.Metadata[metaAddress]
	slices.SortFunc(ours, func(a, b floatingips.FloatingIP) int {
		return cmp.Or(first(a.FloatingIP == booted, b.FloatingIP == booted), first(a.PortID != "", b.PortID != ""),
			a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	switch {
	case !i.wantsAddress, i.givenAddress.IsValid():
	case len(ours) > 0:
		i.address, ours = ours[0], ours[1:]
	case len(attached) > 0:
		i.address, attached = attached[0], attached[1:]
	}
	i.spare = ours
	i.checkAddresses(attached)
	return nil
}

// checkAddresses notes what would take an address from someone, since Neutron
// moves one between ports without complaint.
func (i *instance) checkAddresses(othersAttached []floatingips.FloatingIP) {
	add := func(err error) { i.obstacles = append(i.obstacles, err) }
	switch m := parseMark(i.address.Description); {
	case i.givenAddress.IsValid() && i.address.ID == "":
		add(invalid("", "the project has no floating IP %v; allocate it first, or leave FloatingIP unset", i.givenAddress))
	case m != mark{} && m.owner != i.owner:
		add(conflict("", "%v belongs to %s %s; choose another", addressResource(i.address), m.owner.kind, m.owner.name))
	case i.wantsAddress && !i.isAttached(i.address) && len(othersAttached) > 0:
		add(conflict("", "the server has someone else's %v; detach that first", addressResource(othersAttached[0])))
	}
	if err := i.checkUnused(append([]floatingips.FloatingIP{i.address}, i.spare...)); err != nil {
		add(err)
	}
}

func (i *instance) checkUnused(addresses []floatingips.FloatingIP) error {
	for _, address := range addresses {
		if i.servesOthers(address) {
			return conflict("", "%v is attached to port %s, which is not our server's; detach it first", addressResource(address), address.PortID)
		}
	}
	return nil
}

func (i *instance) allocateAddress(ctx context.Context, run *workflow.Run) (outcome, error) {
	if !i.wantsAddress || i.address.ID != "" {
		return unchanged, nil
	}
	return created, run.Write(ctx, "allocate a floating IP on "+i.external.Name, func(ctx context.Context) error {
		options := floatingips.CreateOpts{FloatingNetworkID: i.external.ID, Description: i.owner.mark()}
		made, err := fetch(ctx, i.cloud, call{service: neutron, op: "allocate a floating IP", key: "floatingip"},
			func(client *gophercloud.ServiceClient) (*floatingips.FloatingIP, error) {
				return floatingips.Create(ctx, client, options).Extract()
			})
		if err == nil {
			i.address = made
			run.Made(addressResource(made), func(ctx context.Context) error { return i.undoAddress(ctx, made) })
		}
		return i.cloud.readBack(ctx, err, func(ctx context.Context) (bool, error) {
			err := i.survey(ctx, run)
			return i.address.ID != "", err
		})
	})
}

func (i *instance) undoAddress(ctx context.Context, made floatingips.FloatingIP) error {
	now, err := i.cloud.getAddress(ctx, made.ID)
	if isGone(err) {
		return nil
	}
	if err := cmp.Or(err, i.checkUnused([]floatingips.FloatingIP{now})); err != nil {
		return err
	}
	return i.cloud.deleteAddress(ctx, made)
}

func (i *instance) releaseAddresses(ctx context.Context, run *workflow.Run, doomed []floatingips.FloatingIP) error {
	for _, address := range doomed {
		if err := run.Write(ctx, "release floating IP "+address.FloatingIP, func(ctx context.Context) error {
			err := i.cloud.deleteAddress(ctx, address)
			if err == nil {
				run.Removed(addressResource(address))
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (i *instance) releaseSpare(ctx context.Context, run *workflow.Run) (outcome, error) {
	if len(i.spare) == 0 {
		return unchanged, nil
	}
	return changed, i.releaseAddresses(ctx, run, i.spare)
}

func (i *instance) attachAddress(ctx context.Context, run *workflow.Run) (outcome, error) {
	if !i.wantsAddress || i.isAttached(i.address) {
		return unchanged, nil
	}
	return changed, run.Write(ctx, "attach the floating IP to server "+i.name, func(ctx context.Context) error {
		// The revision keeps this write from taking the address off a port that got it meanwhile.
		options := floatingips.UpdateOpts{RevisionNumber: &i.address.RevisionNumber}
		if options.PortID, options.FixedIP = i.firstIPv4(); options.PortID == nil {
			return conflict("", "%v has no IPv4 address on its first network for a floating IP to lead to", serverResource(i.server))
		}
		err := i.cloud.do(ctx, call{service: neutron, op: "attach floating IP " + i.address.FloatingIP}, func(client *gophercloud.ServiceClient) error {
			return floatingips.Update(ctx, client, i.address.ID, options).Err
		})
		return i.cloud.readBack(ctx, err, func(ctx context.Context) (bool, error) {
			now, err := i.cloud.getAddress(ctx, i.address.ID)
			return now.PortID == *options.PortID, err
		})
	})
}

func (i *instance) firstIPv4() (portID *string, address string) {
	if own := i.serverPorts(); len(own) > 0 {
		for _, fixed := range own[0].FixedIPs {
			if parsed, err := netip.ParseAddr(fixed.IPAddress); err == nil && parsed.Is4() {
				return &own[0].ID, fixed.IPAddress
			}
		}
	}
	return nil, ""
}
