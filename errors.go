package rackwright

import (
	"errors"
	"fmt"
	"strings"
)

// Error kinds, for [errors.Is]. They mean the same for every system, whatever
// status code the server chose.
var (
	// ErrInvalid means that the input is wrong. Repeating the call will not help.
	ErrInvalid = errors.New("invalid input")
	// ErrUnauthorized means that the credentials are missing, wrong or expired.
	ErrUnauthorized = errors.New("unauthorized")
	// ErrForbidden means that the credentials are good but lack the right.
	ErrForbidden = errors.New("forbidden")
	// ErrNotFound means that the server says the resource does not exist.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that the resource's state or owner stands in the way.
	ErrConflict = errors.New("conflict")
	// ErrUnavailable means that the server cannot be reached or cannot serve
	// the call now. The call changed nothing.
	ErrUnavailable = errors.New("unavailable")
	// ErrUnsupported means that this server lacks the feature, or that its reply
	// is not one the client can read.
	ErrUnsupported = errors.New("unsupported")
	// ErrOutcomeUnknown means that a write was sent and no verdict came back.
	// It may have taken effect, or may yet: read before repeating it.
	ErrOutcomeUnknown = errors.New("outcome unknown")
	// ErrFailed means that the server accepted the work and the work then
	// failed, as when a deployment ends in a failed state.
	ErrFailed = errors.New("failed")
)

// Error is the detail behind an error kind, for [errors.As]. It never holds a
// credential or user data, even if the server echoed one.
type Error struct {
	// Kind is one of the Err values of this package.
	Kind error
	// System is the package that raised the error, such as "maas".
	System string
	// Op says what was attempted, such as "deploy machine abc123".
	Op string
	// StatusCode is the HTTP status, or 0 if there was none.
	StatusCode int
	// Code is the server's own name for the error, if it gave one.
	Code string
	// Message is the server's explanation, or the SDK's with the likely fix.
	Message string
	// Fields lists problems with single inputs.
	Fields []FieldError
	// Err is the underlying cause, if any.
	Err error
}

// FieldError is a problem with one input field.
type FieldError struct {
	Field   string
	Message string
}

func (e *Error) Error() string {
	parts := make([]string, 0, 5)
	add := func(s string) {
		if s != "" {
			parts = append(parts, s)
		}
	}
	add(e.System)
	add(e.Op)
	if e.Kind != nil && e.StatusCode != 0 {
		add(fmt.Sprintf("%v (HTTP %d)", e.Kind, e.StatusCode))
	} else if e.Kind != nil {
		add(e.Kind.Error())
	}
	add(e.Message)
	fields := make([]string, len(e.Fields))
	for i, f := range e.Fields {
		fields[i] = strings.TrimPrefix(f.Field+": "+f.Message, ": ")
	}
	add(strings.Join(fields, "; "))
	if e.Err != nil {
		add(e.Err.Error())
	}
	return strings.Join(parts, ": ")
}

// Is reports whether target is the error's kind.
func (e *Error) Is(target error) bool { return target == e.Kind }

// Unwrap returns the underlying cause.
func (e *Error) Unwrap() error { return e.Err }

// WaitError reports a wait whose context ended first. The server's work goes on.
type WaitError struct {
	// For is what was awaited, such as "machine abc123 to be Deployed".
	For string
	// Pending is the last known reason that it had not happened.
	Pending string
	// Err is the context's error.
	Err error
}

func (e *WaitError) Error() string {
	if e.Pending == "" {
		return fmt.Sprintf("waiting for %s: %v", e.For, e.Err)
	}
	return fmt.Sprintf("waiting for %s: %v; still pending: %s", e.For, e.Err, e.Pending)
}

// Unwrap returns the context's error.
func (e *WaitError) Unwrap() error { return e.Err }
