package rackwright_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/rackwright/rackwright"
)

func ExampleSecret() {
	key := rackwright.NewSecret("hunter2")
	fmt.Println(key, key.Reveal())
	// Output: [redacted] hunter2
}

func ExampleError() {
	var err error = &rackwright.Error{
		Kind: rackwright.ErrInvalid, System: "maas", Op: "create tag gpu", StatusCode: 400,
		Fields: []rackwright.FieldError{{Field: "name", Message: "already exists"}},
	}
	fmt.Println(err)
	fmt.Println(errors.Is(err, rackwright.ErrInvalid), errors.Is(err, rackwright.ErrConflict))
	if detail, ok := errors.AsType[*rackwright.Error](err); ok {
		fmt.Println(detail.Fields[0].Field)
	}
	// Output:
	// maas: create tag gpu: invalid input (HTTP 400): name: already exists
	// true false
	// name
}

func ExampleWaitError() {
	var err error = &rackwright.WaitError{For: "machine abc123", Pending: "Deploying", Err: context.DeadlineExceeded}
	fmt.Println(err)
	fmt.Println(errors.Is(err, context.DeadlineExceeded))
	// Output:
	// waiting for machine abc123: context deadline exceeded; still pending: Deploying
	// true
}
