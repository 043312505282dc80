package jujutest

import (
	"context"
	"io"
	"net"
	"sync"

	"github.com/rackwright/rackwright/internal/fake"
)

// pipeListener is a net.Listener in memory.
type pipeListener struct {
	arrivals chan net.Conn
	closed   chan struct{}
	once     sync.Once
}

func newPipeListener() *pipeListener {
	return &pipeListener{arrivals: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.arrivals:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "memory", Name: "jujutest"} }

// dial joins two pipes with a buffer between them. With none, TLS deadlocks
// when both sides write at once.
func (l *pipeListener) dial(ctx context.Context) (net.Conn, error) {
	client, near := net.Pipe()
	far, server := net.Pipe()
	select {
	case l.arrivals <- server:
	case <-l.closed:
		return nil, fake.Refused()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	go relay(near, far)
	go relay(far, near)
	return client, nil
}

func relay(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
	_, _ = io.Copy(io.Discard, from) // a closing TLS peer still has an alert to write
}
