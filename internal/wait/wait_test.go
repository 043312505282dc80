package wait_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/wait"
)

func TestUntilRidesOutFaultsAndReportsEachReasonOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reasons []string
		looks := 0
		goal := wait.Goal{Progress: func(reason string) { reasons = append(reasons, reason) }}
		err := wait.Until(t.Context(), time.Second, goal, func(context.Context) (wait.State, error) {
			switch looks++; looks {
			case 1, 2:
				return wait.Pending("booting"), nil
			case 3:
				return wait.State{}, rackwright.ErrUnavailable
			}
			return wait.Done(), nil
		})
		if want := []string{"booting", "booting (the last poll failed: unavailable)"}; err != nil || !slices.Equal(reasons, want) {
			t.Errorf("got %q, %v", reasons, err)
		}
	})
}

func TestUntilEndsAtOnceOnFailure(t *testing.T) {
	err := wait.Until(t.Context(), time.Hour, wait.Goal{}, func(context.Context) (wait.State, error) {
		return wait.State{}, rackwright.ErrFailed
	})
	if !errors.Is(err, rackwright.ErrFailed) {
		t.Errorf("got %v", err)
	}
}

func TestDeadlineNamesWhatIsPending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		poller := wait.NewPoller(time.Second, func(context.Context, []int) (map[int]string, error) {
			return map[int]string{1: "booting"}, nil
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := poller.Wait(ctx, 1, wait.Goal{For: "one"}, func(s string) (wait.State, error) { return wait.Pending(s), nil })
		if detail, ok := errors.AsType[*rackwright.WaitError](err); !ok || detail.Pending != "booting" || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestWaitersShareOnePoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		polls, began := 0, time.Now()
		poller := wait.NewPoller(time.Second, func(_ context.Context, keys []int) (map[int]bool, error) {
			if polls++; polls == 5 {
				return nil, rackwright.ErrUnavailable
			}
			due := map[int]bool{}
			for _, key := range keys {
				due[key] = time.Since(began) >= time.Duration(key)*time.Second
			}
			return due, nil
		})
		var waiters sync.WaitGroup
		for i := range 200 {
			waiters.Go(func() {
				due := 10 + i%10
				err := poller.Wait(t.Context(), due, wait.Goal{}, func(done bool) (wait.State, error) { return wait.State{Done: done}, nil })
				if took := time.Since(began); err != nil || took != time.Duration(due)*time.Second {
					t.Errorf("waiter %d ended after %v with %v", due, took, err)
				}
			})
		}
		waiters.Wait()
		time.Sleep(time.Hour)
		if polls != 20 {
			t.Errorf("%d polls, want 20, and none once nobody waits", polls)
		}
	})
}
