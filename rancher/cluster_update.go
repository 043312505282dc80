package rancher

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/kube"
)

// Update reads the cluster, lets change edit its spec, and writes only what was
// edited, so fields that ClusterSpec lacks are kept. The spec's maps are never
// nil. If someone else wrote in between, change runs again on a fresh read. If
// nothing was edited, nothing is written.
//
// The name and distribution cannot change, nor can the CNI and the address
// ranges once the cluster has been up.
func (s *ClusterService) Update(ctx context.Context, name string, change func(*ClusterSpec)) (Cluster, error) {
	if change == nil {
		return Cluster{}, invalid("update cluster "+name, "no change function was given")
	}
	var uid string
	return clusterOf(retryOnConflict(ctx, s.client, func() (clusterObject, error) {
		object, err := s.objects.read(ctx, name)
		if err != nil {
			return object, err
		}
		if uid != "" && uid != object.Metadata.UID {
			return object, failure(rackwright.ErrConflict, "update cluster "+name, "it was replaced by another cluster of that name")
		}
		uid = object.Metadata.UID
		return s.update(ctx, object, change)
	}))
}

func (s *ClusterService) update(ctx context.Context, object clusterObject, change func(*ClusterSpec)) (clusterObject, error) {
	before, after := object.spec(), object.spec()
	makeMap(&after.Labels)
	makeMap(&after.Annotations)
	makeMap(&after.Config)
	makeMap(&after.ChartValues)
	makeMap(&after.Mirrors)
	makeMap(&after.Registries)
	change(&after)
	if err := checkChange(object, before, after); err != nil {
		return object, err
	}
	from, to := before.object(), after.object()
	to.Metadata.ResourceVersion = object.Metadata.ResourceVersion
	if before.CNI == "" && after.CNI != "" {
		delete(from.Spec.RKEConfig.MachineGlobalConfig, "cni") // the default that object added is not stored
	}
	patch := mergePatch("", asDocument(from), asDocument(to))
	metadata, _ := patch["metadata"].(map[string]any)
	switch {
	case patch["spec"] == nil && len(metadata) <= 1:
		return object, nil
	case object.Spec.RKEConfig == nil && patch["spec"] != nil:
		return object, invalid("update cluster "+before.Name, "it is an imported cluster, so only its labels and annotations can be changed here")
	}
	added := slices.DeleteFunc(sortedKeys(after.Config), func(key string) bool { _, had := before.Config[key]; return had })
	if upgraded := after.KubernetesVersion != before.KubernetesVersion; upgraded || len(added) > 0 {
		version, err := s.checkAgainstRelease(ctx, after, added)
		// Rancher may have stopped listing the version that the cluster runs.
		if unlisted := version == "" && errors.Is(err, rackwright.ErrInvalid); err != nil && (upgraded || !unlisted) {
			return object, err
		}
	}
	// Not repeatable: after a lost reply a conflict would run change a second time, on its own result.
	return s.resource.Patch(ctx, before.Name, patch, kube.WriteOptions{Secrets: append(before.secrets(), after.secrets()...)})
}

// checkChange ignores what was wrong already, so that any cluster can be edited.
func checkChange(object clusterObject, before, after ClusterSpec) error {
	var problems input.Problems
	known := fieldErrors(before.Validate())
	for _, problem := range fieldErrors(after.Validate()) {
		if !slices.Contains(known, problem) {
			problems.Addf(problem.Field, "%s", problem.Message)
		}
	}
	old := before.scalarValues()
	for i, value := range after.scalarValues() {
		identity := value.field == "Name" || value.field == "Distribution"
		if value.fixed && value.text != old[i].text && (identity || object.Status.Ready) {
			problems.Addf(value.field, "cannot change from %q to %q; that takes a new cluster", old[i].text, value.text)
		}
	}
	if before.KubernetesVersion != "" && after.KubernetesVersion == "" {
		problems.Addf("KubernetesVersion", "cannot be emptied")
	} else if object.Status.Ready && minorOf(after.KubernetesVersion) < minorOf(before.KubernetesVersion) {
		problems.Addf("KubernetesVersion", "cannot go back from %s to an older minor version; restore an etcd snapshot instead", before.KubernetesVersion)
	}
	return problems.Err(system, "update cluster "+before.Name)
}

func fieldErrors(err error) []rackwright.FieldError {
	if detail, ok := errors.AsType[*rackwright.Error](err); ok {
		return detail.Fields
	}
	return nil
}

func makeMap[M ~map[string]V, V any](m *M) {
	if *m == nil {
		*m = M{}
	}
}

func asDocument(object clusterObject) map[string]any {
	document, _ := cloneValue(object).(map[string]any)
	return document
}

// sections are emptied key by key. Removing one whole would, for
// example, drop etcd's S3 settings along with its last known field.
var sections = []string{
	"/metadata/labels", "/metadata/annotations", "/spec/rkeConfig/etcd", "/spec/rkeConfig/upgradeStrategy",
	"/spec/rkeConfig/registries", "/spec/rkeConfig/machineGlobalConfig",
}

// mergePatch returns the JSON merge patch that turns from into to.
func mergePatch(path string, from, to map[string]any) map[string]any {
	patch := map[string]any{}
	for key, old := range from {
		if _, kept := to[key]; kept {
			continue
		}
		patch[key] = nil
		if section, ok := old.(map[string]any); ok && slices.Contains(sections, path+"/"+key) {
			patch[key] = mergePatch(path+"/"+key, section, nil)
		}
	}
	for key, value := range to {
		if reflect.DeepEqual(from[key], value) {
			continue
		}
		patch[key] = value
		old, wasObject := from[key].(map[string]any)
		if object, isObject := value.(map[string]any); wasObject && isObject {
			patch[key] = mergePatch(path+"/"+key, old, object)
		}
	}
	return patch
}
