package share_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rackwright/rackwright/internal/share"
)

func TestLateCallersShareTheNextFetchNotTheRunningOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var flights share.Flights[string, int64]
		var fetches atomic.Int64
		var callers sync.WaitGroup
		ask := func(want int64) {
			callers.Go(func() {
				got, err := flights.Do(t.Context(), "key", func(context.Context) (int64, error) {
					defer time.Sleep(time.Second)
					return fetches.Add(1), nil
				})
				if got != want || err != nil {
					t.Errorf("got fetch %d, %v; want %d", got, err, want)
				}
			})
		}
		ask(1)
		synctest.Wait()
		for range 100 {
			ask(2)
		}
		callers.Wait()
	})
}

func TestAFetchOutlivesOneCallerButNotAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var batch share.Batch[int, int]
		var cancelled atomic.Int64
		double := func(ctx context.Context, keys []int) (map[int]int, error) {
			select {
			case <-time.After(time.Minute):
			case <-ctx.Done():
				cancelled.Add(1)
				return nil, ctx.Err()
			}
			found := map[int]int{}
			for _, key := range keys {
				found[key] = 2 * key
			}
			return found, nil
		}
		var callers sync.WaitGroup
		ask := func(key int, patience time.Duration, want int, wantErr error) {
			callers.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				if got, err := batch.Get(ctx, key, double); got != want || !errors.Is(err, wantErr) {
					t.Errorf("Get(%d) = %d, %v", key, got, err)
				}
			})
			synctest.Wait()
		}
		ask(1, time.Second, 0, context.DeadlineExceeded) // alone in the first round
		ask(2, 2*time.Second, 0, context.DeadlineExceeded)
		ask(3, time.Hour, 6, nil)
		callers.Wait()
		if cancelled.Load() != 1 {
			t.Errorf("%d fetches were cancelled, want only the first", cancelled.Load())
		}
	})
}
