package workflow_test

import (
	"net/netip"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/workflow"
)

func bridgeRefusals(t *testing.T, w *incusWorld) {
	taken := w.bridge(t, "taken0", "ipv4.address=10.150.19.1/24")
	// On the bridge with a NIC, router advertisements would give every spare NIC an address.
	w.create(t, w.bridge(t, "taken6", "ipv4.address=none", "ipv6.address=fd42:1::1/64"), workflow.Options{})
	taken.MemberConfig = map[string]map[string]string{"m2": incusConfig("bridge.external_interfaces=spare2")}
	w.create(t, taken, workflow.Options{})
	w.addLink(t, "m3", "hostbr")
	named := func(name string, config ...string) workflow.ClusterBridge {
		return workflow.ClusterBridge{Name: name, Config: incusConfig(config...)}
	}
	with := func(config ...string) workflow.ClusterBridge { return named("br9", config...) }
	on := func(member string, config ...string) workflow.ClusterBridge {
		return workflow.ClusterBridge{Name: "br9", MemberConfig: map[string]map[string]string{member: incusConfig(config...)}}
	}
	invalid, conflict := rackwright.ErrInvalid, rackwright.ErrConflict
	for name, c := range map[string]struct {
		bridge workflow.ClusterBridge
		client *incus.Client
		kind   error
		texts  []string
	}{
		"parent":              {bridge: with("parent=eth0"), kind: invalid, texts: []string{"bridge.external_interfaces"}},
		"parent on a member":  {bridge: on("m3", "parent=eth0"), kind: invalid, texts: []string{"MemberConfig[m3][parent]", "bridge.external_interfaces"}},
		"misspelt key":        {bridge: with("ipv4.natt=true"), kind: invalid, texts: []string{`did you mean "ipv4.nat"`}},
		"upper-case key":      {bridge: with("IPv4.nat=true"), kind: invalid, texts: []string{`did you mean "ipv4.nat"`}},
		"unknown key":         {bridge: with("warp.factor=9"), kind: invalid, texts: []string{"not a bridge key in Incus"}},
		"reserved key":        {bridge: with("user.rackwright.mark=x"), kind: invalid, texts: []string{"reserved"}},
		"bad switch":          {bridge: with("ipv4.nat=ture"), kind: invalid, texts: []string{`"true" or "false"`}},
		"bad MTU":             {bridge: with("bridge.mtu=576"), kind: invalid, texts: []string{"1280"}},
		"long name":           {bridge: named("abcdefghijklmnop"), kind: invalid, texts: []string{"2 to 15"}},
		"dotted name":         {bridge: named(".."), kind: invalid, texts: []string{"at each end"}},
		"name none":           {bridge: named("none"), kind: invalid, texts: []string{`"none"`}},
		"hidden name":         {bridge: named("vethbr"), kind: invalid, texts: []string{`"veth"`}},
		"network address":     {bridge: with("ipv4.address=10.70.0.0/24"), kind: invalid, texts: []string{`did you mean "10.70.0.1/24"`}},
		"IPv6 network":        {bridge: with("ipv6.address=fd42:9::/64"), kind: invalid, texts: []string{`did you mean "fd42:9::1/64"`}},
		"broadcast address":   {bridge: with("ipv4.address=10.70.0.255/24"), kind: invalid, texts: []string{"broadcast"}},
		"no prefix length":    {bridge: with("ipv4.address=10.70.0.1"), kind: invalid, texts: []string{`"10.70.0.1/24"`}},
		"no room":             {bridge: with("ipv4.address=10.70.0.1/31"), kind: invalid, texts: []string{"/30"}},
		"DHCP outside":        {bridge: with("ipv4.address=10.70.0.1/24", "ipv4.dhcp.ranges=10.71.0.5-10.71.0.9"), kind: invalid, texts: []string{"inside 10.70.0.0/24"}},
		"long tunnel":         {bridge: with("tunnel.abcdefghijkl.protocol=gre"), kind: invalid, texts: []string{"br9-abcdefghijkl"}},
		"range too small":     {bridge: workflow.ClusterBridge{Name: "br9", IPv4Range: netip.MustParsePrefix("10.0.0.0/25")}, kind: invalid, texts: []string{"from 25 to 30"}},
		"overlap":             {bridge: with("ipv4.address=10.150.19.129/25"), kind: conflict, texts: []string{"10.150.19.1/24 of network taken0"}},
		"IPv6 overlap":        {bridge: with("ipv6.address=fd42:1::2/48"), kind: conflict, texts: []string{"network taken6"}},
		"member's subnet":     {bridge: with("ipv4.address=10.231.0.129/25"), kind: conflict, texts: []string{"eth0 on m1"}},
		"missing NIC":         {bridge: with("bridge.external_interfaces=spare1"), kind: invalid, texts: []string{"m2 has no interface spare1", "m3 has no interface spare1"}},
		"missing VLAN parent": {bridge: on("m1", "bridge.external_interfaces=v7/nope0/7"), kind: invalid, texts: []string{"m1 has no interface nope0", "are spare1"}},
		"VLAN's name taken":   {bridge: on("m3", "bridge.external_interfaces=hostbr/spare3/7"), kind: invalid, texts: []string{"m3 already has hostbr", "would delete"}},
		"addressed NIC":       {bridge: on("m2", "bridge.external_interfaces=eth0"), kind: invalid, texts: []string{"has the address 10.231.0.12/24"}},
		"another's NIC":       {bridge: on("m2", "bridge.external_interfaces=spare2"), kind: invalid, texts: []string{"already belongs to taken0"}},
		"unknown member":      {bridge: on("m9", "bgp.ipv4.nexthop=10.0.0.1"), kind: invalid, texts: []string{`["m1" "m2" "m3"]`}},
		"shared key apart":    {bridge: on("m1", "ipv4.nat=false"), kind: invalid, texts: []string{"move it to Config"}},
		"host interface":      {bridge: named("hostbr"), kind: conflict, texts: []string{"m3 already has a host interface"}},
		"the hosts' own NIC":  {bridge: named("eth0"), kind: conflict, texts: []string{"m1 already has", "m3 already has"}},
		"project's networks":  {bridge: with(), client: w.project(t, "ovn", "features.networks=true"), kind: invalid, texts: []string{"features.networks"}},
		"missing project":     {bridge: with(), client: w.client(t).WithProject("ghost"), kind: invalid, texts: []string{`no project "ghost"`}},
		"all together": {
			bridge: named("hostbr", "parent=eth0", "dns.domian=x", "ipv4.address=10.150.19.7/24"), kind: invalid,
			texts: []string{"bridge.external_interfaces", `"dns.domain"`, "network taken0", "host interface"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.client == nil {
				c.client = w.client(t)
			}
			w.ClearRequests()
			_, err := workflow.CreateClusterBridge(t.Context(), c.client, c.bridge, workflow.Options{})
			if failure := incusFailure(t, err, c.kind, c.texts...); failure.Step != "check" || failure.Partial() {
				t.Errorf("failed in %q, leaving %v", failure.Step, failure.Remaining)
			}
			w.wantNoWrites(t)
		})
	}
}
