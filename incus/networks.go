package incus

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/wait"
)

// NetworkService manages networks.
type NetworkService struct{ client *Client }

// Network is a network, or a host interface if it is not Managed. Read through
// [Client.WithMember], it has that member's status and keys too. Its config is
// empty for a client that may not change it.
type Network struct {
	Name         string                       `json:"name"`
	Type         string                       `json:"type"`
	Description  string                       `json:"description"`
	Config       map[string]string            `json:"config"`
	SecretConfig map[string]rackwright.Secret `json:"-"`
	Managed      bool                         `json:"managed"`
	Status       CreationStatus               `json:"status"`
	// Locations are the members on which it is defined, by name.
	Locations []string `json:"locations"`
	// Project is the one that holds it: "default" for every bridge.
	Project string `json:"project"`
	// UsedBy holds the URLs of the instances and profiles that refer to it.
	UsedBy []string `json:"used_by"`
	// ETag is set by Get, for [Change.IfMatch].
	ETag string `json:"-"`
}

func (n *Network) finish(etag string) {
	n.ETag, n.SecretConfig = etag, takeSecrets(n.Config)
	slices.Sort(n.Locations)
}

// NetworkFilter narrows or widens a list.
type NetworkFilter struct {
	AllProjects bool
}

// NetworkSpec describes a new network.
type NetworkSpec struct {
	Name string
	// Type defaults to "bridge".
	Type         string
	Description  string
	Config       map[string]string
	SecretConfig map[string]rackwright.Secret
	// MemberConfig holds, by member, the keys that differ between members.
	MemberConfig map[string]map[string]string
}

// A first or last "." would be accepted by 6.0.4, which may then fail to delete it.
var bridgeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,13}[A-Za-z0-9]$`)

// Validate checks the spec without I/O.
func (s NetworkSpec) Validate() error {
	var problems input.Problems
	isBridge := cmp.Or(s.Type, "bridge") == "bridge"
	switch {
	case s.Name == "" || s.Name == "none":
		problems.Addf("Name", `cannot be empty or "none"`)
	case strings.HasPrefix(s.Name, "veth"):
		problems.Addf("Name", `%q starts with "veth", so Incus would make the network and then never show it; choose another name`, s.Name)
	case isBridge && !bridgeName.MatchString(s.Name):
		problems.Addf("Name", `%q cannot name an interface; use 2 to 15 letters, digits, "-", "_" and ".", with a letter or digit at each end`, s.Name)
	}
	if s.Type == "ovn" && len(s.MemberConfig) > 0 {
		problems.Addf("MemberConfig", "an OVN network is not defined member by member; create it, then call Update through WithMember")
	}
	checkParent := func(field string, config map[string]string) {
		if _, has := config["parent"]; has && isBridge {
			problems.Addf(field, `a bridge has no "parent"; to attach a NIC that has no address, set "bridge.external_interfaces"`)
		}
	}
	checkParent("Config[parent]", s.Config)
	for _, member := range slices.Sorted(maps.Keys(s.MemberConfig)) {
		checkParent("MemberConfig["+member+"][parent]", s.MemberConfig[member])
	}
	return problems.Err(system, "check network "+s.Name)
}

func (s NetworkSpec) definition() definition {
	d := definition{noun: "network", collection: "networks", Name: s.Name, Type: cmp.Or(s.Type, "bridge"), Description: s.Description}
	d.Config, d.hidden = wireConfig(s.Config, s.SecretConfig)
	return d
}

// List returns the networks, and some of the answering server's own interfaces.
func (s *NetworkService) List(ctx context.Context, filter NetworkFilter) iter.Seq2[Network, error] {
	request := s.client.listing("list networks", "networks")
	if filter.AllProjects {
		inAllProjects(request)
	}
	return list[Network](ctx, s.client, request)
}

// Get returns a network by name.
func (s *NetworkService) Get(ctx context.Context, name string) (Network, error) {
	return get[Network](ctx, s.client, "get network "+name, "networks", name)
}

// Create makes a network on every member, sending each key to its level. It
// leaves what a failure leaves. For a bridge, workflow.CreateClusterBridge also
// checks first, resumes and rolls back.
func (s *NetworkService) Create(ctx context.Context, spec NetworkSpec) (Network, error) {
	if err := spec.Validate(); err != nil {
		return Network{}, err
	}
	c := s.client.WithMember("")
	server, err := c.Server(ctx)
	if err != nil {
		return Network{}, err
	}
	if spec.Type == "ovn" { // the one type with no first phase
		err = s.Build(ctx, spec)
	} else {
		err = spec.definition().create(ctx, c, spec.MemberConfig, server.IsMemberNetworkKey)
	}
	if err != nil {
		return Network{}, err
	}
	return c.Networks.Get(ctx, spec.Name)
}

// Define is the first phase of Create, for one member. It sends the spec's
// name, type and MemberConfig[member], and only writes a database record.
func (s *NetworkService) Define(ctx context.Context, member string, spec NetworkSpec) error {
	if err := spec.Validate(); err != nil {
		return err
	}
	if member == "" {
		return invalid("define network "+spec.Name, "no member is named; without a cluster, call Build alone")
	}
	return spec.definition().define(ctx, s.client, member, spec.MemberConfig[member])
}

// Build is the second phase of Create, and the only one without a cluster. It
// sends all of the spec but MemberConfig. With no config, it tries an Errored
// network again.
//
// Two builds through different members deadlock those members, so a client
// sends one at a time, and all clients of a cluster should use the same member.
func (s *NetworkService) Build(ctx context.Context, spec NetworkSpec) error {
	if err := spec.Validate(); err != nil {
		return err
	}
	return spec.definition().build(ctx, s.client)
}

// Update changes a network. Through [Client.WithMember] it changes that
// member's keys.
func (s *NetworkService) Update(ctx context.Context, name string, change Change) error {
	return s.client.Members.namePeers(ctx, s.client.update(ctx, "update network "+name, change, "networks", name))
}

// Delete removes a network from every member.
//
// The server, asked to delete a network that is defined on only some members,
// destroys any host interface of that name on the others. Delete first defines
// it on those too, which makes the server spare them.
func (s *NetworkService) Delete(ctx context.Context, name string) error {
	d := NetworkSpec{Name: name}.definition()
	return d.remove(ctx, s.client, func(member string) error {
		// A restricted project hides the host's interfaces.
		_, err := s.client.conn.client(DefaultProject, member).Networks.State(ctx, name)
		if err == nil {
			return newError(rackwright.ErrConflict, d.op("delete"),
				"member %s has an interface of that name that is not part of the network, and the server would destroy it; rename that interface first", member)
		}
		if errors.Is(err, rackwright.ErrNotFound) {
			return nil
		}
		return err
	})
}

const settlePolls = 20

// WaitSettled returns a network once it is not Errored, or has stayed so for 20
// poll intervals. A network is Errored while it is being built too, so only
// time tells a failure from another caller's work in progress.
func (s *NetworkService) WaitSettled(ctx context.Context, name string, options WaitOptions) (Network, error) {
	var network Network
	polls := 0
	goal := wait.Goal{For: "network " + name + " to settle", Progress: options.Progress}
	err := wait.Until(ctx, s.client.conn.pollInterval, goal, func(ctx context.Context) (_ wait.State, err error) {
		if network, err = s.Get(ctx, name); err != nil {
			return wait.State{}, err
		}
		if polls++; network.Status != Errored || polls > settlePolls {
			return wait.Done(), nil
		}
		return wait.Pending("it is Errored, as it also is while another caller builds it"), nil
	})
	return network, err
}

// Lock waits until no other user of this client or its copies holds the lock.
// The server does not check subnets for overlap, so hold it from choosing a
// subnet until the network is built. No method of the client takes it.
func (s *NetworkService) Lock(ctx context.Context) (unlock func(), err error) {
	if err := s.client.conn.planning.acquire(ctx, "lock networks"); err != nil {
		return nil, err
	}
	return sync.OnceFunc(s.client.conn.planning.release), nil
}
