package wait

import (
	"context"
	"sync"
	"time"
)

// Poller serves all concurrent waits on a client from one poll. It runs a
// goroutine only while someone waits.
type Poller[K comparable, V any] struct {
	interval time.Duration
	poll     func(context.Context, []K) (map[K]V, error)

	mu      sync.Mutex
	waiters map[*waiter[K, V]]struct{}
	stop    context.CancelFunc
}

type waiter[K comparable, V any] struct {
	key  K
	news chan news[V] // holds the latest only, so a slow waiter delays nobody
}

type news[V any] struct {
	value V
	err   error
}

// NewPoller returns a poller that calls poll every interval with the distinct
// keys being waited on. A key that poll leaves out has no news. An error goes
// to every waiter of that poll; put one key's own error in V.
func NewPoller[K comparable, V any](interval time.Duration, poll func(context.Context, []K) (map[K]V, error)) *Poller[K, V] {
	return &Poller[K, V]{interval: interval, poll: poll, waiters: map[*waiter[K, V]]struct{}{}}
}

// Wait is Until over the shared poll. It sees only polls that began after the
// call. Waiters on one key get the same value, so judge must not modify it.
func (p *Poller[K, V]) Wait(ctx context.Context, key K, goal Goal, judge func(V) (State, error)) error {
	t := tracker{goal: goal}
	if ctx.Err() != nil {
		return t.expired(ctx)
	}
	w := &waiter[K, V]{key: key, news: make(chan news[V], 1)}
	p.join(ctx, w)
	defer p.leave(w)
	for {
		select {
		case <-ctx.Done():
			return t.expired(ctx)
		case n := <-w.news:
			var state State
			if n.err == nil {
				state, n.err = judge(n.value)
			}
			if over, err := t.observe(ctx, state, n.err); over {
				return err
			}
		}
	}
}

func (p *Poller[K, V]) join(ctx context.Context, w *waiter[K, V]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiters[w] = struct{}{}; len(p.waiters) == 1 {
		ctx, p.stop = context.WithCancel(context.WithoutCancel(ctx)) //nolint:gosec // the last waiter to leave calls stop
		go p.run(ctx)
	}
}

func (p *Poller[K, V]) leave(w *waiter[K, V]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if delete(p.waiters, w); len(p.waiters) == 0 {
		p.stop()
	}
}

func (p *Poller[K, V]) run(ctx context.Context) {
	for {
		waiters, keys := p.snapshot(ctx)
		if len(waiters) == 0 {
			return
		}
		values, err := p.poll(ctx, keys)
		if ctx.Err() != nil {
			return
		}
		for _, w := range waiters {
			if value, ok := values[w.key]; ok || err != nil {
				select {
				case <-w.news:
				default:
				}
				w.news <- news[V]{value, err}
			}
		}
		if Sleep(ctx, p.interval) != nil {
			return
		}
	}
}

func (p *Poller[K, V]) snapshot(ctx context.Context) (waiters []*waiter[K, V], keys []K) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if ctx.Err() != nil {
		return nil, nil // any waiters belong to a newer run
	}
	seen := make(map[K]bool, len(p.waiters))
	for w := range p.waiters {
		if waiters = append(waiters, w); !seen[w.key] {
			seen[w.key], keys = true, append(keys, w.key)
		}
	}
	return waiters, keys
}
