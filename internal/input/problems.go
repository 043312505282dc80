package input

import (
	"errors"
	"fmt"

	"github.com/rackwright/rackwright"
)

// Problems collects field errors, so that a caller learns of all at once.
type Problems struct {
	fields []rackwright.FieldError
}

// Addf records a problem with a field. The message names the cause and the fix.
func (p *Problems) Addf(field, format string, args ...any) {
	p.fields = append(p.fields, rackwright.FieldError{Field: field, Message: fmt.Sprintf(format, args...)})
}

// Add records err, if not nil. The field errors of a nested value are kept,
// under field as a prefix.
func (p *Problems) Add(field string, err error) {
	if err == nil {
		return
	}
	detail, ok := errors.AsType[*rackwright.Error](err)
	if !ok || !errors.Is(detail, rackwright.ErrInvalid) {
		p.Addf(field, "%v", err)
		return
	}
	if detail.Message != "" || len(detail.Fields) == 0 {
		p.Addf(field, "%s", detail.Message)
	}
	for _, f := range detail.Fields {
		if field != "" && f.Field != "" {
			f.Field = "." + f.Field
		}
		p.Addf(field+f.Field, "%s", f.Message)
	}
}

// Err returns the problems as one error of kind invalid, or nil if there are none.
func (p *Problems) Err(system, op string) error {
	if len(p.fields) == 0 {
		return nil
	}
	return &rackwright.Error{Kind: rackwright.ErrInvalid, System: system, Op: op, Fields: p.fields}
}
