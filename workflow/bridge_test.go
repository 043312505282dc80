package workflow_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/incus/incustest"
	"github.com/rackwright/rackwright/workflow"
)

func incusInBubble(t *testing.T, config incustest.Config, test func(*testing.T, *incusWorld)) {
	config.InMemory = true
	synctest.Test(t, func(t *testing.T) { test(t, incusFakeWorld(t, config)) })
}

func TestClusterBridgeWithoutACluster(t *testing.T) {
	test := func(t *testing.T, w *incusWorld) {
		bridge := w.bridge(t, "solo0", "ipv6.address=auto")
		bridge.Description, bridge.MemberConfig = "alone", map[string]map[string]string{"m1": incusConfig("bridge.external_interfaces=spare1")}
		result := w.create(t, bridge, workflow.Options{})
		if len(result.Steps) != 1 || result.Note != "" || !result.IPv6.IsValid() || !slices.Equal(result.Members[0].Ports, []string{"spare1"}) {
			t.Errorf("created: %+v", result)
		}
		w.ClearRequests()
		w.create(t, bridge, workflow.Options{})
		_, err := workflow.CreateClusterBridge(t.Context(), w.client(t), workflow.ClusterBridge{Name: "eth0"}, workflow.Options{})
		incusWantError(t, err, rackwright.ErrConflict, "host interface")
		w.wantNoWrites(t)

		bridge.MemberConfig, bridge.Config["dns.domain"] = nil, "lab"
		if result = w.create(t, bridge, workflow.Options{Update: true}); len(result.Steps) != 1 || len(result.Members[0].Ports) != 0 {
			t.Errorf("updated: %+v", result)
		}
		_, err = workflow.CreateClusterBridge(t.Context(), w.client(t), w.bridge(t, "bad0", "security.acls=ghost"), workflow.Options{})
		if incusFailure(t, err, rackwright.ErrFailed, "ghost").Partial() {
			t.Errorf("left something: %v", err)
		}
		_, err = workflow.DeleteClusterBridge(t.Context(), w.client(t), bridge, workflow.Options{})
		if incusOK(t, err); w.hasLink(t, "m1", "solo0") {
			t.Error("the link is still there")
		}
	}
	t.Run("fake", func(t *testing.T) { test(t, incusFakeWorld(t, incustest.Config{Standalone: true})) })
	t.Run("real", func(t *testing.T) { test(t, incusLabWorld(t, "1")) })
}

// The marks are a stored format: a failure here means that bridges and
// instances that exist would no longer be recognised.
func TestIncusMarksAreStable(t *testing.T) {
	incusInBubble(t, incustest.Config{}, func(t *testing.T, w *incusWorld) {
		client := w.client(t)
		marks := func(config map[string]string) (lines []string) {
			for key, value := range config {
				if key == "user.rackwright.run" && len(value) == 16 {
					value = "RUN"
				}
				if strings.HasPrefix(key, "user.rackwright.") {
					lines = append(lines, key+"="+value)
				}
			}
			return slices.Sorted(slices.Values(lines))
		}
		bridge := workflow.ClusterBridge{Name: "br0", Scope: "blue", Description: "d", Config: incusConfig("user.b=1", "user.a=1")}
		w.Inject(incustest.Fault{Match: func(r incustest.Request) bool { return r.Method == http.MethodPut }, Status: 403})
		_, err := workflow.CreateClusterBridge(t.Context(), client, bridge, workflow.Options{})
		incusWantError(t, err, rackwright.ErrForbidden, "label bridge br0")
		network, err := client.Networks.Get(t.Context(), "br0")
		incusOK(t, err)
		_, err = workflow.DeployMachine(t.Context(), incusMachine(client, "br0"), workflow.Options{})
		incusOK(t, err)
		instance, err := client.Instances.Get(t.Context(), "web1")
		incusOK(t, err)
		if diff := cmp.Diff([]string{
			`user.rackwright.keys=["user.a","user.b"]`,
			"user.rackwright.mark=rw1-100a27a1c3f66ac3a468a630c6a45060",
			"user.rackwright.owner=bridge blue/br0",
			"user.rackwright.run=RUN",
			"user.rackwright.unfinished=description",

			"user.rackwright.digest=b9fea2e9b2ef1102",
			"user.rackwright.image=busybox",
			"user.rackwright.mark=rw1-725ba89c377942a3ac951ec3815f16b3",
			"user.rackwright.owner=machine web1",
			"user.rackwright.run=RUN",
		}, append(marks(network.Config), marks(instance.Config)...)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestClusterBridgeFollowsTheServersKeys(t *testing.T) {
	bridge := workflow.ClusterBridge{Name: "br0", Config: incusConfig("bridge.multicast_snooping=false", "tunnel.t.protocol=vxlan")}
	bridge.MemberConfig = map[string]map[string]string{"m2": incusConfig("tunnel.t.local=10.231.0.12")}
	incusInBubble(t, incustest.Config{}, func(t *testing.T, w *incusWorld) {
		_, err := workflow.CreateClusterBridge(t.Context(), w.client(t), bridge, workflow.Options{})
		incusWantError(t, err, rackwright.ErrInvalid, "multicast_snooping]: is not a bridge key in Incus 6.0.4", "tunnel.t.local]: cannot differ")
	})
	incusInBubble(t, incustest.Config{Modern: true}, func(t *testing.T, w *incusWorld) {
		if result := w.create(t, bridge, workflow.Options{}); result.Members[1].Config["tunnel.t.local"] != "10.231.0.12" {
			t.Errorf("members: %+v", result.Members)
		}
	})
}

func TestClusterBridgeKeepsPasswordsSecret(t *testing.T) {
	incusInBubble(t, incustest.Config{}, func(t *testing.T, w *incusWorld) {
		const key = "bgp.peers.tor.password"
		bridge := workflow.ClusterBridge{Name: "br0", SecretConfig: map[string]rackwright.Secret{key: rackwright.NewSecret("hunter2-old")}}
		created := w.create(t, bridge, workflow.Options{})
		bridge.SecretConfig = map[string]rackwright.Secret{key: rackwright.NewSecret("hunter2-new")}
		drifted, err := workflow.CreateClusterBridge(t.Context(), w.client(t), bridge, workflow.Options{})
		incusWantError(t, err, rackwright.ErrConflict, key)
		encoded, _ := json.Marshal(drifted)
		if text := fmt.Sprintf("%+v %#v %v %s", created, drifted, err, encoded); strings.Contains(text, "hunter2") {
			t.Error(text)
		}
		w.create(t, bridge, workflow.Options{Update: true})
		w.wantHealth(t, bridge, workflow.Healthy)
	})
}

func TestClusterBridgeLetsAnotherBuildSettle(t *testing.T) {
	// Sending a build through m2 while m1's is running would deadlock both.
	incusInBubble(t, incustest.Config{BuildTime: 50 * time.Millisecond}, func(t *testing.T, w *incusWorld) {
		bridge := workflow.ClusterBridge{Name: "br0"}
		var wg sync.WaitGroup
		wg.Go(func() { w.create(t, bridge, workflow.Options{}) })
		time.Sleep(10 * time.Millisecond)
		result, err := workflow.CreateClusterBridge(t.Context(), w.clientOf(t, "m2"), bridge, workflow.Options{})
		if wg.Wait(); err != nil || len(result.Steps) != 0 {
			t.Errorf("the second caller did %v: %v", result.Steps, err)
		}
	})
}

func TestClusterBridgeFinishesAMatchingErroredLeftover(t *testing.T) {
	incusInBubble(t, incustest.Config{}, func(t *testing.T, w *incusWorld) {
		w.fake.FailBuilds("m3", "out of luck")
		_, err := w.client(t).Networks.Create(t.Context(), incus.NetworkSpec{Name: "br0", Config: incusConfig("ipv4.address=10.1.0.1/24", "ipv4.nat=true", "ipv6.address=none")})
		incusWantError(t, err, rackwright.ErrFailed, "m3", "out of luck")
		w.fake.FailBuilds("m3", "")
		w.fake.AddInterface("m1", "own0", netip.MustParsePrefix("10.1.0.9/16"))
		_, err = workflow.CreateClusterBridge(t.Context(), w.client(t), workflow.ClusterBridge{Name: "br0"}, workflow.Options{})
		incusWantError(t, err, rackwright.ErrConflict, "overlaps 10.1.0.9/16 of own0")
		w.fake.RemoveInterface("m1", "own0")
		if result := w.create(t, workflow.ClusterBridge{Name: "br0"}, workflow.Options{}); !result.Owned || result.IPv4.String() != "10.1.0.1/24" {
			t.Errorf("%+v", result)
		}
	})
}

func TestClusterBridgeWhenAMemberJoinsAfterAFailure(t *testing.T) {
	incusInBubble(t, incustest.Config{}, func(t *testing.T, w *incusWorld) {
		client, bridge := w.client(t), workflow.ClusterBridge{Name: "br0"}
		w.fake.FailBuilds("m3", "out of luck")
		_, err := workflow.CreateClusterBridge(t.Context(), client, bridge, workflow.Options{OnFailure: workflow.Keep})
		incusWantError(t, err, rackwright.ErrFailed)
		joined := w.fake.AddMember()
		_, err = workflow.CreateClusterBridge(t.Context(), client, bridge, workflow.Options{})
		incusWantError(t, err, rackwright.ErrConflict, "m4 joined after")

		w.fake.AddInterface(joined, "br0")
		_, err = workflow.DeleteClusterBridge(t.Context(), client, bridge, workflow.Options{})
		incusWantError(t, err, rackwright.ErrConflict, "would destroy it")
		w.fake.RemoveInterface(joined, "br0")
		_, err = workflow.DeleteClusterBridge(t.Context(), client, bridge, workflow.Options{})
		incusOK(t, err)
	})
}

func TestClusterBridgeRefusesAnOfflineMember(t *testing.T) {
	incusInBubble(t, incustest.Config{}, func(t *testing.T, w *incusWorld) {
		w.fake.StopMember("m2")
		time.Sleep(time.Minute)
		_, err := workflow.CreateClusterBridge(t.Context(), w.client(t), workflow.ClusterBridge{Name: "br0"}, workflow.Options{})
		incusWantError(t, err, rackwright.ErrUnavailable, "member m2 is down (it is Offline")
		w.wantNoWrites(t)
	})
}

func TestClusterBridgeIsNeverGoneOnAFailedRead(t *testing.T) {
	for name, fault := range map[string]incustest.Fault{"refused": {Refuse: true}, "forbidden": {Status: 403}, "a proxy's 404": {Status: 404}} {
		incusInBubble(t, incustest.Config{}, func(t *testing.T, w *incusWorld) {
			fault.Times, fault.Match = -1, func(r incustest.Request) bool { return r.Path == "/1.0/networks/br0" }
			w.Inject(fault)
			if result, err := workflow.ReadClusterBridge(t.Context(), w.client(t), workflow.ClusterBridge{Name: "br0"}); err == nil || result.Health != "" {
				t.Errorf("%s: %q, %v", name, result.Health, err)
			}
		})
	}
}

func TestClusterBridgeNeedsAClient(t *testing.T) {
	_, err := workflow.CreateClusterBridge(t.Context(), nil, workflow.ClusterBridge{Name: "br0"}, workflow.Options{})
	incusWantError(t, err, rackwright.ErrInvalid, "client: is required")
}

func TestClusterBridgePicksAFreeSubnetIfThereIsOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		server := incustest.NewServer(incustest.Config{InMemory: true, Standalone: true})
		defer server.Close()
		var taken []netip.Prefix
		for i := range rapid.IntRange(0, 6).Draw(t, "networks") {
			addr := netip.AddrFrom4([4]byte{172, 20, rapid.ByteRange(0, 19).Draw(t, "third"), 129})
			taken = append(taken, netip.PrefixFrom(addr, rapid.IntRange(19, 26).Draw(t, "bits")))
			server.AddBridge(fmt.Sprint("net", i), incusConfig("ipv4.address="+taken[i].String()))
		}
		free := 0
		for third := range byte(16) {
			if !slices.ContainsFunc(taken, netip.PrefixFrom(netip.AddrFrom4([4]byte{172, 20, third, 0}), 24).Overlaps) {
				free++
			}
		}
		client, _ := incus.New(server.ClientConfig())
		bridge := workflow.ClusterBridge{Name: rapid.StringMatching(`br[a-z]{1,5}`).Draw(t, "name"), IPv4Range: netip.MustParsePrefix("172.20.0.0/20")}
		plan, err := workflow.CreateClusterBridge(context.Background(), client, bridge, workflow.Options{DryRun: true})
		if (err == nil) != (free > 0) || err == nil && (slices.ContainsFunc(taken, plan.IPv4.Overlaps) || !bridge.IPv4Range.Contains(plan.IPv4.Addr())) {
			t.Fatalf("with %v taken and %d free: %v, %v", taken, free, plan.IPv4, err)
		}
	})
}

func FuzzClusterBridgeValidate(f *testing.F) {
	f.Add("blue/br0", "ipv4.address", "10.0.0.1/24")
	f.Add("br0", "bridge.external_interfaces", "v7/eth0/7, eth1")
	f.Add("/", "tunnel.", "")
	f.Add("br0", "ipv4.dhcp.ranges", "-,")
	f.Fuzz(func(t *testing.T, id, key, value string) {
		bridge, err := workflow.ParseClusterBridgeID(id)
		if again, _ := workflow.ParseClusterBridgeID(bridge.ID()); err == nil && (again.Name != bridge.Name || again.Scope != bridge.Scope) {
			t.Errorf("%q does not survive as %q", id, bridge.ID())
		}
		bridge.Config = map[string]string{key: value}
		if err := bridge.Validate(); err != nil {
			incusWantError(t, err, rackwright.ErrInvalid)
		}
	})
}
