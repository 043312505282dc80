package openstack_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
	"github.com/rackwright/rackwright/workflow"
	"github.com/rackwright/rackwright/workflow/openstack"
)

func (w *world) deploy(spec openstack.RancherServer, options workflow.Options) openstack.RancherServerResult {
	w.t.Helper()
	result, err := openstack.DeployRancherServer(w.t.Context(), w.cloud(), spec, options)
	must(w.t, err)
	return result
}

func (w *world) tryDeploy(spec openstack.RancherServer, options workflow.Options) error {
	_, err := openstack.DeployRancherServer(w.t.Context(), w.cloud(), spec, options)
	return err
}

func (w *world) tryRemove(options workflow.Options) error {
	_, err := openstack.RemoveRancherServer(w.t.Context(), w.cloud(), openstack.RancherServer{Name: w.name}, options)
	return err
}

func (w *world) wantHealth(spec openstack.RancherServer, want workflow.Health) openstack.RancherServerResult {
	w.t.Helper()
	result, err := openstack.ReadRancherServer(w.t.Context(), w.cloud(), spec)
	if err != nil || result.Health != want {
		w.t.Fatalf("read gave %q (%s%v), %v; want %q", result.Health, result.Pending, result.Differences, err, want)
	}
	return result
}

func TestRancherServerLifecycle(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		spec := w.rancherServer()
		spec.Install.BootstrapPassword = rackwright.Secret{}
		w.wantHealth(spec, workflow.Gone)
		plan := w.deploy(spec, workflow.Options{DryRun: true})
		w.wantNoWrites("a dry run")

		result := w.deploy(spec, workflow.Options{})
		w.wantState(deployedRancher...)
		if diff := cmp.Diff(plan.Steps, result.Steps); diff != "" || len(plan.Steps) != 6 || len(w.writes()) != 5 {
			t.Errorf("planned %v (-planned +taken):\n%s", plan.Steps, diff)
		}
		server := w.rancherAt(result.FloatingIP.String(), "")
		if want := "https://" + result.FloatingIP.String(); result.URL != want || server.Setting("server-url") != want || result.Health != workflow.Healthy {
			t.Errorf("got %+v, with server-url %q", result, server.Setting("server-url"))
		}
		if server.Password() != adminPassword || strings.Contains(w.guest(result.Host.ID).text(), adminPassword.Reveal()) {
			t.Error("the admin password was not set, or is in the user data")
		}
		_, err := result.Client.Preflight(t.Context())
		must(t, err)

		spec.Client.Token = result.Token
		server.ClearRequests()
		if again := w.deploy(spec, workflow.Options{}); len(again.Steps) > 0 || again.Token != result.Token || again.Client == nil {
			t.Errorf("the rerun gave %+v", again)
		}
		byID, err := openstack.ParseRancherServerID(result.ID)
		must(t, err)
		if read := w.wantHealth(byID, workflow.Healthy); read.URL != result.URL || read.Host.ID != result.Host.ID {
			t.Errorf("the read by ID gave %+v", read)
		}
		w.wantHealth(spec, workflow.Healthy)
		must(t, w.tryRemove(workflow.Options{DryRun: true}))
		w.wantNoWrites("a rerun, a read or a dry run")
		if slices.ContainsFunc(server.Requests(), func(r fake.Request) bool { return r.Write }) {
			t.Errorf("the rerun wrote to Rancher: %v", server.Requests())
		}

		must(t, w.tryRemove(workflow.Options{}))
		w.wantState()
		w.wantHealth(spec, workflow.Gone)
		w.writes()
		must(t, w.tryRemove(workflow.Options{}))
		w.wantNoWrites("a second removal")
	})
}

func TestNoWaitThenOldLoginFormOverShortPages(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		w.tamper = func(_ http.ResponseWriter, r *http.Request) bool {
			if query := r.URL.Query(); r.Method == http.MethodGet && (strings.Count(r.URL.Path, "/") == 2 || strings.HasSuffix(r.URL.Path, "/detail")) {
				query.Set("limit", "1")
				r.URL.RawQuery = query.Encode()
			}
			return false
		}
		spec := w.rancherServer("2.9.12")
		spec.Install.BootstrapPassword, spec.NoWait = rackwright.Secret{}, true
		spec.Server.Flavor = "m1.large" // not on the first page
		first := w.deploy(spec, workflow.Options{})
		server := w.rancherAt(first.FloatingIP.String(), "2.9.12")
		if first.Health != workflow.Incomplete || first.URL == "" || first.Client != nil || len(server.Requests()) > 0 {
			t.Errorf("NoWait gave %+v after %v", first, server.Requests())
		}
		for _, path := range []string{"/v2.0/networks", "/v2.1/flavors/detail", "/v2.0/security-groups"} {
			if !slices.ContainsFunc(w.front.Requests(), func(r fake.Request) bool { return r.Path == path && r.Query.Has("marker") }) {
				t.Errorf("%s was never paged", path)
			}
		}
		w.writes()

		spec.NoWait = false
		w.deploy(spec, workflow.Options{})
		w.wantNoWrites("finishing with the first login")
		if server.Password() != adminPassword || !slices.ContainsFunc(server.Requests(), matching(http.MethodPost, "/v3-public/localProviders/local")) {
			t.Errorf("the old login form did not set the password: %v", server.Requests())
		}
		must(t, w.tryRemove(workflow.Options{}))
		w.wantState()
	})
}

// The fake listens on loopback here, so that its certificate is really verified.
func TestRancherCAIsTrustedOnFirstUseOnly(t *testing.T) {
	t.Parallel()
	b := modelBackend(t)
	b.interval /= 20
	w := newWorld(t, b)
	spec := w.rancherServer()
	server := ranchertest.NewServer(ranchertest.Config{BootstrapPassword: spec.Install.BootstrapPassword})
	defer server.Close()
	spec.Client = rancher.Config{URL: server.URL, PollInterval: b.interval / 50}
	warnings := 0
	options := workflow.Options{Progress: func(e workflow.Event) {
		if e.Kind == workflow.EventWarning {
			warnings++
		}
	}}
	result := w.deploy(spec, options)
	defer result.Client.Close()
	if strings.TrimSpace(result.CACert) != strings.TrimSpace(server.CACert()) || warnings != 1 || result.URL != "https://"+result.FloatingIP.String() {
		t.Errorf("got %d warnings and %+v", warnings, result)
	}
	spec.Client.Token, spec.Client.TLS.CACert = result.Token, result.CACert
	defer w.deploy(spec, options).Client.Close()
	if warnings != 1 {
		t.Error("the stored CA was not used")
	}
	other := ranchertest.NewServer(ranchertest.Config{BootstrapPassword: spec.Install.BootstrapPassword})
	defer other.Close()
	spec.Client.URL = other.URL
	wantError(t, w.tryDeploy(spec, options), rackwright.ErrInvalid, "certificate")
}

func TestEveryServerOptionReachesTheCloud(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
		w.create("/v2.1/os-keypairs", object{"name": w.name + " key", "public_key": key})
		w.newGroup(w.name+"-extra", "")
		given := netip.MustParseAddr(w.newAddress(w.name + " has DNS").text("floating_ip_address"))
		spec := w.rancherServer()
		spec.Server = openstack.ServerSpec{
			Image: w.idOf("/v2/images", "ubuntu-22.04"), Flavor: w.idOf("/v2.1/flavors", "m1.small"), Networks: []string{"private", "isolated"},
			KeyPair: w.name + " key", AvailabilityZone: "nova", SecurityGroups: []string{w.name + "-extra"}, ConfigDrive: true,
		}
		spec.FloatingIP, spec.ExternalNetwork, spec.NoWait = given, "public", true
		spec.AllowFrom = prefixes("198.51.100.0/24")
		spec.Rules = []openstack.Rule{{Ports: "22", FromGroups: []string{w.name + "-extra"}}}
		spec.Install.KubernetesVersion, spec.Install.Hostname = "v1.34.3+rke2r1", "{ip}.example.test"
		spec.UserData = cloudinit.Script("", "#!/bin/sh\necho my own script\n")
		result := w.deploy(spec, workflow.Options{})
		w.wantState("address [N has DNS] to N", "group N [rackwright/v1 rancher N]", "group N-extra []",
			"rule N: tcp 22-22 from N-extra", "rule N: tcp 443-443 from 198.51.100.0/24", "rule N: tcp 80-80 from 198.51.100.0/24",
			"server N ACTIVE [rackwright/v1 rancher N] in [N N N-extra N-extra]")
		hostname := given.String() + ".example.test"
		if text := w.guest(result.Host.ID).text(); result.URL != "https://"+hostname || !strings.Contains(text, hostname) || !strings.Contains(text, "my own script") {
			t.Errorf("the URL is %s, or the user data lacks a part", result.URL)
		}
		if host := result.Host; host.Zone != "nova" || len(host.Addresses) != 3 || host.Addresses[0] != given {
			t.Errorf("got %+v", host)
		}
		w.wantHealth(spec, workflow.Healthy)
		must(t, w.tryRemove(workflow.Options{}))
		w.wantState("address [N has DNS] to nothing", "group N-extra []")
	})
}

// The lab has no block storage, so only the request is checked.
func TestRootVolumeGoesWithItsServer(t *testing.T) {
	onModel(t, func(t *testing.T, w *world) {
		spec := w.rancherServer()
		spec.Server.RootVolumeGiB = 40
		request := w.guest(w.deploy(spec, workflow.Options{}).Host.ID).request
		volume := request.children("block_device_mapping_v2")[0]
		if request["imageRef"] != "" || volume.text("volume_size") != "40" || volume["delete_on_termination"] != true || volume["uuid"] != w.idOf("/v2/images", "ubuntu-22.04") {
			t.Errorf("got image %q and %v", request["imageRef"], volume)
		}
		w.wantHealth(spec, workflow.Healthy)
		spec.Server.RootVolumeGiB = 50
		w.wantHealth(spec, workflow.Drifted)
	})
}

// transcript is written by shared polls and by the workflow, from different goroutines.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func TestNothingPrintsASecret(t *testing.T) {
	onModel(t, func(t *testing.T, w *world) {
		var printed transcript
		config := w.config()
		config.Logger = slog.New(slog.NewTextHandler(&printed, &slog.HandlerOptions{Level: slog.LevelDebug}))
		cloud, err := openstack.New(config)
		must(t, err)
		spec := w.rancherServer()
		result, err := openstack.DeployRancherServer(t.Context(), cloud, spec, workflow.Options{Progress: func(e workflow.Event) { fmt.Fprintln(&printed, e) }})
		must(t, err)
		config.Logger, config.Transport = nil, rackwright.Transport{}
		for _, value := range []any{config, cloud, *cloud, spec, result, w.servers()} {
			fmt.Fprintf(&printed, "%v %+v %#v\n", value, value, value)
		}
		for _, secret := range []string{"demo-password", "keystone-token", adminPassword.Reveal(), "given-bootstrap", result.Token.Reveal(), "made-by-nova"} {
			if strings.Contains(printed.String(), secret) {
				t.Errorf("%q was printed", secret)
			}
		}
		if !strings.Contains(printed.String(), "path=/v2.1/servers") {
			t.Error("the logger saw no request")
		}
	})
}

func prefixes(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}
