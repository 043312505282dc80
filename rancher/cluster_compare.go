package rancher

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// Difference is one way in which a cluster departs from a spec.
type Difference struct {
	// Field is the spec's, such as "CNI" or `Labels["team"]`.
	Field string
	// Have and Want are for people to read. Secret values are redacted.
	Have, Want string
	// NeedsReplacement says that an existing cluster cannot take the change.
	NeedsReplacement bool
}

// Compare lists where the cluster departs from the spec, without I/O. Only
// what the spec sets is compared: a zero field matches anything, and the
// cluster may have further map keys and agent variables.
func (s ClusterSpec) Compare(cluster Cluster) []Difference {
	var differences []Difference
	have := map[string]specValue{}
	for _, value := range cluster.Spec.values() {
		have[value.field] = value
	}
	for _, want := range s.values() {
		if got, set := have[want.field]; !set || got.text != want.text {
			differences = append(differences, Difference{want.field, got.shown(), want.shown(), want.fixed})
		}
	}
	return differences
}

// specValue is one thing that a spec sets, in a form that can be compared.
type specValue struct {
	field, text   string
	fixed, secret bool
}

func (v specValue) shown() string {
	if v.secret {
		return rackwright.NewSecret(v.text).String()
	}
	return v.text
}

func (s ClusterSpec) values() []specValue {
	values := slices.DeleteFunc(s.scalarValues(), func(v specValue) bool { return v.text == "" })
	values = appendEntries(values, "Labels", s.Labels, false)
	values = appendEntries(values, "Annotations", s.Annotations, false)
	values = appendEntries(values, "Config", mapValues(s.Config, jsonText), false)
	values = appendEntries(values, "ChartValues", mapValues(s.ChartValues, jsonText), true)
	values = appendEntries(values, "Mirrors", mapValues(s.Mirrors, func(m Mirror) string { return jsonText(mirrorObject(m)) }), false)
	values = appendEntries(values, "Registries", mapValues(s.Registries, func(r Registry) string {
		r.CACert = caChecksum(input.PEM(r.CACert))
		return fmt.Sprintf("%+v", r)
	}), false)
	env := map[string]string{}
	for _, variable := range s.AgentEnv {
		env[variable.Name] = variable.Value.Reveal()
	}
	return appendEntries(values, "AgentEnv", env, true)
}

func (s ClusterSpec) scalarValues() []specValue {
	var distribution, multus, retention string
	if s.Distribution != "" || s.KubernetesVersion != "" {
		distribution = string(s.distribution())
	}
	if s.Multus {
		multus = "true"
	}
	if s.SnapshotRetention != 0 {
		retention = strconv.Itoa(s.SnapshotRetention)
	}
	set := func(words []string) string {
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(words))), ",")
	}
	return []specValue{
		{field: "Name", text: s.Name, fixed: true},
		{field: "Distribution", text: distribution, fixed: true},
		{field: "KubernetesVersion", text: s.KubernetesVersion},
		{field: "CNI", text: string(s.CNI), fixed: true},
		{field: "Multus", text: multus},
		{field: "ClusterCIDRs", text: joinPrefixes(s.ClusterCIDRs), fixed: true},
		{field: "ServiceCIDRs", text: joinPrefixes(s.ServiceCIDRs), fixed: true},
		{field: "TLSSANs", text: set(s.TLSSANs)},
		{field: "Disable", text: set(s.Disable)},
		{field: "AdditionalManifest", text: s.AdditionalManifest.Reveal(), secret: true},
		{field: "SnapshotSchedule", text: s.SnapshotSchedule},
		{field: "SnapshotRetention", text: retention},
		{field: "ControlPlaneConcurrency", text: s.ControlPlaneConcurrency},
		{field: "WorkerConcurrency", text: s.WorkerConcurrency},
	}
}

func appendEntries(values []specValue, field string, entries map[string]string, secret bool) []specValue {
	for _, key := range sortedKeys(entries) {
		isSecret := secret || field == "Config" && isSecretConfigKey(key)
		values = append(values, specValue{field: fmt.Sprintf("%s[%q]", field, key), text: entries[key], secret: isSecret})
	}
	return values
}

func isSecretConfigKey(key string) bool {
	return strings.HasSuffix(key, "token") || strings.HasSuffix(key, "-key") || key == "datastore-endpoint"
}

// jsonText gives equal text for values that are equal as JSON, whatever their Go types.
func jsonText(value any) string {
	data, _ := json.Marshal(cloneValue(value)) // decoded JSON always encodes
	return string(data)
}
