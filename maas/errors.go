package maas

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/pipeline"
)

func failure(kind error, op, format string, args ...any) *rackwright.Error {
	return &rackwright.Error{Kind: kind, System: system, Op: op, Message: fmt.Sprintf(format, args...)}
}

func invalid(op, format string, args ...any) error {
	return failure(rackwright.ErrInvalid, op, format, args...)
}

var (
	// Any other 404 comes from a wrong path or a proxy, and must not pass for a deletion.
	missingObject = regexp.MustCompile(`^No [\w ]+ matches the given query|^Not Found$|does not exist\.$`)
	stateProblem  = regexp.MustCompile(`already (exists|in[ -]use|has an interface|in a bond or|set to DHCP)|conflicts with an existing|because of the current state`)
	outOfRoom     = regexp.MustCompile(`(?i)^Unable to compose|address exhaustion|No more IPs available`)
)

// classify corrects what a status code alone would mean.
func classify(reply *pipeline.Reply, verdict *pipeline.Verdict) {
	invited := reply.Header.Get("Retry-After") != ""
	switch reply.StatusCode {
	case http.StatusBadRequest:
		classifyBadRequest(reply.Body, verdict)
	case http.StatusUnauthorized:
		classifyUnauthorized(string(reply.Body), verdict)
	case http.StatusForbidden:
		if verdict.Message == "" {
			verdict.Message = "the call needs an admin key, or the machine is locked or belongs to another user"
		}
	case http.StatusNotFound:
		if strings.HasSuffix(verdict.Message, "is already in use.") { // a static address
			verdict.Kind = rackwright.ErrConflict
		} else if !missingObject.MatchString(verdict.Message) {
			verdict.Kind = rackwright.ErrInvalid
			verdict.Message = fmt.Sprintf("no MAAS API answers at this path; check that the URL is like %q (%s)", urlRules.Example, verdict.Message)
		}
	case http.StatusConflict:
		if invited {
			*verdict = pipeline.Verdict{Kind: rackwright.ErrUnavailable, Passing: true, Message: "MAAS's database was too busy, and rolled the call back"}
		}
	case http.StatusInternalServerError:
		verdict.Passing = false // MAAS has already retried what could pass
	case http.StatusServiceUnavailable:
		switch {
		case strings.Contains(verdict.Message, "driver timed out"): // the VM host may yet finish
			verdict.MayHaveApplied = true
		case outOfRoom.MatchString(verdict.Message):
			verdict.Kind, verdict.Passing, verdict.MayHaveApplied = rackwright.ErrConflict, false, false
		case strings.Contains(verdict.Message, "another action is already in progress"):
			verdict.MayHaveApplied = false
		}
	}
}

func classifyBadRequest(body []byte, verdict *pipeline.Verdict) {
	var fields map[string][]string
	if json.Unmarshal(body, &fields) == nil && len(fields) > 0 {
		verdict.Message = ""
		for _, field := range slices.Sorted(maps.Keys(fields)) {
			for _, message := range fields[field] {
				verdict.Fields = append(verdict.Fields, rackwright.FieldError{Field: strings.TrimPrefix(field, "__all__"), Message: message})
			}
		}
	}
	switch {
	case strings.HasPrefix(verdict.Message, "Unrecognised signature"):
		verdict.Kind = rackwright.ErrUnsupported
		verdict.Message += "; this MAAS lacks the operation, or a proxy dropped the Authorization header"
	case strings.HasPrefix(verdict.Message, "Deployment operating system"):
		verdict.Kind = rackwright.ErrUnavailable
		verdict.Message += " No rack controller is connected, or none has the image yet."
	case stateProblem.Match(body):
		verdict.Kind = rackwright.ErrConflict
	}
}

// classifyUnauthorized never passes the body on: for a wrong secret, it holds the right one.
func classifyUnauthorized(body string, verdict *pipeline.Verdict) {
	switch {
	case strings.Contains(body, "Expired timestamp"):
		verdict.Message = "this computer's clock is more than 5 minutes behind MAAS's; correct one of them"
	case strings.Contains(body, "Nonce already used"):
		// net/http or a proxy resent the request, so the first copy did arrive.
		*verdict = pipeline.Verdict{Kind: rackwright.ErrUnavailable, Passing: true, MayHaveApplied: true, Message: "the request reached MAAS twice"}
	default:
		verdict.Message = "MAAS does not accept the API key; " + whereKeysAre
	}
}
