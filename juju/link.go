package juju

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/rackwright/rackwright"
)

// link keeps one logged-in socket to a path, and replaces it when it has ended.
type link struct {
	dialer *dialer
	path   string

	mu      sync.Mutex
	current *opening
}

// opening is one try at connecting, which all who need it share.
type opening struct {
	done   chan struct{}
	socket *socket
	fault  *fault
}

func (d *dialer) channel(path string) *channel {
	l := &link{dialer: d, path: path}
	return &channel{config: &d.config, connect: l.connect}
}

func closedFault() *fault {
	return &fault{kind: rackwright.ErrInvalid, message: "the client is closed"}
}

func (l *link) connect(ctx context.Context) (conn, *fault) {
	l.mu.Lock()
	if l.current == nil || l.current.spent() {
		o := &opening{done: make(chan struct{})}
		if !l.dialer.spawn(func() { defer close(o.done); o.socket, o.fault = l.open() }) {
			l.mu.Unlock()
			return nil, closedFault()
		}
		l.current = o
	}
	o := l.current
	l.mu.Unlock()
	select {
	case <-o.done:
		if o.fault != nil {
			return nil, o.fault
		}
		return o.socket, nil
	case <-ctx.Done():
		return nil, &fault{kind: rackwright.ErrUnavailable, message: "still connecting", cause: ctx.Err()}
	}
}

func (o *opening) spent() bool {
	select {
	case <-o.done:
		return o.fault != nil || o.socket.ctx.Err() != nil
	default:
		return false
	}
}

func (l *link) open() (*socket, *fault) {
	d := l.dialer
	ctx, cancel := context.WithTimeout(d.ctx, d.config.ConnectTimeout)
	defer cancel()
	s, f := l.dialAndLogIn(ctx)
	switch {
	case f == nil:
	case d.ctx.Err() != nil:
		return nil, closedFault()
	case ctx.Err() != nil && f.passing:
		// Retrying would multiply the limit. The cause is left out, since it is
		// not the caller's deadline that has passed.
		f.passing, f.cause = false, nil
		f.message += fmt.Sprintf(" (gave up after %v)", d.config.ConnectTimeout)
	}
	return s, f
}

func (l *link) dialAndLogIn(ctx context.Context) (*socket, *fault) {
	d := l.dialer
	won := d.race(ctx, l.path)
	if won.fault != nil {
		return nil, won.fault
	}
	s := newSocket(d, won.ws)
	var f *fault
	if s.who, f = logIn(ctx, s, &d.config); f != nil {
		s.end(f)
		f.mayHaveApplied = false // the call that wanted this socket was never sent
		return nil, f
	}
	d.prefer(won.address)
	d.spawn(s.keepAlive)
	d.config.Logger.LogAttrs(ctx, slog.LevelDebug, "connected", slog.String("system", system),
		slog.String("address", won.address+l.path), slog.String("version", s.who.Version))
	return s, nil
}
