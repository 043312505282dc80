package juju

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rackwright/rackwright"
)

// idleLimit is how long a socket stays open without a call.
const idleLimit = 10 * time.Minute

var errIdle = errors.New("the socket was idle")

type requestFrame struct {
	RequestID uint64         `json:"request-id"`
	Facade    string         `json:"type"`
	Version   int            `json:"version"`
	ID        string         `json:"id,omitzero"`
	Method    string         `json:"request"`
	Params    jsontext.Value `json:"params,omitzero"`
}

type replyFrame struct {
	RequestID uint64         `json:"request-id"`
	Error     string         `json:"error"`
	Code      string         `json:"error-code"`
	Info      jsontext.Value `json:"error-info"`
	Response  jsontext.Value `json:"response"`
}

// socket carries concurrent calls over one websocket. Replies may overtake each
// other, and are matched by id.
type socket struct {
	ws     *websocket.Conn
	config *Config
	who    peer
	ctx    context.Context
	end    context.CancelCauseFunc
	// One goroutine writes, because the library closes the whole socket when a
	// writer's context ends.
	outbox chan *exchange
	// chunks counts reads, so that a long reply passes for a sign of life.
	chunks atomic.Uint64

	mu       sync.Mutex
	lastID   uint64
	pending  map[uint64]*exchange
	lastCall time.Time
}

type exchange struct {
	message []byte
	// claimed is set by the writer before it sends, or by the caller on giving
	// up. If the caller is first, the request provably never left.
	claimed atomic.Bool
	reply   chan outcome
}

type outcome struct {
	response jsontext.Value
	err      error
}

func newSocket(d *dialer, ws *websocket.Conn) *socket {
	s := &socket{ws: ws, config: &d.config, outbox: make(chan *exchange), pending: map[uint64]*exchange{}, lastCall: time.Now()}
	s.ctx, s.end = context.WithCancelCause(d.ctx)
	ws.SetReadLimit(-1) // readMessage applies ours
	if !d.spawn(s.writeLoop) || !d.spawn(s.readLoop) {
		_ = ws.CloseNow()
	}
	return s
}

func (s *socket) peer() peer { return s.who }

func (s *socket) roundTrip(ctx context.Context, request requestFrame) (jsontext.Value, error) {
	x := &exchange{reply: make(chan outcome, 1)}
	s.mu.Lock()
	s.lastID++ // from 1: id 0 selects a legacy dialect
	request.RequestID, s.pending[s.lastID] = s.lastID, x
	s.mu.Unlock()
	defer s.forget(request)

	var err error
	if x.message, err = json.Marshal(request); err != nil {
		return nil, &fault{kind: rackwright.ErrInvalid, message: "the request's names are not valid UTF-8"}
	}
	for outbox := s.outbox; ; outbox = nil {
		select {
		case outbox <- x:
			continue
		case o := <-x.reply:
			return o.response, o.err
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-s.ctx.Done():
			// Not wrapped: a closed client must not pass for a cancelled caller.
			err = errors.New("the connection was lost: " + context.Cause(s.ctx).Error())
		}
		select {
		case o := <-x.reply:
			return o.response, o.err
		default:
			return nil, &fault{kind: rackwright.ErrUnavailable, cause: err, passing: true, mayHaveApplied: x.claimed.Swap(true)}
		}
	}
}

func (s *socket) forget(request requestFrame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.pending, request.RequestID); request.Facade != "Pinger" {
		s.lastCall = time.Now()
	}
}

func (s *socket) writeLoop() {
	defer s.ws.CloseNow() //nolint:errcheck // nobody is left to tell
	for {
		select {
		case <-s.ctx.Done():
			return
		case x := <-s.outbox:
			if s.ctx.Err() != nil || x.claimed.Swap(true) {
				continue
			}
			if err := s.ws.Write(s.ctx, websocket.MessageText, x.message); err != nil {
				s.end(err)
			}
		}
	}
}

func (s *socket) readLoop() {
	for s.ctx.Err() == nil {
		message, err := s.readMessage()
		var reply replyFrame
		switch {
		case err != nil:
			s.end(err)
		case int64(len(message)) > s.config.Transport.MaxReplyBytes:
			s.abandon(message, fmt.Sprintf("the reply is larger than %d bytes; raise Transport.MaxReplyBytes if that is expected",
				s.config.Transport.MaxReplyBytes))
		case json.Unmarshal(message, &reply, lenient) != nil:
			s.abandon(message, "the reply is not a frame of Juju's protocol; check the address")
		case reply.Error != "" || reply.Code != "":
			s.deliver(reply.RequestID, outcome{err: &remoteError{Message: reply.Error, Code: reply.Code, Info: reply.Info}})
		default:
			s.deliver(reply.RequestID, outcome{response: reply.Response})
		}
	}
}

// readMessage stops one byte past the limit.
func (s *socket) readMessage() ([]byte, error) {
	_, reader, err := s.ws.Reader(s.ctx)
	if err != nil {
		return nil, err
	}
	limit := s.config.Transport.MaxReplyBytes
	return io.ReadAll(io.LimitReader(countedReader{reader, &s.chunks}, max(limit, limit+1)))
}

type countedReader struct {
	io.Reader
	reads *atomic.Uint64
}

func (r countedReader) Read(p []byte) (int, error) {
	defer r.reads.Add(1)
	return r.Reader.Read(p)
}

// deliver drops a reply that nobody awaits any more.
func (s *socket) deliver(id uint64, o outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if x := s.pending[id]; x != nil {
		delete(s.pending, id)
		x.reply <- o
	}
}

var leadingID = regexp.MustCompile(`^\{\s*"request-id"\s*:\s*(\d+)\s*,`)

// abandon ends the socket over a message that cannot be used. The call that it
// answers fails for good; if that is unknown, all calls do.
func (s *socket) abandon(message []byte, reason string) {
	match := leadingID.FindSubmatch(bytes.TrimSpace(message[:min(len(message), 64)]))
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, x := range s.pending {
		if match == nil || string(match[1]) == strconv.FormatUint(id, 10) {
			delete(s.pending, id)
			x.reply <- outcome{err: unreadable(reason)}
		}
	}
	s.end(errors.New("another call's reply could not be read"))
}

// keepAlive calls Pinger.Ping, the only traffic that JAAS counts.
func (s *socket) keepAlive() {
	ticker := time.NewTicker(s.config.KeepAlive)
	defer ticker.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
		}
		if s.endIfIdle() {
			return
		}
		before := s.chunks.Load()
		ctx, cancel := context.WithTimeout(s.ctx, s.config.KeepAlive)
		_, err := s.roundTrip(ctx, requestFrame{Facade: "Pinger", Version: 1, Method: "Ping"})
		cancel()
		if err != nil && s.chunks.Load() == before {
			s.end(fmt.Errorf("no answer to a ping within %v", s.config.KeepAlive))
		}
	}
}

func (s *socket) endIfIdle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.pending) > 0 || time.Since(s.lastCall) < idleLimit {
		return false
	}
	s.end(errIdle)
	return true
}
