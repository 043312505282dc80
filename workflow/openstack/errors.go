package openstack

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/pipeline"
)

// CodeOverQuota is the [rackwright.Error] Code when the project's quota has no
// room, whichever service says so. The kind is [rackwright.ErrConflict].
const CodeOverQuota = "OverQuota"

// Neutron's names for errors that the workflows act on.
const (
	codeRuleExists = "SecurityGroupRuleExists"
	codeGroupInUse = "SecurityGroupInUse"
	codePortTaken  = "FloatingIPPortAlreadyAssociated"
	codeNoGateway  = "ExternalGatewayForFloatingIPNotFound"
)

// classify reads an error body. Each service wraps the message in one member:
// Neutron in "NeutronError", Keystone in "error", Nova in the fault's name.
func classify(reply *pipeline.Reply, verdict *pipeline.Verdict) {
	var body map[string]struct {
		Type    string `json:"type"`
		Title   string `json:"title"`
		Message string `json:"message"`
	}
	if json.Unmarshal(reply.Body, &body) == nil && len(body) == 1 {
		for wrapper, fault := range body {
			verdict.Code = cmp.Or(fault.Type, fault.Title, wrapper)
			verdict.Message = cmp.Or(fault.Message, verdict.Message)
		}
	}
	switch status := reply.StatusCode; {
	case verdict.Code == CodeOverQuota, status == http.StatusForbidden && strings.HasPrefix(verdict.Message, "Quota exceeded"):
		verdict.Kind, verdict.Code = rackwright.ErrConflict, CodeOverQuota
	case verdict.Code == codeNoGateway: // a 404, although nothing is gone
		verdict.Kind = rackwright.ErrInvalid
		verdict.Message += " Add the subnet to a router that has its gateway on the external network."
	case status == http.StatusNotAcceptable:
		verdict.Kind = rackwright.ErrUnsupported
	case status == http.StatusNotFound && verdict.Code == "":
		verdict.Message = "the reply does not come from OpenStack: " + verdict.Message
	}
	verdict.Message = withoutEchoedValue(verdict.Message)
}

// withoutEchoedValue cuts the input out of a message of Nova's validator, which
// quotes it in Python's notation: for an unknown field, the whole request.
func withoutEchoedValue(message string) string {
	field, echo, found := strings.Cut(message, ". Value: ")
	switch {
	case !found || !strings.HasPrefix(field, "Invalid input for field"):
		return message
	case strings.HasSuffix(field, " user_data"):
		return field + "."
	case strings.Contains(echo, "user_data"):
		if i := strings.LastIndex(echo, "}. Additional properties"); i >= 0 {
			return field + echo[i+1:]
		}
		return field + "."
	}
	return message
}

func failure(kind error, op, format string, args ...any) *rackwright.Error {
	return &rackwright.Error{Kind: kind, System: system, Op: op, Message: fmt.Sprintf(format, args...)}
}

func invalid(op, format string, args ...any) error {
	return failure(rackwright.ErrInvalid, op, format, args...)
}

func conflict(op, format string, args ...any) error {
	return failure(rackwright.ErrConflict, op, format, args...)
}

func detailOf(err error) *rackwright.Error {
	detail, _ := errors.AsType[*rackwright.Error](err)
	return detail
}

func hasCode(err error, code string) bool {
	detail := detailOf(err)
	return detail != nil && detail.Code == code
}

// isGone reports whether the service itself, and not a proxy in front of it,
// said that a resource does not exist.
func isGone(err error) bool { return errors.Is(err, rackwright.ErrNotFound) && !hasCode(err, "") }

// rekind returns a copy of a call's error with the kind that its context shows to be true.
func rekind(err error, kind error, hint string) error {
	detail := *detailOf(err)
	detail.Kind, detail.Message = kind, detail.Message+hint
	return &detail
}
