package juju

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rackwright/rackwright"
)

const (
	codeDischargeRequired = "macaroon discharge required"
	codeRedirect          = "redirection required"
	codeUpgrading         = "upgrade in progress"
	codeMigrating         = "model migration in progress"
)

// remoteError is the controller's error for a call, or for an item of one.
type remoteError struct {
	Message string         `json:"message"`
	Code    string         `json:"code"`
	Info    jsontext.Value `json:"info"`
	// otherwise is its kind if neither code nor message gives one.
	otherwise error
}

func (e *remoteError) Error() string { return e.Message }

func (e *remoteError) orNil() error {
	if e == nil {
		return nil
	}
	return e
}

// fault is why one attempt failed. Its text may still hold secrets.
type fault struct {
	kind          error
	code, message string
	cause         error
	// passing says that the same call may succeed later.
	passing bool
	// mayHaveApplied says that a write may have taken effect all the same.
	mayHaveApplied bool
}

func (f *fault) Error() string { return fmt.Sprintf("%v: %s", f.kind, f.message) }

func unreadable(message string) *fault {
	return &fault{kind: rackwright.ErrUnsupported, message: message, mayHaveApplied: true}
}

var kindsByCode = map[string]error{
	"not found": rackwright.ErrNotFound, "model not found": rackwright.ErrNotFound,
	"user not found": rackwright.ErrNotFound, "machine not found": rackwright.ErrNotFound,
	"application not found": rackwright.ErrNotFound, "unit not found": rackwright.ErrNotFound,

	"no credentials provided": rackwright.ErrUnauthorized, "login expired": rackwright.ErrUnauthorized,
	"session token invalid": rackwright.ErrUnauthorized, codeDischargeRequired: rackwright.ErrUnauthorized,
	// Once logged in, this code means a missing right. It may also hide "not found".
	"unauthorized access": rackwright.ErrForbidden,
	"forbidden":           rackwright.ErrForbidden, "quota limit exceeded": rackwright.ErrForbidden,

	"already exists": rackwright.ErrConflict, "operation is blocked": rackwright.ErrConflict,
	"controller/model has persistent storage": rackwright.ErrConflict, "machine has assigned units": rackwright.ErrConflict,
	"machine is hosting containers": rackwright.ErrConflict, "stopped": rackwright.ErrConflict, codeRedirect: rackwright.ErrConflict,

	"not implemented": rackwright.ErrUnsupported, "not supported": rackwright.ErrUnsupported,

	"not valid": rackwright.ErrInvalid, "bad request": rackwright.ErrInvalid, "cloud region required": rackwright.ErrInvalid,
	"incompatible clouds": rackwright.ErrInvalid, "incompatible base": rackwright.ErrInvalid,

	"try again": rackwright.ErrUnavailable, "excessive contention": rackwright.ErrUnavailable,
	"not yet available; try again later": rackwright.ErrUnavailable,
	codeUpgrading:                        rackwright.ErrUnavailable, codeMigrating: rackwright.ErrUnavailable,
}

// Many errors come without a code, and only their wording tells them apart.
var kindsByWording = []struct {
	wording *regexp.Regexp
	kind    error
}{
	{regexp.MustCompile(`transaction aborted|state changing too quickly`), rackwright.ErrUnavailable},
	{regexp.MustCompile(`permission denied`), rackwright.ErrForbidden},
	{regexp.MustCompile(`(does not exist|not found)$`), rackwright.ErrNotFound},
	{regexp.MustCompile(`already exists|is used by|still used by|has unit`), rackwright.ErrConflict},
	{regexp.MustCompile(`not supported`), rackwright.ErrUnsupported},
	{regexp.MustCompile(`not valid|invalid|unknown option|expected |no relations found|ambiguous relation`), rackwright.ErrInvalid},
}

// quoted matches the names in a message, which are the user's words and not Juju's.
var quoted = regexp.MustCompile(`"[^"]*"`)

// judge classifies the error of a round trip, or of an item in its response.
func (c *call) judge(err error) *fault {
	remote, ok := errors.AsType[*remoteError](err)
	if !ok {
		f, _ := errors.AsType[*fault](err)
		return f
	}
	f := &fault{kind: kindsByCode[remote.Code], code: remote.Code, message: remote.Message}
	wording := strings.TrimSpace(quoted.ReplaceAllString(remote.Message, `""`))
	for _, rule := range kindsByWording {
		if f.kind == nil && rule.wording.MatchString(wording) {
			f.kind = rule.kind
		}
	}
	switch {
	case errors.Is(f.kind, rackwright.ErrUnavailable):
		// Only these two are raised before the call runs. The others can
		// interrupt one that has already added some of its units.
		f.passing = true
		f.mayHaveApplied = c.effect == additive && remote.Code != codeUpgrading && remote.Code != codeMigrating
	case f.kind != nil:
	case remote.otherwise != nil:
		f.kind = remote.otherwise
	case c.effect == reads:
		f.kind, f.passing = rackwright.ErrUnavailable, true
	default:
		f.kind = rackwright.ErrFailed
	}
	return f
}

func errorf(kind error, op, format string, args ...any) error {
	return &rackwright.Error{Kind: kind, System: system, Op: op, Message: fmt.Sprintf(format, args...)}
}

func invalidf(op, format string, args ...any) error {
	return errorf(rackwright.ErrInvalid, op, format, args...)
}
