package rancher

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/kube"
)

// Labels are Kubernetes labels.
type Labels map[string]string

// ParseLabels reads a list such as "rack=a1,example.com/gpu=true".
func ParseLabels(text string) (Labels, error) {
	labels := Labels{}
	for pair := range strings.SplitSeq(input.Value(text), ",") {
		if pair = strings.TrimSpace(pair); pair == "" {
			continue
		}
		key, value, found := strings.Cut(pair, "=")
		if !found {
			return nil, invalid("parse labels", "%q has no value; write it as key=value", pair)
		}
		key, value = input.Value(key), input.Value(value)
		if earlier, repeated := labels[key]; repeated && earlier != value {
			return nil, invalid("parse labels", "%q is given twice, with different values", key)
		}
		labels[key] = value
	}
	if err := labels.Validate(); err != nil {
		return nil, err
	}
	return labels, nil
}

// Validate applies Kubernetes' rules. Rancher does not: given one bad label,
// it accepts the host and never shows a machine for it.
func (l Labels) Validate() error {
	var problems input.Problems
	for _, key := range sortedKeys(l) {
		if err := kube.CheckKey(key); err != nil {
			problems.Addf("", "key %q: %v", key, err)
		}
		if err := kube.CheckValue(l[key]); err != nil {
			problems.Addf("", "value %q of %q: %v", l[key], key, err)
		}
	}
	return problems.Err(system, "check labels")
}

// String gives the form that [ParseLabels] reads, sorted by key.
func (l Labels) String() string {
	pairs := sortedKeys(l)
	for i, key := range pairs {
		pairs[i] = fmt.Sprintf("%s=%s", key, l[key])
	}
	return strings.Join(pairs, ",")
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (l Labels) contains(others Labels) bool {
	for key, want := range others {
		if have, ok := l[key]; !ok || have != want {
			return false
		}
	}
	return true
}
