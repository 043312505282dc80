package rancher_test

import (
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

func cidrs(texts ...string) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, text := range texts {
		prefixes = append(prefixes, netip.MustParsePrefix(text))
	}
	return prefixes
}

// fullSpec sets every field.
func fullSpec(name string) rancher.ClusterSpec {
	_, ca := fake.NewCertificate("registry.example.com")
	return rancher.ClusterSpec{
		Name: name, Labels: rancher.Labels{"team": "a"}, Annotations: map[string]string{"example.com/note": "any text, even \"this\""},
		Distribution: rancher.RKE2, KubernetesVersion: "v1.33.7+rke2r1", CNI: rancher.Cilium, Multus: true,
		ClusterCIDRs: cidrs("10.42.0.0/16", "fd00:42::/56"), ServiceCIDRs: cidrs("10.43.0.0/16", "fd00:43::/112"),
		TLSSANs: []string{"k8s.example.com"}, Disable: []string{"rke2-ingress-nginx"},
		Config:             map[string]any{"disable-kube-proxy": true, "kubelet-arg": []any{"max-pods=250"}},
		ChartValues:        map[string]any{"rke2-cilium": map[string]any{"k8sServicePort": 6443.0}},
		AdditionalManifest: secret("kind: Namespace\n"),
		Mirrors:            map[string]rancher.Mirror{"docker.io": {Endpoints: []string{"https://registry.example.com"}, Rewrites: map[string]string{"^a/": "b/"}}},
		Registries:         map[string]rancher.Registry{"registry.example.com": {AuthSecretName: "auth", TLSSecretName: "tls", CACert: ca, InsecureSkipVerify: true}},
		SnapshotSchedule:   "0 */5 * * *", SnapshotRetention: 7, ControlPlaneConcurrency: "1", WorkerConcurrency: "10%",
		AgentEnv: []rancher.EnvVar{{Name: "NO_PROXY", Value: secret("localhost,10.0.0.0/8")}},
	}
}

func TestCompareSeesEveryField(t *testing.T) {
	spec := fullSpec("prod")
	var got, want []string
	for _, difference := range spec.Compare(rancher.Cluster{}) {
		field, _, _ := strings.Cut(difference.Field, "[")
		got = append(got, field)
	}
	for field := range reflect.TypeOf(spec).Fields() {
		want = append(want, field.Name)
	}
	slices.Sort(got)
	slices.Sort(want)
	wantEqual(t, slices.Compact(got), want)
}

func TestCompareIgnoresWhatTheSpecLeavesOpen(t *testing.T) {
	cluster := rancher.Cluster{Spec: fullSpec("prod")}
	cluster.Spec.Disable = []string{"b", "a"}
	same := rancher.ClusterSpec{Name: "prod", Disable: []string{"a", "b"}, Config: map[string]any{"kubelet-arg": []string{"max-pods=250"}}}
	wantEqual(t, same.Compare(cluster), nil)

	other := rancher.ClusterSpec{Name: "prod", KubernetesVersion: "v1.34.3+k3s1", Labels: rancher.Labels{"team": "b"}, Config: map[string]any{"token": "x"}}
	wantEqual(t, other.Compare(cluster), []rancher.Difference{
		{Field: "Distribution", Have: "rke2", Want: "k3s", NeedsReplacement: true},
		{Field: "KubernetesVersion", Have: "v1.33.7+rke2r1", Want: "v1.34.3+k3s1"},
		{Field: `Labels["team"]`, Have: "a", Want: "b"},
		{Field: `Config["token"]`, Want: "[redacted]"},
	})
}

func TestClusterSpecValidate(t *testing.T) {
	wantNoError(t, fullSpec("prod").Validate())
	for _, name := range []string{"", "a", "a.b", "Prod", "-a", "local", "c-abc12", strings.Repeat("a", 64)} {
		wantFailure(t, rancher.ClusterSpec{Name: name}.Validate(), rackwright.ErrInvalid, "Name")
	}
	for phrase, spec := range map[string]rancher.ClusterSpec{
		`did you mean "v1.34.3+rke2r1"`: {KubernetesVersion: "1.34.3+rke2r1"},
		"not a full version":            {KubernetesVersion: "v1.34"},
		"not a version of k3s":          {KubernetesVersion: "v1.34.3+rke2r1", Distribution: rancher.K3s},
		`did you mean "rke2"`:           {Distribution: "RKE2"},
		`did you mean "cilium"`:         {CNI: "cillium"},
		"only Flannel":                  {Distribution: rancher.K3s, CNI: rancher.Calico},
		"did you mean 10.0.0.0/8":       {ClusterCIDRs: cidrs("10.1.0.0/8")},
		"one for IPv4":                  {ClusterCIDRs: cidrs("10.1.0.0/16", "10.2.0.0/16")},
		"overlaps":                      {ClusterCIDRs: cidrs("10.0.0.0/8"), ServiceCIDRs: cidrs("10.43.0.0/16")},
		"is not one name":               {TLSSANs: []string{"a,b"}},
		"through the field CNI":         {Config: map[string]any{"cni": "canal"}},
		"cannot be written as JSON":     {ChartValues: map[string]any{"x": func() {}}},
		"no scheme":                     {Mirrors: map[string]rancher.Mirror{"https://docker.io": {}}},
		"holds no certificate":          {Registries: map[string]rancher.Registry{"r": {CACert: "ca.pem"}}},
		"cron":                          {SnapshotSchedule: "daily"},
		"WorkerConcurrency":             {WorkerConcurrency: "200%"},
		"holds a space":                 {AgentEnv: []rancher.EnvVar{{Name: "no_proxy", Value: secret("a, b")}}},
		"Annotations":                   {Annotations: map[string]string{"a b": ""}},
	} {
		spec.Name = "prod"
		wantFailure(t, spec.Validate(), rackwright.ErrInvalid, phrase)
	}
}

func TestVersions(t *testing.T) {
	inWorld(t, ranchertest.Config{}, func(w *world) {
		versions := need(gather(w.client.Versions.List(w.ctx, rancher.K3s)))
		wantEqual(w, []string{versions[0].Name, versions[len(versions)-1].Name}, []string{"v1.34.3+k3s1", "v1.32.11+k3s1"})
		for value, want := range map[string]string{"1.33.6+rke2r1": "v1.33.6+rke2r1", "v1.33.7+rke2r1": "v1.33.7+rke2r1", "unknown": "v1.34.3+rke2r1"} {
			w.server.SetSetting("rke2-default-version", value)
			wantEqual(w, need(w.client.Versions.Default(w.ctx, "")).Name, want)
		}
		w.server.Inject(ranchertest.Fault{Status: 200, Body: `{"type":"collection","data":[]}`})
		wantFailure(w, errorOf(w.client.Versions.Default(w.ctx, "")), rackwright.ErrUnavailable)
	})
}

func TestCreateRefusesWhatRancherWouldSwallow(t *testing.T) {
	inWorld(t, ranchertest.Config{}, func(w *world) {
		_, err := w.client.Clusters.Create(w.ctx, rancher.ClusterSpec{Name: "prod", KubernetesVersion: "v1.33.9+rke2r1"})
		wantFailure(w, err, rackwright.ErrInvalid, "v1.34.3+rke2r1, v1.33.7+rke2r1, v1.32.11+rke2r1")
		_, err = w.client.Clusters.Create(w.ctx, rancher.ClusterSpec{Name: "prod", Config: map[string]any{"kubelet-args": "x"}})
		wantFailure(w, err, rackwright.ErrInvalid, `did you mean "kubelet-arg"`)
		wantEqual(w, w.writes(), nil)
	})
}
