package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/rackwright/rackwright"
)

// Request is one call.
type Request struct {
	// Op says in errors and logs what is attempted, such as "deploy machine abc123".
	Op     string
	Method string
	// Path follows the base URL. It starts with "/" and is already escaped: see Path.
	Path   string
	Query  url.Values
	Header http.Header
	Body   []byte
	// Repeatable marks a write that is safe to send again after a lost reply.
	Repeatable bool
	// Harmless marks a request that changes nothing, whatever its method.
	Harmless bool
	// Shared lets concurrent identical GETs use one reply, which they must not
	// modify. A caller only ever gets a reply to a request sent after it asked.
	Shared bool
	// Timeout raises the limit on one attempt, for a call that is known to block.
	Timeout time.Duration
	// Secrets in this request are removed from its errors.
	Secrets []string
}

// Reply is a server's answer.
type Reply struct {
	StatusCode int
	Header     http.Header
	// Body is the whole body, unless the reply is streamed.
	Body []byte
	// Stream is set only by Client.Stream. The caller closes it.
	Stream io.ReadCloser
}

// Path joins segments into an escaped path that starts with "/". A last
// segment of "" gives a trailing slash.
func Path(segments ...string) string {
	var path strings.Builder
	for _, segment := range segments {
		path.WriteString("/" + url.PathEscape(segment))
	}
	return path.String()
}

// Do sends the request and returns the whole 2xx reply, or a *rackwright.Error.
func (c *Client) Do(ctx context.Context, request Request) (*Reply, error) {
	if !request.Shared || request.Method != http.MethodGet {
		return c.send(ctx, request, false)
	}
	key := fmt.Sprint(request.Path, "?", request.Query.Encode(), request.Header)
	reply, err := c.reads.Do(ctx, key, func(ctx context.Context) (*Reply, error) { return c.send(ctx, request, false) })
	if _, classified := errors.AsType[*rackwright.Error](err); err != nil && !classified {
		return nil, c.failure(request, Verdict{Kind: rackwright.ErrUnavailable}, 0, err)
	}
	return reply, err
}

// Stream is Do for a reply that is read as it arrives. It is not retried once
// it has begun, and the caller bounds each record by MaxReplyBytes. A failed
// read gives a *rackwright.Error.
func (c *Client) Stream(ctx context.Context, request Request) (*Reply, error) {
	return c.send(ctx, request, true)
}

func (c *Client) send(ctx context.Context, request Request, stream bool) (*Reply, error) {
	target, err := c.target(request)
	if err != nil {
		return nil, c.failure(request, Verdict{Kind: rackwright.ErrInvalid, Message: err.Error()}, 0, nil)
	}
	if err := ctx.Err(); err != nil {
		return nil, c.failure(request, Verdict{Kind: rackwright.ErrUnavailable}, 0, err)
	}
	var body any
	if len(request.Body) > 0 {
		body = request.Body
	}
	outgoing, err := retryablehttp.NewRequestWithContext(ctx, request.Method, target, body)
	if err != nil {
		return nil, c.failure(request, Verdict{Kind: rackwright.ErrInvalid}, 0, err)
	}
	outgoing.Header.Set("User-Agent", c.config.Transport.UserAgent)
	outgoing.Header.Set("Accept", "application/json")
	for name, values := range request.Header {
		outgoing.Header[http.CanonicalHeaderKey(name)] = values
	}

	call := &call{client: c, request: request, stream: stream}
	sender := c.http
	sender.Transport = call
	retry := c.config.Transport.Retry
	loop := retryablehttp.Client{
		HTTPClient:   &sender,
		RetryMax:     retry.Attempts - 1,
		RetryWaitMin: retry.MinWait,
		RetryWaitMax: retry.MaxWait,
		Backoff:      backoff,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		CheckRetry: func(ctx context.Context, _ *http.Response, _ error) (bool, error) {
			return call.retry && ctx.Err() == nil, nil
		},
	}
	response, err := loop.Do(outgoing)
	if response != nil && (call.reply == nil || call.reply.Stream == nil) {
		_ = response.Body.Close() // a placeholder; call has read the real one
	}
	switch {
	case call.err != nil && call.retry && ctx.Err() != nil:
		call.err.Err = ctx.Err() // ended between two attempts
		return nil, call.err
	case call.err != nil:
		return nil, call.err
	case err != nil:
		return nil, c.failure(request, Verdict{Kind: rackwright.ErrInvalid}, 0, err)
	case stream:
		call.reply.Stream = response.Body // the same stream, under the caller's Client.Timeout
	}
	return call.reply, nil
}

// target refuses a path that an empty or dotted name would aim at another resource.
func (c *Client) target(request Request) (string, error) {
	if !strings.HasPrefix(request.Path, "/") || strings.ContainsAny(request.Path, "?#") {
		return "", errors.New(`the path must start with "/" and hold no query`)
	}
	segments := strings.Split(request.Path[1:], "/")
	for i, segment := range segments {
		name, err := url.PathUnescape(segment)
		if err != nil || name == "." || name == ".." || name == "" && i < len(segments)-1 {
			return "", fmt.Errorf("the path %q holds an empty, dotted or badly escaped name", request.Path)
		}
	}
	target := c.config.Base.String() + request.Path
	if len(request.Query) > 0 {
		target += "?" + request.Query.Encode()
	}
	return target, nil
}

func backoff(shortest, longest time.Duration, attempt int, response *http.Response) time.Duration {
	pause := shortest
	for ; attempt > 0 && pause < longest; attempt-- {
		pause *= 2
	}
	pause = min(pause, longest)
	jitter := rand.N(pause/2 + 1) //nolint:gosec // spreads load; nothing secret
	if response != nil {
		if asked, ok := retryAfter(response.Header); ok {
			return min(asked+jitter, longest)
		}
	}
	return pause - jitter
}

func retryAfter(header http.Header) (time.Duration, bool) {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	if when, err := http.ParseTime(value); err == nil {
		return max(time.Until(when), 0), true
	}
	return 0, false
}
