package workflow

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
)

// nodeSettings is the part of a node's labels and taints that is ours: what the
// request names, and what an earlier request did.
type nodeSettings struct {
	known  bool
	labels rancher.Labels
	taints []rancher.Taint
	// otherTaints counts those that a host joined with and the request lacks.
	// Until there is a node, only their hashes are known.
	otherTaints int
}

// managedKeys is the stored form of annotationManaged. A node that lacks it has
// never been updated, so its keys are those that it joined with.
type managedKeys struct {
	Version int      `json:"version"`
	Labels  []string `json:"labels"`
	Taints  []string `json:"taints"`
}

func keysOf(labels rancher.Labels, taints []rancher.Taint) managedKeys {
	keys := managedKeys{Version: 1, Labels: []string{}, Taints: []string{}}
	keys.Labels = slices.AppendSeq(keys.Labels, maps.Keys(labels))
	for _, taint := range taints {
		keys.Taints = append(keys.Taints, taintKey(taint))
	}
	slices.Sort(keys.Labels)
	slices.Sort(keys.Taints)
	return keys
}

// joinedWith returns those of the node's keys that our join script gave it.
func joinedWith(machine *rancher.Machine, node rancher.Node) managedKeys {
	if machine.Labels[labelDeployment] == "" {
		return managedKeys{} // adopted, so they are someone else's
	}
	keys := keysOf(machine.Labels, slices.DeleteFunc(slices.Clone(node.Taints), func(taint rancher.Taint) bool {
		key, _ := taintLabel(taint)
		return machine.Labels[key] == ""
	}))
	keys.Labels = slices.DeleteFunc(keys.Labels, func(key string) bool {
		domain, _, found := strings.Cut("."+key, "/")
		return found && slices.ContainsFunc([]string{".cattle.io", ".cluster.x-k8s.io", ".rackwright.io"}, func(system string) bool {
			return strings.HasSuffix(domain, system)
		})
	})
	return keys
}

// readSettings reads the live node or, until there is one, what the host joined with.
func (m *member) readSettings(ctx context.Context, read func(context.Context, string) (rancher.Node, error)) error {
	m.settings = nodeSettings{}
	if m.machine == nil {
		return nil
	}
	if !m.machine.HasNode {
		m.settings = m.joinSettings()
		return nil
	}
	node, err := read(ctx, m.machine.NodeName)
	if err != nil {
		if !m.machine.Ready && ctx.Err() == nil {
			return nil // the cluster may be down with it, and Health already says so
		}
		return err
	}
	managed := joinedWith(m.machine, node)
	if stored, ok := node.Annotations[annotationManaged]; ok {
		managed = managedKeys{}
		if err := json.Unmarshal([]byte(stored), &managed); err != nil || managed.Version != 1 {
			return errorf(rackwright.ErrUnsupported, "the annotation %s of node %s is damaged or from a newer release; upgrade rackwright, or remove it", annotationManaged, m.spec.Name)
		}
	}
	m.settings = pickSettings(node, managed, keysOf(m.spec.Labels, m.spec.Taints))
	return nil
}

// joinSettings returns what the host joined with, as Rancher's machine shows it.
func (m *member) joinSettings() nodeSettings {
	node := rancher.Node{Labels: m.machine.Labels}
	for _, taint := range m.spec.Taints {
		if key, value := taintLabel(taint); node.Labels[key] == value {
			node.Taints = append(node.Taints, taint)
		}
	}
	settings := pickSettings(node, joinedWith(m.machine, node), keysOf(m.spec.Labels, m.spec.Taints))
	settings.otherTaints = -len(node.Taints)
	for key := range node.Labels {
		if strings.HasPrefix(key, labelTaintPrefix) {
			settings.otherTaints++
		}
	}
	return settings
}

func pickSettings(node rancher.Node, managed, wanted managedKeys) nodeSettings {
	settings := nodeSettings{known: true, labels: rancher.Labels{}}
	for _, key := range slices.Concat(managed.Labels, wanted.Labels) {
		if value, ok := node.Labels[key]; ok {
			settings.labels[key] = value
		}
	}
	for _, taint := range node.Taints {
		if slices.Contains(managed.Taints, taintKey(taint)) || slices.Contains(wanted.Taints, taintKey(taint)) {
			settings.taints = append(settings.taints, taint)
		}
	}
	return settings
}

func taintValues(taints []rancher.Taint) map[string]string {
	values := make(map[string]string, len(taints))
	for _, taint := range taints {
		values[taintKey(taint)] = taint.Value
	}
	return values
}

func (s nodeSettings) differences(spec RKE2Node) []Difference {
	if !s.known {
		return nil
	}
	differences := append(entryDifferences("Labels", s.labels, spec.Labels), entryDifferences("Taints", taintValues(s.taints), taintValues(spec.Taints))...)
	if s.otherTaints > 0 {
		differences = append(differences, Difference{Field: "Taints", Have: plural(s.otherTaints, "other taint"), Want: "no other", Change: InPlace})
	}
	return differences
}

func entryDifferences(field string, have, want map[string]string) []Difference {
	shown := func(entries map[string]string, key string) string {
		if value, ok := entries[key]; ok {
			return value
		}
		return "(absent)"
	}
	var differences []Difference
	for _, key := range slices.Sorted(maps.Keys(withEntries(have, want))) {
		if shown(have, key) != shown(want, key) {
			differences = append(differences, Difference{Field: fmt.Sprintf("%s[%s]", field, key), Have: shown(have, key), Want: shown(want, key), Change: InPlace})
		}
	}
	return differences
}

// updateSettings changes the labels and taints, and the record of which are
// ours, in one write.
func (m *member) updateSettings(ctx context.Context, run *Run) error {
	return run.Write(ctx, "update the labels and taints of node "+m.spec.Name, func(ctx context.Context) error {
		keys := keysOf(m.spec.Labels, m.spec.Taints)
		// RKE2 sets the labels that it joined with at each start, so those stay ours to remove.
		keys.Labels = append(keys.Labels, joinedWith(m.machine, rancher.Node{}).Labels...)
		slices.Sort(keys.Labels)
		keys.Labels = slices.Compact(keys.Labels)
		managed, err := json.Marshal(keys)
		if err != nil {
			return err
		}
		if _, err := m.site.client.Nodes.Update(ctx, m.site.name, m.machine.NodeName, rancher.NodeChange{
			SetLabels: m.spec.Labels, RemoveLabels: slices.Collect(maps.Keys(m.settings.labels)),
			SetTaints: m.spec.Taints, RemoveTaints: m.settings.taints,
			SetAnnotations: map[string]string{annotationManaged: string(managed)},
		}); err != nil {
			return err
		}
		m.settings = nodeSettings{known: true, labels: maps.Clone(m.spec.Labels), taints: slices.Clone(m.spec.Taints)}
		return nil
	})
}
