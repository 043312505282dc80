package kube

import (
	"context"
	"errors"
	"io"
	"net"

	"github.com/coder/websocket"

	"github.com/rackwright/rackwright"
)

// Each message starts with its channel's number, and each channel with the
// port's, in two bytes.
const (
	dataChannel = iota
	errorChannel
	portPrefixBytes = 2
	maxReasonBytes  = 4096
)

// tunnel is one end of a pipe, which gives it deadlines. Two goroutines carry
// the other end to and from the websocket.
type tunnel struct {
	net.Conn
	ctx  context.Context
	stop context.CancelCauseFunc
}

func newTunnel(ws *websocket.Conn, broken func(reason string) error) net.Conn {
	near, far := net.Pipe()
	t := &tunnel{Conn: near}
	t.ctx, t.stop = context.WithCancelCause(context.Background())
	context.AfterFunc(t.ctx, func() {
		_ = far.Close()
		_ = ws.CloseNow()
	})
	ws.SetReadLimit(-1) // messages are streamed, never held
	go t.send(ws, far)
	go func() {
		if reason := t.receive(ws, far); reason != "" {
			t.stop(broken(reason))
		}
		t.stop(io.EOF)
	}()
	return t
}

func (t *tunnel) send(ws *websocket.Conn, from io.Reader) {
	message := make([]byte, 1+32<<10)
	for {
		n, err := from.Read(message[1:])
		if err != nil {
			return
		}
		// A failure is left for receive to find, since the reason may still be on its way.
		_ = ws.Write(t.ctx, websocket.MessageBinary, message[:1+n])
	}
}

// receive runs until the stream ends, and returns the reason unless that was orderly.
func (t *tunnel) receive(ws *websocket.Conn, to io.Writer) (reason string) {
	prefixLeft := map[byte]int64{dataChannel: portPrefixBytes, errorChannel: portPrefixBytes}
	buffer := make([]byte, 32<<10)
	for {
		_, message, err := ws.Reader(t.ctx)
		if err != nil {
			if websocket.CloseStatus(err) != -1 || errors.Is(err, io.EOF) {
				return ""
			}
			return err.Error()
		}
		if _, err := io.ReadFull(message, buffer[:1]); err != nil {
			continue // an empty message keeps the stream alive
		}
		channel := buffer[0]
		skipped, _ := io.CopyN(io.Discard, message, prefixLeft[channel])
		prefixLeft[channel] -= skipped
		if channel != dataChannel {
			if text, _ := io.ReadAll(io.LimitReader(message, maxReasonBytes)); len(text) > 0 {
				return string(text)
			}
		} else if _, err := io.CopyBuffer(to, message, buffer); err != nil {
			return err.Error()
		}
	}
}

func (t *tunnel) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	return n, t.explain(err)
}

func (t *tunnel) Write(p []byte) (int, error) {
	n, err := t.Conn.Write(p)
	return n, t.explain(err)
}

// explain replaces the pipe's error with what the kubelet said, if anything.
func (t *tunnel) explain(err error) error {
	if reason, ok := errors.AsType[*rackwright.Error](context.Cause(t.ctx)); ok && err != nil {
		return reason
	}
	return err
}

func (t *tunnel) Close() error {
	t.stop(net.ErrClosed)
	return t.Conn.Close()
}
