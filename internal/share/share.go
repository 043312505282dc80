// Package share lets concurrent callers use one read, without ever serving a
// stale one: a caller only gets the result of a fetch that began after it asked.
// So at most one fetch runs while the next gathers its callers.
package share

import (
	"context"
	"sync"
)

// Flights shares fetches that have the same key. The zero value is ready to use.
type Flights[K comparable, V any] struct {
	lanes lanes[K, struct{}, V]
}

// Do returns the result of fetch, or of an equal fetch by a concurrent caller.
// The fetch is cancelled once every caller has left.
func (f *Flights[K, V]) Do(ctx context.Context, key K, fetch func(context.Context) (V, error)) (V, error) {
	return f.lanes.join(ctx, key, struct{}{}, func(ctx context.Context, _ []struct{}) (V, error) { return fetch(ctx) })
}

// Batch merges concurrent look-ups of different keys into one fetch. The zero
// value is ready to use.
type Batch[K comparable, V any] struct {
	lanes lanes[struct{}, K, map[K]V]
}

// Get returns what fetch found for key, or the zero value. All callers of one
// Batch must pass the same fetch, which gets each key once.
func (b *Batch[K, V]) Get(ctx context.Context, key K, fetch func(context.Context, []K) (map[K]V, error)) (V, error) {
	found, err := b.lanes.join(ctx, struct{}{}, key, fetch)
	return found[key], err
}

// lanes runs, for each lane, one round at a time.
type lanes[L, I comparable, V any] struct {
	mu sync.Mutex
	// gathering has an entry for each busy lane; nil if no caller waits for the next round.
	gathering map[L]*round[I, V]
}

type round[I comparable, V any] struct {
	fetch   func(context.Context, []I) (V, error)
	ctx     context.Context
	cancel  context.CancelFunc
	items   []I
	seen    map[I]bool
	callers int

	done  chan struct{}
	value V
	err   error
}

func (l *lanes[L, I, V]) join(ctx context.Context, lane L, item I, fetch func(context.Context, []I) (V, error)) (V, error) {
	var zero V
	if err := ctx.Err(); err != nil {
		return zero, err
	}
	l.mu.Lock()
	r, busy := l.gathering[lane]
	if r == nil {
		r = &round[I, V]{fetch: fetch, seen: map[I]bool{}, done: make(chan struct{})}
		r.ctx, r.cancel = context.WithCancel(context.WithoutCancel(ctx))
		if l.gathering == nil {
			l.gathering = map[L]*round[I, V]{}
		}
		l.gathering[lane] = r
	}
	if r.callers++; !r.seen[item] {
		r.seen[item], r.items = true, append(r.items, item)
	}
	l.mu.Unlock()
	if !busy {
		go l.drain(lane)
	}

	select {
	case <-r.done:
		return r.value, r.err
	case <-ctx.Done():
		l.mu.Lock()
		defer l.mu.Unlock()
		if r.callers--; r.callers == 0 {
			r.cancel()
			if l.gathering[lane] == r {
				l.gathering[lane] = nil
			}
		}
		return zero, ctx.Err()
	}
}

func (l *lanes[L, I, V]) drain(lane L) {
	for {
		l.mu.Lock()
		r := l.gathering[lane]
		if r == nil {
			delete(l.gathering, lane)
			l.mu.Unlock()
			return
		}
		l.gathering[lane] = nil
		l.mu.Unlock()
		r.value, r.err = r.fetch(r.ctx, r.items)
		r.cancel()
		close(r.done)
	}
}
