package maastest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

const (
	apiRoot = "/MAAS/api/2.0/"
	// Limits of the web server in front of MAAS.
	maxRequestLineBytes = 8192
	maxBodyBytes        = 10 << 20
)

// call is one API request.
type call struct {
	user string
	// ids holds the ids and names in the path, outermost first.
	ids   []string
	query url.Values
	// form holds the body's fields only, since MAAS ignores a POST's query.
	form url.Values
}

// handler returns a value to send as JSON, nil for no content, or an error
// that is a refusal or fieldErrors.
type handler func(*region, *call) (any, error)

// refusal is an error with a text body.
type refusal struct {
	status      int
	contentType string
	text        string
}

func (r *refusal) Error() string { return r.text }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, "text/plain; charset=utf-8", fmt.Sprintf(format, args...)}
}

func webPage(status int) error {
	page := fmt.Sprintf("<html><head><title>%d %s</title></head></html>", status, http.StatusText(status))
	return &refusal{status, "text/html", page}
}

func notFound(model string) error {
	return refuse(http.StatusNotFound, "No %s matches the given query.", model)
}

func conflict(format string, args ...any) error { return refuse(http.StatusConflict, format, args...) }

var errForbidden = refuse(http.StatusForbidden, "")

// fieldErrors is a 400 with a JSON body.
type fieldErrors map[string][]string

func (f fieldErrors) Error() string { return fmt.Sprint(map[string][]string(f)) }

func (f fieldErrors) add(field, format string, args ...any) {
	f[field] = append(f[field], fmt.Sprintf(format, args...))
}

const notAChoice = "Select a valid choice. %s is not one of the available choices."

func (f fieldErrors) badChoice(field, value string) { f.add(field, notAChoice, value) }

// required starts a form's errors with those of its missing fields.
func required(form url.Values, fields ...string) fieldErrors {
	problems := fieldErrors{}
	for _, field := range fields {
		if form.Get(field) == "" {
			problems.add(field, "This field is required.")
		}
	}
	return problems
}

// badField is the error of a form that has one problem.
func badField(field, format string, args ...any) error {
	return fieldErrors{field: {fmt.Sprintf(format, args...)}}
}

func (s *Server) serve(w http.ResponseWriter, request *http.Request) {
	result, err := s.answer(request)
	status := http.StatusOK
	if fields, ok := errors.AsType[fieldErrors](err); ok {
		status, result = http.StatusBadRequest, fields
	} else if refused, ok := errors.AsType[*refusal](err); ok {
		w.Header().Set("Content-Type", refused.contentType)
		w.WriteHeader(refused.status)
		_, _ = w.Write([]byte(refused.text))
		return
	}
	if result == nil {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.WriteHeader(http.StatusNoContent)
		return
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(result) // results share nothing with the state, so no lock is needed
}

func (s *Server) answer(request *http.Request) (any, error) {
	if err := frontDoor(request); err != nil {
		return nil, err
	}
	c := &call{query: request.URL.Query()}
	if strings.HasPrefix(request.Header.Get("Content-Type"), "multipart/") {
		_ = request.ParseMultipartForm(maxBodyBytes) //nolint:gosec // frontDoor has bounded the body
	}
	_ = request.ParseForm() // MAAS, too, takes a body that it cannot read for an empty one
	c.form = request.PostForm

	pattern, op, ids := parsePath(strings.TrimPrefix(request.URL.Path, apiRoot))
	if c.ids = ids; op == "" {
		op = c.query.Get("op")
	}
	c.query.Del("op")
	operations, known := routes[pattern]
	if !known {
		return nil, refuse(http.StatusNotFound, "Unknown API endpoint: %s.", request.URL.Path)
	}

	defer s.lock()()
	var err error
	if c.user, err = s.state.authenticate(request.Header.Get("Authorization")); err != nil {
		return nil, err
	}
	handle := operations[strings.TrimSpace(request.Method+" "+op)]
	switch {
	case c.user == "" && pattern != "version/" && pattern != "machines/":
		return nil, refuse(http.StatusUnauthorized, "Forbidden")
	case handle == nil, c.user == "" && pattern == "machines/":
		if op == "" {
			op = "None"
		}
		return nil, refuse(http.StatusBadRequest, "Unrecognised signature: method=%s op=%s", request.Method, op)
	}
	return handle(s.state, c)
}

// frontDoor answers what never reaches the API.
func frontDoor(request *http.Request) error {
	switch path := request.URL.Path; {
	case len(request.Method)+len(request.RequestURI)+len("  HTTP/1.1\r\n") > maxRequestLineBytes:
		return webPage(http.StatusRequestURITooLong)
	case request.ContentLength > maxBodyBytes:
		return webPage(http.StatusRequestEntityTooLarge)
	case strings.HasPrefix(path, "/MAAS/r/"):
		return webPage(http.StatusOK)
	case !strings.HasPrefix(path, "/MAAS/"):
		return webPage(http.StatusNotFound)
	case !strings.HasPrefix(path, apiRoot):
		return webPage(http.StatusFound)
	}
	return nil
}

// parsePath turns "nodes/abc/interfaces/" into "nodes/*/interfaces/" and its
// ids. A last segment like "op-deploy" names the operation.
func parsePath(path string) (pattern, op string, ids []string) {
	segments := strings.Split(path, "/")
	last := len(segments) - 1
	if name, ok := strings.CutPrefix(segments[last], "op-"); ok {
		op, segments[last] = name, ""
	}
	for i := 1; i < last; i += 2 {
		ids, segments[i] = append(ids, segments[i]), "*"
	}
	return strings.Join(segments, "/"), op, ids
}
