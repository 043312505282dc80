package ranchertest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// object is JSON as the real server writes it, spelt out at each use.
type object = map[string]any

// reply has a body of plain text if that is a string, none if nil, else JSON.
type reply struct {
	status int
	body   any
}

var notServed = reply{http.StatusNotFound, "404 page not found\n"}

func (r reply) write(w http.ResponseWriter) {
	text, isText := r.body.(string)
	if isText {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	} else if r.body != nil {
		w.Header().Set("Content-Type", "application/json")
		text = string(encode(r.body))
	}
	w.WriteHeader(r.status)
	_, _ = io.WriteString(w, text)
}

func encode(value any) json.RawMessage {
	data, err := json.Marshal(value)
	must(err)
	return data
}

func decode(r *http.Request, into any) bool { return json.NewDecoder(r.Body).Decode(into) == nil }

// kubeError is a Kubernetes Status.
func kubeError(status int, reason, format string, args ...any) reply {
	return reply{status, object{
		"kind": "Status", "apiVersion": "v1", "metadata": object{}, "status": "Failure",
		"reason": reason, "code": status, "message": fmt.Sprintf(format, args...),
	}}
}

var badBody = kubeError(http.StatusBadRequest, "BadRequest", "the body is not the JSON expected")

func missing(resource, name string) reply {
	return kubeError(http.StatusNotFound, "NotFound", "%s %q not found", resource, name)
}

func forbidden(verb, resource string) reply {
	return kubeError(http.StatusForbidden, "Forbidden", "%s is forbidden: User %q cannot %s it in the namespace %q", resource, standardUser, verb, workspace)
}

func modified(resource, name string) reply {
	return kubeError(http.StatusConflict, "Conflict", "Operation cannot be fulfilled on %s %q: the object has been modified", resource, name)
}

// rancherError is an error of the /v3 or /v1 API.
func rancherError(status int, code, message string) reply {
	return reply{status, object{"type": "error", "baseType": "error", "status": status, "code": code, "message": message}}
}

// window cuts out the page that starts at the offset in the query's key.
func window[T any](r *http.Request, key string, defaultLimit int, all []T) (page []T, next string) {
	start, _ := strconv.Atoi(r.URL.Query().Get(key))
	limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
	if limit <= 0 {
		limit = defaultLimit
	}
	page = append([]T{}, all[min(max(start, 0), len(all)):]...)
	if len(page) > limit {
		return page[:limit], strconv.Itoa(start + limit)
	}
	return page, ""
}

func kubeList(r *http.Request, apiVersion, kind string, all []json.RawMessage) reply {
	items, next := window(r, "continue", len(all), all)
	return reply{http.StatusOK, object{"apiVersion": apiVersion, "kind": kind + "List", "metadata": object{"continue": next}, "items": items}}
}

func v1Collection(r *http.Request, all []json.RawMessage) reply {
	data, next := window(r, "continue", 100000, all)
	return reply{http.StatusOK, object{"type": "collection", "count": len(all), "continue": next, "data": data}}
}

func v3Collection(r *http.Request, all []object) reply {
	data, next := window(r, "marker", 1000, all)
	pagination := object{"total": len(all)}
	if next != "" {
		query := r.URL.Query()
		query.Set("marker", next)
		pagination["next"] = "https://" + r.Host + r.URL.Path + "?" + query.Encode()
	}
	return reply{http.StatusOK, object{"type": "collection", "pagination": pagination, "data": data}}
}

// selects applies a label selector made of equalities.
func selects(selector string, labels map[string]string) bool {
	for term := range strings.SplitSeq(selector, ",") {
		key, want, hasValue := strings.Cut(term, "=")
		if have, ok := labels[key]; term != "" && (!ok || hasValue && have != want) {
			return false
		}
	}
	return true
}

// metadata is what every Kubernetes object has.
type metadata struct {
	Name            string            `json:"name"`
	Namespace       string            `json:"namespace,omitempty"`
	UID             string            `json:"uid"`
	ResourceVersion string            `json:"resourceVersion"`
	Generation      int               `json:"generation,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
	Created         time.Time         `json:"creationTimestamp"`
	Deleted         time.Time         `json:"deletionTimestamp,omitzero"`
}

func (s *state) newMetadata(kind, namespace, name string) metadata {
	return metadata{
		Name: name, Namespace: namespace, UID: s.newUID(kind, name), ResourceVersion: s.nextVersion(),
		Labels: map[string]string{}, Annotations: map[string]string{}, Created: s.timestamp(),
	}
}

func (s *state) timestamp() time.Time { return s.now.UTC().Truncate(time.Second) }

func (m *metadata) deleting() bool { return !m.Deleted.IsZero() }

type metadataPatch struct {
	UID             string             `json:"uid"`
	ResourceVersion string             `json:"resourceVersion"`
	Labels          map[string]*string `json:"labels"`
	Annotations     map[string]*string `json:"annotations"`
}

// apply returns a refusal, or nil once it has made the change.
func (p metadataPatch) apply(s *state, resource string, m *metadata) *reply {
	switch {
	case p.ResourceVersion != "" && p.ResourceVersion != m.ResourceVersion:
		return new(modified(resource, m.Name))
	case p.UID != "" && p.UID != m.UID:
		return new(kubeError(http.StatusUnprocessableEntity, "Invalid", "metadata.uid: Invalid value: %q: field is immutable", p.UID))
	}
	for key, value := range p.Labels {
		if value != nil && !isLabel(key, *value) {
			return new(kubeError(http.StatusUnprocessableEntity, "Invalid", "metadata.labels: Invalid value: %q", key+"="+*value))
		}
	}
	patchStrings(m.Labels, p.Labels)
	patchStrings(m.Annotations, p.Annotations)
	m.ResourceVersion = s.nextVersion()
	return nil
}

func patchStrings(m map[string]string, patch map[string]*string) {
	for key, value := range patch {
		if delete(m, key); value != nil {
			m[key] = *value
		}
	}
}

// failsPrecondition reads the options of a DELETE.
func failsPrecondition(r *http.Request, m *metadata) bool {
	var options struct{ Preconditions struct{ UID string } }
	return decode(r, &options) && options.Preconditions.UID != "" && options.Preconditions.UID != m.UID
}

const labelWord = `[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?`

var (
	labelKey   = regexp.MustCompile(`^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?` + labelWord + `$`)
	labelValue = regexp.MustCompile(`^(` + labelWord + `)?$`)
)

func isLabel(key, value string) bool {
	return labelKey.MatchString(key) && labelValue.MatchString(value)
}

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}
