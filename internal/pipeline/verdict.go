package pipeline

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/redact"
)

// Verdict is what a reply that is not a 2xx means.
type Verdict struct {
	Kind    error
	Code    string
	Message string
	Fields  []rackwright.FieldError
	// Passing says that the same request may succeed later.
	Passing bool
	// MayHaveApplied says that a write may have taken effect all the same. Such
	// a write is resent only if it is repeatable, and its kind becomes outcome unknown.
	MayHaveApplied bool
}

func (r Request) writes() bool {
	return !r.Harmless && r.Method != http.MethodGet && r.Method != http.MethodHead
}

var (
	htmlPage  = regexp.MustCompile(`(?i)^<(!doctype|html)`)
	htmlTitle = regexp.MustCompile(`(?is)<title>(.*?)</title>`)
)

func verdictByStatus(reply *Reply) Verdict {
	verdict := Verdict{Kind: KindOf(reply.StatusCode), Message: strings.TrimSpace(string(reply.Body))}
	if htmlPage.MatchString(verdict.Message) {
		page := verdict.Message
		verdict.Message = "the server sent a web page"
		if title := htmlTitle.FindStringSubmatch(page); title != nil {
			verdict.Message += fmt.Sprintf(" titled %q", strings.TrimSpace(title[1]))
		}
	}
	_, invited := retryAfter(reply.Header)
	switch status := reply.StatusCode; {
	case status/100 == 3:
		verdict.Message = "the server redirects, and credentials never follow a redirect; check the address"
		if to, err := url.Parse(reply.Header.Get("Location")); err == nil && to.String() != "" {
			verdict.Message += fmt.Sprintf(" (it points to %s)", &url.URL{Scheme: to.Scheme, Host: to.Host, Path: to.Path})
		}
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		verdict.Passing = true
	case status == http.StatusServiceUnavailable:
		// Without Retry-After it may be a proxy that lost its upstream midway.
		verdict.Passing, verdict.MayHaveApplied = true, !invited
	case status >= 500 && status != http.StatusNotImplemented:
		verdict.Passing, verdict.MayHaveApplied = true, true
	}
	return verdict
}

// KindOf returns the error kind that an HTTP status usually means.
func KindOf(status int) error {
	switch status {
	case http.StatusUnauthorized:
		return rackwright.ErrUnauthorized
	case http.StatusForbidden:
		return rackwright.ErrForbidden
	case http.StatusNotFound:
		return rackwright.ErrNotFound
	case http.StatusConflict, http.StatusPreconditionFailed:
		return rackwright.ErrConflict
	case http.StatusGone, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return rackwright.ErrUnsupported
	case http.StatusTooManyRequests, http.StatusRequestTimeout:
		return rackwright.ErrUnavailable
	}
	if status >= 500 {
		return rackwright.ErrUnavailable
	}
	return rackwright.ErrInvalid
}

func isPlainHTTP(err error) bool {
	_, ok := errors.AsType[tls.RecordHeaderError](err)
	return ok
}

// TooLarge explains a reply, or a record of one, that passed the limit.
func TooLarge(limit int64) string {
	return fmt.Sprintf("the reply is larger than %d bytes; raise Transport.MaxReplyBytes if that is expected", limit)
}

// Unreadable is the error for a 2xx reply that the client cannot decode. For a
// write its kind is outcome unknown, since the write may well have happened.
func (c *Client) Unreadable(request Request, message string) error {
	return c.unreadable(request, message)
}

func (c *Client) unreadable(request Request, message string) *rackwright.Error {
	verdict := Verdict{Kind: rackwright.ErrUnsupported, Message: message}
	if request.writes() {
		verdict.Kind = rackwright.ErrOutcomeUnknown
	}
	return c.failure(request, verdict, 0, nil)
}

// Redact removes the client's secrets, and any others given, from a server's text.
func (c *Client) Redact(text string, others ...string) string {
	secrets := slices.Clone(others)
	for _, secret := range c.config.Secrets {
		secrets = append(secrets, secret.Reveal())
	}
	return redact.Text(text, secrets...)
}

func (c *Client) failure(request Request, verdict Verdict, status int, cause error) *rackwright.Error {
	err := &rackwright.Error{
		Kind: verdict.Kind, System: c.config.System, Op: request.Op, StatusCode: status, Err: cause,
		Code:    c.Redact(verdict.Code, request.Secrets...),
		Message: c.Redact(verdict.Message, request.Secrets...),
	}
	for _, field := range verdict.Fields {
		err.Fields = append(err.Fields, rackwright.FieldError{
			Field:   c.Redact(field.Field, request.Secrets...),
			Message: c.Redact(field.Message, request.Secrets...),
		})
	}
	// net/http quotes a malformed reply, and a caller's transport may quote anything.
	if cause != nil {
		if clean := c.Redact(cause.Error(), request.Secrets...); clean != cause.Error() {
			err.Err = errors.New(clean)
		}
	}
	return err
}
