package juju

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/tlsconf"
)

const (
	// certificateName is in every certificate that a controller's CA signs.
	certificateName = "juju-apiserver"
	stagger         = 50 * time.Millisecond
	// headStart is how long an address that has worked is tried alone.
	headStart = 2 * time.Second
)

// dialer opens a client's sockets, and owns all their goroutines.
type dialer struct {
	config Config
	// trust holds a client for each way to verify the controller, in order.
	trust []*http.Client

	ctx    context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup

	mu        sync.Mutex
	addresses []string
	proven    bool // the first address has worked
}

func newDialer(config Config) (*dialer, error) {
	d := &dialer{config: config}
	var err error
	if d.addresses, err = parseAddresses(config.Addresses); err != nil {
		return nil, err
	}
	options := []rackwright.TLS{config.TLS}
	if config.TLS.CACert == "" {
		options[0].ServerName = cmp.Or(config.TLS.ServerName, config.PublicHostname)
	} else {
		options[0].ServerName = cmp.Or(config.TLS.ServerName, certificateName)
		if config.PublicHostname != "" && config.TLS.Fingerprint == "" {
			options = append(options, rackwright.TLS{ServerName: config.PublicHostname})
		}
	}
	for _, option := range options {
		client, err := config.httpClient(option)
		if err != nil {
			return nil, err
		}
		d.trust = append(d.trust, client)
	}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	return d, nil
}

func (c Config) httpClient(options rackwright.TLS) (*http.Client, error) {
	var client http.Client
	if c.Transport.HTTPClient != nil {
		client = *c.Transport.HTTPClient
	} else {
		tlsConfig, err := tlsconf.New(options)
		if err != nil {
			return nil, err
		}
		transport := &http.Transport{TLSClientConfig: tlsConfig, DialContext: c.Dialer, TLSHandshakeTimeout: c.ConnectTimeout, IdleConnTimeout: time.Second}
		if c.Dialer == nil {
			transport.Proxy = http.ProxyFromEnvironment
		}
		client.Transport = transport
	}
	// The login would go wherever a redirect led.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client, nil
}

// spawn runs work in the background, unless the client is closed.
func (d *dialer) spawn(work func()) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		return false
	}
	d.work.Go(work)
	return true
}

func (d *dialer) close() {
	d.mu.Lock()
	d.cancel()
	d.mu.Unlock()
	d.work.Wait()
	// This also ends the dials that net/http goes on with after their request was cancelled.
	if d.config.Transport.HTTPClient == nil {
		for _, client := range d.trust {
			client.CloseIdleConnections()
		}
	}
}

func (d *dialer) ranked() (addresses []string, proven bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.addresses), d.proven
}

func (d *dialer) prefer(address string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	others := slices.DeleteFunc(d.addresses, func(a string) bool { return a == address })
	d.addresses, d.proven = slices.Insert(others, 0, address), true
}

type dialResult struct {
	address string
	ws      *websocket.Conn
	fault   *fault
}

// race starts the addresses one after another, and returns the first socket.
func (d *dialer) race(ctx context.Context, path string) dialResult {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	addresses, proven := d.ranked()
	results := make(chan dialResult)
	next := time.NewTimer(0)
	defer next.Stop()
	var winner dialResult
	var failures []dialResult
	for running := 0; running > 0 || len(addresses) > 0; {
		select {
		case <-next.C:
			if len(addresses) == 0 {
				continue
			}
			go func(address string) { results <- d.upgrade(ctx, address, path) }(addresses[0])
			running, addresses = running+1, addresses[1:]
			if next.Reset(stagger); proven {
				next.Reset(headStart)
			}
			proven = false
		case result := <-results:
			running--
			switch {
			case result.fault != nil:
				failures = append(failures, result)
				next.Reset(0)
			case winner.ws != nil:
				_ = result.ws.CloseNow()
			default:
				winner, addresses = result, nil
				cancel()
			}
		}
	}
	if winner.ws == nil {
		winner.fault = d.summarize(failures)
	}
	return winner
}

func (d *dialer) upgrade(ctx context.Context, address, path string) dialResult {
	var first *fault
	for _, client := range d.trust {
		//nolint:bodyclose // the websocket library owns the body
		ws, response, err := websocket.Dial(ctx, address+path, &websocket.DialOptions{
			HTTPClient: client, HTTPHeader: http.Header{"User-Agent": {d.config.Transport.UserAgent}},
		})
		if err == nil {
			return dialResult{address: address, ws: ws}
		}
		if first == nil {
			first = dialFault(response, err)
		}
		if !tlsconf.IsCertificateError(err) {
			break
		}
	}
	return dialResult{address: address, fault: first}
}

func dialFault(response *http.Response, err error) *fault {
	if detail, ok := errors.AsType[*rackwright.Error](err); ok { // from a tunnel
		// A missing pod must not read as a missing model.
		if errors.Is(detail, rackwright.ErrUnavailable) || errors.Is(detail, rackwright.ErrNotFound) {
			return &fault{kind: rackwright.ErrUnavailable, message: detail.Error(), passing: true}
		}
		return &fault{kind: detail.Kind, message: detail.Error()}
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &fault{kind: rackwright.ErrInvalid, message: fmt.Sprintf(
			"the certificate is not trusted (%v); set TLS.CACert or JUJU_CA_CERT to this controller's ca-cert", untrusted.Err)}
	}
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain || errors.Is(err, http.ErrSchemeMismatch) {
		return &fault{kind: rackwright.ErrInvalid, message: "the server does not speak TLS; a controller's port is usually " + defaultPort}
	}
	if response == nil {
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err) // the wrappers only repeat the address
		}
		return &fault{kind: rackwright.ErrUnavailable, message: err.Error(), passing: true}
	}
	if status := response.StatusCode; status >= 500 || status == http.StatusTooManyRequests {
		return &fault{kind: rackwright.ErrUnavailable, message: fmt.Sprintf("HTTP %d", status), passing: true}
	}
	return &fault{kind: rackwright.ErrInvalid, message: fmt.Sprintf(
		"HTTP %d in place of a websocket; check that this is a controller's API address", response.StatusCode)}
}

// summarize names every address. A failure that no retry will cure, such as a
// wrong certificate, outranks the others.
func (d *dialer) summarize(failures []dialResult) *fault {
	summary := &fault{kind: rackwright.ErrUnavailable, passing: true}
	reasons := make([]string, len(failures))
	for i, failure := range failures {
		reasons[i] = strings.TrimPrefix(failure.address, "wss://") + ": " + failure.fault.message
		if summary.passing && !failure.fault.passing {
			summary.kind, summary.passing = failure.fault.kind, false
		}
	}
	slices.Sort(reasons)
	summary.message = "cannot reach the controller at " + strings.Join(reasons, "; ")
	if d.config.Proxy != nil && d.config.Dialer == nil {
		summary.message += "; it runs inside Kubernetes, where workflow.ConnectJujuController can tunnel to it"
	}
	return summary
}
