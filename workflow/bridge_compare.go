package workflow

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
)

func (b ClusterBridge) given() map[string]string { return bridgeRevealed(b.Config, b.SecretConfig) }

// compares is false for a bare ID, which asks for no particular config.
func (j *bridgeJob) compares() bool {
	b := j.spec
	return !b.identityOnly || len(b.Config)+len(b.SecretConfig)+len(b.MemberConfig)+len(b.Description)+b.IPv4PrefixLength > 0 || b.IPv4Range.IsValid()
}

// wantShared returns the shared keys with their defaults. An address that is
// still to be picked is "auto".
func (j *bridgeJob) wantShared() map[string]string {
	want, have := j.site.split(j.spec.given(), false), j.site.network.Config
	if j.spec.picksSubnet() {
		want["ipv4.address"] = cmp.Or(j.picked, "auto")
		if j.spec.accepts(have["ipv4.address"]) {
			want["ipv4.address"] = have["ipv4.address"]
		}
	}
	want["ipv6.address"] = cmp.Or(want["ipv6.address"], "none")
	if _, err := netip.ParsePrefix(have["ipv6.address"]); err == nil && want["ipv6.address"] == "auto" {
		want["ipv6.address"] = have["ipv6.address"]
	}
	for _, family := range []string{"ipv4", "ipv6"} {
		if want[family+".address"] != "none" {
			want[family+".nat"] = cmp.Or(want[family+".nat"], "true")
		}
	}
	return want
}

func (j *bridgeJob) wantOn(m *bridgeMember) map[string]string {
	config := j.spec.given()
	maps.Copy(config, j.spec.MemberConfig[m.Name])
	return j.site.split(config, true)
}

func bridgeSwitch(value string) string {
	switch strings.ToLower(value) {
	case "true", "yes", "on", "1":
		return "true"
	case "false", "no", "off", "0":
		return "false"
	}
	return value
}

// bridgeCanonical makes values that mean the same compare equal.
func bridgeCanonical(key, value string) string {
	switch key {
	case "ipv4.address", "ipv6.address":
		if prefix, err := netip.ParsePrefix(value); err == nil {
			return prefix.String()
		}
		return cmp.Or(value, "none")
	case "ipv4.nat", "ipv6.nat":
		value = cmp.Or(value, "false")
	case "bridge.external_interfaces":
		return strings.ReplaceAll(value, " ", "")
	}
	if bridgeSwitchKey.MatchString(key) {
		return bridgeSwitch(value)
	}
	return value
}

// bridgeDelta is a key that differs, on a member or, if that is nil, on all.
type bridgeDelta struct {
	member          *bridgeMember
	key, have, want string
}

// deltas compares all that is stored. A Pending bridge has no shared keys yet.
func (j *bridgeJob) deltas() []bridgeDelta {
	var all []bridgeDelta
	var ours []string
	_ = json.Unmarshal([]byte(j.site.network.Config[incusKeyUserKeys]), &ours) // absent if there are none
	compare := func(m *bridgeMember, have, want map[string]string) {
		both := maps.Clone(have)
		maps.Copy(both, want)
		for _, key := range slices.Sorted(maps.Keys(both)) {
			others := strings.HasPrefix(key, "volatile.") || strings.HasPrefix(key, "user.") && want[key] == "" && !slices.Contains(ours, key)
			if !others && bridgeCanonical(key, have[key]) != bridgeCanonical(key, want[key]) {
				all = append(all, bridgeDelta{m, key, have[key], want[key]})
			}
		}
	}
	if j.site.exists() && j.site.network.Status != incus.Pending {
		compare(nil, j.site.split(bridgeStored(j.site.network), false), j.wantShared())
	}
	for _, m := range j.site.members {
		if m.down == nil && m.defined() {
			compare(m, j.site.split(m.view.Config, true), j.wantOn(m))
		}
	}
	return all
}

// describedOtherwise is false until the workflow has had its chance to set the description.
func (j *bridgeJob) describedOtherwise() bool {
	n := j.site.network
	return n.Status == incus.Created && n.Config[incusKeyUnfinished] == "" && n.Description != j.spec.Description
}

// differences leaves ownership out.
func (j *bridgeJob) differences() []Difference {
	n := j.site.network
	if n.Managed && n.Type != "bridge" {
		return []Difference{{Field: "Type", Have: n.Type, Want: "bridge", Change: NeedsReplacement}}
	}
	if !j.compares() {
		return nil
	}
	var all []Difference
	if j.describedOtherwise() {
		all = append(all, Difference{Field: "Description", Have: n.Description, Want: j.spec.Description, Change: InPlace})
	}
	for _, delta := range j.deltas() {
		d := Difference{Field: "Config[" + delta.key + "]", Have: delta.have, Want: delta.want, Change: InPlace}
		if delta.member != nil {
			d.Field = bridgeMemberField(delta.member.Name, delta.key)
		} else if n.Status != incus.Created {
			d.Change = NeedsReplacement // the server refuses to change the shared keys of an unfinished network
		}
		if pool, bits := j.spec.subnetRange(); delta.key == "ipv4.address" && j.spec.picksSubnet() {
			d.Want = "a /" + strconv.Itoa(bits) + " in " + pool.String()
		}
		if incus.IsSecretKey(delta.key) {
			d.Have, d.Want = rackwright.NewSecret(d.Have).String(), rackwright.NewSecret(d.Want).String()
		}
		all = append(all, d)
	}
	return all
}

// observed returns the request, changed just enough to have no differences.
func (j *bridgeJob) observed() ClusterBridge {
	b := j.spec
	b.identityOnly, b.Config, b.SecretConfig = false, maps.Clone(b.Config), maps.Clone(b.SecretConfig)
	b.MemberConfig = maps.Clone(b.MemberConfig)
	if j.describedOtherwise() {
		b.Description = j.site.network.Description
	}
	have := j.site.network.Config
	if address := have["ipv4.address"]; !j.compares() && address != "" {
		b.Config = map[string]string{"ipv4.address": address}
	}
	// A second pass takes in the NAT default, which follows the addresses.
	for range 2 {
		for _, delta := range (&bridgeJob{spec: b, site: j.site}).deltas() {
			b.takeIn(delta)
		}
	}
	return b
}

func (b *ClusterBridge) takeIn(d bridgeDelta) {
	value := cmp.Or(d.have, bridgeCanonical(d.key, ""))
	switch _, plain := b.Config[d.key]; {
	case d.member != nil:
		config := bridgeWith(maps.Clone(b.MemberConfig[d.member.Name]), d.key, value, value != "" || b.Config[d.key] != "")
		b.MemberConfig = bridgeWith(b.MemberConfig, d.member.Name, config, len(config) > 0)
	case incus.IsSecretKey(d.key) && !plain:
		b.SecretConfig = bridgeWith(b.SecretConfig, d.key, rackwright.NewSecret(value), value != "")
	default:
		b.Config = bridgeWith(b.Config, d.key, value, value != "")
	}
	if d.key == "ipv4.address" {
		b.IPv4Range, b.IPv4PrefixLength = netip.Prefix{}, 0
	}
}

// bridgeWith sets or deletes a key, in a map that may be nil.
func bridgeWith[V any](m map[string]V, key string, value V, present bool) map[string]V {
	if !present {
		delete(m, key)
		return m
	}
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}

func (j *bridgeJob) result(steps []Step, health Health, known bool) ClusterBridgeResult {
	result := ClusterBridgeResult{ID: j.spec.ID(), Steps: steps}
	if known {
		result.Health = health
	}
	if j.site == nil {
		return result
	}
	n := j.site.network
	if j.site.exists() {
		result.Owned, result.Status, result.Observed, result.Differences = j.owned(), n.Status, j.observed(), j.differences()
		result.Config = j.site.split(n.Config, false)
		if !j.owned() && n.Status != incus.Pending {
			result.Differences = append(result.Differences, j.ownerDifference())
		}
	}
	if j.planned != nil {
		result.Config = maps.Clone(j.planned)
	}
	maps.DeleteFunc(result.Config, func(key, _ string) bool { return strings.HasPrefix(key, incusKeyPrefix) || incus.IsSecretKey(key) })
	result.IPv4, _ = netip.ParsePrefix(result.Config["ipv4.address"])
	result.IPv6, _ = netip.ParsePrefix(result.Config["ipv6.address"])
	if result.Config == nil {
		return result
	}
	for _, m := range j.site.members {
		member := ClusterBridgeMember{Name: m.Name, Status: cmp.Or(m.view.Status, incus.Undefined), Config: j.site.split(m.view.Config, true)}
		if m.built() && m.link != nil {
			member.LinkExists, member.Ports = true, m.link.Ports
		}
		result.Members = append(result.Members, member)
	}
	if len(result.Members) > 1 {
		result.Note = bridgeNote
	}
	return result
}

func (j *bridgeJob) owned() bool { return j.site.network.Config[incusKeyMark] == j.owner.Mark }

func (j *bridgeJob) unmarked() bool { return j.site.network.Config[incusKeyMark] == "" }

func (j *bridgeJob) ownerDifference() Difference {
	d := Difference{Field: "Owner", Have: j.site.network.Config[incusKeyOwner], Want: j.owner.Description, Change: NeedsReplacement}
	if j.unmarked() {
		d.Have, d.Change = "", InPlace
	}
	return d
}
