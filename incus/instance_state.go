package incus

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/wait"
)

// InstanceState is a look inside an instance.
type InstanceState struct {
	Status InstanceStatus
	// Interfaces holds all of its links by name, those that it made itself too.
	Interfaces []Interface
	// Addresses are those of its configured NICs alone, IPv4 first, so the
	// bridges of Docker or Kubernetes inside it do not count.
	Addresses []netip.Addr
}

// fullInstance is an instance with its state.
type fullInstance struct {
	Instance
	State struct {
		Network map[string]wireInterface `json:"network"`
	} `json:"state"`
}

func (f fullInstance) state() InstanceState {
	state := InstanceState{Status: f.Status}
	for _, name := range slices.Sorted(maps.Keys(f.State.Network)) {
		state.Interfaces = append(state.Interfaces, f.State.Network[name].named(name))
	}
	for _, device := range slices.Sorted(maps.Keys(f.ExpandedDevices)) {
		for _, link := range state.Interfaces {
			if !f.isLinkOf(device, link) {
				continue
			}
			for _, prefix := range link.Addresses {
				if !slices.Contains(state.Addresses, prefix.Addr()) {
					state.Addresses = append(state.Addresses, prefix.Addr())
				}
			}
		}
	}
	slices.SortStableFunc(state.Addresses, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return state
}

// isLinkOf goes by MAC where it can, since a virtual machine names its own links.
func (f fullInstance) isLinkOf(device string, link Interface) bool {
	nic := f.ExpandedDevices[device]
	if nic["type"] != "nic" {
		return false
	}
	if mac := cmp.Or(nic["hwaddr"], f.Config["volatile."+device+".hwaddr"]); mac != "" {
		return strings.EqualFold(mac, link.MAC)
	}
	return link.Name == cmp.Or(nic["name"], f.Config["volatile."+device+".name"], device)
}

// State looks inside an instance. One that is stopped has no interfaces.
func (s *InstanceService) State(ctx context.Context, name string) (InstanceState, error) {
	full, err := s.full(ctx, name)
	return full.state(), err
}

func (s *InstanceService) full(ctx context.Context, name string) (fullInstance, error) {
	c := s.client.WithMember("")
	return fetch[fullInstance](ctx, c, c.listing("get state of instance "+name, "instances", name))
}

// WaitAddresses returns [InstanceState.Addresses] once there are any. If the
// NICs are on a network with IPv4 by DHCP, it waits for an IPv4 address, since
// IPv6 ones come sooner. An instance that is stopped is [rackwright.ErrFailed].
func (s *InstanceService) WaitAddresses(ctx context.Context, name string, options WaitOptions) ([]netip.Addr, error) {
	op := "wait for an address of instance " + name
	var addresses []netip.Addr
	goal := wait.Goal{For: "instance " + name + " to have an address", Progress: options.Progress}
	err := s.client.conn.states.Wait(ctx, instanceKey{s.client.project, name}, goal, func(polled polledInstance) (wait.State, error) {
		if polled.err != nil {
			return wait.State{}, polled.err
		}
		switch addresses = polled.state().Addresses; {
		case polled.Status == InstanceStopped:
			return wait.State{}, newError(rackwright.ErrFailed, op, "it is stopped")
		case len(polled.nics()) == 0:
			return wait.State{}, invalid(op, "it has no NIC; add a device of type nic to it or to its profile")
		case len(addresses) == 0:
			return wait.Pending("it is " + string(polled.Status) + ", and its NICs have no address"), nil
		case addresses[0].Is4():
			return wait.Done(), nil
		}
		expected, err := s.expectsIPv4(ctx, polled.nics())
		return wait.State{Done: !expected, Pending: "its NICs have no IPv4 address"}, err
	})
	if err != nil {
		return nil, err
	}
	return addresses, nil
}

func (f fullInstance) nics() []Device {
	return slices.DeleteFunc(slices.Collect(maps.Values(f.ExpandedDevices)), func(d Device) bool { return d["type"] != "nic" })
}

func (s *InstanceService) expectsIPv4(ctx context.Context, nics []Device) (bool, error) {
	for _, nic := range nics {
		if nic["network"] == "" {
			continue
		}
		network, err := s.client.WithMember("").Networks.Get(ctx, nic["network"])
		if err != nil {
			return false, err
		}
		_, err = netip.ParsePrefix(network.Config["ipv4.address"])
		if err == nil && isTrue(cmp.Or(network.Config["ipv4.dhcp"], "true")) {
			return true, nil
		}
	}
	return false, nil
}

type instanceKey struct{ project, name string }

type polledInstance struct {
	fullInstance
	err error
}

// listThreshold is the number of waits in a project from which one list of all
// its instances is cheaper than a read of each.
const listThreshold = 4

func (conn *connection) pollInstances(ctx context.Context, keys []instanceKey) (map[instanceKey]polledInstance, error) {
	byProject := map[string][]instanceKey{}
	for _, key := range keys {
		byProject[key.project] = append(byProject[key.project], key)
	}
	polled := make(map[instanceKey]polledInstance, len(keys))
	for project, keys := range byProject {
		c := conn.client(project, "")
		if len(keys) >= listThreshold {
			c.pollByList(ctx, keys, polled)
			continue
		}
		for _, key := range keys {
			full, err := c.Instances.full(ctx, key.name)
			polled[key] = polledInstance{full, err}
		}
	}
	return polled, nil
}

func (c *Client) pollByList(ctx context.Context, keys []instanceKey, polled map[instanceKey]polledInstance) {
	for _, key := range keys {
		polled[key] = polledInstance{err: newError(rackwright.ErrNotFound, "get state of instance "+key.name, "Instance not found")}
	}
	request := c.listing("list instances", "instances")
	request.Query.Set("recursion", "2")
	for full, err := range list[fullInstance](ctx, c, request) {
		if err != nil {
			for _, key := range keys {
				polled[key] = polledInstance{err: err}
			}
			return
		}
		if key := (instanceKey{c.project, full.Name}); errors.Is(polled[key].err, rackwright.ErrNotFound) {
			polled[key] = polledInstance{fullInstance: full}
		}
	}
}

func isTrue(value string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(value))
}
