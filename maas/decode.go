package maas

import (
	"context"
	"errors"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/pipeline"
	"github.com/rackwright/rackwright/internal/records"
)

// Firmware strings are not always UTF-8, and the check for repeated names is slow.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// fetch makes a call and decodes its whole reply.
func fetch[T any](ctx context.Context, c *Client, call call) (T, error) {
	var result, zero T
	reply, sent, err := c.exchange(ctx, call)
	if err != nil {
		return zero, err
	}
	if err := json.Unmarshal(reply.Body, &result, lenient); err != nil {
		return zero, c.http.Unreadable(sent, "cannot decode the reply: "+err.Error())
	}
	if machine, ok := any(&result).(*Machine); ok && machine.SystemID == "" {
		return zero, c.http.Unreadable(sent, "the reply is not a machine")
	}
	return result, nil
}

// list yields a short list, whose request concurrent callers share.
func list[T any](ctx context.Context, c *Client, call call) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		records, err := fetch[[]T](ctx, c, call.share())
		if err != nil {
			yield(*new(T), err)
		}
		for _, record := range records {
			if !yield(record, nil) {
				return
			}
		}
	}
}

// lookUp returns the record that has the given name or, failing that, id.
func lookUp[T any](records iter.Seq2[T, error], noun, nameOrID string, identify func(T) (id int, name string)) (T, error) {
	var zero T
	var byID *T
	var names []string
	wanted := input.Value(nameOrID)
	if wanted == "" {
		return zero, invalid("find "+noun, "the name is empty")
	}
	for record, err := range records {
		if err != nil {
			return zero, err
		}
		id, name := identify(record)
		if name == wanted {
			return record, nil
		}
		if names = append(names, name); strconv.Itoa(id) == wanted {
			byID = &record
		}
	}
	if byID != nil {
		return *byID, nil
	}
	hint := input.DidYouMean(wanted, names)
	if hint == "" && len(names) > 0 {
		hint = "; MAAS has " + someOf(names)
	}
	return zero, failure(rackwright.ErrNotFound, "find "+noun, "there is no %s %q%s", noun, wanted, hint)
}

// someOf joins the first few names.
func someOf(names []string) string {
	const shown = 10
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:shown], ", ") + " and " + strconv.Itoa(len(names)-shown) + " more"
}

// stream yields the records of a long list as they arrive.
func stream[T any](ctx context.Context, c *Client, call call) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := streamTo(ctx, c, call, func(record T) bool { return yield(record, nil) }); err != nil {
			yield(*new(T), err)
		}
	}
}

func streamTo[T any](ctx context.Context, c *Client, call call, yield func(T) bool) error {
	request, err := call.encode()
	if err != nil {
		return err
	}
	reply, err := c.http.Stream(ctx, request)
	if err != nil {
		return err
	}
	defer reply.Stream.Close()
	if err := refuseWebPage(call, reply); err != nil {
		return err
	}
	err = decodeArray(reply.Stream, c.http.MaxReplyBytes(), yield)
	if broken, ok := errors.AsType[*rackwright.Error](err); ok {
		return broken
	}
	switch {
	case errors.Is(err, records.ErrTooLarge):
		return c.http.Unreadable(request, pipeline.TooLarge(c.http.MaxReplyBytes()))
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return failure(rackwright.ErrUnavailable, call.what, "the reply broke off")
	case err != nil:
		return c.http.Unreadable(request, "cannot decode the reply: "+err.Error())
	}
	return nil
}

func decodeArray[T any](body io.Reader, maxRecordBytes int64, yield func(T) bool) error {
	decoder := records.NewDecoder(body, maxRecordBytes, lenient)
	if token, err := decoder.ReadToken(); err != nil {
		return err
	} else if token.Kind() != '[' {
		return errors.New("it is not a list")
	}
	return records.Each(decoder, yield)
}
