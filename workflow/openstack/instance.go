package openstack

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/workflow"
)

// instance is one owner's server and floating IP: the part that a Rancher
// server and a host share.
type instance struct {
	cloud *Cloud
	owner owner
	name  string
	spec  ServerSpec
	// groups also resolves spec.SecurityGroups. joins names those of its own that the server is in.
	groups *groupSet
	joins  []string

	wantsAddress    bool
	externalNetwork string
	givenAddress    netip.Addr
	mayAdopt        bool
	// boot gives what a new server starts with. The address is unset if it
	// wants none, and in the check before the first write.
	boot func(address netip.Addr) (bootData, error)

	// The latest survey. server has no ID if there is none, and no mark while it awaits adoption.
	server    servers.Server
	surplus   []servers.Server // ours, but dead or twins
	ports     []ports.Port     // of all those
	address   floatingips.FloatingIP
	spare     []floatingips.FloatingIP // ours, but not the one to use
	obstacles []error

	// What the names in the request stand for, as far as they were needed.
	networks networkList
	attachTo []network
	external network
	image    images.Image
	flavor   flavors.Flavor

	booted  bool // by this run
	secrets []string
}

type bootData struct {
	userData cloudinit.UserData
	metadata map[string]string
	// secrets are the parts of userData that are too short to be known by their context.
	secrets []string
}

func newInstance(cloud *Cloud, o owner, name string, spec ServerSpec) *instance {
	spec = spec.cleaned()
	return &instance{cloud: cloud, owner: o, name: name, spec: spec, groups: &groupSet{cloud: cloud, owner: o, references: spec.SecurityGroups}}
}

func (i *instance) hasServer() bool { return i.server.ID != "" }

func (i *instance) awaitsAdoption() bool { return i.hasServer() && i.server.Metadata[markKey] == "" }

func (i *instance) servers() []servers.Server {
	if !i.hasServer() {
		return i.surplus
	}
	return append([]servers.Server{i.server}, i.surplus...)
}

func (i *instance) serverIDs() []string {
	var ids []string
	for _, server := range i.servers() {
		ids = append(ids, server.ID)
	}
	return ids
}

func (i *instance) resources() []workflow.Resource {
	var all []workflow.Resource
	for _, address := range i.ourAddresses() {
		all = append(all, addressResource(address))
	}
	for _, server := range i.servers() {
		if server.Metadata[markKey] != "" {
			all = append(all, serverResource(server))
		}
	}
	return all
}

// survey looks twice before it believes that an address serves someone else. Our
// own port may have gone between the reads of the addresses and of the ports.
func (i *instance) survey(ctx context.Context, run *workflow.Run) error {
	if err := i.surveyOnce(ctx, run); err != nil || !i.servesOthers(i.address) && !slices.ContainsFunc(i.spare, i.servesOthers) {
		return err
	}
	return i.surveyOnce(ctx, run)
}

func (i *instance) surveyOnce(ctx context.Context, run *workflow.Run) error {
	before := i.resources()
	i.obstacles = nil
	found, err := i.findServers(ctx)
	if err != nil {
		return err
	}
	for _, server := range found {
		if server.Metadata[markKey] != "" {
			run.Found(serverResource(server)) // now, in case a later read fails
		}
	}
	addresses, err := i.cloud.listAddresses(ctx)
	if err != nil {
		return err
	}
	i.ports = nil
	for n, server := range found {
		if server.Status == statusError { // a list has no fault for a server that was never scheduled
			found[n].Fault = i.cloud.lookAtServer(ctx, server.ID).server.Fault
		}
		attached, err := i.cloud.listPorts(ctx, ports.ListOpts{DeviceID: server.ID})
		if err != nil {
			return err
		}
		i.ports = append(i.ports, attached...)
	}
	i.rankServers(found, addresses)
	if err := i.checkCopies(); err != nil {
		i.obstacles = append(i.obstacles, err)
	}
	if err := i.rankAddresses(addresses); err != nil {
		return err
	}
	now := i.resources()
	for _, resource := range before {
		if !slices.Contains(now, resource) {
			run.Removed(resource)
		}
	}
	for _, resource := range now {
		run.Found(resource)
	}
	return nil
}

// findServers returns ours, or else the one to adopt.
func (i *instance) findServers(ctx context.Context) ([]servers.Server, error) {
	tagged, err := i.cloud.listServers(ctx, servers.ListOpts{Tags: i.owner.tag()})
	if err != nil {
		return nil, err
	}
	if ours, err := i.marked(tagged); err != nil || len(ours) > 0 {
		return ours, err
	}
	named, err := i.cloud.serversNamed(ctx, i.name)
	if err != nil {
		return nil, err
	}
	if ours, err := i.marked(named); err != nil || len(ours) > 0 { // someone has cleared the tags
		return ours, err
	}
	// Nodes of different clusters may well share a name, so other marks are no obstacle.
	unmarked := slices.DeleteFunc(named, func(s servers.Server) bool { return s.Metadata[markKey] != "" || s.TaskState == "deleting" })
	switch {
	case len(unmarked) == 0:
	case !i.mayAdopt:
		i.obstacles = append(i.obstacles, nameTaken(serverResource(unmarked[0]), ""))
	case len(unmarked) > 1:
		i.obstacles = append(i.obstacles, conflict("", "%d servers are named %q; rename all but the one to adopt", len(unmarked), i.name))
	case isDead(unmarked[0]):
		i.obstacles = append(i.obstacles, conflict("", "%v never started; delete it instead of adopting it", serverResource(unmarked[0])))
	default:
		return unmarked, nil
	}
	return nil, nil
}

func (i *instance) marked(candidates []servers.Server) ([]servers.Server, error) {
	var ours []servers.Server
	for _, server := range candidates {
		isOurs, err := i.owner.claims(server.Metadata[markKey], true, serverResource(server))
		if err != nil {
			return nil, err
		}
		if isOurs {
			ours = append(ours, server)
		}
	}
	return ours, nil
}

// rankServers keeps a living server: one with a floating IP, or else the oldest.
func (i *instance) rankServers(found []servers.Server, addresses []floatingips.FloatingIP) {
	reachable := func(s servers.Server) bool {
		return slices.ContainsFunc(addresses, func(a floatingips.FloatingIP) bool { return i.deviceOf(a) == s.ID })
	}
	slices.SortFunc(found, func(a, b servers.Server) int {
		return cmp.Or(first(!isDead(a), !isDead(b)), first(reachable(a), reachable(b)), a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
	})
	i.server, i.surplus = servers.Server{}, found
	// An earlier run's failed server is replaced. This run's is its result.
	if len(found) > 0 && (!isDead(found[0]) || i.booted && found[0].TaskState != "deleting") {
		i.server, i.surplus = found[0], found[1:]
	}
}

// checkCopies refuses a second living server that no doubled request explains,
// such as one restored from a backup with its metadata. It may hold data.
func (i *instance) checkCopies() error {
	const twinWindow = time.Hour
	for _, other := range i.surplus {
		if !isDead(other) && (other.Name != i.server.Name || other.Created.Sub(i.server.Created).Abs() > twinWindow) {
			return conflict("", "%v and %v have the same mark; delete one, or remove its %q metadata", serverResource(i.server), serverResource(other), markKey)
		}
	}
	return nil
}

// checkRemovable returns what would make a removal harm someone else.
func (i *instance) checkRemovable() error {
	return together(i.checkCopies(), i.checkUnused(i.ourAddresses()))
}

// serverPorts returns the kept server's ports, the first network's first.
func (i *instance) serverPorts() []ports.Port {
	own := slices.DeleteFunc(slices.Clone(i.ports), func(p ports.Port) bool { return p.DeviceID != i.server.ID })
	isFirst := func(p ports.Port) bool { return len(i.spec.Networks) > 0 && i.isOn(p, i.spec.Networks[0]) }
	slices.SortFunc(own, func(a, b ports.Port) int {
		return cmp.Or(first(isFirst(a), isFirst(b)), a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return own
}

func (i *instance) isOn(port ports.Port, network string) bool {
	return port.NetworkID == network || i.networks.name(port.NetworkID) == network
}

func (i *instance) floatingIP() netip.Addr {
	address, _ := netip.ParseAddr(i.address.FloatingIP) // unset if there is none
	return address
}

// info describes the server. Its floating IP comes first among the addresses.
func (i *instance) info() workflow.HostInfo {
	server := i.server
	if !i.hasServer() && len(i.surplus) > 0 {
		server = i.surplus[0]
	}
	server.Name = cmp.Or(server.Name, i.name)
	info := workflow.HostInfo{Resource: serverResource(server), Status: server.Status, Zone: server.AvailabilityZone}
	info.BootID, info.Digest = i.server.Metadata[metaBootID], i.server.Metadata[metaDigest]
	if i.isAttached(i.address) {
		info.Addresses = append(info.Addresses, i.floatingIP())
	}
	for _, port := range i.serverPorts() {
		for _, fixed := range port.FixedIPs {
			if address, err := netip.ParseAddr(fixed.IPAddress); err == nil {
				info.Addresses = append(info.Addresses, address)
			}
		}
	}
	return info
}
