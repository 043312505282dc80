package openstack

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/pipeline"
)

const (
	// computeMicroversion is the first that takes tags when a server is created.
	computeMicroversion = "2.52"
	maxPages            = 10_000
	// maxRestarts bounds how often a list starts over because it changed meanwhile.
	maxRestarts = 5
)

// call describes one gophercloud call.
type call struct {
	service service
	op      string
	// key is the member that the reply must have. gophercloud takes a reply
	// without it for an empty list, which would make a resource look gone.
	key      string
	harmless bool
	secrets  []string
}

// do runs send with a gophercloud client whose requests go through the
// pipeline. Its error is a *rackwright.Error.
func (c *Cloud) do(ctx context.Context, call call, send func(*gophercloud.ServiceClient) error) error {
	s, err := c.sessions.current(ctx)
	if err != nil {
		return err
	}
	if s.endpoints[call.service] == nil {
		return failure(rackwright.ErrUnsupported, call.op, "the cloud has no %s endpoint in this region", call.service)
	}
	return (&bridge{call: call, endpoint: s.endpoints[call.service], sessions: c.sessions, session: s}).run(send)
}

// fetch is do for a call that returns one record.
func fetch[T any](ctx context.Context, c *Cloud, call call, send func(*gophercloud.ServiceClient) (*T, error)) (T, error) {
	var record T
	err := c.do(ctx, call, func(client *gophercloud.ServiceClient) error {
		got, err := send(client)
		if err == nil {
			record = *got // not nil, since the reply has call.key
		}
		return err
	})
	return record, err
}

// list is do for all the pages of a list. T has a string field named ID.
func list[T any](ctx context.Context, c *Cloud, call call, pager func(*gophercloud.ServiceClient) pagination.Pager,
	extract func(pagination.Page) ([]T, error),
) ([]T, error) {
	var all []T
	read := func(client *gophercloud.ServiceClient) error {
		all = nil
		return pager(client).EachPage(ctx, func(_ context.Context, page pagination.Page) (bool, error) {
			records, err := extract(page)
			all = append(all, records...)
			return true, err
		})
	}
	err := c.do(ctx, call, read)
	// A page's link names its last record, which someone may delete meanwhile.
	for tries := 0; tries < maxRestarts && len(all) > 0 && (errors.Is(err, rackwright.ErrNotFound) || errors.Is(err, rackwright.ErrInvalid)); tries++ {
		err = c.do(ctx, call, read)
	}
	if errors.Is(err, rackwright.ErrNotFound) { // an empty list is a 200, so this is not "gone"
		kind := rackwright.ErrUnsupported
		if len(all) > 0 {
			kind = rackwright.ErrUnavailable
		}
		err = rekind(err, kind, "")
	}
	return distinct(all), err
}

// distinct drops repeats. Given a deleted record as its marker, Neutron starts
// the list of floating IPs over, and a repeat would pass for a twin to delete.
func distinct[T any](records []T) []T {
	seen := make(map[string]bool, len(records))
	return slices.DeleteFunc(records, func(record T) bool {
		id := reflect.ValueOf(record).FieldByName("ID").String()
		repeated := seen[id]
		seen[id] = true
		return repeated
	})
}

// bridge is the http.RoundTripper under one gophercloud call.
type bridge struct {
	call     call
	endpoint *serviceEndpoint
	sessions sessions // nil while logging in
	session  *session

	request pipeline.Request // the latest
	pages   map[string]int   // how often each query was sent
}

func (b *bridge) run(send func(*gophercloud.ServiceClient) error) error {
	client := &gophercloud.ServiceClient{
		ProviderClient: &gophercloud.ProviderClient{HTTPClient: http.Client{Transport: b}},
		Endpoint:       b.endpoint.base.String() + "/",
		Type:           string(b.call.service),
	}
	if b.call.service == nova {
		client.Microversion = computeMicroversion
	}
	err := send(client)
	if err == nil {
		return nil
	}
	if detail := detailOf(err); detail != nil {
		own := *detail // a shared read gives all its callers one value
		return &own
	}
	if b.request.Method == "" {
		return invalid(b.call.op, "%s", b.redact(err.Error()))
	}
	if odd, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok { // its text holds the whole body
		return b.endpoint.pipeline.Unreadable(b.request, fmt.Sprintf("the reply has the unexpected status %d", odd.Actual))
	}
	return b.endpoint.pipeline.Unreadable(b.request, "the reply cannot be read: "+err.Error())
}

func (b *bridge) redact(text string) string {
	return b.endpoint.pipeline.Redact(text, b.call.secrets...)
}

func (b *bridge) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := b.prepare(r); err != nil {
		return nil, err
	}
	reply, err := b.send(r.Context())
	if b.sessions != nil && errors.Is(err, rackwright.ErrUnauthorized) {
		// A 401 comes from the middleware in front of the API, so nothing was done.
		if b.session, err = b.sessions.renew(r.Context(), b.session); err == nil {
			reply, err = b.send(r.Context())
		}
	}
	if err != nil {
		return nil, err
	}
	if b.call.key != "" && !hasMember(reply.Body, b.call.key) {
		return nil, b.endpoint.pipeline.Unreadable(b.request,
			fmt.Sprintf("the reply is not JSON with %q; check that the address is the API's and not Horizon's", b.call.key))
	}
	header := reply.Header.Clone()
	if header == nil {
		header = http.Header{}
	}
	header.Set("Content-Type", "application/json")
	return &http.Response{StatusCode: reply.StatusCode, Header: header, Body: io.NopCloser(bytes.NewReader(reply.Body)), Request: r}, nil
}

// prepare takes only the query from a paging link. So the token never leaves
// the catalog's address, and a service behind a proxy may misname itself.
func (b *bridge) prepare(r *http.Request) error {
	if b.pages == nil {
		b.pages = map[string]int{}
		b.request = pipeline.Request{
			Op: b.call.op, Method: r.Method, Path: r.URL.EscapedPath(), Header: r.Header.Clone(),
			Harmless: b.call.harmless, Shared: true,
		}
		b.request.Header.Del("User-Agent")
	}
	if b.pages[r.URL.RawQuery]++; b.pages[r.URL.RawQuery] > maxRestarts || len(b.pages) > maxPages {
		return b.endpoint.pipeline.Unreadable(b.request, "the list's paging links never end")
	}
	b.request.Query = r.URL.Query()
	if r.Body == nil {
		return nil
	}
	defer r.Body.Close()
	var err error
	b.request.Body, err = io.ReadAll(r.Body)
	return err
}

func (b *bridge) send(ctx context.Context) (*pipeline.Reply, error) {
	b.request.Secrets = b.call.secrets
	if b.session != nil {
		b.request.Header = b.request.Header.Clone()
		b.request.Header.Set("X-Auth-Token", b.session.token.Reveal())
		b.request.Secrets = append([]string{b.session.token.Reveal()}, b.call.secrets...)
	}
	return b.endpoint.pipeline.Do(ctx, b.request)
}

func hasMember(body []byte, key string) bool {
	var members map[string]json.RawMessage
	return json.Unmarshal(body, &members) == nil && members[key] != nil && string(members[key]) != "null"
}
