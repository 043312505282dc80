package rancher

import (
	"cmp"
	"maps"
	"slices"
)

// Apply sets in target all that s sets, and keeps the rest. Given to
// [ClusterService.Update], it removes the differences that [ClusterSpec.Compare] finds.
func (s ClusterSpec) Apply(target *ClusterSpec) {
	target.Distribution = cmp.Or(s.Distribution, target.Distribution)
	target.KubernetesVersion = cmp.Or(s.KubernetesVersion, target.KubernetesVersion)
	target.CNI = cmp.Or(s.CNI, target.CNI)
	target.Multus = s.Multus || target.Multus
	target.AdditionalManifest = cmp.Or(s.AdditionalManifest, target.AdditionalManifest)
	target.SnapshotSchedule = cmp.Or(s.SnapshotSchedule, target.SnapshotSchedule)
	target.SnapshotRetention = cmp.Or(s.SnapshotRetention, target.SnapshotRetention)
	target.ControlPlaneConcurrency = cmp.Or(s.ControlPlaneConcurrency, target.ControlPlaneConcurrency)
	target.WorkerConcurrency = cmp.Or(s.WorkerConcurrency, target.WorkerConcurrency)
	applyList(&target.ClusterCIDRs, s.ClusterCIDRs)
	applyList(&target.ServiceCIDRs, s.ServiceCIDRs)
	applyList(&target.TLSSANs, s.TLSSANs)
	applyList(&target.Disable, s.Disable)
	applyEntries(&target.Labels, s.Labels)
	applyEntries(&target.Annotations, s.Annotations)
	applyEntries(&target.Config, s.Config)
	applyEntries(&target.ChartValues, s.ChartValues)
	applyEntries(&target.Mirrors, s.Mirrors)
	applyEntries(&target.Registries, s.Registries)
	for _, variable := range s.AgentEnv {
		if i := slices.IndexFunc(target.AgentEnv, func(v EnvVar) bool { return v.Name == variable.Name }); i >= 0 {
			target.AgentEnv[i] = variable
		} else {
			target.AgentEnv = append(target.AgentEnv, variable)
		}
	}
}

func applyList[T any](target *[]T, list []T) {
	if len(list) > 0 {
		*target = slices.Clone(list)
	}
}

func applyEntries[M ~map[string]V, V any](target *M, entries M) {
	makeMap(target)
	maps.Copy(*target, entries)
}
