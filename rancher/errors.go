package rancher

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/kube"
	"github.com/rackwright/rackwright/internal/pipeline"
)

const system = "rancher"

func failure(kind error, op, format string, args ...any) error {
	return &rackwright.Error{Kind: kind, System: system, Op: op, Message: fmt.Sprintf(format, args...)}
}

func invalid(op, format string, args ...any) error {
	return failure(rackwright.ErrInvalid, op, format, args...)
}

func statusOf(err error) int {
	if detail, ok := errors.AsType[*rackwright.Error](err); ok {
		return detail.StatusCode
	}
	return 0
}

// errorBody covers the errors of the /v3 and /v1 APIs, of the authentication
// filter, and of the cluster proxy, whose keys are capitalised and whose code
// is an object.
type errorBody struct {
	Kind      string          `json:"kind"`
	Type      string          `json:"type"`
	Code      json.RawMessage `json:"code"`
	Message   string          `json:"message"`
	FieldName string          `json:"fieldName"`
}

func classify(reply *pipeline.Reply, verdict *pipeline.Verdict) {
	var body errorBody
	_ = json.Unmarshal(reply.Body, &body) // any other body keeps the verdict by status
	var proxy struct{ Code string }
	missing := reply.StatusCode == http.StatusNotFound
	switch {
	case body.Kind == "Status":
		kube.Classify(reply, verdict)
	case body.Type == "error":
		_ = json.Unmarshal(body.Code, &verdict.Code) // absent from the authentication filter's
		verdict.Message = body.Message
		if body.FieldName != "" {
			verdict.Message = ""
			verdict.Fields = []rackwright.FieldError{{Field: body.FieldName, Message: cmp.Or(body.Message, verdict.Code)}}
		}
	case json.Unmarshal(body.Code, &proxy) == nil && proxy.Code != "":
		verdict.Code, verdict.Message = proxy.Code, body.Message
		if missing {
			verdict.Kind = rackwright.ErrUnavailable // it lost the cluster, which says nothing of a node
		}
	case missing:
		// Callers wipe hardware on "not found", so an ingress's default page must not say it.
		verdict.Kind = rackwright.ErrUnsupported
		verdict.Message = strings.TrimPrefix(verdict.Message+"; no Rancher API answers at this path, so check the address", "; ")
	}
	if reply.StatusCode == http.StatusUnauthorized && strings.Contains(verdict.Message, "must authenticate") {
		verdict.Message += "; the token is wrong, has expired, or is scoped to one cluster"
	}
}
