package incus

import (
	"context"
	"errors"
	"io"
	"iter"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/pipeline"
	"github.com/rackwright/rackwright/internal/records"
)

// listing returns a request for whole records rather than their URLs.
func (c *Client) listing(op string, segments ...string) pipeline.Request {
	request := c.request(http.MethodGet, op, segments...)
	request.Query.Set("recursion", "1")
	return request
}

func inAllProjects(request pipeline.Request) {
	request.Query.Del("project")
	request.Query.Set("all-projects", "true")
}

// list decodes a reply's records as they arrive.
func list[T any](ctx context.Context, c *Client, request pipeline.Request) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var zero T
		reply, err := c.conn.pipe.Stream(ctx, request)
		if err != nil {
			yield(zero, c.explainScope(err))
			return
		}
		defer reply.Stream.Close()
		decoder := records.NewDecoder(reply.Stream, c.conn.pipe.MaxReplyBytes(), lenient)
		if err := streamRecords(decoder, func(record T) bool { return yield(record, nil) }); err != nil {
			yield(zero, c.listFailure(request, err))
		}
	}
}

func (c *Client) listFailure(request pipeline.Request, err error) error {
	if detail, ok := errors.AsType[*rackwright.Error](err); ok {
		return detail
	}
	switch {
	case errors.Is(err, records.ErrTooLarge):
		return c.conn.pipe.Unreadable(request, pipeline.TooLarge(c.conn.pipe.MaxReplyBytes()))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return newError(rackwright.ErrUnavailable, request.Op, "the reply broke off")
	}
	return c.conn.pipe.Unreadable(request, "the reply is not a list from the Incus API"+whereInReply(err))
}

var errNotAList = errors.New("not a list")

func streamRecords[T any](decoder records.Decoder, each func(T) bool) error {
	if found, err := seekList(decoder.Decoder); !found {
		return err
	}
	return records.Each(decoder, func(record T) bool {
		if f, ok := any(&record).(finisher); ok {
			f.finish("")
		}
		return each(record)
	})
}

// seekList reads an envelope up to its first record. A null list is not found,
// and no error.
func seekList(decoder *jsontext.Decoder) (found bool, err error) {
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return false, errors.Join(err, errNotAList)
	}
	kind := ""
	for {
		name, err := decoder.ReadToken()
		if err != nil || name.Kind() != '"' {
			return false, errors.Join(err, errNotAList)
		}
		switch name.String() {
		case "type":
			err = json.UnmarshalDecode(decoder, &kind)
		case "metadata":
			token, err := decoder.ReadToken()
			if err != nil || token.Kind() != '[' && (token.Kind() != 'n' || kind != "sync") {
				return false, errors.Join(err, errNotAList)
			}
			return token.Kind() == '[', nil
		default:
			err = decoder.SkipValue()
		}
		if err != nil {
			return false, err
		}
	}
}

// keep passes on errors, and the records that match.
func keep[T any](records iter.Seq2[T, error], match func(T) bool) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for record, err := range records {
			if (err != nil || match(record)) && !yield(record, err) {
				return
			}
		}
	}
}
