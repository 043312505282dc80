package juju

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// verdict is a response that can hold a failure, though the call succeeded.
type verdict interface {
	// failure returns a *remoteError, a *fault or nil.
	failure() error
}

// fetch makes a call and returns its response, which on failure may be partial.
func fetch[R any](ctx context.Context, ch *channel, c call) (result R, err error) {
	err = ch.send(ctx, c, func(response jsontext.Value) *fault {
		result = *new(R)
		if f := decode(response, &result); f != nil {
			return f
		}
		if v, ok := any(result).(verdict); ok {
			if err := v.failure(); err != nil {
				return c.judge(err)
			}
		}
		return nil
	})
	return result, err
}

// exec makes a call that has no response.
func exec(ctx context.Context, ch *channel, c call) error {
	return ch.send(ctx, c, func(jsontext.Value) *fault { return nil })
}

// execOne makes a bulk call with one item, which returns only its error.
func execOne(ctx context.Context, ch *channel, c call) error {
	_, err := fetch[results[item[struct{}]]](ctx, ch, c)
	return err
}

// fetchOne makes a bulk call with one item, and returns that item's result.
func fetchOne[R any](ctx context.Context, ch *channel, c call) (result R, err error) {
	response, err := fetch[results[item[R]]](ctx, ch, c)
	if err != nil {
		return result, err
	}
	return response.Results[0].Result, nil
}

type item[R any] struct {
	Result R            `json:"result"`
	Error  *remoteError `json:"error"`
}

func (i item[R]) failure() error { return i.Error.orNil() }

// results is the response to a bulk call with one item.
type results[V verdict] struct {
	Results []V `json:"results"`
}

func (r results[V]) failure() error { return soleFailure(r.Results) }

// soleFailure judges the results of a bulk call with one item.
func soleFailure[V verdict](results []V) error {
	if len(results) != 1 {
		return unreadable(fmt.Sprintf("the reply has %d results for one request", len(results)))
	}
	return results[0].failure()
}

// decode never quotes the response, which may hold a secret.
func decode(response jsontext.Value, into any) *fault {
	err := json.Unmarshal(response, into, lenient)
	if err == nil {
		return nil
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return unreadable(fmt.Sprintf("the reply has an unexpected value at %q", semantic.JSONPointer))
	}
	return unreadable("the reply has no response")
}

// stream yields a list that the controller sends in one piece, then its error.
func stream[T any](list func() ([]T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		items, err := list()
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
		if err != nil {
			yield(*new(T), err)
		}
	}
}

// under wraps items as the one list of a bulk call's params.
func under[T any](key string, items ...T) map[string][]T { return map[string][]T{key: items} }

type entity struct {
	Tag string `json:"tag"`
}

func entities(tags ...string) map[string][]entity {
	list := make([]entity, len(tags))
	for i, tag := range tags {
		list[i] = entity{tag}
	}
	return under("entities", list...)
}
