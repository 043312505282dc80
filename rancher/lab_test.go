package rancher_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/pipeline"
	"github.com/rackwright/rackwright/internal/testenv"
	"github.com/rackwright/rackwright/internal/tlsconf"
	"github.com/rackwright/rackwright/internal/wait"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

// kubeLab is a real API server with one Rancher release's CRDs. A proxy in front
// adds what only Rancher has: the list of versions, and the path to a cluster's nodes.
type kubeLab struct {
	*testing.T
	ctx        context.Context
	config     rancher.Config
	client     *rancher.Client
	release    string
	machineAPI string
}

const labClusters = "/apis/provisioning.cattle.io/v1/namespaces/fleet-default/clusters"

func startKubeLab(t *testing.T, release, machineVersion string) *kubeLab {
	script, dir := testenv.Lab(t, "kube-lab"), t.TempDir()
	run := func(program string, arguments ...string) string {
		var stderr strings.Builder
		command := exec.Command(program, arguments...)
		command.Stderr = &stderr
		output, err := command.Output()
		if err != nil {
			t.Fatalf("%s %s: %v\n%s", program, arguments, err, &stderr)
		}
		return strings.TrimSpace(string(output))
	}
	kubectl := filepath.Join(run(script, "install"), "kubectl")
	t.Cleanup(func() { run(script, "down", dir) })
	kubeconfig := run(script, "up", dir)
	for _, arguments := range [][]string{
		{"apply", "--server-side", "-f", testenv.Upstream(t, "rancher", release)},
		{"create", "namespace", "fleet-default"},
	} {
		run(kubectl, append(arguments, "--kubeconfig", kubeconfig, "--cache-dir", filepath.Join(dir, "cache"))...)
	}
	read := func(name string) string {
		return strings.TrimSpace(string(need(os.ReadFile(filepath.Join(dir, name)))))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	lab := &kubeLab{T: t, ctx: ctx, release: release, machineAPI: "cluster.x-k8s.io/" + machineVersion, config: rancher.Config{
		URL: read("url"), Token: secret(read("token")), PollInterval: 50 * time.Millisecond,
		Transport: rackwright.Transport{HTTPClient: &http.Client{Transport: rancherFront(t, read("ca.crt"))}},
	}}
	lab.client = need(rancher.New(lab.config))
	// "kubectl wait" fails outright on a CRD that has no conditions yet.
	for _, path := range []string{labClusters, lab.machinePath(""), "/apis/cluster.x-k8s.io"} {
		wantNoError(t, wait.Until(ctx, lab.config.PollInterval, wait.Goal{For: path}, func(ctx context.Context) (wait.State, error) {
			err := lab.client.Do(ctx, rancher.Request{Path: path}, nil)
			return wait.State{Done: err == nil, Pending: fmt.Sprint(err)}, nil
		}))
	}
	return lab
}

func rancherFront(t *testing.T, ca string) http.RoundTripper {
	apiServer := &http.Transport{TLSClientConfig: need(tlsconf.New(rackwright.TLS{CACert: ca}))}
	t.Cleanup(apiServer.CloseIdleConnections)
	releases := ranchertest.NewServer(ranchertest.Config{InMemory: true})
	t.Cleanup(releases.Close)
	return pipeline.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, "/releases") {
			return releases.HTTPClient().Transport.RoundTrip(r)
		}
		r = r.Clone(r.Context())
		r.URL.Path = strings.TrimPrefix(r.URL.Path, "/k8s/clusters/c-m-labcluster")
		return apiServer.RoundTrip(r)
	})
}

// send writes as a controller would, with strict validation, and returns the reply.
func (l *kubeLab) send(method, path, format string, args ...any) string {
	l.Helper()
	request := rancher.Request{Method: method, Path: path}
	if format != "" {
		request.Query, request.Body = url.Values{"fieldValidation": {"Strict"}}, json.RawMessage(fmt.Sprintf(format, args...))
	}
	var reply []byte
	wantNoError(l, l.client.Do(l.ctx, request, &reply))
	return string(reply)
}

func (l *kubeLab) addCluster(name string) {
	need(l.client.Clusters.Create(l.ctx, rancher.ClusterSpec{Name: name, KubernetesVersion: "v1.34.3+rke2r1"}))
	l.send("PATCH", labClusters+"/"+name+"/status", `{"status":{"clusterName":"c-m-labcluster"}}`)
}

func TestLab(t *testing.T) {
	for release, machineVersion := range map[string]string{"v2.13": "v1beta1", "v2.15": "v1beta2"} {
		t.Run(release, func(t *testing.T) {
			lab := startKubeLab(t, release, machineVersion)
			for name, test := range map[string]func(*kubeLab){
				"clusters": labClusterObjects, "owner": labOwner, "machines": labMachines, "nodes": labNodes, "fake": labAcceptsTheFakesObjects,
			} {
				t.Run(name, func(t *testing.T) {
					sub := *lab
					sub.T = t
					test(&sub)
				})
			}
		})
	}
}

func labClusterObjects(l *kubeLab) {
	clusters, spec := l.client.Clusters, fullSpec("full")
	wantFailure(l, errorOf(clusters.Get(l.ctx, "full")), rackwright.ErrNotFound)
	created := need(clusters.Create(l.ctx, spec))
	wantEqual(l, created.Spec, spec)
	wantFailure(l, errorOf(clusters.Create(l.ctx, spec)), rackwright.ErrConflict)
	wantEqual(l, need(clusters.Create(l.ctx, rancher.ClusterSpec{Name: "least", KubernetesVersion: "v1.34.3+k3s1"})).Custom, true)
	wantEqual(l, need(gather(clusters.List(l.ctx, rancher.ClusterFilter{Labels: spec.Labels}))), []rancher.Cluster{created})

	attempts := 0
	updated := need(clusters.Update(l.ctx, "full", func(s *rancher.ClusterSpec) {
		if attempts++; attempts == 1 {
			l.send("PATCH", labClusters+"/full", `{"spec":{"rkeConfig":{"etcd":{"s3":{"bucket":"backups"}}}}}`)
		}
		*s = rancher.ClusterSpec{Name: "full", KubernetesVersion: "v1.34.3+rke2r1", CNI: rancher.Canal}
	}))
	wantEqual(l, updated.Spec, rancher.ClusterSpec{Name: "full", Distribution: rancher.RKE2, KubernetesVersion: "v1.34.3+rke2r1", CNI: rancher.Canal})
	wantEqual(l, attempts, 2)
	wantPhrases(l, l.send("GET", labClusters+"/full", ""), `"bucket":"backups"`)

	const status = `{"status":{"ready":true,"conditions":[{"type":"Ready","status":"True"},{"type":"Updated","status":%q,"message":%q}]}}`
	l.send("PATCH", labClusters+"/full/status", status, "Unknown", "configuring worker node(s)")
	need(clusters.WaitReady(l.ctx, "full", rancher.WaitOptions{Progress: func(pending string) {
		wantPhrases(l, pending, "configuring worker node(s)")
		attempts = 0
		l.send("PATCH", labClusters+"/full/status", status, "True", "")
	}}))
	wantEqual(l, attempts, 0)

	l.send("PATCH", labClusters+"/full", `{"metadata":{"finalizers":["example.com/hold"]}}`)
	wantNoError(l, clusters.Delete(l.ctx, "full", rancher.DeleteClusterOptions{UID: created.UID}))
	wantFailure(l, errorOf(clusters.WaitReady(l.ctx, "full", quietly)), rackwright.ErrConflict, "being deleted")
	wantNoError(l, clusters.WaitGone(l.ctx, "full", rancher.WaitOptions{Progress: func(string) {
		l.send("PATCH", labClusters+"/full", `{"metadata":{"finalizers":null}}`)
	}}))
}

// labOwner has real RBAC grant a user clusters by name, as Rancher does.
func labOwner(l *kubeLab) {
	const rbac, accounts = "/apis/rbac.authorization.k8s.io/v1/namespaces/fleet-default/", "/api/v1/namespaces/fleet-default/serviceaccounts"
	l.send("POST", accounts, `{"metadata":{"name":"owner"}}`)
	l.send("POST", rbac+"roles", `{"metadata":{"name":"owner"},"rules":[
		{"apiGroups":["provisioning.cattle.io"],"resources":["clusters"],"verbs":["create"]},
		{"apiGroups":["provisioning.cattle.io"],"resources":["clusters"],"verbs":["get"],"resourceNames":["viewed"]},
		{"apiGroups":["provisioning.cattle.io"],"resources":["clusters"],"verbs":["*"],"resourceNames":["owned"]}]}`)
	l.send("POST", rbac+"rolebindings", `{"metadata":{"name":"owner"},"roleRef":{"kind":"Role","name":"owner"},
		"subjects":[{"kind":"ServiceAccount","name":"owner"}]}`)
	var issued struct{ Status struct{ Token string } }
	wantNoError(l, json.Unmarshal([]byte(l.send("POST", accounts+"/owner/token", `{"spec":{}}`)), &issued))
	for _, name := range []string{"owned", "viewed", "foreign"} {
		l.addCluster(name)
	}
	config := l.config
	config.Token = secret(issued.Status.Token)
	owner := need(rancher.New(config))

	wantEqual(l, need(owner.Machines.Roster(l.ctx, "owned")).Len(), 0)
	wantFailure(l, errorOf(owner.Machines.Roster(l.ctx, "viewed")), rackwright.ErrForbidden, "hidden ones")
	wantFailure(l, errorOf(owner.Clusters.Get(l.ctx, "foreign")), rackwright.ErrForbidden, "the cluster exists")
	wantFailure(l, errorOf(owner.Clusters.Get(l.ctx, "absent")), rackwright.ErrNotFound)
	wantFailure(l, errorOf(l.client.Clusters.Get(l.ctx, "absent")), rackwright.ErrNotFound)
}
