package workflow

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/rancher"
)

// ledger is the stored form of annotationPools: every node that may have a
// host, by pool. A name is entered before its host is taken and struck after
// that is gone. Without it, a host that never registered could not be found
// once its pool has shrunk, because marks are hashes.
type ledger struct {
	Version int                 `json:"version"`
	Pools   map[string][]string `json:"pools"`
}

// parseLedger returns each node's pool.
func parseLedger(annotations map[string]string) (map[string]string, error) {
	poolOf := map[string]string{}
	text, present := annotations[annotationPools]
	if !present {
		return poolOf, nil
	}
	var stored ledger
	if err := json.Unmarshal([]byte(text), &stored); err != nil || stored.Version != 1 {
		return nil, errorf(rackwright.ErrUnsupported, "the cluster's annotation %s is damaged or from a newer release; upgrade rackwright, or restore it", annotationPools)
	}
	for pool, names := range stored.Pools {
		for _, name := range names {
			poolOf[name] = pool
		}
	}
	return poolOf, nil
}

func formatLedger(poolOf map[string]string) string {
	stored := ledger{Version: 1, Pools: map[string][]string{}}
	for _, name := range slices.Sorted(maps.Keys(poolOf)) {
		stored.Pools[poolOf[name]] = append(stored.Pools[poolOf[name]], name)
	}
	text, _ := json.Marshal(stored) // strings always encode
	return string(text)
}

// editLedger changes the stored ledger, keeping what a concurrent call entered.
func (f *fleet) editLedger(ctx context.Context, step string, edit func(poolOf map[string]string)) error {
	edited := maps.Clone(f.ledger)
	if edit(edited); maps.Equal(edited, f.ledger) {
		return nil
	}
	f.ledger = edited
	return f.run.Write(ctx, step, func(ctx context.Context) error {
		var parseErr error
		_, err := f.site.client.Clusters.Update(ctx, f.site.name, func(spec *rancher.ClusterSpec) {
			var poolOf map[string]string
			if poolOf, parseErr = parseLedger(spec.Annotations); parseErr != nil {
				return
			}
			edit(poolOf)
			if spec.Annotations[annotationPools] = formatLedger(poolOf); len(poolOf) == 0 {
				delete(spec.Annotations, annotationPools)
			}
		})
		if err != nil {
			return err
		}
		return parseErr
	})
}

func (f *fleet) enterNodes(ctx context.Context) error {
	return f.editLedger(ctx, "record the pools on cluster "+f.site.name, func(poolOf map[string]string) {
		for _, n := range f.wanted {
			poolOf[n.spec.Name] = n.pool
		}
	})
}

// strikeRemoved forgets those of the nodes that are gone.
func (f *fleet) strikeRemoved(ctx context.Context, nodes []*fleetNode) error {
	if !f.site.exists() {
		return nil
	}
	return f.editLedger(ctx, "forget the removed nodes of cluster "+f.site.name, func(poolOf map[string]string) {
		for _, n := range nodes {
			if n.removed {
				delete(poolOf, n.spec.Name)
			}
		}
	})
}
