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
	link, err := j.linkOn(ctx, m, cmp.Or(nic.parent, nic.name))
	switch {
	case err != nil:
		return "", err
	case link == nil:
		return fmt.Sprintf("%s has no interface %s%s", m.Name, cmp.Or(nic.parent, nic.name), bridgeSpareNICs(around.interfaces[m.Name])), nil
	case nic.parent != "":
		return j.checkVLANName(ctx, m, nic.name)
	case m.hasVLAN(nic.name):
		return fmt.Sprintf("Incus deletes %s on %s once it is no longer given as NAME/PARENT/VLAN; keep that form", nic.name, m.Name), nil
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

// checkVLANName refuses a name that the host uses. The server deletes whatever
// has a VLAN entry's name: with the bridge, with the entry, and when a build fails.
func (j *bridgeJob) checkVLANName(ctx context.Context, m *bridgeMember, name string) (problem string, _ error) {
	link, err := j.linkOn(ctx, m, name)
	if err != nil || link == nil || m.hasVLAN(name) {
		return "", err
	}
	if m.link == nil && !m.built() {
		// A bridge that has appeared since the survey is another caller's build, and so is the VLAN.
		if bridge, err := j.linkOn(ctx, m, j.spec.Name); err != nil || bridge != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%s already has %s, which Incus would delete with the bridge or after a failed build; "+
		"write %q alone to attach it as it is, or give the VLAN another name", m.Name, name, name), nil
}

// hasVLAN reports whether the server keeps an interface of that name for the bridge.
func (m *bridgeMember) hasVLAN(name string) bool {
	have, _ := bridgeParseExternal(m.view.Config["bridge.external_interfaces"])
	return m.built() && slices.ContainsFunc(have, func(nic bridgeExternal) bool { return nic.name == name && nic.parent != "" })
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
