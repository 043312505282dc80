package share

import (
	"errors"

	"github.com/rackwright/rackwright"
)

// WithKind gives a kind to the bare context error of a caller that left a shared
// read. Other errors, and nil, pass unchanged.
func WithKind(system, op string, err error) error {
	if _, ok := errors.AsType[*rackwright.Error](err); err == nil || ok {
		return err
	}
	return &rackwright.Error{Kind: rackwright.ErrUnavailable, System: system, Op: op, Err: err}
}
