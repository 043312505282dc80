package openstack

import (
	"fmt"
	"maps"
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/workflow"
)

// These values sit on users' resources. If this test must change, so must markVersion.
func TestStoredFormat(t *testing.T) {
	o := owner{ownerRancher, "prod"}
	server := RancherServer{Name: "prod", AdminPassword: secret("the admin password"), Install: rancher.InstallSpec{Version: "v2.13.1"}}
	data, err := server.bootData(netip.MustParseAddr("203.0.113.7"), "abcdefgh23456789")
	if err != nil {
		t.Fatal(err)
	}
	node := workflow.NodeRequest{ClusterOwner: workflow.Owner{Mark: "rw1-c0", Name: "edge"}, Roles: rancher.Etcd | rancher.Worker, Distribution: rancher.RKE2, CNI: rancher.Cilium}
	i := newInstance(nil, owner{ownerHost, "rw1-a0"}, "n", ServerSpec{})
	if err := i.joinCluster(node); err != nil || *parseNodeRecord(nodeRecord(node)) != node {
		t.Fatalf("the node's record does not read back: %v", err)
	}
	for _, pair := range [][2]string{
		{o.mark(), "rackwright/v1 rancher prod"},
		{owner{ownerFirewall, "edge"}.markBefore("older text"), "rackwright/v1 firewall edge older text"},
		{i.owner.mark() + ", " + i.groups.owner.mark(), "rackwright/v1 host rw1-a0, rackwright/v1 cluster rw1-c0"},
		{commonTag + " " + o.tag(), "rackwright rackwright-a1de6c461232b241"},
		{fmt.Sprint(i.joins), "[edge-b891c0-nodes edge-b891c0-servers edge-b891c0-etcd]"},
		{nodeRecord(node), "rw1-c0/edge/etcd,worker/rke2/cilium"},
		{fmt.Sprint([]string{markKey, metaImage, metaRootVolume, metaNode}), "[rackwright rackwright-image rackwright-root-volume rackwright-node]"},
		{data.secrets[0], "2ca6c66411d0776fd4832a1df61d2667"},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %q, want %q", pair[0], pair[1])
		}
	}
	if want := map[string]string{
		"rackwright-address": "203.0.113.7", "rackwright-boot": "abcdefgh23456789", "rackwright-digest": "655c42bba5df5de2",
		"rackwright-hostname": "{ip}", "rackwright-install": "2.13.1 on docker",
	}; !maps.Equal(data.metadata, want) {
		t.Errorf("got %q, want %q", data.metadata, want)
	}
}

func FuzzParseMark(f *testing.F) {
	for _, seed := range []string{"rackwright/v1 rancher a b", "rackwright/v99999999999999999999", "rackwright/v1", "rackwright/v01 a b", strings.Repeat("é", 300)} {
		f.Add(seed)
	}
	o := owner{ownerFirewall, "web"}
	f.Fuzz(func(t *testing.T, text string) {
		if ours, _ := o.claims(text, false, workflow.Resource{}); ours && !strings.HasPrefix(text, o.mark()) {
			t.Errorf("%q was claimed", text)
		}
		if marked := o.markBefore(text); parseMark(marked) != (mark{o, markVersion}) || len([]rune(marked)) > 255 {
			t.Errorf("%q does not read back", marked)
		}
	})
}

func TestRuleIsRefusedWithTheFix(t *testing.T) {
	from := func(text string) []netip.Prefix { return []netip.Prefix{netip.MustParsePrefix(text)} }
	for want, rule := range map[string]Rule{
		"use Anywhere()":                  {Ports: "22"},
		`write it like "80, 443"`:         {From: Anywhere()},
		`"80 443" is not a list`:          {Ports: "80 443", From: Anywhere()},
		`"0" is not a port`:               {Ports: "0", From: Anywhere()},
		`"90-80" is not a port or a`:      {Ports: "22, 90-80", From: Anywhere()},
		`"65536" is not`:                  {Ports: "65536", From: Anywhere()},
		`protocol "any" has none`:         {Protocol: AnyProtocol, Ports: "22", From: Anywhere()},
		`protocol "ping" has none`:        {Protocol: Ping, Ports: "8", From: Anywhere()},
		`"http" is not a protocol`:        {Protocol: "http", From: Anywhere()},
		`"256" is not a protocol`:         {Protocol: "256", From: Anywhere()},
		"0.0.0.0/32 admits nobody":        {Ports: "22", From: from("0.0.0.0/32")},
		"or 10.1.2.3/32 for the one host": {Ports: "22", From: from("10.1.2.3/0")},
		"write it as IPv4":                {Ports: "22", From: from("::ffff:10.0.0.0/104")},
		"unset prefix":                    {Ports: "22", From: []netip.Prefix{{}}},
		"empty name":                      {Ports: "22", FromGroups: []string{""}},
	} {
		wantInvalid(t, rule.Validate(), want)
	}
	wantInvalid(t, Firewall{Name: "a b", Groups: []SecurityGroup{{Name: "Default"}, {Name: "x"}, {Name: "x", Rules: []Rule{{}}}}}.Validate(),
		`Name: "a b"`, `Groups[0].Name: "Default" is reserved`, "declared twice", "Groups[2].Rules[0].From")
}

func FuzzParsePorts(f *testing.F) {
	for _, seed := range []string{"80, 443", "2379 - 2380", "ALL", "1:65535", "80,", "99999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ranges, _ := parsePorts(text)
		for _, r := range ranges {
			if again, err := parsePorts(r.String()); err != nil || again[0] != r || r.first > r.last || r.last > maxPort {
				t.Errorf("%q gave %v", text, r)
			}
		}
	})
}

// A rule that did not equal its stored form would be created again on every run.
func TestRuleEqualsWhatNeutronStores(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rule := Rule{
			Protocol:   rapid.SampledFrom([]Protocol{"", "UDP", SCTP, ICMP, Ping, AnyProtocol, "0", "6", "58", "gre", "200"}).Draw(t, "protocol"),
			From:       append(Anywhere(), netip.MustParsePrefix("10.0.0.1/32"), netip.MustParsePrefix("2001:db8::/32")),
			FromGroups: []string{"g"},
		}
		if rule.Validate() != nil {
			low := rapid.IntRange(1, maxPort).Draw(t, "low")
			rule.Ports = fmt.Sprintf("%d-%d", low, rapid.IntRange(low, maxPort).Draw(t, "high"))
		}
		for _, p := range (SecurityGroup{Rules: []Rule{rule}}).permits(strings.Clone) {
			sent := p.createOpts("", "")
			stored := storedRule{EtherType: string(sent.EtherType), Protocol: string(sent.Protocol), Prefix: sent.RemoteIPPrefix, Group: sent.RemoteGroupID}
			if sent.PortRangeMin != 0 {
				stored.Min = &sent.PortRangeMin
			}
			if sent.PortRangeMax != 0 {
				stored.Max = &sent.PortRangeMax
			}
			if _, expressible := p.rule(strings.Clone); stored.permit() != p || !expressible {
				t.Fatalf("%+v is read back as %+v", p, stored.permit())
			}
		}
	})
}

func TestRancherServerReportsEveryProblem(t *testing.T) {
	wantInvalid(t, RancherServer{
		Name: "default", Server: ServerSpec{Networks: []string{"a", " a"}, KeyPair: "ssh-ed25519 AAAAC3", RootVolumeGiB: -1},
		FloatingIP: netip.IPv6Loopback(), AllowFrom: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}, AdminPassword: secret("hunter2"), TokenTTL: -1,
		Install: rancher.InstallSpec{Version: "latest", LetsEncryptEmail: "ops@example.com"}, Client: rancher.Config{URL: "https//r"},
	}.Validate(), "reserved", "Server.Image", "Server.Flavor", "repeated", "holds a key", "RootVolumeGiB", "not IPv4", "keeps Let's Encrypt out",
		"AdminPassword", "TokenTTL", "Install.Version", "Install.Hostname", "Client.URL")
	wantInvalid(t, HostSpec{ExternalNetwork: "public"}.Validate(), "unless FloatingIP is set")
	_, err := ParseRancherServerID("a/b")
	wantInvalid(t, err, `"a/b" is not`)
}
