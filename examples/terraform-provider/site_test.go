package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/maas/maastest"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

// site is a fake MAAS whose machines join the cluster "prod" of a fake Rancher.
type site struct {
	t             *testing.T
	maas          *maastest.Server
	rancher       *ranchertest.Server
	maasClient    *maas.Client
	rancherClient *rancher.Client
}

// newEmptySite has no machines and no nodes.
func newEmptySite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, rancher: ranchertest.NewServer(ranchertest.Config{})}
	t.Cleanup(s.rancher.Close)
	s.maas = maastest.NewServer(maastest.Config{OnBoot: s.rancher.Boot})
	t.Cleanup(s.maas.Close)
	s.rancher.AddCluster(ranchertest.ClusterSpec{Name: "prod"})
	var err error
	s.maasClient, err = maas.New(s.maas.ClientConfig())
	check(t, err)
	s.rancherClient, err = rancher.New(s.rancher.ClientConfig())
	check(t, err)
	return s
}

// newSite has a working cluster, and the free machines "big" and "small".
func newSite(t *testing.T) *site {
	s := newEmptySite(t)
	s.rancher.AddMachine("prod", ranchertest.MachineSpec{NodeName: "server", Roles: rancher.AllRoles})
	s.maas.AddMachine(maastest.MachineSpec{SystemID: "big001", Hostname: "big", Cores: 32, Tags: []string{"nvme"}, MACs: []string{"52:54:00:ab:cd:01"}})
	s.maas.AddMachine(maastest.MachineSpec{SystemID: "small1", Hostname: "small", Tags: []string{"sata"}})
	return s
}

// worker is the resource that most tests start from.
const worker = `
resource "rackwright_rke2_node" "w" {
  cluster   = "prod"
  name      = "worker1"
  roles     = ["worker"]
  machine   = { tags = ["nvme"] }
  labels    = { tier = "web" }
  taints    = ["gpu:NoSchedule"]
  user_data = "#cloud-config\npackages: [htop]\n"
  wait_for  = "ready"
}`

func (s *site) settings() string {
	return fmt.Sprintf("maas = { url = %q, api_key = %q }\nrancher = { url = %q, token = %q, ca_cert = %q }",
		s.maas.URL, s.maas.ClientConfig().APIKey.Reveal(), s.rancher.URL, s.rancher.ClientConfig().Token.Reveal(), s.rancher.CACert())
}

func (s *site) workspace(config string) *workspace {
	s.t.Helper()
	w := newWorkspace(s.t, s.settings())
	w.configure(config)
	return w
}

// deployed returns a workspace that has applied worker.
func (s *site) deployed() *workspace {
	s.t.Helper()
	w := s.workspace(worker)
	w.run("apply", "-auto-approve")
	return w
}

// expect checks the system ids that are in use, the deployments so far, and the nodes.
func (s *site) expect(inUse string, deployments int, nodes string) {
	s.t.Helper()
	var ids, names []string
	total := 0
	for _, machine := range s.maas.Machines() {
		if total += machine.Deployments; machine.Status != maas.StatusReady {
			ids = append(ids, machine.SystemID)
		}
	}
	for _, node := range s.rancher.Machines("prod") {
		names = append(names, node.NodeName)
	}
	equal(s.t, "machines in use", strings.Join(ids, " "), inUse)
	equal(s.t, "deployments", total, deployments)
	equal(s.t, "nodes", strings.Join(names, " "), nodes)
}

// worker returns worker1, which sorts after the server.
func (s *site) worker() ranchertest.Machine {
	nodes := s.rancher.Machines("prod")
	return nodes[len(nodes)-1]
}

// readOnly fails if either server receives a write during do.
func (s *site) readOnly(do func()) {
	s.t.Helper()
	s.maas.ClearRequests()
	s.rancher.ClearRequests()
	do()
	for _, request := range slices.Concat(s.maas.Requests(), s.rancher.Requests()) {
		if request.Write {
			s.t.Errorf("unexpected write: %v", request)
		}
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
