package workflow

import (
	"context"
	"net/netip"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/internal/input"
)

// ClusterBridge is a managed bridge on every member of an Incus cluster, or on
// a server that is not clustered.
//
// Each member gets a separate bridge with the same address, so instances on
// different members cannot reach each other through it. For that, use an OVN
// network, or join the members to one segment with bridge.external_interfaces.
type ClusterBridge struct {
	Name string
	// Scope keeps apart teams or tools that share a cluster: a bridge made in
	// one scope is never changed or deleted from another. It is optional.
	Scope       string
	Description string
	// Config holds Incus's bridge keys, and each is sent to its own level. It is
	// the whole config: any other key on the bridge is a difference, except
	// user.* keys that others set. An empty value leaves a key unset.
	//
	// These differ from Incus's defaults: "ipv4.address" is picked from
	// IPv4Range if it is unset or "auto"; "ipv6.address" is "none"; and
	// "ipv4.nat" and "ipv6.nat" are "true" wherever there is an address.
	Config map[string]string
	// SecretConfig is Config for keys such as "bgp.peers.NAME.password".
	SecretConfig map[string]rackwright.Secret
	// MemberConfig overrides Config by member, for the keys that Incus keeps per
	// member, such as "bridge.external_interfaces".
	MemberConfig map[string]map[string]string
	// IPv4Range is where a free subnet is picked, and IPv4PrefixLength is its
	// size. The defaults are 172.16.0.0/12 and 24. Later calls keep the choice.
	IPv4Range        netip.Prefix
	IPv4PrefixLength int

	// identityOnly is set by ParseClusterBridgeID.
	identityOnly bool
}

// ClusterBridgeResult is what a call found or left. After a dry run of
// [CreateClusterBridge], IPv4, IPv6 and Config are what a real run would set.
type ClusterBridgeResult struct {
	// ID is "name" or "scope/name". See [ParseClusterBridgeID].
	ID string
	// Health is empty after a failure or a dry run.
	Health Health
	// Owned says that the bridge carries this scope's mark.
	Owned  bool
	Status incus.CreationStatus
	// IPv4 and IPv6 are the bridge's own addresses, such as 172.27.96.1/24, if it has them.
	IPv4, IPv6 netip.Prefix
	// Config holds the keys that all members share, without secrets and marks.
	Config  map[string]string
	Members []ClusterBridgeMember
	// Observed is the request with every difference put in, so that it
	// describes the bridge as it is. A provider saves it as state: it equals
	// the request unless something drifted, and is whole after an import.
	Observed    ClusterBridge
	Differences []Difference
	// Note tells people that each member has its own bridge. It is empty if
	// there is only one.
	Note  string
	Steps []Step
}

// ClusterBridgeMember is one member's part of a bridge.
type ClusterBridgeMember struct {
	Name   string
	Status incus.CreationStatus
	// Config holds the member's own keys.
	Config map[string]string
	// LinkExists says that the member has the link now, and Ports names what is attached to it.
	LinkExists bool
	Ports      []string
}

const bridgeNote = "each member has its own separate bridge, so instances on different members cannot reach each other through it; " +
	"for that, use an OVN network, or join the members to one segment with bridge.external_interfaces"

// ParseClusterBridgeID returns the bridge that an ID names, for
// [ReadClusterBridge] and [DeleteClusterBridge]. A read of it compares no
// config, and gives the whole request as [ClusterBridgeResult.Observed].
func ParseClusterBridgeID(id string) (ClusterBridge, error) {
	bridge := ClusterBridge{Name: input.Value(id), identityOnly: true}
	if scope, name, scoped := strings.Cut(bridge.Name, "/"); scoped {
		bridge.Scope, bridge.Name = scope, name
	}
	return bridge, bridge.checkIdentity().Err("", "")
}

// ID returns the ID that results for this bridge have.
func (b ClusterBridge) ID() string { return machineID(b.Scope, b.Name) }

func (b ClusterBridge) resource() Resource { return Resource{Kind: "incus network", ID: b.Name} }

// CreateClusterBridge makes the bridge on every member, or finishes or updates
// the one that exists. It succeeds only once every member has the link.
//
// The bridge is made through the client's project, which must share the default
// project's networks, and it belongs to the default project. Calls on one
// client take turns. Programs that create networks at the same time must
// connect to the same member, or Incus deadlocks.
func CreateClusterBridge(ctx context.Context, client *incus.Client, bridge ClusterBridge, options Options) (ClusterBridgeResult, error) {
	bridge.identityOnly = false
	job := newBridgeJob(client, bridge)
	steps, err := Execute(ctx, "create bridge "+bridge.ID(), options, job.create)
	return job.result(steps, Healthy, err == nil && !options.DryRun), err
}

// DeleteClusterBridge removes the bridge from every member. It succeeds if there
// is none, and needs only the bridge's Name and Scope. A bridge without our mark
// is a conflict, unless [Options.Adopt] or [Options.DeletePending] covers it.
func DeleteClusterBridge(ctx context.Context, client *incus.Client, bridge ClusterBridge, options Options) (ClusterBridgeResult, error) {
	job := newBridgeJob(client, ClusterBridge{Name: bridge.Name, Scope: bridge.Scope, identityOnly: true})
	steps, err := Execute(ctx, "delete bridge "+bridge.ID(), options, job.delete)
	return job.result(steps, Gone, err == nil && !options.DryRun), err
}

// ReadClusterBridge finds the bridge and compares it with the request. One
// without our mark is [Drifted] in the field "Owner". While a member is down the
// read fails, because that member's part is unknown. Only Name and Scope must be
// valid, so an earlier [ClusterBridgeResult.Observed] can always be read again.
func ReadClusterBridge(ctx context.Context, client *incus.Client, bridge ClusterBridge) (ClusterBridgeResult, error) {
	job := newBridgeJob(client, bridge)
	err := job.validateLookup()
	if err == nil {
		err = job.survey(ctx)
	}
	if err == nil {
		err = job.site.checkMembers()
	}
	if err != nil {
		return ClusterBridgeResult{ID: bridge.ID()}, err
	}
	result := job.result(nil, Gone, true)
	if job.site.exists() {
		result.Health = healthOf(job.site.checkComplete() == nil, result.Differences)
	}
	return result, nil
}
