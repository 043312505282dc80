package rancher

import (
	"fmt"

	"github.com/rackwright/rackwright"
)

const system = "rancher"

func failure(kind error, op, format string, args ...any) error {
	return &rackwright.Error{Kind: kind, System: system, Op: op, Message: fmt.Sprintf(format, args...)}
}

func invalid(op, format string, args ...any) error {
	return failure(rackwright.ErrInvalid, op, format, args...)
}
