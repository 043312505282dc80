package incus

import (
	"context"
	"errors"
	"iter"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/records"
)

// MemberService reads the members of a cluster.
type MemberService struct{ client *Client }

// MemberStatus is a member's state. The server may report others.
type MemberStatus string

// The states of a member. One that has stopped stays Online for about 20 s.
const (
	MemberOnline    MemberStatus = "Online"
	MemberOffline   MemberStatus = "Offline"
	MemberEvacuated MemberStatus = "Evacuated"
	MemberBlocked   MemberStatus = "Blocked"
)

// Member is one server of a cluster.
type Member struct {
	Name   string       `json:"server_name"`
	URL    string       `json:"url"`
	Status MemberStatus `json:"status"`
	// Message explains the status.
	Message       string   `json:"message"`
	Description   string   `json:"description"`
	Architecture  string   `json:"architecture"`
	FailureDomain string   `json:"failure_domain"`
	Roles         []string `json:"roles"`
	Groups        []string `json:"groups"`
}

// List returns the members. On a server that is not clustered it is
// [rackwright.ErrUnsupported]; see [Server.Clustered].
func (s *MemberService) List(ctx context.Context) iter.Seq2[Member, error] {
	c := s.client.WithMember("")
	return list[Member](ctx, c, c.listing("list cluster members", "cluster", "members"))
}

// Get returns a member by name.
func (s *MemberService) Get(ctx context.Context, name string) (Member, error) {
	return get[Member](ctx, s.client.WithMember(""), "get cluster member "+name, "cluster", "members", name)
}

// Interfaces returns a member's network interfaces that Incus does not manage,
// by name. Pass "" for the server that answers.
//
// Before Incus 7.0 a server cannot list another member's interfaces. The result
// then holds that member's hardware ports, and its interfaces that share a name
// with one on the answering server. [NetworkService.State] reads any by name.
func (s *MemberService) Interfaces(ctx context.Context, member string) ([]Interface, error) {
	c := s.client.WithMember(member)
	names, err := c.interfaceNames(ctx)
	if err != nil {
		return nil, err
	}
	found, errs := make([]Interface, len(names)), make([]error, len(names))
	var wg sync.WaitGroup
	slots := make(chan struct{}, 4)
	for i, name := range names {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			found[i], errs[i] = c.Networks.State(ctx, name)
		})
	}
	wg.Wait()
	for _, err := range errs {
		if err != nil && !errors.Is(err, rackwright.ErrNotFound) {
			return nil, err
		}
	}
	return slices.DeleteFunc(found, func(i Interface) bool { return i.Name == "" }), nil
}

type wireResources struct {
	Network struct {
		Cards []struct {
			Ports []struct {
				ID string `json:"id"`
			} `json:"ports"`
		} `json:"cards"`
	} `json:"network"`
}

// interfaceNames returns the names that may be host interfaces of c's member.
func (c *Client) interfaceNames(ctx context.Context) ([]string, error) {
	const op = "list interfaces"
	// Only the list of URLs is whole: the one of records drops veths without Open vSwitch.
	urls, err := get[[]string](ctx, c, op, "networks")
	if err != nil {
		return nil, err
	}
	managed := map[string]bool{}
	for network, err := range c.WithMember("").Networks.List(ctx, NetworkFilter{}) {
		if err != nil {
			return nil, err
		}
		managed[network.Name] = network.Managed
	}
	resources, err := get[wireResources](ctx, c, op, "resources")
	if err != nil && !errors.Is(err, rackwright.ErrForbidden) && !errors.Is(err, rackwright.ErrFailed) {
		return nil, err
	}
	var names []string
	for _, u := range urls {
		names = append(names, lastName(u))
	}
	for _, card := range resources.Network.Cards {
		for _, port := range card.Ports {
			names = append(names, port.ID)
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return managed[name] || name == "" })
	slices.Sort(names)
	return slices.Compact(names), nil
}

// lastName returns the name at the end of a resource's URL.
func lastName(resource string) string {
	resource, _, _ = strings.Cut(resource, "?")
	name := path.Base(resource)
	if unescaped, err := url.PathUnescape(name); err == nil {
		return unescaped
	}
	return name
}

// names returns the members' names in order, or none if there is no cluster.
func (s *MemberService) names(ctx context.Context) ([]string, error) {
	server, err := s.client.WithMember("").Server(ctx)
	if err != nil || !server.Clustered {
		return nil, err
	}
	var names []string
	for member, err := range s.List(ctx) {
		if err != nil {
			return nil, err
		}
		names = append(names, member.Name)
	}
	slices.Sort(names)
	return names, nil
}

// namePeers adds members' names to an error that gives only their addresses.
func (s *MemberService) namePeers(ctx context.Context, err error) error {
	detail, ok := errors.AsType[*rackwright.Error](err)
	if !ok || !strings.Contains(detail.Message, "peer ") {
		return err
	}
	named := *detail
	members, _ := records.Collect(s.List(ctx)) // the addresses will do if this fails
	for _, member := range members {
		hostPort := strings.TrimPrefix(member.URL, "https://")
		named.Message = strings.Replace(named.Message, " "+hostPort, " "+member.Name+" ("+hostPort+")", 1)
	}
	return &named
}
