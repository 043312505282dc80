package openstack

import (
	"context"
	"fmt"
	"sync"

	"github.com/rackwright/rackwright"
)

// locks orders the calls on one Cloud that concern the same owner.
type locks struct {
	mu   sync.Mutex
	held map[owner]chan struct{}
	// users counts the calls that are about to put a server in an owner's groups.
	users map[owner]int
	// planner is the latest dry run to list the writes on an owner's groups.
	planner map[owner]string
	// removals holds the latest dry run to take servers out of an owner's groups.
	removals map[owner]*removalPlan
}

// removalPlan is how far a dry run has come. The owner's lock guards it.
type removalPlan struct {
	runID    string
	staying  map[string]bool
	leaving  []string
	released bool
}

func newLocks() *locks {
	return &locks{held: map[owner]chan struct{}{}, users: map[owner]int{}, planner: map[owner]string{}, removals: map[owner]*removalPlan{}}
}

func (l *locks) lock(ctx context.Context, o owner) (unlock func(), _ error) {
	for {
		l.mu.Lock()
		released, busy := l.held[o]
		if !busy {
			released = make(chan struct{})
			l.held[o] = released
		}
		l.mu.Unlock()
		if !busy {
			return func() {
				l.mu.Lock()
				defer l.mu.Unlock()
				delete(l.held, o)
				close(released)
			}, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, &rackwright.WaitError{For: fmt.Sprintf("another call on %s %s to finish", o.kind, o.name), Err: ctx.Err()}
		}
	}
}

// with runs work under the owner's lock.
func (l *locks) with(ctx context.Context, o owner, work func() error) error {
	unlock, err := l.lock(ctx, o)
	if err != nil {
		return err
	}
	defer unlock()
	return work()
}

// addUsers changes the count of users, and returns it.
func (l *locks) addUsers(o owner, n int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.users[o] += n; l.users[o] == 0 {
		delete(l.users, o)
	}
	return l.users[o]
}

// firstToPlan is true once for a dry run, whose nodes all find the same work undone.
func (l *locks) firstToPlan(o owner, runID string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	isFirst := l.planner[o] != runID
	l.planner[o] = runID
	return isFirst
}

func (l *locks) removalPlan(o owner, runID string) *removalPlan {
	l.mu.Lock()
	defer l.mu.Unlock()
	if plan := l.removals[o]; plan == nil || plan.runID != runID {
		l.removals[o] = &removalPlan{runID: runID}
	}
	return l.removals[o]
}
