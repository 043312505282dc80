package rancher_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

func TestClusterLifecycle(t *testing.T) {
	inEachWorld(t, func(w *world) {
		clusters, spec := w.client.Clusters, fullSpec("prod")
		wantFailure(w, errorOf(clusters.Get(w.ctx, "prod")), rackwright.ErrNotFound)
		wantEqual(w, w.writes(), nil)
		created := need(clusters.Create(w.ctx, spec))
		wantEqual(w, need(clusters.Get(w.ctx, "prod")).Spec, spec)
		wantFailure(w, errorOf(clusters.Create(w.ctx, spec)), rackwright.ErrConflict)
		wantFailure(w, errorOf(clusters.WaitReady(w.briefly(), "prod", quietly)), context.DeadlineExceeded, "role etcd or controlplane or worker")

		w.join("a", rancher.AllRoles)
		ready := need(clusters.WaitReady(w.ctx, "prod", quietly))
		wantEqual(w, []bool{ready.Ready, ready.Custom}, []bool{true, true})
		wantEqual(w, need(clusters.Find(w.ctx, strings.ToUpper(ready.ID))).UID, created.UID)
		wantFailure(w, errorOf(clusters.Find(w.ctx, "prd")), rackwright.ErrNotFound, `did you mean "prod"`)
		wantPhrases(w, need(clusters.Kubeconfig(w.ctx, "prod")).Reveal(), "/k8s/clusters/"+ready.ID)
		wantEqual(w, w.server.KubeconfigsMinted(), 1)

		wantFailure(w, clusters.Delete(w.ctx, "prod", rancher.DeleteClusterOptions{UID: "other"}), rackwright.ErrConflict)
		wantFailure(w, clusters.WaitGone(w.briefly(), "prod", quietly), context.DeadlineExceeded, "nobody has asked")
		wantNoError(w, clusters.Delete(w.ctx, "prod", rancher.DeleteClusterOptions{UID: created.UID}))
		wantNoError(w, clusters.WaitGone(w.ctx, "prod", quietly))
		wantEqual(w, w.server.Clusters(), nil)
	})
}

func TestClusterDefaults(t *testing.T) {
	inWorld(t, ranchertest.Config{}, func(w *world) {
		for _, c := range [][2]rancher.ClusterSpec{
			{{Name: "aa"}, {Name: "aa", Distribution: rancher.RKE2, KubernetesVersion: "v1.34.3+rke2r1", CNI: rancher.Calico}},
			{{Name: "bb", Distribution: rancher.K3s}, {Name: "bb", Distribution: rancher.K3s, KubernetesVersion: "v1.34.3+k3s1", CNI: rancher.Flannel}},
			{{Name: "cc", KubernetesVersion: "v1.33.7+k3s1", CNI: rancher.NoCNI}, {Name: "cc", Distribution: rancher.K3s, KubernetesVersion: "v1.33.7+k3s1", CNI: rancher.NoCNI}},
		} {
			cluster := need(w.client.Clusters.Create(w.ctx, c[0]))
			wantEqual(w, cluster.Spec, c[1])
			wantEqual(w, cluster.Custom, true)
		}
	})
}

func TestListShowsWhatTheUserMaySee(t *testing.T) {
	inWorld(t, ranchertest.Config{NonAdmin: true}, func(w *world) {
		team := rancher.Labels{"team": "a"}
		w.server.AddCluster(ranchertest.ClusterSpec{Name: "mine", Labels: team})
		w.server.AddCluster(ranchertest.ClusterSpec{Name: "plain"})
		w.server.AddCluster(ranchertest.ClusterSpec{Name: "theirs", Labels: team, Foreign: true})
		listed := need(gather(w.client.Clusters.List(w.ctx, rancher.ClusterFilter{Labels: team})))
		wantEqual(w, len(listed), 1)
		wantEqual(w, listed[0].Name, "mine")
	})
}

func TestForbiddenIsNeverGone(t *testing.T) {
	inWorld(t, ranchertest.Config{NonAdmin: true}, func(w *world) {
		w.server.AddCluster(ranchertest.ClusterSpec{Name: "theirs", Foreign: true})
		wantFailure(w, errorOf(w.client.Clusters.Get(w.ctx, "theirs")), rackwright.ErrForbidden, "the cluster exists")
		wantFailure(w, w.client.Machines.Remove(w.ctx, "theirs", "custom-1", rancher.RemoveOptions{}), rackwright.ErrForbidden)
		wantFailure(w, w.client.Clusters.WaitGone(w.briefly(), "theirs", quietly), context.DeadlineExceeded, "still exists")

		// A user who may not create clusters cannot find out.
		w.server.Inject(ranchertest.Fault{Match: on("POST", "/clusters"), Status: 403})
		wantFailure(w, errorOf(w.client.Clusters.Get(w.ctx, "absent")), rackwright.ErrForbidden)

		// Nor can one who sees the cluster but is not its owner tell that it is empty.
		w.seed()
		w.server.Inject(ranchertest.Fault{Match: on("POST", "accessreviews"), Status: 201, Body: `{"status":{"allowed":false}}`, Times: -1})
		wantFailure(w, w.client.Machines.Remove(w.ctx, "prod", "custom-1", rancher.RemoveOptions{}), rackwright.ErrForbidden, "hidden ones")
	})
}

func TestBare404IsNeverGone(t *testing.T) {
	for _, path := range []string{"/clusters/prod", "/machines"} {
		inWorld(t, ranchertest.Config{}, func(w *world) {
			names := w.seed(rancher.Worker)
			w.server.Inject(ranchertest.Fault{Match: on("GET", path), Status: 404, Body: "default backend - 404", Times: -1})
			wantFailure(w, w.client.Machines.Remove(w.ctx, "prod", names[0], rancher.RemoveOptions{}), rackwright.ErrUnsupported)
		})
	}
}

func TestReadyDoesNotLatch(t *testing.T) {
	inWorld(t, ranchertest.Config{}, func(w *world) {
		w.seed(rancher.AllRoles)
		w.server.FailInstall("late", "no space left")
		w.join("late", rancher.Worker)
		wantEqual(w, need(w.client.Clusters.Get(w.ctx, "prod")).Ready, false)
		wantFailure(w, errorOf(w.client.Clusters.WaitReady(w.ctx, "prod", quietly)), rackwright.ErrFailed, "(late)", "no space left")
	})
}

func TestUpdateRetriesAndKeepsOthersChanges(t *testing.T) {
	inEachWorld(t, func(w *world) {
		w.seed(rancher.AllRoles)
		other := need(rancher.New(w.server.ClientConfig()))
		w.server.Inject(ranchertest.Fault{Match: on("PATCH", "/clusters/"), Before: func() {
			need(other.Clusters.Update(w.ctx, "prod", func(s *rancher.ClusterSpec) { s.TLSSANs = append(s.TLSSANs, "theirs") }))
		}})
		updated := need(w.client.Clusters.Update(w.ctx, "prod", func(s *rancher.ClusterSpec) {
			s.TLSSANs, s.Labels["owner"] = append(s.TLSSANs, "ours"), "us"
		}))
		wantEqual(w, updated.Spec.TLSSANs, []string{"theirs", "ours"})
		wantEqual(w, w.server.Clusters()[0].Labels, rancher.Labels{"owner": "us"})

		w.server.ClearRequests()
		need(w.client.Clusters.Update(w.ctx, "prod", func(s *rancher.ClusterSpec) { s.Labels["owner"] = "us" }))
		wantEqual(w, w.writes(), nil)
		need(w.client.Clusters.Update(w.ctx, "prod", func(s *rancher.ClusterSpec) { delete(s.Labels, "owner") }))
		wantEqual(w, w.server.Clusters()[0].Labels, nil)
	})
}

func TestUpdateRefusesWhatWouldBreakTheCluster(t *testing.T) {
	inWorld(t, ranchertest.Config{}, func(w *world) {
		w.seed(rancher.AllRoles)
		for phrase, change := range map[string]func(*rancher.ClusterSpec){
			"CNI: cannot change":          func(s *rancher.ClusterSpec) { s.CNI = rancher.Cilium },
			"Name: cannot change":         func(s *rancher.ClusterSpec) { s.Name = "other" },
			"Distribution: cannot change": func(s *rancher.ClusterSpec) { s.KubernetesVersion = "v1.34.3+k3s1" },
			"older minor":                 func(s *rancher.ClusterSpec) { s.KubernetesVersion = "v1.33.7+rke2r1" },
			"does not offer":              func(s *rancher.ClusterSpec) { s.KubernetesVersion = "v1.35.0+rke2r1" },
			"no setting":                  func(s *rancher.ClusterSpec) { s.Config["nonsense"] = 1 },
			"Labels":                      func(s *rancher.ClusterSpec) { s.Labels["a b"] = "" },
		} {
			wantFailure(w, errorOf(w.client.Clusters.Update(w.ctx, "prod", change)), rackwright.ErrInvalid, phrase)
		}
		wantEqual(w, w.writes(), nil)
	})
}

func TestUpdateOfAClusterWhoseVersionIsNoLongerListed(t *testing.T) {
	inWorld(t, ranchertest.Config{}, func(w *world) {
		w.server.AddCluster(ranchertest.ClusterSpec{Name: "old", KubernetesVersion: "v1.28.9+rke2r1"})
		updated := need(w.client.Clusters.Update(w.ctx, "old", func(s *rancher.ClusterSpec) { s.Config["selinux"] = true }))
		wantEqual(w, updated.Spec.Config, map[string]any{"selinux": true})
	})
}

func TestUpdateOfAnImportedCluster(t *testing.T) {
	inWorld(t, ranchertest.Config{}, func(w *world) {
		w.server.AddCluster(ranchertest.ClusterSpec{Name: "eks", Imported: true})
		updated := need(w.client.Clusters.Update(w.ctx, "eks", func(s *rancher.ClusterSpec) { s.Annotations["a"] = "b" }))
		wantEqual(w, updated.Spec.Annotations, map[string]string{"a": "b"})
		wantEqual(w, updated.Custom, false)
		_, err := w.client.Clusters.Update(w.ctx, "eks", func(s *rancher.ClusterSpec) { s.SnapshotRetention = 3 })
		wantFailure(w, err, rackwright.ErrInvalid, "imported")
	})
}

func TestLostRepliesOfClusterWrites(t *testing.T) {
	inEachWorld(t, func(w *world) {
		w.server.Inject(ranchertest.Fault{Match: on("POST", "/clusters"), LoseReply: true})
		wantFailure(w, errorOf(w.client.Clusters.Create(w.ctx, rancher.ClusterSpec{Name: "prod"})), rackwright.ErrOutcomeUnknown)
		wantEqual(w, len(w.writes()), 1)

		// The resent delete finds the cluster gone.
		w.server.Inject(ranchertest.Fault{Match: on("DELETE", "/clusters"), LoseReply: true})
		w.server.Inject(ranchertest.Fault{Match: on("DELETE", "/clusters"), Delay: time.Second})
		wantNoError(w, w.client.Clusters.Delete(w.ctx, "prod", rancher.DeleteClusterOptions{}))
		wantEqual(w, w.server.Clusters(), nil)
	})
}
