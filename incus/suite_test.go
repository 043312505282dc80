package incus_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/incus/incustest"
	"github.com/rackwright/rackwright/internal/incuslab"
)

// target is a cluster of three, fake or real.
type target struct {
	// client uses the unix socket.
	client *incus.Client
	// https holds a trusted client certificate, and pins the server.
	https incus.Config
}

var suite = []struct {
	name string
	test func(*testing.T, target)
}{
	{"server and members", testMembers}, {"networks", testNetworks}, {"projects and profiles", testProjectsAndProfiles},
	{"storage pools", testPools}, {"images", testImages}, {"instances", testInstances},
	{"instance failures", testInstanceFailures}, {"TLS", testTLS}, {"trust tokens", testTrustTokens},
}

func runSuite(t *testing.T, on target) {
	for _, c := range suite {
		t.Run(c.name, func(t *testing.T) { c.test(t, on) })
	}
}

const halfwayScript = `echo halfway >&2; exit "$0"`

// busyboxExec answers the suite's commands as the lab's image does.
func busyboxExec(_ string, args []string) (stdout, stderr string, exitCode int) {
	switch args[0] {
	case "echo":
		return args[1] + "\n", "", 0
	case "false":
		return "", "", 1
	case "sh":
		return "", "halfway\n", must(strconv.Atoi(args[3]))
	}
	return "", "", 127
}

func TestClientOnTheFake(t *testing.T) {
	for _, modern := range []bool{false, true} {
		server, socket := newFake(t, incustest.Config{Modern: modern, OnExec: busyboxExec}), filepath.Join(t.TempDir(), "s")
		check(t, server.ListenUnix(socket))
		local := incus.Config{URL: socket, PollInterval: server.ClientConfig().PollInterval}
		t.Run(fmt.Sprint("modern=", modern), func(t *testing.T) { runSuite(t, target{connect(t, local), server.ClientConfig()}) })
	}
}

func TestClientOnRealIncus(t *testing.T) {
	lab := incuslab.Start(t, "3")
	https := incus.Config{URL: lab.HTTPS(t, "m2"), ServerCert: string(must(os.ReadFile(lab.Env("INCUS_LAB_SERVER_CERT"))))}
	check(t, https.LoadClientCert(lab.Env("INCUS_LAB_CLIENT_CERT"), lab.Env("INCUS_LAB_CLIENT_KEY")))
	runSuite(t, target{connect(t, incus.Config{URL: "unix://" + lab.Socket("m1")}), https})
}

func testMembers(t *testing.T, on target) {
	ctx, client := t.Context(), on.client
	server := must(client.Server(ctx))
	if server.Name != "m1" || !server.Clustered || !server.HasExtension("network_allocations") || server.HasExtension("warp") {
		t.Errorf("%+v", server)
	}
	equal(t, must(client.WithMember("m3").Server(ctx)).Name, "m3")
	equal(t, len(must(collect(client.Members.List(ctx)))), 3)
	equal(t, must(client.Members.Get(ctx, "m2")).Status, incus.MemberOnline)
	wantKind(t, errorOf(client.Members.Get(ctx, "m9")), rackwright.ErrNotFound)

	links := must(client.Members.Interfaces(ctx, "m1"))
	equal(t, []string{links[0].Name, links[1].Name, links[2].Name}, []string{"eth0", "lo", "spare1"})
	equal(t, fmt.Sprint(must(client.Members.Interfaces(ctx, "m2"))[0].Addresses), "[10.231.0.12/24]")

	// A wrong scope or path says nothing of whether a resource exists.
	wantKind(t, errorOf(client.WithMember("m9").Networks.Get(ctx, "lo")), rackwright.ErrInvalid, `no member "m9"`)
	wantKind(t, errorOf(client.WithProject("ghost").Networks.Get(ctx, "lo")), rackwright.ErrInvalid, "ghost")
	wantKind(t, errorOf(client.Networks.Get(ctx, "spare1")), rackwright.ErrUnsupported, "OVS")
	wantKind(t, client.Do(ctx, incus.Request{Path: "/1.0/nope"}, nil), rackwright.ErrUnsupported)
	var cluster struct{ Enabled bool }
	check(t, client.Do(ctx, incus.Request{Path: "/1.0/cluster"}, &cluster))
	equal(t, cluster.Enabled, true)
	must(client.Networks.ConfigKeys(ctx, "bridge"))
}

func testNetworks(t *testing.T, on target) {
	ctx, networks, onM2 := t.Context(), on.client.Networks, on.client.WithMember("m2").Networks
	spec := incus.NetworkSpec{
		Name: "net0", Description: "kept", Config: pairs("ipv4.address=10.70.0.1/24", "ipv6.address=none", "bgp.ipv4.nexthop=10.0.0.1"),
		MemberConfig: map[string]map[string]string{"m2": pairs("bridge.external_interfaces=spare2")},
	}
	made := must(networks.Create(ctx, spec))
	equal(t, []any{made.Status, made.Description, made.Locations}, []any{incus.Created, "kept", []string{"m1", "m2", "m3"}})
	equal(t, must(onM2.State(ctx, "net0")).Ports, []string{"spare2"})
	wantKind(t, errorOf(networks.Create(ctx, spec)), rackwright.ErrConflict)
	wantKind(t, networks.Build(ctx, incus.NetworkSpec{Name: "net1"}), rackwright.ErrConflict, "not pending")

	check(t, networks.Update(ctx, "net0", incus.Change{Set: pairs("user.a=1")}))
	check(t, onM2.Update(ctx, "net0", incus.Change{Unset: []string{"bridge.external_interfaces"}}))
	view := must(onM2.Get(ctx, "net0"))
	equal(t, view.Config, pairs("ipv4.address=10.70.0.1/24", "ipv6.address=none", "bgp.ipv4.nexthop=10.0.0.1", "user.a=1"))
	equal(t, view.Description, "kept")
	wantKind(t, networks.Update(ctx, "net0", incus.Change{Set: pairs("user.b=1"), IfMatch: made.ETag}), rackwright.ErrConflict)
	wantKind(t, networks.Update(ctx, "net0", incus.Change{Set: pairs("ipv4.natt=1")}), rackwright.ErrInvalid, "ipv4.natt")
	wantKind(t, networks.Update(ctx, "net0", incus.Change{RemoveDevices: []string{"x"}}), rackwright.ErrInvalid, "devices")

	equal(t, must(collect(networks.Leases(ctx, "net0")))[0].Address.String(), "10.70.0.1")
	equal(t, must(collect(networks.Allocations(ctx, incus.NetworkFilter{AllProjects: true})))[0].Address.String(), "10.70.0.1/24")
	wantKind(t, onM2.Delete(ctx, "net0"), rackwright.ErrInvalid, "every member")
	check(t, networks.Delete(ctx, "net0"))
	wantKind(t, networks.Delete(ctx, "net0"), rackwright.ErrNotFound)
}

func testProjectsAndProfiles(t *testing.T, on target) {
	ctx, projects := t.Context(), on.client.Projects
	project := must(projects.Create(ctx, incus.ProjectSpec{Name: "team", Description: "ours"}))
	equal(t, []bool{project.HasFeature("images"), project.HasFeature("networks")}, []bool{true, false})
	wantKind(t, errorOf(projects.Create(ctx, incus.ProjectSpec{Name: "team"})), rackwright.ErrConflict)
	check(t, projects.Update(ctx, "team", incus.Change{Set: pairs("user.a=1")}))
	project = must(projects.Get(ctx, "team"))
	equal(t, []string{project.Description, project.Config["user.a"], project.Config["features.images"]}, []string{"ours", "1", "true"})
	equal(t, len(must(collect(projects.List(ctx)))), 2)

	profiles := on.client.WithProject("team").Profiles
	const name = "web #1?&"
	secret := map[string]rackwright.Secret{"cloud-init.user-data": rackwright.NewSecret("#cloud-config\npassword: hunter2")}
	must(profiles.Create(ctx, incus.ProfileSpec{Name: name, Description: "kept", SecretConfig: secret}))
	wantKind(t, errorOf(profiles.Create(ctx, incus.ProfileSpec{Name: name})), rackwright.ErrConflict)
	wantKind(t, errorOf(on.client.Profiles.Get(ctx, name)), rackwright.ErrNotFound)
	ghost := map[string]incus.Device{"eth0": {"type": "nic", "network": "ghost"}}
	wantKind(t, errorOf(profiles.Create(ctx, incus.ProfileSpec{Name: "bad", Devices: ghost})), rackwright.ErrInvalid, "ghost")
	root := map[string]incus.Device{"root": {"type": "disk", "path": "/", "pool": "default"}}
	check(t, profiles.Update(ctx, name, incus.Change{SetDevices: root}))
	profile := must(profiles.Get(ctx, name))
	equal(t, []any{profile.Description, profile.Devices, profile.SecretConfig, len(profile.Config)}, []any{"kept", root, secret, 0})
	equal(t, len(must(collect(profiles.List(ctx)))), 2)

	wantKind(t, projects.Delete(ctx, "team"), rackwright.ErrConflict)
	check(t, profiles.Delete(ctx, name))
	check(t, projects.Delete(ctx, "team"))
	wantKind(t, errorOf(projects.Get(ctx, "team")), rackwright.ErrNotFound)
}

func testPools(t *testing.T, on target) {
	ctx, pools := t.Context(), on.client.StoragePools
	defineOnM1 := func(name string) {
		body := map[string]string{"name": name, "driver": "dir"}
		check(t, on.client.WithMember("m1").Do(ctx, incus.Request{Method: "POST", Path: "/1.0/storage-pools", Body: body}, nil))
	}
	defineOnM1("data")
	spec := incus.StoragePoolSpec{Name: "data", Driver: "dir", Description: "kept", Config: pairs("rsync.bwlimit=10")}
	wrong := spec
	wrong.MemberConfig = map[string]map[string]string{"m9": pairs("rsync.bwlimit=1")}
	wantKind(t, errorOf(pools.Create(ctx, wrong)), rackwright.ErrInvalid, "m9", "move it to Config")
	pool := must(pools.Create(ctx, spec))
	equal(t, []any{pool.Status, pool.Description}, []any{incus.Created, "kept"})
	wantKind(t, errorOf(pools.Create(ctx, spec)), rackwright.ErrConflict)

	check(t, pools.Update(ctx, "data", incus.Change{Set: pairs("rsync.bwlimit=20")}))
	view := must(on.client.WithMember("m2").StoragePools.Get(ctx, "data"))
	if view.Config["rsync.bwlimit"] != "20" || !strings.HasSuffix(view.Config["source"], "/data") || view.Description != "kept" {
		t.Errorf("%+v", view)
	}
	defineOnM1("partly")
	check(t, pools.Delete(ctx, "partly"))
	check(t, pools.Delete(ctx, "data"))
	wantKind(t, pools.Delete(ctx, "default"), rackwright.ErrConflict, "in use")
	equal(t, len(must(collect(pools.List(ctx)))), 1)
}

func testImages(t *testing.T, on target) {
	ctx, client := t.Context(), on.client
	image := must(client.Images.Find(ctx, "busybox"))
	equal(t, must(client.Images.Find(ctx, image.Fingerprint[:12])).Fingerprint, image.Fingerprint)
	equal(t, must(collect(client.Images.List(ctx)))[0].Aliases, []incus.ImageAlias{{Name: "busybox", Fingerprint: image.Fingerprint}})
	wantKind(t, errorOf(client.Images.Find(ctx, "ghost")), rackwright.ErrNotFound)

	alias := incus.ImageAlias{Name: "debian/12/cloud", Fingerprint: image.Fingerprint}
	equal(t, must(client.ImageAliases.Create(ctx, alias)), alias)
	wantKind(t, errorOf(client.ImageAliases.Create(ctx, alias)), rackwright.ErrConflict)
	equal(t, len(must(collect(client.ImageAliases.List(ctx)))), 2)
	check(t, client.ImageAliases.Delete(ctx, alias.Name))

	// The cluster is its own image server. The fake dials nothing, and has no public flag to set.
	_ = client.Do(ctx, incus.Request{Method: "PATCH", Path: "/1.0/images/" + image.Fingerprint, Body: map[string]bool{"public": true}}, nil)
	must(client.Projects.Create(ctx, incus.ProjectSpec{Name: "mirror"}))
	server, images := must(client.Server(ctx)), client.WithProject("mirror").Images
	source := incus.ImageSource{Alias: "busybox", Server: "https://" + server.Addresses[0], Protocol: "incus", ServerCert: server.Certificate}
	equal(t, must(images.Pull(ctx, source, incus.PullOptions{})).Fingerprint, image.Fingerprint)
	check(t, images.Delete(ctx, image.Fingerprint))
	check(t, client.Projects.Delete(ctx, "mirror"))
}

func testInstances(t *testing.T, on target) {
	ctx, instances := t.Context(), on.client.Instances
	must(on.client.Networks.Create(ctx, incus.NetworkSpec{Name: "net2", Config: pairs("ipv4.address=10.72.0.1/24")}))
	userData := rackwright.NewSecret("#cloud-config\npassword: hunter2 é \"\\\n")
	// Made through m1 on m2, so the operation's URL ends in a query.
	made := must(on.client.WithMember("m2").Instances.Create(ctx, incus.InstanceSpec{
		Name: "c1", Image: busybox, Description: "kept", UserData: userData, Start: true,
		Devices: map[string]incus.Device{"lan": {"type": "nic", "network": "net2", "name": "eth0"}},
	}, incus.WaitOptions{}))
	equal(t, []any{made.Member, made.Status, made.UserData()}, []any{"m2", incus.InstanceRunning, userData})
	if text := fmt.Sprintf("%+v %#v %s", made, made, must(json.Marshal(made))); strings.Contains(text, "hunter2") {
		t.Errorf("the record shows its user data: %s", text)
	}
	address := must(instances.WaitAddresses(ctx, "c1", incus.WaitOptions{}))[0]
	equal(t, netip.MustParsePrefix("10.72.0.0/24").Contains(address), true)
	for tries := 50; ; tries-- { // dnsmasq rewrites its file in place
		leases := must(collect(on.client.Networks.Leases(ctx, "net2")))
		if slices.ContainsFunc(leases, func(l incus.Lease) bool { return l.Address == address }) {
			break
		}
		if time.Sleep(100 * time.Millisecond); tries == 0 {
			t.Fatalf("%v is not in %v", address, leases)
		}
	}
	equal(t, len(must(collect(instances.List(ctx, incus.InstanceFilter{Status: incus.InstanceRunning, Member: "m2", Type: incus.Container})))), 1)
	equal(t, len(must(collect(instances.List(ctx, incus.InstanceFilter{Member: "m.", AllProjects: true})))), 0)

	result := must(instances.Exec(ctx, "c1", incus.Command{Args: []string{"echo", "$HOME; x"}}))
	equal(t, []any{string(result.Stdout), result.ExitCode}, []any{"$HOME; x\n", 0})
	equal(t, must(instances.Exec(ctx, "c1", incus.Command{Args: []string{"false"}})).ExitCode, 1)
	equal(t, must(instances.Exec(ctx, "c1", incus.Command{Args: []string{"nope"}})).ExitCode, 127)
	for _, code := range []int{126, 127} { // the server reports these as a failed operation
		result = must(instances.Exec(ctx, "c1", incus.Command{Args: []string{"sh", "-c", halfwayScript, strconv.Itoa(code)}}))
		equal(t, []any{string(result.Stderr), result.ExitCode}, []any{"halfway\n", code})
	}
	var leftOver []string
	check(t, on.client.Do(ctx, incus.Request{Path: "/1.0/instances/c1/logs/exec-output"}, &leftOver))
	equal(t, len(leftOver), 0)

	check(t, instances.Update(ctx, "c1", incus.Change{Set: pairs("user.a=1")}))
	updated := must(instances.Get(ctx, "c1"))
	equal(t, []any{updated.Description, updated.Config["user.a"], updated.UserData(), updated.Profiles}, []any{"kept", "1", userData, []string{"default"}})

	wantKind(t, instances.Start(ctx, "c1"), rackwright.ErrConflict, "already running")
	wantKind(t, instances.Delete(ctx, "c1"), rackwright.ErrConflict)
	wantKind(t, on.client.Networks.Delete(ctx, "net2"), rackwright.ErrConflict, "in use")
	check(t, instances.Restart(ctx, "c1", incus.StopOptions{Force: true}))
	check(t, instances.Stop(ctx, "c1", incus.StopOptions{Force: true}))
	wantKind(t, instances.Stop(ctx, "c1", incus.StopOptions{}), rackwright.ErrConflict, "already stopped")
	wantKind(t, errorOf(instances.WaitAddresses(ctx, "c1", incus.WaitOptions{})), rackwright.ErrFailed, "stopped")
	equal(t, len(must(instances.State(ctx, "c1")).Interfaces), 0)
	check(t, instances.Delete(ctx, "c1"))
	wantKind(t, errorOf(instances.Get(ctx, "c1")), rackwright.ErrNotFound)
}

func testInstanceFailures(t *testing.T, on target) {
	ctx, client := t.Context(), on.client
	create := func(spec incus.InstanceSpec) error {
		return errorOf(client.Instances.Create(ctx, spec, incus.WaitOptions{}))
	}
	check(t, create(incus.InstanceSpec{Name: "c2", Image: busybox, Start: true}))
	wantKind(t, errorOf(client.Instances.WaitAddresses(ctx, "c2", incus.WaitOptions{})), rackwright.ErrInvalid, "no NIC")
	wantKind(t, create(incus.InstanceSpec{Name: "c2", Image: busybox}), rackwright.ErrConflict)
	wantKind(t, create(incus.InstanceSpec{Name: "c3", Image: incus.ImageSource{Alias: "ghost"}}), rackwright.ErrNotFound, "no image ghost")
	wantKind(t, create(incus.InstanceSpec{Name: "c3", Image: busybox, Profiles: []string{"ghost"}}), rackwright.ErrInvalid, "ghost")
	for try := 1; ; try++ {
		began, key := time.Now(), fmt.Sprint("limits.nope", try)
		wantKind(t, create(incus.InstanceSpec{Name: "c3", Image: busybox, Config: pairs(key + "=1")}), rackwright.ErrInvalid, key)
		var failed incus.Operation
		for _, operation := range must(collect(client.Operations.List(ctx))) {
			if strings.Contains(operation.Failure, key) {
				failed = operation
			}
		}
		read, readErr := client.Operations.Get(ctx, failed.ID)
		cancelErr := client.Operations.Cancel(ctx, failed.ID)
		if time.Since(began) >= 5*time.Second && try < 5 {
			continue // the server may have forgotten the operation
		}
		check(t, readErr)
		equal(t, read.Status, incus.OperationFailed)
		wantKind(t, cancelErr, rackwright.ErrConflict)
		break
	}

	var started incus.Operation
	check(t, client.Do(ctx, incus.Request{Method: "PUT", Path: "/1.0/instances/c2/state", Body: map[string]any{"action": "stop", "force": true}}, &started))
	equal(t, must(client.Operations.Wait(ctx, started.ID, incus.WaitOptions{})).Status, incus.OperationSucceeded)
}

func testTLS(t *testing.T, on target) {
	ctx, fingerprint := t.Context(), must(on.client.Server(t.Context())).Fingerprint
	must(connect(t, on.https).Server(ctx))
	config := on.https
	config.ServerCert = ""
	wantKind(t, errorOf(connect(t, config).Server(ctx)), rackwright.ErrInvalid, "certificate is not trusted")
	config.TLS.Fingerprint = strings.Repeat("a", 64)
	wantKind(t, errorOf(connect(t, config).Server(ctx)), rackwright.ErrInvalid, fingerprint)
	config.TLS.Fingerprint = fingerprint
	must(connect(t, config).Server(ctx))

	check(t, config.GenerateClientCert("stranger"))
	wantKind(t, errorOf(connect(t, config).Server(ctx)), rackwright.ErrUnauthorized, "incus config trust add")
	wantKind(t, errorOf(collect(connect(t, config).Networks.List(ctx, incus.NetworkFilter{}))), rackwright.ErrUnauthorized, "does not trust")
}

func testTrustTokens(t *testing.T, on target) {
	ctx, certificates, bare := t.Context(), on.client.Certificates, incus.Config{URL: on.https.URL}
	must(on.client.Projects.Create(ctx, incus.ProjectSpec{Name: "fenced"}))
	issued := must(certificates.CreateToken(ctx, incus.TrustTokenSpec{Name: "ci", Projects: []string{"fenced"}}))
	equal(t, must(incus.ParseTrustToken(issued.Token)).ClientName, "ci")
	config := must(incus.RedeemTrustToken(ctx, issued.Token, bare))
	must(incus.RedeemTrustToken(ctx, issued.Token, config))
	wantKind(t, errorOf(incus.RedeemTrustToken(ctx, issued.Token, bare)), rackwright.ErrUnauthorized, "used up")

	client := connect(t, config)
	must(collect(client.WithProject("fenced").Instances.List(ctx, incus.InstanceFilter{})))
	wantKind(t, errorOf(collect(client.Instances.List(ctx, incus.InstanceFilter{}))), rackwright.ErrForbidden)
	wantKind(t, errorOf(collect(client.Networks.List(ctx, incus.NetworkFilter{}))), rackwright.ErrForbidden)

	trusted := must(collect(certificates.List(ctx)))
	check(t, certificates.Delete(ctx, trusted[slices.IndexFunc(trusted, func(c incus.Certificate) bool { return c.Name == "ci" })].Fingerprint))
	wantKind(t, errorOf(client.Server(ctx)), rackwright.ErrUnauthorized)

	revoked := must(certificates.CreateToken(ctx, incus.TrustTokenSpec{Name: "never"}))
	check(t, on.client.Operations.Cancel(ctx, revoked.OperationID))
	wantKind(t, errorOf(incus.RedeemTrustToken(ctx, revoked.Token, bare)), rackwright.ErrUnauthorized, "revoked")
}
