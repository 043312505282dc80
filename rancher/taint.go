package rancher

import (
	"slices"
	"strings"

	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/kube"
)

// TaintEffect is what a taint does to pods that do not tolerate it.
type TaintEffect string

// The effects of a taint.
const (
	NoSchedule       TaintEffect = "NoSchedule"
	PreferNoSchedule TaintEffect = "PreferNoSchedule"
	NoExecute        TaintEffect = "NoExecute"
)

var taintEffects = []string{string(NoSchedule), string(PreferNoSchedule), string(NoExecute)}

// Taint is a Kubernetes node taint. A node has at most one for each key and effect.
type Taint struct {
	Key    string
	Value  string
	Effect TaintEffect
}

// ParseTaint reads kubectl's forms, "key=value:Effect" and "key:Effect". The
// effect's letter case does not matter.
func ParseTaint(text string) (Taint, error) {
	text = input.Value(text)
	pair, effect, found := strings.Cut(text, ":")
	if !found {
		return Taint{}, invalid("parse taint", "%q has no effect; write it like key=value:NoSchedule", text)
	}
	key, value, _ := strings.Cut(pair, "=")
	taint := Taint{Key: input.Value(key), Value: input.Value(value), Effect: TaintEffect(input.Value(effect))}
	for _, known := range taintEffects {
		if strings.EqualFold(known, string(taint.Effect)) {
			taint.Effect = TaintEffect(known)
		}
	}
	if err := taint.Validate(); err != nil {
		return Taint{}, err
	}
	return taint, nil
}

// Validate applies Kubernetes' rules.
func (t Taint) Validate() error {
	var problems input.Problems
	if err := kube.CheckKey(t.Key); err != nil {
		problems.Addf("Key", "%q: %v", t.Key, err)
	}
	if err := kube.CheckValue(t.Value); err != nil {
		problems.Addf("Value", "%q: %v", t.Value, err)
	}
	if !slices.Contains(taintEffects, string(t.Effect)) {
		problems.Addf("Effect", "%q is not one of %s%s", t.Effect, strings.Join(taintEffects, ", "), input.DidYouMean(string(t.Effect), taintEffects))
	}
	return problems.Err(system, "check taint")
}

// String gives "key=value:Effect". The "=" stays even with no value, because
// Rancher silently drops a taint without one.
func (t Taint) String() string { return t.Key + "=" + t.Value + ":" + string(t.Effect) }
