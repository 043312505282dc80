package main

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/rackwright/rackwright/incus/incustest"
)

// onFakeIncus is for failures that the lab cannot produce on demand. It connects over HTTPS.
func onFakeIncus(t *testing.T) (*incustest.Server, *workspace) {
	t.Parallel()
	server := incustest.NewServer(incustest.Config{})
	t.Cleanup(server.Close)
	config := server.ClientConfig()
	w := newWorkspace(t, fmt.Sprintf("incus = { url = %q, client_cert = %q, client_key = %q, server_cert = %q }",
		config.URL, config.ClientCert, config.ClientKey.Reveal(), config.ServerCert))
	w.configure(`resource "rackwright_cluster_bridge" "net" {
		name          = "lab0"
		config        = { "bgp.peers.top.address" = "192.0.2.1", "bgp.peers.top.asn" = 64512 }
		secret_config = { "bgp.peers.top.password" = "first-password" }
	}`)
	return server, w
}

func TestHalfDefinedBridgeIsSaved(t *testing.T) {
	server, w := onFakeIncus(t)
	server.Inject(incustest.Fault{Match: func(r incustest.Request) bool { return r.Write }, Skip: 1, Status: http.StatusForbidden})
	contains(t, w.fail("apply", "-auto-approve"), "still exists: incus network lab0")
	equal(t, "status", w.state()["net"].Status, "tainted")
	equal(t, "health", w.attribute("net", "health"), "incomplete")
	lacks(t, w.apply(plan{"net": replace}), "first-password")
	equal(t, "the link on m3", slices.Contains(server.Interfaces("m3"), "lab0"), true)

	w.edit("first-password", "second-password")
	lacks(t, w.apply(plan{"net": "update"}), "-password")
}

func TestRejectedBridgeIsUndone(t *testing.T) {
	server, w := onFakeIncus(t)
	server.FailBuilds("m2", "no dnsmasq")
	contains(t, w.fail("apply", "-auto-approve"), "no dnsmasq", "undone")
	equal(t, "resources in the state", len(w.state()), 0)
	server.FailBuilds("m2", "")
	w.apply(plan{"net": "create"})
}
