package incus

import (
	"cmp"
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/pipeline"
)

// Request is a call to any endpoint, for [Client.Do].
type Request struct {
	// Method defaults to GET.
	Method string
	// Path starts with "/1.0", and names in it are already escaped.
	Path string
	// Query is added to the client's project and member, and overrides them.
	Query url.Values
	// Body is encoded by encoding/json, unless it is nil.
	Body any
	// IfMatch is an ETag that the resource must still have.
	IfMatch string
	// Secrets in the request are removed from its errors.
	Secrets []rackwright.Secret
}

// Do sends a request that has no method of its own, and decodes the reply's
// metadata into result with encoding/json, unless result is nil. For a call
// that starts an operation, pass an [*Operation], then [OperationService.Wait]
// for it at once.
func (c *Client) Do(ctx context.Context, request Request, result any) error {
	method := cmp.Or(strings.ToUpper(request.Method), http.MethodGet)
	call := c.request(method, method+" "+request.Path)
	call.Path = request.Path
	maps.Copy(call.Query, request.Query)
	call.Secrets = reveal(request.Secrets...)
	if request.IfMatch != "" {
		call.Header.Set("If-Match", request.IfMatch)
	}
	var body any
	if request.Body != nil {
		encoded, err := stdjson.Marshal(request.Body)
		if err != nil {
			return invalid(call.Op, "the body cannot be encoded as JSON: %v", err)
		}
		body = jsontext.Value(encoded)
	}
	reply, err := c.send(ctx, call, body)
	if err != nil || result == nil || len(reply.Metadata) == 0 {
		return err
	}
	if err := stdjson.Unmarshal(reply.Metadata, result); err != nil {
		return c.conn.pipe.Unreadable(call, "the reply does not fit the result: "+err.Error())
	}
	return nil
}

// envelope wraps every reply.
type envelope struct {
	Type      string         `json:"type"`
	ErrorCode int            `json:"error_code"`
	Error     string         `json:"error"`
	Metadata  jsontext.Value `json:"metadata"`

	etag string
}

// slowWrite is the limit on a write that the server answers only when every
// member has done its part.
const slowWrite = 5 * time.Minute

// request returns a call to /1.0/segments in the client's scope.
func (c *Client) request(method, op string, segments ...string) pipeline.Request {
	request := pipeline.Request{
		Op: op, Method: method, Path: "/1.0" + pipeline.Path(segments...),
		Query: url.Values{}, Header: http.Header{}, Shared: true,
	}
	if len(segments) > 0 && segments[len(segments)-1] == "" {
		request.Path += "/" // so that the pipeline refuses the empty name
	}
	if c.project != DefaultProject {
		request.Query.Set("project", c.project)
	}
	if c.member != "" {
		request.Query.Set("target", c.member)
	}
	return request
}

// send returns a reply that is not an error. body is encoded unless it is nil.
func (c *Client) send(ctx context.Context, request pipeline.Request, body any) (envelope, error) {
	reply, err := c.exchange(ctx, request, body)
	if err == nil && reply.Type == "error" {
		err = c.failure(request, reply.ErrorCode, reply.Error)
	}
	return reply, err
}

// exchange is send, but leaves an error envelope inside HTTP 200 to the caller.
func (c *Client) exchange(ctx context.Context, request pipeline.Request, body any) (envelope, error) {
	if body != nil {
		var err error
		if request.Body, err = json.Marshal(body); err != nil {
			return envelope{}, invalid(request.Op, "a name or value is not valid UTF-8 text")
		}
		request.Header.Set("Content-Type", "application/json")
	}
	reply, err := c.conn.pipe.Do(ctx, request)
	if err != nil {
		return envelope{}, c.explainScope(err)
	}
	wrapped := envelope{etag: reply.Header.Get("Etag")}
	if json.Unmarshal(reply.Body, &wrapped, lenient) != nil || wrapped.Type == "" {
		return envelope{}, c.conn.pipe.Unreadable(request, notIncus)
	}
	return wrapped, nil
}

const notIncus = "the reply is not from the Incus API; check the address"

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// explainScope keeps a mistyped member from passing for a missing resource.
func (c *Client) explainScope(err error) error {
	detail, ok := errors.AsType[*rackwright.Error](err)
	if !ok || c.member == "" || detail.Message != "Cluster member not found" {
		return err
	}
	explained := *detail
	explained.Kind, explained.Message = rackwright.ErrInvalid, fmt.Sprintf("the cluster has no member %q", c.member)
	return &explained
}

// decode reads a reply's metadata. The decoder's message is left out, since it
// can quote user data.
func (c *Client) decode(request pipeline.Request, data jsontext.Value, into any) error {
	if len(data) == 0 || data.Kind() == 'n' {
		return c.conn.pipe.Unreadable(request, "the reply holds no record")
	}
	if err := json.Unmarshal(data, into, lenient); err != nil {
		return c.conn.pipe.Unreadable(request, "the reply has an unexpected shape"+whereInReply(err))
	}
	return nil
}

func whereInReply(err error) string {
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.JSONPointer != "" {
		return " at " + string(semantic.JSONPointer)
	}
	return ""
}

// finisher is a record that needs work after decoding.
type finisher interface{ finish(etag string) }

// get reads one record.
func get[T any](ctx context.Context, c *Client, op string, segments ...string) (T, error) {
	return fetch[T](ctx, c, c.request(http.MethodGet, op, segments...))
}

func fetch[T any](ctx context.Context, c *Client, request pipeline.Request) (T, error) {
	var record, zero T
	reply, err := c.send(ctx, request, nil)
	if err != nil {
		return zero, err
	}
	if err := c.decode(request, reply.Metadata, &record); err != nil {
		return zero, err
	}
	if f, ok := any(&record).(finisher); ok {
		f.finish(reply.etag)
	}
	return record, nil
}

// write sends a write whose reply holds nothing.
func (c *Client) write(ctx context.Context, request pipeline.Request, body any) error {
	_, err := c.send(ctx, request, body)
	return err
}

func invalid(op, format string, args ...any) error {
	return newError(rackwright.ErrInvalid, op, format, args...)
}

func newError(kind error, op, format string, args ...any) error {
	return &rackwright.Error{Kind: kind, System: system, Op: op, Message: fmt.Sprintf(format, args...)}
}

func reveal(secrets ...rackwright.Secret) []string {
	texts := make([]string, len(secrets))
	for i, secret := range secrets {
		texts[i] = secret.Reveal()
	}
	return texts
}
