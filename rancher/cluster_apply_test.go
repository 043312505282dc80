package rancher_test

import (
	"net/netip"
	"reflect"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
)

func TestApplySetsAllThatIsSetAndKeepsTheRest(t *testing.T) {
	prefixes := []netip.Prefix{netip.MustParsePrefix("10.42.0.0/16")}
	full := rancher.ClusterSpec{
		Name: "prod", Labels: rancher.Labels{"a": "1"}, Annotations: map[string]string{"a": "1"},
		Distribution: rancher.RKE2, KubernetesVersion: "v1.34.3+rke2r1", CNI: rancher.Cilium, Multus: true,
		ClusterCIDRs: prefixes, ServiceCIDRs: prefixes, TLSSANs: []string{"api"}, Disable: []string{"ingress"},
		Config: map[string]any{"a": 1}, ChartValues: map[string]any{"a": 1}, AdditionalManifest: rackwright.NewSecret("a: 1"),
		Mirrors: map[string]rancher.Mirror{"a": {}}, Registries: map[string]rancher.Registry{"a": {}},
		SnapshotSchedule: "@daily", SnapshotRetention: 3, ControlPlaneConcurrency: "1", WorkerConcurrency: "2",
		AgentEnv: []rancher.EnvVar{{Name: "A", Value: rackwright.NewSecret("1")}},
	}
	for field, value := range reflect.ValueOf(full).Fields() {
		if value.IsZero() {
			t.Fatalf("this test, and maybe Apply, lacks the field %s", field.Name)
		}
	}
	target := rancher.ClusterSpec{Name: "prod", AgentEnv: []rancher.EnvVar{{Name: "A"}}}
	full.Apply(&target)
	rancher.ClusterSpec{}.Apply(&target)
	if !reflect.DeepEqual(target, full) {
		t.Errorf("got %+v", target)
	}
}
