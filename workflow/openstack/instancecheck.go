package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/workflow"
)

// isLookup reports whether the request only names the server, and so has nothing to compare.
func (i *instance) isLookup() bool { return i.spec.Image == "" }

func (i *instance) flavorName() string {
	name, _ := i.server.Flavor["original_name"].(string)
	return name
}

func (i *instance) imageID() string {
	id, _ := i.server.Image["id"].(string) // empty for a root volume
	return id
}

// hasImage trusts the name that the server was booted by, so that an operator's
// new image under the old name does not call for a new server.
func (i *instance) hasImage() bool {
	booted := i.server.Metadata[metaImage]
	return i.spec.Image == "" || i.spec.Image == booted || booted == "" && i.imageID() == "" ||
		i.imageID() != "" && (i.imageID() == i.spec.Image || i.imageID() == i.image.ID)
}

func (i *instance) hasFlavor() bool {
	return i.spec.Flavor == "" || i.flavorName() == cmp.Or(i.flavor.Name, i.spec.Flavor)
}

// resolve looks up the names that a new server or a comparison needs. It
// returns what is wrong with them apart from a failure to ask.
func (i *instance) resolve(ctx context.Context) (problem, err error) {
	var problems, inSpec input.Problems
	if i.networks, err = i.cloud.listNetworks(ctx); err != nil {
		return nil, err
	}
	if !i.hasServer() && !i.isLookup() || !i.hasImage() {
		if i.image, err = i.cloud.findImage(ctx, i.spec.Image, &inSpec); err != nil {
			return nil, err
		}
	}
	if !i.hasServer() && !i.isLookup() || !i.hasFlavor() {
		if i.flavor, err = i.cloud.findFlavor(ctx, i.spec.Flavor, &inSpec); err != nil {
			return nil, err
		}
	}
	if !i.hasServer() {
		checkFit(i.spec, i.image, i.flavor, &inSpec)
		i.attachTo = i.networks.forServer(i.spec.Networks, &inSpec)
		if err := cmp.Or(i.cloud.checkKeyPair(ctx, i.spec.KeyPair, &inSpec), i.cloud.checkZone(ctx, i.spec.AvailabilityZone, &inSpec)); err != nil {
			return nil, err
		}
	}
	problems.Add("Server", inSpec.Err("", ""))
	if err := i.resolveExternal(ctx, &problems); err != nil {
		return nil, err
	}
	return problems.Err(system, ""), nil
}

func (i *instance) resolveExternal(ctx context.Context, problems *input.Problems) error {
	if !i.wantsAddress || i.isAttached(i.address) {
		return nil
	}
	var err error
	if i.external, err = i.networks.external(cmp.Or(i.externalNetwork, i.address.FloatingNetworkID)); err != nil {
		problems.Add("ExternalNetwork", err)
		return nil
	}
	inside := i.attachTo
	if own := i.serverPorts(); len(own) > 0 {
		inside = i.networks.where(func(n network) bool { return n.ID == own[0].NetworkID })
	}
	if len(inside) == 0 {
		return nil
	}
	unrouted, err := i.cloud.lacksRoute(ctx, i.networks.project, inside[0], i.external.ID)
	if unrouted {
		problems.Addf("Server.Networks", "no router joins %q to %q, so a floating IP could not reach the server; "+
			"add its subnet to a router that has its gateway there", inside[0].Name, i.external.Name)
	}
	return err
}

// differences compares what exists with the fields of the request that are set.
func (i *instance) differences() []workflow.Difference {
	var all []workflow.Difference
	differ := func(is bool, field, have, want string, change workflow.Change) {
		if is {
			all = append(all, workflow.Difference{Field: field, Have: have, Want: want, Change: change})
		}
	}
	const replace = workflow.NeedsReplacement
	if on := i.address.FloatingNetworkID; on != "" && i.externalNetwork != "" {
		differ(on != i.externalNetwork && i.networks.name(on) != i.externalNetwork, "ExternalNetwork", i.networks.name(on), i.externalNetwork, replace)
	}
	if len(i.spare) > 0 && !i.isLookup() {
		differ(!i.wantsAddress, "FloatingIP", i.spare[0].FloatingIP, "", workflow.InPlace)
		differ(i.givenAddress.IsValid() && !i.ownsAddress(i.address), "FloatingIP", i.spare[0].FloatingIP, i.givenAddress.String(), workflow.InPlace)
	}
	if !i.hasServer() {
		return all
	}
	s, spec := i.server, i.spec
	booted := s.Metadata[metaAddress]
	differ(booted != "" && booted != i.address.FloatingIP, "floating IP in the boot configuration", booted, cmp.Or(i.address.FloatingIP, "a new one"), replace)
	differ(!i.hasImage(), "Server.Image", cmp.Or(s.Metadata[metaImage], i.imageID()), spec.Image, replace)
	differ(!i.hasFlavor(), "Server.Flavor", i.flavorName(), spec.Flavor, replace)
	differ(spec.KeyPair != "" && spec.KeyPair != s.KeyName, "Server.KeyPair", s.KeyName, spec.KeyPair, replace)
	differ(spec.ConfigDrive && !s.ConfigDrive && !s.LaunchedAt.IsZero(), "Server.ConfigDrive", "false", "true", replace)
	differ(spec.AvailabilityZone != "" && s.AvailabilityZone != "" && spec.AvailabilityZone != s.AvailabilityZone,
		"Server.AvailabilityZone", s.AvailabilityZone, spec.AvailabilityZone, replace)
	if volume := s.Metadata[metaRootVolume]; !i.isLookup() && s.Metadata[metaImage] != "" {
		differ(cmp.Or(volume, "0") != fmt.Sprint(spec.RootVolumeGiB), "Server.RootVolumeGiB", cmp.Or(volume, "0"), fmt.Sprint(spec.RootVolumeGiB), replace)
	}
	differ(s.Name != i.name, "server name", s.Name, i.name, workflow.InPlace)
	differ(i.isStopped(), "server status", s.Status, statusActive, workflow.InPlace)
	if s.LaunchedAt.IsZero() { // its ports are still being made
		return all
	}
	differ(!i.hasNetworks(), "Server.Networks", i.networkNames(), strings.Join(spec.Networks, ", "), replace)
	if port, found := i.misgroupedPort(); found {
		differ(true, "security groups of the server", i.groupNames(port.SecurityGroups), i.groupNames(i.wantedGroups(port)), workflow.InPlace)
	}
	return all
}

func (i *instance) isStopped() bool {
	return i.server.Status == statusShutoff && i.server.TaskState == ""
}

func (i *instance) hasNetworks() bool {
	own := i.serverPorts()
	return len(i.spec.Networks) == 0 || len(own) == len(i.spec.Networks) && !slices.ContainsFunc(i.spec.Networks, func(network string) bool {
		return !slices.ContainsFunc(own, func(p ports.Port) bool { return i.isOn(p, network) })
	})
}

func (i *instance) networkNames() string {
	var names []string
	for _, port := range i.serverPorts() {
		names = append(names, i.networks.name(port.NetworkID))
	}
	return strings.Join(names, ", ")
}

// wantedGroups returns the sorted ids of the groups that a port should be in.
// An adopted server keeps those that it came with.
func (i *instance) wantedGroups(port ports.Port) []string {
	var ids []string
	for _, reference := range slices.Concat(i.joins, i.spec.SecurityGroups) {
		ids = append(ids, i.groups.id(reference))
	}
	if len(ids) == 0 || i.isLookup() || i.hasServer() && i.server.Metadata[metaImage] == "" {
		ids = append(ids, port.SecurityGroups...)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (i *instance) misgroupedPort() (ports.Port, bool) {
	for _, port := range i.serverPorts() {
		if !slices.Equal(slices.Sorted(slices.Values(port.SecurityGroups)), i.wantedGroups(port)) {
			return port, true
		}
	}
	return ports.Port{}, false
}

func (i *instance) groupNames(ids []string) string {
	var names []string
	for _, id := range ids {
		names = append(names, i.groups.name(id))
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}

// pending says why the server is not working, or "" if it is.
func (i *instance) pending() string {
	switch info := i.info(); {
	case info.ID == "":
		return "the server does not exist"
	case !i.hasServer() && info.Status == statusError:
		return detailOf(serverFault(i.surplus[0], nil)).Message
	case !i.hasServer():
		return "the server is being deleted"
	case info.Status != statusActive:
		return "the server has " + describeStatus(i.server)
	case len(i.surplus) > 0:
		return "the server exists twice"
	case i.wantsAddress && !i.isAttached(i.address):
		return "the server has no floating IP"
	case i.wantsAddress && len(i.spare) > 0:
		return "a second floating IP is allocated"
	}
	return ""
}

func (i *instance) needs() needs {
	n := i.groups.needs()
	if i.wantsAddress && i.address.ID == "" {
		n.addresses++
	}
	if len(i.servers()) == 0 { // else the one to replace makes room
		n = n.plus(i.serverNeeds(1))
	}
	return n
}

func (i *instance) serverNeeds(count int) needs {
	return needs{servers: count, cores: count * i.flavor.VCPUs, memoryMiB: count * i.flavor.RAM, ports: count * len(i.attachTo)}
}

// check returns all that stands in the way of a deployment, apart from
// names and differences. Both surveys and resolve come first.
func (i *instance) check(ctx context.Context) error {
	problems := slices.Concat(i.groups.obstacles, i.obstacles)
	if !i.hasServer() && i.boot != nil {
		_, _, err := i.render(netip.Addr{})
		problems = append(problems, err)
	}
	if i.server.Status == statusError {
		problems = append(problems, serverFault(i.server, nil))
	}
	return together(append(problems, i.cloud.checkQuota(ctx, i.needs()))...)
}

func (i *instance) render(address netip.Addr) (bootData, rackwright.Secret, error) {
	data, err := i.boot(address)
	if err != nil {
		return data, rackwright.Secret{}, err
	}
	rendered, err := data.userData.Render(cloudinit.RenderOptions{Platform: cloudinit.OpenStack})
	return data, rendered, err
}
