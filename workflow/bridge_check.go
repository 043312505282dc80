package workflow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/internal/input"
)

// check makes every check that reading allows, and picks the subnet.
func (j *bridgeJob) check(ctx context.Context, run *Run) error {
	problems := j.spec.problems()
	if err := j.inspect(ctx, run); err != nil {
		return incusJoin(problems.Err("", ""), err)
	}
	if err := j.checkKeys(ctx, problems); err != nil {
		return incusJoin(problems.Err("", ""), err)
	}
	j.checkLevels(problems)
	conflicts, err := j.checkHosts(ctx, problems)
	invalid := problems.Err("", "")
	var existing error
	if invalid == nil {
		existing = j.checkExisting(run)
	}
	return incusJoin(invalid, j.site.checkMembers(), existing, incusProblems(rackwright.ErrConflict, conflicts), err)
}

// inspect is survey for a call that writes: it lets a build in progress end first.
func (j *bridgeJob) inspect(ctx context.Context, run *Run) error {
	err := j.survey(ctx)
	if err == nil && j.site.network.Status == incus.Errored && j.site.checkMembers() == nil {
		j.recordExisting(run)
		_, err = j.client.Networks.WaitSettled(ctx, j.spec.Name, incus.WaitOptions{Progress: run.waiting(stepCheck)})
		if err == nil || errors.Is(err, rackwright.ErrNotFound) {
			err = j.look(ctx, j.site)
		}
	}
	if err == nil {
		j.recordExisting(run)
	}
	return err
}

func (j *bridgeJob) recordExisting(run *Run) {
	if j.owned() {
		run.Found(j.spec.resource())
	} else if !j.site.exists() || j.site.network.Status != incus.Pending {
		run.Removed(j.spec.resource())
	}
}

// checkExisting decides whether this call may go on with what is there.
func (j *bridgeJob) checkExisting(run *Run) error {
	n, differences := j.site.network, j.differences()
	switch {
	case !j.site.exists():
		return nil
	case !j.owned() && !j.unmarked():
		return j.notOurs("choose another name")
	case j.owned() || run.options.Adopt:
		return run.Accept(differences)
	case len(differences) > 0:
		return incusJoin(j.notOurs("choose another name, or set Options.Adopt to take it over"), &DifferenceError{Differences: differences})
	case n.Status == incus.Created:
		return j.notOurs("choose another name, or set Options.Adopt to take it over")
	}
	return nil // an unfinished bridge that is just what was asked for
}

func (j *bridgeJob) notOurs(fix string) error {
	whose := "has no ownership mark"
	if !j.unmarked() {
		whose = fmt.Sprintf("belongs to %q, not %q", j.site.network.Config[incusKeyOwner], j.owner.Description)
	}
	return errorf(rackwright.ErrConflict, "network %s exists (%s) and %s; %s", j.spec.Name, j.site.network.Status, whose, fix)
}

// checkKeys asks the server for its own keys only when one is not known here.
func (j *bridgeJob) checkKeys(ctx context.Context, problems *input.Problems) error {
	fields := map[string]string{}
	for key := range j.spec.given() {
		fields["Config["+key+"]"] = key
	}
	for member, config := range j.spec.MemberConfig {
		for key := range config {
			fields[bridgeMemberField(member, key)] = key
		}
	}
	known, asked := j.builtInKeys(), false
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		key := bridgeChosenName.ReplaceAllString(fields[field], "$1.NAME.")
		if slices.Contains(known, key) || strings.HasPrefix(key, "user.") || j.spec.checkSetting(fields[field], "") != nil {
			continue
		}
		if !asked {
			documented, err := j.client.Networks.ConfigKeys(ctx, "bridge")
			if err != nil {
				return err
			}
			known, asked = slices.Concat(known, documented), true
		}
		if !slices.Contains(known, key) {
			problems.Addf(field, "is not a bridge key in Incus %s%s", j.site.server.Version, input.DidYouMean(key, known))
		}
	}
	return nil
}

func (j *bridgeJob) builtInKeys() []string {
	needs := map[string]string{"dns.nameservers": "network_dns_nameservers", "ipv4.dhcp.routes": "network_ipv4_dhcp_routes"}
	return slices.DeleteFunc(slices.Clone(bridgeKnownKeys), func(key string) bool {
		return needs[key] != "" && !j.site.server.HasExtension(needs[key])
	})
}

func (j *bridgeJob) checkLevels(problems *input.Problems) {
	var names []string
	for _, m := range j.site.members {
		names = append(names, m.Name)
	}
	for _, member := range slices.Sorted(maps.Keys(j.spec.MemberConfig)) {
		if !slices.Contains(names, member) {
			problems.Addf("MemberConfig["+member+"]", "is not one of the members %q", names)
		}
		for _, key := range slices.Sorted(maps.Keys(j.spec.MemberConfig[member])) {
			if !j.site.server.IsMemberNetworkKey(key) {
				problems.Addf(bridgeMemberField(member, key), "cannot differ between members in Incus %s; move it to Config", j.site.server.Version)
			}
		}
	}
}

// bridgeSurroundings is what else uses the members' subnets and NICs.
type bridgeSurroundings struct {
	networks   []incus.Network
	interfaces map[string][]incus.Interface
}

// checkHosts checks what this call would newly put on the members.
func (j *bridgeJob) checkHosts(ctx context.Context, problems *input.Problems) (conflicts []rackwright.FieldError, _ error) {
	conflictf := func(field, format string, args ...any) {
		conflicts = append(conflicts, rackwright.FieldError{Field: field, Message: fmt.Sprintf(format, args...)})
	}
	for _, m := range j.site.members {
		if m.down == nil && m.link != nil && !m.built() {
			conflictf("Name", "%s already has a host interface named %s; choose another name", m.Name, j.spec.Name)
		}
	}
	addresses, nics := j.newAddresses(), j.newExternals()
	if len(addresses)+len(nics) == 0 {
		return conflicts, nil
	}
	around, err := j.readSurroundings(ctx)
	if err != nil {
		return conflicts, err
	}
	claims := j.claims(around)
	for _, key := range slices.Sorted(maps.Keys(addresses)) {
		subnet, err := netip.ParsePrefix(addresses[key])
		if i := slices.IndexFunc(claims, func(c bridgeClaim) bool { return c.subnet.Overlaps(subnet) }); err == nil && i >= 0 {
			conflictf("Config["+key+"]", "%v overlaps %v of %s; choose another subnet", subnet, claims[i].subnet, claims[i].by)
		}
	}
	if pool, bits := j.spec.subnetRange(); addresses["ipv4.address"] == "auto" && j.spec.Validate() == nil {
		if picked, found := bridgePickSubnet(j.spec.Name, pool, bits, claims); found {
			j.picked = picked.String()
		} else {
			conflictf("IPv4Range", "every /%d in %v overlaps another network or a member's own subnet; give another range", bits, pool)
		}
	}
	for _, m := range j.site.members {
		for _, nic := range nics[m.Name] {
			problem, err := j.checkExternal(ctx, m, nic, around)
			if err != nil {
				return conflicts, err
			} else if problem != "" {
				problems.Addf(bridgeMemberField(m.Name, "bridge.external_interfaces"), "%s", problem)
			}
		}
	}
	return conflicts, nil
}

func (j *bridgeJob) newAddresses() map[string]string {
	addresses, want := map[string]string{}, j.wantShared()
	for _, key := range []string{"ipv4.address", "ipv6.address"} {
		inUse := j.site.network.Status == incus.Created && bridgeCanonical(key, want[key]) == bridgeCanonical(key, j.site.network.Config[key])
		if want[key] != "none" && !inUse {
			addresses[key] = want[key]
		}
	}
	return addresses
}

// newExternals returns, by member, the NICs that are not yet the bridge's.
func (j *bridgeJob) newExternals() map[string][]bridgeExternal {
	nics := map[string][]bridgeExternal{}
	for _, m := range j.site.members {
		want, _ := bridgeParseExternal(j.wantOn(m)["bridge.external_interfaces"])
		have, _ := bridgeParseExternal(m.view.Config["bridge.external_interfaces"])
		for _, nic := range want {
			if m.down == nil && (!m.built() || !slices.Contains(have, nic)) {
				nics[m.Name] = append(nics[m.Name], nic)
			}
		}
	}
	return nics
}

func (j *bridgeJob) readSurroundings(ctx context.Context) (around bridgeSurroundings, err error) {
	if around.networks, err = j.otherNetworks(ctx, incus.NetworkFilter{AllProjects: true}); errors.Is(err, rackwright.ErrForbidden) {
		around.networks, err = j.otherNetworks(ctx, incus.NetworkFilter{})
	}
	if err != nil {
		return around, err
	}
	found := make([][]incus.Interface, len(j.site.members))
	err = j.site.eachMember(func(m *bridgeMember) (err error) {
		i := slices.Index(j.site.members, m)
		found[i], err = j.hostView(m).Members.Interfaces(ctx, m.target)
		return err
	})
	around.interfaces = map[string][]incus.Interface{}
	for i, m := range j.site.members {
		around.interfaces[m.Name] = found[i]
	}
	return around, err
}

func (j *bridgeJob) otherNetworks(ctx context.Context, filter incus.NetworkFilter) (others []incus.Network, _ error) {
	for network, err := range j.client.Networks.List(ctx, filter) {
		if err != nil {
			return nil, err
		}
		if network.Managed && (network.Name != j.spec.Name || network.Project != incus.DefaultProject) {
			others = append(others, network)
		}
	}
	return others, nil
}

func (j *bridgeJob) claims(around bridgeSurroundings) (claims []bridgeClaim) {
	for _, network := range around.networks {
		for _, key := range []string{"ipv4.address", "ipv6.address", "ipv4.gateway", "ipv6.gateway"} {
			if subnet, err := netip.ParsePrefix(network.Config[key]); err == nil {
				claims = append(claims, bridgeClaim{subnet, "network " + network.Name})
			}
		}
	}
	for _, m := range j.site.members {
		for _, link := range around.interfaces[m.Name] {
			for _, subnet := range link.Addresses {
				claims = append(claims, bridgeClaim{subnet, link.Name + " on " + m.Name})
			}
		}
		if address, err := url.Parse(m.URL); err == nil {
			if addr, err := netip.ParseAddr(address.Hostname()); err == nil {
				claims = append(claims, bridgeClaim{netip.PrefixFrom(addr, addr.BitLen()), "member " + m.Name})
			}
		}
	}
	return claims
}
