package main

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
)

// lab is a real Incus cluster of three members, reached through its own socket.
type lab struct {
	dir    string
	client *incus.Client
}

func startLab(t *testing.T) lab {
	t.Helper()
	if os.Getenv("RACKWRIGHT_LABS") == "" {
		missing(t, "$RACKWRIGHT_LABS")
	}
	dir, err := os.MkdirTemp("/var/tmp", "provider")
	check(t, err)
	l := lab{dir: dir}
	t.Cleanup(func() { l.script(t, "down") })
	l.script(t, "up")
	l.client, err = incus.New(incus.Config{URL: filepath.Join(dir, "m1", "unix.socket")})
	check(t, err)
	return l
}

func (l lab) script(t *testing.T, verb string, args ...string) {
	t.Helper()
	if out, err := exec.Command("../../internal/labs/incus-lab", append([]string{verb, l.dir}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("incus-lab %s: %v\n%s", verb, err, out)
	}
}

func (l lab) workspace(t *testing.T, attributes string) *workspace {
	w := newWorkspace(t, fmt.Sprintf("incus = { url = %q }", l.client.URL()))
	w.configure("resource \"rackwright_cluster_bridge\" \"net\" {\n" + attributes + "\n}")
	return w
}

func (l lab) network(t *testing.T, name string) incus.Network {
	t.Helper()
	network, err := l.client.Networks.Get(t.Context(), name)
	check(t, err)
	return network
}

// links counts the members that have an interface of that name.
func (l lab) links(t *testing.T, name string) (count int) {
	t.Helper()
	for _, member := range []string{"m1", "m2", "m3"} {
		if _, err := l.client.WithMember(member).Networks.State(t.Context(), name); !errors.Is(err, rackwright.ErrNotFound) {
			check(t, err)
			count++
		}
	}
	return count
}

func TestBridge(t *testing.T) {
	l := startLab(t)
	t.Run("lifecycle", l.testLifecycle)
	t.Run("import", l.testImport)
	t.Run("adopt", l.testAdopt)
	t.Run("pending", l.testPending)
	t.Run("refusals", l.testRefusals)
	t.Run("stored state", l.testStored)
}

func (l lab) testLifecycle(t *testing.T) {
	w := l.workspace(t, `
		name          = "life0"
		description   = "first"
		ipv4_range    = "10.200.0.0/16"
		config        = { "bridge.mtu" = 1400, "ipv4.nat" = "no" }
		member_config = { m2 = { "bridge.external_interfaces" = "spare2" } }`)
	w.apply(plan{"net": "create"})
	address := w.attribute("net", "ipv4_address")
	equal(t, "links", l.links(t, "life0"), 3)
	equal(t, "address", l.network(t, "life0").Config["ipv4.address"], address)
	equal(t, "in the range", netip.MustParsePrefix("10.200.0.0/16").Contains(netip.MustParsePrefix(address).Addr()), true)

	w.edit("1400", "1300")
	w.edit("first", "second")
	lacks(t, w.apply(plan{"net": "update"}), "known after apply")
	network := l.network(t, "life0")
	equal(t, "updated", [3]string{network.Config["bridge.mtu"], network.Description, network.Config["ipv4.address"]}, [3]string{"1300", "second", address})

	// No request may have a DHCP range in a picked subnet, yet the state must stay readable.
	first := netip.MustParsePrefix(address).Addr().Next()
	check(t, l.client.Networks.Update(t.Context(), "life0", incus.Change{Set: map[string]string{"ipv4.dhcp.ranges": first.String() + "-" + first.Next().String()}}))
	w.run("apply", "-refresh-only", "-auto-approve")
	contains(t, w.apply(plan{"net": "update"}), "ipv4.dhcp.ranges")
	network = l.network(t, "life0")
	equal(t, "drift undone", [2]string{network.Config["ipv4.dhcp.ranges"], network.Config["ipv4.address"]}, [2]string{"", address})

	check(t, l.client.Networks.Delete(t.Context(), "life0"))
	w.apply(plan{"net": "create"})
	w.destroy()
	equal(t, "links", l.links(t, "life0"), 0)
}

func (l lab) testImport(t *testing.T) {
	const config = `
		name          = "imported0"
		scope         = "team"
		description   = "kept"
		config        = { "ipv4.address" = "10.201.0.1/24", "dns.domain" = "lab" }
		member_config = { m3 = { "bridge.external_interfaces" = "spare3" } }`
	l.workspace(t, config).apply(plan{"net": "create"})

	w := l.workspace(t, config)
	contains(t, w.fail("apply", "-auto-approve"), `import it with the ID "team/imported0"`)
	w.run("import", "rackwright_cluster_bridge.net", "team/imported0")
	w.plan(plan{})
	w.destroy()
	equal(t, "links", l.links(t, "imported0"), 0)
}

func (l lab) testAdopt(t *testing.T) {
	_, err := l.client.Networks.Create(t.Context(), incus.NetworkSpec{Name: "theirs0", Config: map[string]string{"ipv4.address": "172.20.5.1/24", "ipv6.address": "none"}})
	check(t, err)
	w := l.workspace(t, `name = "theirs0"`)
	w.run("import", "rackwright_cluster_bridge.net", "theirs0")
	contains(t, w.fail("apply", "-auto-approve"), "Adopt")
	contains(t, w.fail("destroy", "-auto-approve"), "Adopt")

	w.edit(`name =`, "adopt = true\nname =")
	w.apply(plan{"net": "update"})
	equal(t, "address", w.attribute("net", "ipv4_address"), "172.20.5.1/24")
	w.destroy()
	equal(t, "links", l.links(t, "theirs0"), 0)
}

// testPending starts from what a create leaves if it dies after one member.
func (l lab) testPending(t *testing.T) {
	check(t, l.client.Networks.Define(t.Context(), "m1", incus.NetworkSpec{Name: "half0"}))
	w := l.workspace(t, `name = "half0"`)
	w.run("import", "rackwright_cluster_bridge.net", "half0")
	equal(t, "health", w.attribute("net", "health"), "incomplete")
	w.apply(plan{"net": "update"})
	equal(t, "links", l.links(t, "half0"), 3)
	w.destroy()
}

func (l lab) testRefusals(t *testing.T) {
	w := l.workspace(t, "name = \"refused0\"\nconfig = { parent = \"eth0\" }")
	contains(t, w.fail("plan"), `set "bridge.external_interfaces"`)
	w.edit(`parent = "eth0"`, `"bridge.mut" = 1400`)
	contains(t, w.fail("apply", "-auto-approve"), `did you mean "bridge.mtu"`)
	equal(t, "resources in the state", len(w.state()), 0)
	equal(t, "links", l.links(t, "refused0"), 0)
}
