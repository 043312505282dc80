package incus

import (
	"context"
	"errors"
	"iter"
	"maps"
	"net/http"
	"net/netip"
	"slices"

	"github.com/rackwright/rackwright"
)

// Interface is the live state of a link, on a host or in an instance.
type Interface struct {
	Name string
	// Type is the kernel's kind of link, such as "broadcast" or "loopback".
	Type string
	MAC  string
	MTU  int
	Up   bool
	// Addresses leaves out loopback and link-local ones.
	Addresses []netip.Prefix
	// IsBridge is set for a host's Linux bridge.
	IsBridge bool
	// Ports names the links that belong to a bridge or a bond.
	Ports []string
}

type wireInterface struct {
	Addresses []struct {
		Address string `json:"address"`
		Netmask string `json:"netmask"`
		Scope   string `json:"scope"`
	} `json:"addresses"`
	MAC    string `json:"hwaddr"`
	MTU    int    `json:"mtu"`
	State  string `json:"state"`
	Type   string `json:"type"`
	Bridge *struct {
		Ports []string `json:"upper_devices"`
	} `json:"bridge"`
	Bond struct {
		Ports []string `json:"lower_devices"`
	} `json:"bond"`
}

func (w wireInterface) named(name string) Interface {
	link := Interface{Name: name, Type: w.Type, MAC: w.MAC, MTU: w.MTU, Up: w.State == "up", IsBridge: w.Bridge != nil}
	if link.Ports = w.Bond.Ports; link.IsBridge {
		link.Ports = w.Bridge.Ports
	}
	for _, a := range w.Addresses {
		if prefix, err := netip.ParsePrefix(a.Address + "/" + a.Netmask); err == nil && a.Scope == "global" {
			link.Addresses = append(link.Addresses, prefix)
		}
	}
	return link
}

// State looks at the link of that name on the client's member, whether or not
// Incus manages it. It is [rackwright.ErrNotFound] if there is none.
func (s *NetworkService) State(ctx context.Context, name string) (Interface, error) {
	wire, err := get[wireInterface](ctx, s.client, "get state of interface "+name, "networks", name, "state")
	if err != nil {
		return Interface{}, err
	}
	return wire.named(name), nil
}

// Lease is an address that a network has handed out or reserved.
type Lease struct {
	Hostname string     `json:"hostname"`
	MAC      string     `json:"hwaddr"`
	Address  netip.Addr `json:"address"`
	// Type is "dynamic", "static", "gateway" or "uplink".
	Type   string `json:"type"`
	Member string `json:"location"`
}

// Leases returns a network's leases from all members.
func (s *NetworkService) Leases(ctx context.Context, name string) iter.Seq2[Lease, error] {
	return list[Lease](ctx, s.client, s.client.request(http.MethodGet, "list leases of network "+name, "networks", name, "leases"))
}

// Allocation is a subnet or an address that is in use.
type Allocation struct {
	Address netip.Prefix `json:"addresses"`
	// Type is the kind of user, such as "network" or "instance", and UsedBy its URL.
	Type   string `json:"type"`
	UsedBy string `json:"used_by"`
	MAC    string `json:"hwaddr"`
	NAT    bool   `json:"nat"`
}

// Allocations returns what managed networks and instances use. Hosts' own
// subnets are not among them: see [MemberService.Interfaces].
func (s *NetworkService) Allocations(ctx context.Context, filter NetworkFilter) iter.Seq2[Allocation, error] {
	request := s.client.request(http.MethodGet, "list network allocations", "network-allocations")
	if filter.AllProjects {
		inAllProjects(request)
	}
	return list[Allocation](ctx, s.client, request)
}

type wireKeyGroups map[string]struct {
	Keys []map[string]struct{} `json:"keys"`
}

// ConfigKeys returns the config keys that the server documents for a type of
// network, such as "bridge". NAME or * stands for a part that the user chooses.
// Servers before 6.0.5 document none for bridges.
func (s *NetworkService) ConfigKeys(ctx context.Context, networkType string) ([]string, error) {
	metadata, err := get[struct {
		Configs map[string]wireKeyGroups `json:"configs"`
	}](ctx, s.client.WithMember(""), "get config keys", "metadata", "configuration")
	if err != nil && !errors.Is(err, rackwright.ErrUnsupported) {
		return nil, err
	}
	var keys []string
	for _, group := range metadata.Configs["network_"+networkType] {
		for _, entry := range group.Keys {
			keys = slices.AppendSeq(keys, maps.Keys(entry))
		}
	}
	slices.Sort(keys)
	return keys, nil
}
