package rancher

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/rackwright/rackwright/internal/kube"
	"github.com/rackwright/rackwright/internal/pipeline"
)

// Request is a call to an endpoint that the client has no method for.
type Request struct {
	// Method is GET if empty.
	Method string
	// Path starts at the server's root and is already escaped, such as "/v3/projects".
	Path  string
	Query url.Values
	// Body, unless nil, is encoded by encoding/json.
	Body any
	// ContentType defaults to "application/merge-patch+json" for PATCH and to
	// "application/json" otherwise.
	ContentType string
}

// Do sends a request with the client's credentials, retry rule and errors. The
// reply is decoded into result by encoding/json, or copied if result is a
// *[]byte, or dropped if result is nil.
func (c *Client) Do(ctx context.Context, request Request, result any) error {
	method := strings.ToUpper(cmp.Or(request.Method, http.MethodGet))
	call := pipeline.Request{Op: method + " " + request.Path, Method: method, Path: request.Path, Query: request.Query}
	if method == http.MethodPatch {
		request.ContentType = cmp.Or(request.ContentType, "application/merge-patch+json")
	}
	reply, err := c.send(ctx, call, request.ContentType, request.Body)
	if err != nil {
		return err
	}
	if raw, ok := result.(*[]byte); ok {
		*raw = reply.Body
	} else if result != nil && len(reply.Body) > 0 && json.Unmarshal(reply.Body, result) != nil {
		return c.pipeline.Unreadable(call, "the reply is not JSON that fits the result; pass a *[]byte to see it")
	}
	return nil
}

func (c *Client) send(ctx context.Context, request pipeline.Request, contentType string, body any) (*pipeline.Reply, error) {
	if body != nil {
		var err error
		if request.Body, err = json.Marshal(body); err != nil {
			return nil, invalid(request.Op, "the body cannot be written as JSON: %v", err)
		}
		request.Header = http.Header{"Content-Type": {cmp.Or(contentType, "application/json")}}
	}
	return c.pipeline.Do(ctx, request)
}

// call exchanges JSON. Both body and result may be nil.
func (c *Client) call(ctx context.Context, request pipeline.Request, body, result any) error {
	reply, err := c.send(ctx, request, "", body)
	if err != nil {
		return err
	}
	return kube.Decode(c.pipeline, request, reply, result)
}

func get(op string, query url.Values, segments ...string) pipeline.Request {
	return pipeline.Request{Op: op, Method: http.MethodGet, Path: pipeline.Path(segments...), Query: query, Shared: true}
}

// page is a collection of the /v3 API, which links to the next page, or of the
// /v1 API, which gives a token for it.
type page[T any] struct {
	Type       string `json:"type"`
	Data       []T    `json:"data"`
	Continue   string `json:"continue"`
	Pagination struct {
		Next string `json:"next"`
	} `json:"pagination"`
}

// next returns the query for the following page, or nil. Only a link's query
// is used: its host is whatever a proxy told Rancher, and never gets the token.
func (p page[T]) next(query url.Values) (url.Values, error) {
	next := url.Values{}
	maps.Copy(next, query)
	switch {
	case p.Continue != "":
		next.Set("continue", p.Continue)
	case p.Pagination.Next != "":
		link, err := url.Parse(p.Pagination.Next)
		if err != nil {
			return nil, err
		}
		maps.Copy(next, link.Query())
	default:
		return nil, nil
	}
	return next, nil
}

// collection yields every record of a /v3 or /v1 collection.
func collection[T any](ctx context.Context, c *Client, first pipeline.Request) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var zero T
		seen := map[string]bool{}
		for request := first; ; {
			seen[request.Query.Encode()] = true
			var p page[T]
			if err := c.call(ctx, request, nil, &p); err != nil {
				yield(zero, err)
				return
			}
			next, err := p.next(request.Query)
			if err != nil || p.Type != "collection" && p.Data == nil || next != nil && seen[next.Encode()] {
				yield(zero, c.pipeline.Unreadable(request, "the reply is not a page of a Rancher collection"))
				return
			}
			for _, record := range p.Data {
				if !yield(record, nil) {
					return
				}
			}
			if request.Query = next; next == nil {
				return
			}
		}
	}
}

// listOf turns a read of a whole list into the iterator that List methods return.
func listOf[T, U any](read func() ([]T, error), convert func(T) U) iter.Seq2[U, error] {
	return func(yield func(U, error) bool) {
		records, err := read()
		if err != nil {
			var zero U
			yield(zero, err)
			return
		}
		for _, record := range records {
			if !yield(convert(record), nil) {
				return
			}
		}
	}
}
