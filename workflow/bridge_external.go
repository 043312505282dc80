package workflow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rackwright/rackwright/incus"
)

// checkExternal says what is wrong with attaching a NIC. The server would skip
// a missing one in silence, and take one away from another bridge.
func (j *bridgeJob) checkExternal(ctx context.Context, m *bridgeMember, nic bridgeExternal, around bridgeSurroundings) (problem string, _ error) {
	link, err := j.linkOn(ctx, m, nic.name)
	if err == nil && link == nil && nic.parent != "" {
		if parent, err := j.linkOn(ctx, m, nic.parent); err != nil || parent != nil {
			return "", err
		}
	}
	switch {
	case err != nil:
		return "", err
	case link == nil:
		return fmt.Sprintf("%s has no interface %s%s", m.Name, cmp.Or(nic.parent, nic.name), bridgeSpareNICs(around.interfaces[m.Name])), nil
	case link.Type == "loopback" || link.IsBridge:
		return fmt.Sprintf("%s on %s is a bridge or the loopback, which cannot join a bridge; name a NIC", nic.name, m.Name), nil
	case len(link.Addresses) > 0:
		return fmt.Sprintf("%s on %s has the address %v, and only a NIC without one can join a bridge; name a spare NIC, or a VLAN as NAME/%s/ID",
			nic.name, m.Name, link.Addresses[0], nic.name), nil
	}
	holder, err := j.holderOf(ctx, m, nic.name, around)
	if holder != "" {
		problem = fmt.Sprintf("%s on %s already belongs to %s; detach it there, or name another NIC", nic.name, m.Name, holder)
	}
	return problem, err
}

// holderOf returns the other bridge or bond that a NIC belongs to, or "".
func (j *bridgeJob) holderOf(ctx context.Context, m *bridgeMember, nic string, around bridgeSurroundings) (string, error) {
	for _, link := range around.interfaces[m.Name] {
		if slices.Contains(link.Ports, nic) {
			return link.Name, nil
		}
	}
	for _, network := range around.networks {
		if network.Type != "bridge" {
			continue
		}
		link, err := j.linkOn(ctx, m, network.Name)
		if err != nil {
			return "", err
		}
		if link != nil && slices.Contains(link.Ports, nic) {
			return network.Name, nil
		}
	}
	return "", nil
}

func bridgeSpareNICs(links []incus.Interface) string {
	var spare []string
	for _, link := range links {
		if len(link.Addresses) == 0 && link.Type != "loopback" && !link.IsBridge {
			spare = append(spare, link.Name)
		}
	}
	if len(spare) == 0 {
		return "; name each member's own spare NIC in MemberConfig"
	}
	return "; those without an address are " + strings.Join(spare, ", ")
}
