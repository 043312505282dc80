package rancher

import (
	"context"
	"fmt"
	"slices"

	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/kube"
)

// NodeChange edits a node in place. What it does not name stays as it is, and
// what it both sets and removes is set.
type NodeChange struct {
	SetLabels         Labels
	RemoveLabels      []string
	SetAnnotations    map[string]string
	RemoveAnnotations []string
	// SetTaints replace any taint with the same key and effect.
	SetTaints []Taint
	// RemoveTaints match by key, and by effect if they have one.
	RemoveTaints []Taint
}

// Validate reports every problem that can be seen without the server.
func (c NodeChange) Validate() error {
	var problems input.Problems
	problems.Add("SetLabels", c.SetLabels.Validate())
	checkKeys("RemoveLabels", c.RemoveLabels, &problems)
	checkKeys("SetAnnotations", sortedKeys(c.SetAnnotations), &problems)
	checkKeys("RemoveAnnotations", c.RemoveAnnotations, &problems)
	checkTaints("SetTaints", c.SetTaints, &problems)
	for i, taint := range c.RemoveTaints {
		if taint.Effect == "" {
			taint.Effect = NoSchedule
		}
		problems.Add(fmt.Sprintf("RemoveTaints[%d]", i), taint.Validate())
	}
	return problems.Err(system, "check node change")
}

func checkTaints(field string, taints []Taint, problems *input.Problems) {
	for i, taint := range taints {
		field := fmt.Sprintf("%s[%d]", field, i)
		problems.Add(field, taint.Validate())
		if slices.ContainsFunc(taints[:i], func(t Taint) bool { return t.Key == taint.Key && t.Effect == taint.Effect }) {
			problems.Addf(field, "repeats the key and effect of an earlier taint, and a node can have only one such")
		}
	}
}

// Update applies a change and returns the node. It writes nothing if the node
// is already so, and starts again if someone else edits the taints meanwhile.
func (s *NodeService) Update(ctx context.Context, cluster, name string, change NodeChange) (Node, error) {
	if err := change.Validate(); err != nil {
		return Node{}, err
	}
	return retryOnConflict(ctx, s.client, func() (Node, error) {
		object, err := s.get(ctx, nodeKey{cluster, name})
		if err != nil {
			return Node{}, err
		}
		patch, changed := change.patch(object)
		if !changed {
			return object.node(), nil
		}
		resource, err := s.resource(ctx, cluster)
		if err != nil {
			return Node{}, err
		}
		updated, err := resource.Patch(ctx, name, patch, kube.WriteOptions{Repeatable: true})
		return updated.node(), err
	})
}

type nodePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Labels          map[string]*string `json:"labels,omitempty"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Taints *[]taintObject `json:"taints"`
	} `json:"spec,omitzero"`
}

func (c NodeChange) patch(object *nodeObject) (patch nodePatch, changed bool) {
	patch.Metadata.Labels = patchKeys(object.Metadata.Labels, c.SetLabels, c.RemoveLabels)
	patch.Metadata.Annotations = patchKeys(object.Metadata.Annotations, c.SetAnnotations, c.RemoveAnnotations)
	if taints := c.taints(object.Spec.Taints); !slices.Equal(taints, object.Spec.Taints) {
		// A patch replaces the whole list, so it must be the list that was read.
		patch.Metadata.ResourceVersion, patch.Spec.Taints = object.Metadata.ResourceVersion, &taints
	}
	return patch, len(patch.Metadata.Labels) > 0 || len(patch.Metadata.Annotations) > 0 || patch.Spec.Taints != nil
}

func patchKeys(have, set map[string]string, remove []string) map[string]*string {
	patch := map[string]*string{}
	for _, key := range remove {
		if _, present := have[key]; present {
			patch[key] = nil
		}
	}
	for key, value := range set {
		if old, present := have[key]; present && old == value {
			delete(patch, key)
		} else {
			patch[key] = &value
		}
	}
	return patch
}

func (c NodeChange) taints(have []taintObject) []taintObject {
	named := func(taints []Taint, o taintObject) bool {
		return slices.ContainsFunc(taints, func(t Taint) bool { return t.Key == o.Key && (t.Effect == "" || t.Effect == o.Effect) })
	}
	taints := slices.DeleteFunc(slices.Clone(have), func(o taintObject) bool { return named(c.RemoveTaints, o) && !named(c.SetTaints, o) })
	for _, taint := range c.SetTaints {
		if i := slices.IndexFunc(taints, func(o taintObject) bool { return o.Key == taint.Key && o.Effect == taint.Effect }); i >= 0 {
			taints[i].Value = taint.Value
		} else {
			taints = append(taints, taintObject{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
	}
	return taints
}
