package cloudinit

import (
	"fmt"
	"slices"
)

// Rules for the parts that only the host can merge. None of cloud-init's rules
// both appends lists and lets the later scalar win. Sending the parts last
// first, each going under what is there, comes to the same thing.
const (
	mergeUnder   = "list(prepend)+dict(no_replace,recurse_list)"
	mergeAfter   = "list(append)+dict(no_replace,recurse_list)"
	mergeReplace = "list()+dict(replace)"
)

// isLayer reports whether the piece is a cloud-config that merges by our rule.
func (p *piece) isLayer() bool {
	if p.config != nil {
		return p.mergeRule == "" && p.config.get("merge_how") == nil && p.config.get("merge_type") == nil
	}
	return p.mergeRule == "" && p.typ == TypeTemplate && p.mayConfigure()
}

// mergeConfigs replaces each run of layers with as few parts as will do. A run
// ends at a part that must see the config so far: a patch, an include, or a
// config with its own rule.
func mergeConfigs(pieces []*piece) ([]*piece, error) {
	var out, run []*piece
	start, first := 0, true
	flush := func() {
		out = slices.Insert(out, start, withMergeRules(run, first)...)
		run, first = nil, false
	}
	for _, p := range pieces {
		switch last := len(run) - 1; {
		case !p.isLayer():
			if p.mayConfigure() {
				flush()
			}
			out = append(out, p)
		case last < 0:
			start, run = len(out), []*piece{p}
		case p.config == nil || run[last].config == nil:
			run = append(run, p)
		default:
			merged, err := merge(run[last].config, respell(p.config, run[last].config), "")
			if err != nil {
				return nil, err
			}
			run[last] = &piece{typ: TypeCloudConfig, config: merged}
		}
	}
	flush()
	return out, nil
}

func withMergeRules(run []*piece, first bool) []*piece {
	if first && len(run) == 1 {
		return run
	}
	var out []*piece
	for _, p := range run {
		layer := *p
		if first {
			layer.mergeRule = mergeUnder
			out = slices.Insert(out, 0, &layer)
			continue
		}
		layer.mergeRule = mergeAfter
		out = append(out, &layer)
		if scalars := topScalars(p.config); len(scalars.entries) > 0 {
			out = append(out, &piece{typ: TypeCloudConfig, config: scalars, mergeRule: mergeReplace})
		}
	}
	return out
}

// topScalars returns the settings that can safely replace earlier ones.
func topScalars(config *value) *value {
	scalars := newMap()
	if config != nil {
		scalars.entries = slices.DeleteFunc(slices.Clone(config.entries), func(e entry) bool {
			return e.value.kind != scalarKind || e.value.isNull()
		})
	}
	return scalars
}

// respell gives the CA key the spelling that the earlier config uses, since
// cloud-init ignores ca-certs when ca_certs is there too.
func respell(later, earlier *value) *value {
	for _, spelling := range [][2]string{{"ca-certs", "ca_certs"}, {"ca_certs", "ca-certs"}} {
		from, to := spelling[0], spelling[1]
		i := slices.IndexFunc(later.entries, func(e entry) bool { return e.key == from })
		if i >= 0 && earlier.get(to) != nil && later.get(to) == nil {
			renamed := &value{kind: mapKind, entries: slices.Clone(later.entries)}
			renamed.entries[i].key = to
			return renamed
		}
	}
	return later
}

// merge changes neither argument; the result shares their subtrees.
func merge(earlier, later *value, path string) (*value, error) {
	switch {
	case later.isNull() && earlier.kind != scalarKind: // "runcmd:" with every item commented out
		return earlier, nil
	case later.kind == scalarKind || earlier.kind == scalarKind:
		return later, nil
	case later.kind != earlier.kind:
		return nil, fmt.Errorf("%s is a list in one cloud-config and a map in another; write both the same way", path[1:])
	case later.kind == listKind:
		return newList(slices.Concat(earlier.items, later.items)...), nil
	}
	merged := &value{kind: mapKind, entries: slices.Clone(earlier.entries)}
	position := make(map[string]int, len(merged.entries))
	for i, e := range merged.entries {
		position[e.key] = i
	}
	for _, e := range later.entries {
		i, found := position[e.key]
		if !found {
			merged.entries = append(merged.entries, e)
			continue
		}
		both, err := merge(merged.entries[i].value, e.value, path+"."+e.key)
		if err != nil {
			return nil, err
		}
		merged.entries[i].value = both
	}
	return merged, nil
}
