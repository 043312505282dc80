package kube

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/pipeline"
)

type status struct {
	Kind    string `json:"kind"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Details struct {
		Causes []struct {
			Field   string `json:"field"`
			Message string `json:"message"`
		} `json:"causes"`
	} `json:"details"`
}

// Classify is a pipeline.Config.Classify that reads a Kubernetes Status. The
// Status' reason becomes the error's code. Other replies are left alone.
func Classify(reply *pipeline.Reply, verdict *pipeline.Verdict) {
	var s status
	if json.Unmarshal(reply.Body, &s) != nil || s.Kind != "Status" {
		return
	}
	verdict.Code, verdict.Message = s.Reason, s.Message
	for _, cause := range s.Details.Causes {
		if cause.Field != "" {
			verdict.Fields = append(verdict.Fields, rackwright.FieldError{Field: cause.Field, Message: cause.Message})
		}
	}
	if reply.StatusCode == http.StatusGone {
		// A paged list outlived its snapshot; a new list will work.
		verdict.Kind = rackwright.ErrUnavailable
	}
}

// IsMissing reports whether err is Kubernetes saying that the object does not
// exist. A bare 404 is not that: it comes from an API version that is not
// served, or from a proxy, and proves nothing about the object.
func IsMissing(err error) bool {
	detail, ok := errors.AsType[*rackwright.Error](err)
	return ok && detail.StatusCode == http.StatusNotFound && detail.Code == "NotFound"
}
