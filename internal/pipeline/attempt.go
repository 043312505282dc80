package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/tlsconf"
)

// maxErrorBytes bounds what is read of a reply that is not a 2xx.
const maxErrorBytes = 1 << 20

// call is the transport of one request's retry loop. It holds the outcome of
// the latest attempt. Bodies are read here so that a cut one is retried too.
type call struct {
	client  *Client
	request Request
	stream  bool

	reply *Reply
	err   *rackwright.Error
	retry bool
	// inDoubt says that some attempt at a write may have taken effect.
	inDoubt bool
}

func (c *call) RoundTrip(outgoing *http.Request) (*http.Response, error) {
	c.reply, c.err, c.retry = nil, nil, false
	began := time.Now()
	response, err := c.attempt(outgoing)
	if logger := c.client.config.Logger; logger.Enabled(outgoing.Context(), slog.LevelDebug) {
		attrs := []slog.Attr{
			slog.String("system", c.client.config.System), slog.String("op", c.request.Op),
			slog.String("method", c.request.Method), slog.String("path", c.request.Path),
			slog.Duration("took", time.Since(began)),
		}
		if response != nil {
			attrs = append(attrs, slog.Int("status", response.StatusCode))
		}
		if c.err != nil {
			attrs = append(attrs, slog.String("error", c.err.Error()), slog.Bool("retryable", c.retry))
		}
		logger.LogAttrs(outgoing.Context(), slog.LevelDebug, "request", attrs...)
	}
	return response, err
}

func (c *call) attempt(outgoing *http.Request) (*http.Response, error) {
	limit := max(c.client.config.Transport.RequestTimeout, c.request.Timeout)
	ctx, cancel := context.WithCancelCause(outgoing.Context())
	timer := time.AfterFunc(limit, func() { cancel(fmt.Errorf("no answer within %v", limit)) })
	defer timer.Stop()
	var dialled, connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { dialled.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})

	response, err := c.client.next.RoundTrip(outgoing.WithContext(ctx))
	if err != nil {
		defer cancel(nil)
		opError, _ := errors.AsType[*net.OpError](err)
		neverSent := !connected.Load() && (dialled.Load() || opError != nil && opError.Op == "dial")
		return nil, c.broke(causeOf(ctx, err), neverSent)
	}
	if response.Body == nil {
		response.Body = http.NoBody
	}
	reply := &Reply{StatusCode: response.StatusCode, Header: response.Header}
	succeeded := response.StatusCode/100 == 2
	if succeeded && c.stream {
		reply.Stream = &stream{call: c, body: response.Body, ctx: ctx, cancel: cancel, timer: timer, limit: limit}
		response.Body, c.reply = reply.Stream, reply
		return response, nil
	}

	defer cancel(nil)
	body := response.Body
	defer body.Close()
	response.Body = http.NoBody
	if !succeeded {
		reply.Body, _ = io.ReadAll(io.LimitReader(body, maxErrorBytes)) // the status is the verdict
		c.refused(reply)
		response.Header = response.Header.Clone()
		response.Header.Del("Location") // net/http fails on one it cannot parse
		return response, nil
	}
	maxBytes := c.client.MaxReplyBytes()
	if reply.Body, err = io.ReadAll(io.LimitReader(body, max(maxBytes, maxBytes+1))); err != nil {
		return nil, c.broke(causeOf(ctx, err), false)
	}
	if int64(len(reply.Body)) > maxBytes {
		c.err = c.client.unreadable(c.request, TooLarge(maxBytes))
		return nil, c.err
	}
	c.reply = reply
	return response, nil
}

// causeOf prefers the reason that the attempt was cancelled to its symptom.
func causeOf(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

// broke records an attempt that brought no complete reply.
func (c *call) broke(err error, neverSent bool) error {
	verdict := Verdict{Kind: rackwright.ErrUnavailable}
	switch {
	case tlsconf.IsCertificateError(err):
		verdict.Kind = rackwright.ErrInvalid
		verdict.Message = "the server's certificate is not trusted; set the TLS options to its CA, name or fingerprint"
	case isPlainHTTP(err):
		verdict.Kind = rackwright.ErrInvalid
		verdict.Message = "the server does not speak TLS on this port; check the scheme and the port"
	case neverSent || !c.request.writes():
		c.retry = true
	default:
		c.retry, c.inDoubt = c.request.Repeatable, true
		verdict.Message = "the request may have reached the server, but no reply came back"
	}
	c.fail(verdict, 0, err)
	return c.err
}

// refused records a reply that is not a 2xx.
func (c *call) refused(reply *Reply) {
	verdict := verdictByStatus(reply)
	if classify := c.client.config.Classify; classify != nil {
		classify(reply, &verdict)
	}
	c.retry = verdict.Passing
	if verdict.MayHaveApplied && c.request.writes() {
		c.retry, c.inDoubt = c.retry && c.request.Repeatable, true
		verdict.Kind = rackwright.ErrOutcomeUnknown
	}
	c.fail(verdict, reply.StatusCode, nil)
}

// fail never calls a write in doubt unavailable, which promises that nothing changed.
func (c *call) fail(verdict Verdict, status int, cause error) {
	if c.inDoubt && errors.Is(verdict.Kind, rackwright.ErrUnavailable) {
		verdict.Kind = rackwright.ErrOutcomeUnknown
	}
	c.err = c.client.failure(c.request, verdict, status, cause)
}

// stream bounds each silence of the server, but not the time that the reader
// spends between reads.
type stream struct {
	call   *call
	body   io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
	limit  time.Duration
}

func (s *stream) Read(p []byte) (int, error) {
	s.timer.Reset(s.limit)
	n, err := s.body.Read(p)
	s.timer.Stop()
	if err != nil && err != io.EOF { //nolint:errorlint // io.Reader returns EOF bare
		verdict := Verdict{Kind: rackwright.ErrUnavailable, Message: "the reply broke off"}
		err = s.call.client.failure(s.call.request, verdict, 0, causeOf(s.ctx, err))
	}
	return n, err
}

func (s *stream) Close() error {
	defer s.cancel(nil)
	return s.body.Close()
}
