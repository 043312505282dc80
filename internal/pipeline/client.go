// Package pipeline is the HTTP path that all clients share: authorize, send,
// log, classify and retry, with bounded replies and no secret in any error.
package pipeline

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/share"
	"github.com/rackwright/rackwright/internal/tlsconf"
)

// Config describes one server.
type Config struct {
	// System names the client in errors and logs, such as "maas".
	System string
	// Base is put before every request's path. It has no trailing slash.
	Base      *url.URL
	TLS       rackwright.TLS
	Transport rackwright.Transport
	Logger    *slog.Logger
	// Customize adjusts the pipeline's own transport, for a unix socket or a
	// client certificate. It cannot be combined with a caller's HTTP client.
	Customize func(*http.Transport)
	// Authorize wraps the transport inside the retry loop, so that each attempt
	// is signed afresh.
	Authorize func(http.RoundTripper) http.RoundTripper
	// Secrets are removed from every error.
	Secrets []rackwright.Secret
	// Classify refines the verdict on a reply that is not a 2xx. The verdict
	// arrives filled in from the status code alone.
	Classify func(*Reply, *Verdict)
}

// Client sends requests to one server. It is safe for concurrent use.
type Client struct {
	config Config
	http   http.Client // a copy of the caller's
	next   http.RoundTripper
	owned  *http.Transport
	reads  *share.Flights[string, *Reply]
}

// New validates the options and does no I/O. Its error holds field errors
// named after the public Config fields, ready for input.Problems.Add.
func New(config Config) (*Client, error) {
	var problems input.Problems
	t := &config.Transport
	if t.Retry.Attempts < 0 || t.Retry.MinWait < 0 || t.Retry.MaxWait < 0 || t.RequestTimeout < 0 || t.MaxReplyBytes < 0 {
		problems.Addf("Transport", "limits cannot be negative; leave one at zero for its default")
	}
	if strings.ContainsFunc(t.UserAgent, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		problems.Addf("Transport.UserAgent", "cannot hold control characters")
	}
	t.Retry.Attempts = cmp.Or(t.Retry.Attempts, 5)
	t.Retry.MinWait = cmp.Or(t.Retry.MinWait, 250*time.Millisecond)
	t.Retry.MaxWait = cmp.Or(t.Retry.MaxWait, 30*time.Second)
	t.RequestTimeout = cmp.Or(t.RequestTimeout, time.Minute)
	t.MaxReplyBytes = cmp.Or(t.MaxReplyBytes, 64<<20)
	t.UserAgent = strings.TrimSpace(t.UserAgent + " rackwright")
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))

	tlsConfig, err := tlsconf.New(config.TLS)
	problems.Add("TLS", err)
	c := &Client{config: config, reads: &share.Flights[string, *Reply]{}}
	needsOwnTransport := config.TLS != rackwright.TLS{} || config.Customize != nil
	switch {
	case t.HTTPClient != nil && needsOwnTransport:
		problems.Addf("Transport.HTTPClient", "cannot be combined with TLS or socket settings, which it would ignore; set them on that client's transport")
	case t.HTTPClient != nil:
		c.http = *t.HTTPClient
	case needsOwnTransport && err == nil:
		c.owned = newTransport(tlsConfig)
		if config.Customize != nil {
			config.Customize(c.owned)
		}
		c.http.Transport = c.owned
	}
	if err := problems.Err(config.System, "configure client"); err != nil {
		return nil, err
	}
	c.next = cmp.Or[http.RoundTripper](c.http.Transport, defaultTransport{})
	if config.Authorize != nil {
		c.next = config.Authorize(c.next)
	}
	// A redirect would carry credentials elsewhere, or replay a POST as a GET.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c, nil
}

// MaxReplyBytes returns the limit on one reply, or one record of a stream.
func (c *Client) MaxReplyBytes() int64 { return c.config.Transport.MaxReplyBytes }

// CloseIdleConnections closes those of the pipeline's own transport, if it has one.
func (c *Client) CloseIdleConnections() {
	if c.owned != nil {
		c.owned.CloseIdleConnections()
	}
}

func newTransport(config *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     90 * time.Second,
		MaxIdleConnsPerHost: 32,
		ForceAttemptHTTP2:   true,
	}
}

// defaultTransport looks http.DefaultTransport up on each request, as net/http
// does, so that a test's httpmock.Activate works on a client made earlier.
type defaultTransport struct{}

func (defaultTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	return http.DefaultTransport.RoundTrip(r)
}

// RoundTripFunc adapts a function to http.RoundTripper.
type RoundTripFunc func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f RoundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Bearer returns a Config.Authorize that sends token in the Authorization header.
func Bearer(token rackwright.Secret) func(http.RoundTripper) http.RoundTripper {
	return func(next http.RoundTripper) http.RoundTripper {
		return RoundTripFunc(func(r *http.Request) (*http.Response, error) {
			r = r.Clone(r.Context())
			r.Header.Set("Authorization", "Bearer "+token.Reveal())
			return next.RoundTrip(r)
		})
	}
}
