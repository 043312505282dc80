package rancher

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rackwright/rackwright/internal/share"
	"github.com/rackwright/rackwright/internal/wait"
)

// crowd makes a fetch pause a moment when there are several callers, or when
// fetches come back to back. So a wave of callers costs a few fetches, however
// fast the server answers and however the goroutines are scheduled.
type crowd struct {
	pause   time.Duration
	callers atomic.Int64

	mu sync.Mutex
	// recent holds the starts of the last few fetches, the oldest first.
	recent [3]time.Time
}

func newCrowd(c *Client) *crowd { return &crowd{pause: min(c.interval/5, 50*time.Millisecond)} }

func (c *crowd) enter() (leave func()) {
	c.callers.Add(1)
	return func() { c.callers.Add(-1) }
}

func (c *crowd) gather(ctx context.Context) {
	c.mu.Lock()
	hurried := time.Since(c.recent[0]) < c.pause
	c.recent = [3]time.Time{c.recent[1], c.recent[2], time.Now()}
	c.mu.Unlock()
	if hurried || c.callers.Load() > 1 {
		_ = wait.Sleep(ctx, c.pause) // the fetch reports a context that has ended
	}
}

// sharedRead gives concurrent callers one decoded result, which they must not
// modify. It is never older than their call.
type sharedRead[K comparable, V any] struct {
	op      string
	fetch   func(context.Context, K) (V, error)
	crowd   *crowd
	flights share.Flights[K, V]
	poller  *wait.Poller[K, outcome[V]]
}

type outcome[V any] struct {
	value V
	err   error
}

func newSharedRead[K comparable, V any](c *Client, op string, fetch func(context.Context, K) (V, error)) *sharedRead[K, V] {
	s := &sharedRead[K, V]{op: op, fetch: fetch, crowd: newCrowd(c)}
	s.poller = wait.NewPoller(c.interval, s.poll)
	return s
}

func (s *sharedRead[K, V]) read(ctx context.Context, key K) (V, error) {
	defer s.crowd.enter()()
	value, err := s.flights.Do(ctx, key, func(ctx context.Context) (V, error) {
		s.crowd.gather(ctx)
		return s.fetch(ctx, key)
	})
	return value, share.WithKind(system, s.op, err)
}

// until judges each result of the shared poll, errors included.
func (s *sharedRead[K, V]) until(ctx context.Context, key K, goal wait.Goal, judge func(V, error) (wait.State, error)) error {
	return s.poller.Wait(ctx, key, goal, func(o outcome[V]) (wait.State, error) { return judge(o.value, o.err) })
}

func (s *sharedRead[K, V]) poll(ctx context.Context, keys []K) (map[K]outcome[V], error) {
	return readEach(keys, func(key K) (V, error) { return s.read(ctx, key) }), nil
}

// readEach reads a few keys at a time, so that one slow cluster does not hold up the rest.
func readEach[K comparable, V any](keys []K, read func(K) (V, error)) map[K]outcome[V] {
	var mu sync.Mutex
	var group sync.WaitGroup
	slots := make(chan struct{}, 8)
	outcomes := make(map[K]outcome[V], len(keys))
	for _, key := range keys {
		slots <- struct{}{}
		group.Go(func() {
			value, err := read(key)
			<-slots
			mu.Lock()
			defer mu.Unlock()
			outcomes[key] = outcome[V]{value, err}
		})
	}
	group.Wait()
	return outcomes
}

// retryOnConflict repeats a read and write while others keep changing the object.
func retryOnConflict[T any](ctx context.Context, c *Client, attempt func() (T, error)) (T, error) {
	const attempts = 10
	for n := 1; ; n++ {
		value, err := attempt()
		if n == attempts || statusOf(err) != http.StatusConflict || wait.Sleep(ctx, time.Duration(n)*min(c.interval/5, 20*time.Millisecond)) != nil {
			return value, err
		}
	}
}
