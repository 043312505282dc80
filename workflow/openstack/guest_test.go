package openstack_test

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/internal/pipeline"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
	"github.com/rackwright/rackwright/workflow/openstack"
)

// guest stands in for the operating system of a server, which neither the model
// nor the lab boots. It acts on the user data that Nova was sent.
type guest struct {
	request  object
	userData []byte
	once     sync.Once
	rancher  *ranchertest.Server
}

var bootstrapSetting = regexp.MustCompile(`CATTLE_BOOTSTRAP_PASSWORD=([\w-]+)`)

func (g *guest) text() string {
	parsed, _ := cloudinit.Parse(g.userData)
	var text string
	for _, document := range parsed.Documents() {
		text += document.Content.Reveal()
	}
	return text
}

func (g *guest) bootstrapPassword() string {
	if match := bootstrapSetting.FindStringSubmatch(g.text()); match != nil {
		return match[1]
	}
	return "the user data sets none"
}

func (w *world) guest(serverID string) *guest {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.guests[serverID]
}

// rancherAt follows a floating IP to its server, and returns the fake Rancher
// that the server's user data would install. Nothing is dialled.
func (w *world) rancherAt(address, version string) *ranchertest.Server {
	for _, found := range w.list("/v2.0/floatingips?floating_ip_address=" + address) {
		if found["port_id"] == nil {
			continue
		}
		if g := w.guest(w.get("/v2.0/ports/" + found.text("port_id")).text("device_id")); g != nil {
			g.once.Do(func() {
				g.rancher = ranchertest.NewServer(ranchertest.Config{InMemory: true, Version: "v" + version, BootstrapPassword: rackwright.NewSecret(g.bootstrapPassword())})
				w.t.Cleanup(g.rancher.Close)
			})
			return g.rancher
		}
	}
	return nil
}

// internet carries requests for floating IPs to their fake Ranchers.
func (w *world) internet(version string) *fake.Server {
	var routes sync.Map
	server := fake.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		target, known := routes.Load(r.URL.Hostname())
		if !known {
			found := w.rancherAt(r.URL.Hostname(), version)
			if found == nil {
				http.Error(out, "no route to host", http.StatusBadGateway)
				return
			}
			target, _ = routes.LoadOrStore(r.URL.Hostname(), found)
		}
		response, err := target.(*ranchertest.Server).HTTPClient().Transport.RoundTrip(r.Clone(context.Background()))
		if err != nil {
			http.Error(out, err.Error(), http.StatusBadGateway)
			return
		}
		defer response.Body.Close()
		maps.Copy(out.Header(), response.Header)
		out.WriteHeader(response.StatusCode)
		_, _ = io.Copy(out, response.Body)
	}), nil)
	w.t.Cleanup(server.Close)
	return server
}

var adminPassword = rackwright.NewSecret("the lasting admin password")

func smallServer() openstack.ServerSpec {
	return openstack.ServerSpec{Image: "ubuntu-22.04", Flavor: "m1.small", Networks: []string{"private"}}
}

// rancherServer skips the slow derivation of a bootstrap password.
func (w *world) rancherServer(version ...string) openstack.RancherServer {
	release := cmp.Or(append(version, "2.15.0")...)
	return openstack.RancherServer{
		Name: w.name, Server: smallServer(), AdminPassword: adminPassword,
		Install: rancher.InstallSpec{Version: release, BootstrapPassword: rackwright.NewSecret("given-bootstrap-password")},
		Client: rancher.Config{
			PollInterval: 20 * time.Millisecond,
			Transport:    rackwright.Transport{HTTPClient: &http.Client{Transport: w.internet(release)}, Retry: rackwright.Retry{MinWait: time.Millisecond}},
		},
	}
}

// deployedRancher is the state that rancherServer leads to.
var deployedRancher = []string{
	"address [rackwright/v1 rancher N] to N",
	"group N [rackwright/v1 rancher N]",
	"rule N: tcp 443-443 from 0.0.0.0/0",
	"rule N: tcp 80-80 from 0.0.0.0/0",
	"server N ACTIVE [rackwright/v1 rancher N] in [N]",
}

// manager is a running Rancher with a cluster of the world's name. A server
// runs its user data against it once it is ACTIVE and Rancher is next asked.
func (w *world) manager() (*ranchertest.Server, func() *rancher.Client) {
	server := ranchertest.NewServer(ranchertest.Config{InMemory: true})
	w.t.Cleanup(server.Close)
	server.AddCluster(ranchertest.ClusterSpec{Name: w.name})
	booted := map[string]bool{}
	turn := make(chan struct{}, 1) // synctest cannot wait on a mutex
	bootGuests := func() {
		turn <- struct{}{}
		defer func() { <-turn }()
		w.mu.Lock()
		ids := slices.Sorted(maps.Keys(w.guests))
		w.mu.Unlock()
		for _, id := range slices.DeleteFunc(ids, func(id string) bool { return booted[id] }) {
			if now := w.get("/v2.1/servers/" + id); now["status"] == "ACTIVE" && now["OS-EXT-STS:task_state"] == nil {
				booted[id] = true
				if err := server.Boot(now.text("name"), w.guest(id).userData); err != nil {
					w.t.Errorf("the user data of %s failed: %v", now["name"], err)
				}
			}
		}
	}
	return server, func() *rancher.Client {
		config := server.ClientConfig()
		next := config.Transport.HTTPClient.Transport
		config.PollInterval = w.interval / 4
		config.Transport.HTTPClient = &http.Client{Transport: pipeline.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
			bootGuests()
			return next.RoundTrip(r)
		})}
		client, err := rancher.New(config)
		must(w.t, err)
		return client
	}
}
