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
		body := &recordLimit{reader: reply.Stream, limit: c.conn.pipe.MaxReplyBytes()}
		if err := streamRecords(body, func(record T) bool { return yield(record, nil) }); err != nil {
			yield(zero, c.listFailure(request, err))
		}
	}
}

func (c *Client) listFailure(request pipeline.Request, err error) error {
	if detail, ok := errors.AsType[*rackwright.Error](err); ok {
		return detail
	}
	switch {
	case errors.Is(err, errRecordTooLarge):
		return c.conn.pipe.Unreadable(request, pipeline.TooLarge(c.conn.pipe.MaxReplyBytes()))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return newError(rackwright.ErrUnavailable, request.Op, "the reply broke off")
	}
	return c.conn.pipe.Unreadable(request, "the reply is not a list from the Incus API"+whereInReply(err))
}

var (
	errRecordTooLarge = errors.New("record too large")
	errNotAList       = errors.New("not a list")
)

func streamRecords[T any](body *recordLimit, each func(T) bool) error {
	decoder := jsontext.NewDecoder(body, lenient)
	if found, err := seekList(decoder); !found {
		return err
	}
	for decoder.PeekKind() != ']' {
		var record T
		if err := json.UnmarshalDecode(decoder, &record); err != nil {
			return err
		}
		if f, ok := any(&record).(finisher); ok {
			f.finish("")
		}
		body.recordStart = decoder.InputOffset()
		if !each(record) {
			return nil
		}
	}
	_, _ = io.CopyN(io.Discard, body, 4096) // reaching the end frees the connection for reuse
	return nil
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

// recordLimit stops a stream in which one record passes the limit.
type recordLimit struct {
	reader                   io.Reader
	limit, read, recordStart int64
}

func (r *recordLimit) Read(p []byte) (int, error) {
	left := r.limit - (r.read - r.recordStart)
	if left <= 0 {
		return 0, errRecordTooLarge
	}
	n, err := r.reader.Read(p[:min(int64(len(p)), left)])
	r.read += int64(n)
	return n, err
}

func collect[T any](records iter.Seq2[T, error]) ([]T, error) {
	var all []T
	for record, err := range records {
		if err != nil {
			return nil, err
		}
		all = append(all, record)
	}
	return all, nil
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
