package maas

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/pipeline"
)

// Limits of the web server in front of MAAS.
const (
	maxQueryBytes = 7900
	maxBodyBytes  = 10 << 20
)

// Request is a call to any API endpoint, for [Client.Do].
type Request struct {
	// Method is the HTTP method. The default is GET.
	Method string
	// Path is the escaped path below the API's root, such as "machines/abc123/".
	Path string
	// Op names the operation, such as "rescue_mode".
	Op string
	// Params are the parameters. They go where MAAS reads them: in the body of
	// a POST or PUT, and otherwise in the query.
	Params url.Values
	// SecretParams are further parameters of a POST or PUT, kept out of errors.
	SecretParams map[string]rackwright.Secret
	// Repeatable marks a write that may be sent again if its reply is lost.
	Repeatable bool
}

// Do makes a call that the services lack, with the client's signing, retries
// and error kinds. The reply is decoded into result with encoding/json, unless
// result is nil or a *[]byte, which gets the body as it came.
func (c *Client) Do(ctx context.Context, request Request, result any) error {
	request.Method = strings.ToUpper(cmp.Or(request.Method, http.MethodGet))
	request.Path = "/" + strings.Trim(request.Path, "/") + "/"
	what, _, _ := strings.Cut(request.Method+" "+request.Path, "?")
	raw, wantsRaw := result.(*[]byte)
	reply, sent, err := c.exchange(ctx, call{Request: request, what: what, anyContent: wantsRaw})
	switch {
	case err != nil:
		return err
	case wantsRaw:
		*raw = reply.Body
	case result != nil && reply.StatusCode != http.StatusNoContent:
		if err := json.Unmarshal(reply.Body, result); err != nil {
			return c.http.Unreadable(sent, "cannot decode the reply: "+err.Error())
		}
	}
	return nil
}

// call is a Request with what only the services set.
type call struct {
	Request
	what       string
	shared     bool
	anyContent bool
	timeout    time.Duration
	// hidden is text to keep out of errors, beyond the SecretParams.
	hidden []string
}

func newCall(method, what string, path []string) call {
	return call{Request: Request{Method: method, Path: pipeline.Path(path...) + "/"}, what: what}
}

func get(what string, path ...string) call  { return newCall(http.MethodGet, what, path) }
func post(what string, path ...string) call { return newCall(http.MethodPost, what, path) }
func del(what string, path ...string) call  { return newCall(http.MethodDelete, what, path) }

// put is repeatable, since every PUT in the API sets fields to given values.
func put(what string, path ...string) call { return newCall(http.MethodPut, what, path).repeatable() }

func (c call) op(name string) call { c.Op = name; return c }
func (c call) with(p params) call  { c.Params = url.Values(p); return c }
func (c call) share() call         { c.shared = true; return c }
func (c call) repeatable() call    { c.Repeatable = true; return c }

func (c call) withSecrets(secrets map[string]rackwright.Secret) call {
	c.SecretParams = secrets
	return c
}

func (c call) encode() (pipeline.Request, error) {
	request := pipeline.Request{
		Op: c.what, Method: c.Method, Path: c.Path, Query: url.Values{},
		Repeatable: c.Repeatable, Shared: c.shared, Timeout: c.timeout, Secrets: slices.Clone(c.hidden),
	}
	values := url.Values{}
	maps.Copy(values, c.Params)
	for name, secret := range c.SecretParams {
		values.Set(name, secret.Reveal())
		request.Secrets = append(request.Secrets, secret.Reveal())
	}
	switch {
	case c.Method == http.MethodPost || c.Method == http.MethodPut:
		request.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
		request.Body = []byte(values.Encode())
	case len(c.SecretParams) > 0:
		return request, invalid(c.what, "SecretParams need a POST or a PUT, since servers log the query")
	default:
		request.Query = values
	}
	if c.Op != "" {
		request.Query.Set("op", c.Op)
	}
	switch {
	case strings.Contains(c.Path, "//"):
		return request, invalid(c.what, "the id or name is empty")
	case len(request.Body) > maxBodyBytes:
		return request, invalid(c.what, "the request is %d bytes once encoded, and MAAS takes 10 MiB; compress or shorten it", len(request.Body))
	case len(request.Query.Encode()) > maxQueryBytes:
		return request, invalid(c.what, "the filter is longer than the 8 KB that MAAS takes in a URL; ask in several calls")
	}
	return request, nil
}

func (c *Client) exchange(ctx context.Context, call call) (*pipeline.Reply, pipeline.Request, error) {
	request, err := call.encode()
	if err != nil {
		return nil, request, err
	}
	reply, err := c.http.Do(ctx, request)
	if err == nil && !call.anyContent && len(reply.Body) > 0 {
		err = refuseWebPage(call, reply)
	}
	return reply, request, err
}

// refuseWebPage catches the web UI and sign-in pages, which answer 200 on any path.
func refuseWebPage(call call, reply *pipeline.Reply) error {
	if strings.HasPrefix(reply.Header.Get("Content-Type"), "text/html") {
		return invalid(call.what, "the server sent a web page, not the MAAS API; check that the URL is like %q", urlRules.Example)
	}
	return nil
}

// send makes a call whose reply says nothing useful.
func (c *Client) send(ctx context.Context, call call) error {
	_, _, err := c.exchange(ctx, call)
	return err
}

// params builds a call's parameters. It leaves out zero values, which MAAS
// takes for filters or fails on.
type params url.Values

func (p params) text(name string, values ...string) params {
	for _, value := range values {
		if value != "" {
			p[name] = append(p[name], value)
		}
	}
	return p
}

func (p params) number(name string, value int) params {
	if value != 0 {
		p.text(name, strconv.Itoa(value))
	}
	return p
}

// flag never sends false, which some MAAS forms read as true.
func (p params) flag(name string, value bool) params {
	if value {
		p.text(name, "true")
	}
	return p
}

// optional sends a value that is set, even if it is empty.
func (p params) optional(name string, value *string) params {
	if value != nil {
		p[name] = []string{*value}
	}
	return p
}

// chunkBytes leaves room in a URL for a proxy's prefix and a cursor.
const chunkBytes = 6000

// split returns queries that fit in a URL and together match what p matches.
// It divides the values of the named parameters, which must be alternatives.
func (p params) split(names ...string) []params {
	size := func(name string) int { return len(url.Values{name: p[name]}.Encode()) }
	longest := slices.MaxFunc(names, func(a, b string) int { return cmp.Compare(size(a), size(b)) })
	values := p[longest]
	if len(values) < 2 || len(url.Values(p).Encode()) <= chunkBytes {
		return []params{p}
	}
	first, second := maps.Clone(p), maps.Clone(p)
	first[longest], second[longest] = values[:len(values)/2], values[len(values)/2:]
	return append(first.split(names...), second.split(names...)...)
}
