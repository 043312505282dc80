package juju

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/redact"
	"github.com/rackwright/rackwright/internal/wait"
)

// effect says what a second delivery of a call would do. No request carries an
// idempotency key.
type effect int

const (
	reads effect = iota
	// absolute sets a value, so a repeat changes nothing more.
	absolute
	// named makes or removes a named thing, so a repeat would fail misleadingly.
	named
	// additive would do its work twice.
	additive
)

// slowFactor stretches the time limit of calls that a controller is slow to answer.
const slowFactor = 10

type call struct {
	op             string
	facade, method string
	// version is negotiated if it is zero.
	version int
	id      string
	effect  effect
	// params is the value to send, or a paramsFunc.
	params  any
	slow    bool
	timeout time.Duration
	// secrets are removed from errors.
	secrets []string
}

// paramsFunc builds params that depend on the controller and the facade's version.
type paramsFunc func(p peer, version int) any

// conn is a logged-in connection. Its errors are a *remoteError or a *fault.
type conn interface {
	peer() peer
	roundTrip(context.Context, requestFrame) (jsontext.Value, error)
}

// channel sends calls to a controller or a model, and decides which to resend.
type channel struct {
	config  *Config
	connect func(context.Context) (conn, *fault)
}

func (ch *channel) login(ctx context.Context, op string) (p peer, err error) {
	err = ch.retry(ctx, &call{op: op}, func(connection conn) *fault {
		p = connection.peer()
		return nil
	})
	return p, err
}

// send makes the call, and has accept look at its response.
func (ch *channel) send(ctx context.Context, c call, accept func(jsontext.Value) *fault) error {
	return ch.retry(ctx, &c, func(connection conn) *fault {
		request, f := c.frame(connection.peer())
		if f != nil {
			return f
		}
		limit := max(ch.config.Transport.RequestTimeout, c.timeout)
		if c.slow {
			limit = max(limit, limit*slowFactor)
		}
		ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer within %v", limit))
		defer cancel()
		response, err := connection.roundTrip(ctx, request)
		if err != nil {
			return c.judge(err)
		}
		return accept(response)
	})
}

func (ch *channel) retry(ctx context.Context, c *call, attempt func(conn) *fault) error {
	limits := ch.config.Transport.Retry
	pause, mayHaveApplied := min(limits.MinWait, limits.MaxWait), false
	for tries := 1; ; tries++ {
		began := time.Now()
		f := ch.once(ctx, attempt)
		if f == nil {
			ch.log(ctx, c, began, nil)
			return nil
		}
		mayHaveApplied = mayHaveApplied || f.mayHaveApplied && c.effect != reads
		err := ch.publish(c, f, mayHaveApplied)
		ch.log(ctx, c, began, err)
		if !f.passing || mayHaveApplied && c.effect != absolute || tries >= limits.Attempts {
			return withContext(ctx, err)
		}
		if wait.Sleep(ctx, pause-rand.N(pause/2+1)) != nil { //nolint:gosec // spreads load; nothing secret
			return withContext(ctx, err)
		}
		pause += min(pause, limits.MaxWait-pause)
	}
}

func (ch *channel) once(ctx context.Context, attempt func(conn) *fault) *fault {
	if err := ctx.Err(); err != nil {
		return &fault{kind: rackwright.ErrUnavailable, cause: err}
	}
	connection, f := ch.connect(ctx)
	if f != nil {
		return f
	}
	return attempt(connection)
}

// withContext lets errors.Is find that the caller's context cut a call short.
func withContext(ctx context.Context, err *rackwright.Error) error {
	if ctx.Err() != nil && (errors.Is(err, rackwright.ErrUnavailable) || errors.Is(err, rackwright.ErrOutcomeUnknown)) {
		err.Err = ctx.Err()
	}
	return err
}

// publish turns a fault into the caller's error, without any secret.
func (ch *channel) publish(c *call, f *fault, mayHaveApplied bool) *rackwright.Error {
	err := &rackwright.Error{
		Kind: f.kind, System: system, Op: c.op, Err: f.cause,
		Code: ch.redact(f.code, c.secrets...), Message: ch.redact(f.message, c.secrets...),
	}
	if f.cause != nil {
		if clean := ch.redact(f.cause.Error(), c.secrets...); clean != f.cause.Error() {
			err.Err = errors.New(clean)
		}
	}
	if mayHaveApplied {
		err.Kind = rackwright.ErrOutcomeUnknown
	}
	return err
}

func (ch *channel) redact(text string, secrets ...string) string {
	own := []string{ch.config.Password.Reveal(), ch.config.ClientSecret.Reveal(), ch.config.SessionToken.Reveal()}
	return redact.Text(text, append(own, secrets...)...)
}

func (ch *channel) log(ctx context.Context, c *call, began time.Time, err *rackwright.Error) {
	if !ch.config.Logger.Enabled(ctx, slog.LevelDebug) {
		return
	}
	attrs := []slog.Attr{
		slog.String("system", system), slog.String("op", c.op), slog.String("facade", c.facade),
		slog.String("method", c.method), slog.Duration("took", time.Since(began)),
	}
	if err != nil {
		attrs = append(attrs, slog.String("error", err.Error()))
	}
	ch.config.Logger.LogAttrs(ctx, slog.LevelDebug, "request", attrs...)
}

func (c *call) frame(p peer) (requestFrame, *fault) {
	request := requestFrame{Facade: c.facade, Version: c.version, ID: c.id, Method: c.method}
	if request.Version == 0 {
		var f *fault
		if request.Version, f = p.negotiate(c.facade); f != nil {
			return request, f
		}
	}
	params := c.params
	if build, ok := params.(paramsFunc); ok {
		params = build(p, request.Version)
	}
	if params == nil {
		return request, nil
	}
	var err error
	if request.Params, err = c.encode(params); err != nil {
		return request, &fault{kind: rackwright.ErrInvalid, message: "the parameters cannot be written as JSON", cause: err}
	}
	return request, nil
}

// encode reveals the secrets in params, and adds them to those of c.
func (c *call) encode(params any) (jsontext.Value, error) {
	reveal := json.MarshalToFunc(func(encoder *jsontext.Encoder, secret rackwright.Secret) error {
		c.secrets = append(c.secrets, secret.Reveal())
		return encoder.WriteToken(jsontext.String(secret.Reveal()))
	})
	return json.Marshal(params, jsonv1.DefaultOptionsV1(), json.WithMarshalers(reveal))
}
