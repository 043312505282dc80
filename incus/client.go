package incus

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/pipeline"
	"github.com/rackwright/rackwright/internal/wait"
)

const (
	system = "incus"
	// DefaultProject is the project that every server has.
	DefaultProject = "default"
)

// Config says how to reach a server.
type Config struct {
	// URL is "https://host:8443", or a socket as "unix:///path" or "/path". The
	// port defaults to 8443. With Transport.HTTPClient, which then does the
	// dialling, it may also be an http:// address.
	URL string
	// ClientCert and ClientKey are the PEM texts that identify the client over
	// HTTPS. [Config.LoadClientCert] reads them from files.
	ClientCert string
	ClientKey  rackwright.Secret
	// ServerCert pins the server to this PEM certificate, whatever names it
	// holds. A cluster's certificate names only its first member, so most
	// clusters need this or TLS.Fingerprint.
	ServerCert string
	// Project scopes every call. The default is [DefaultProject].
	Project   string
	TLS       rackwright.TLS
	Transport rackwright.Transport
	// PollInterval is the pause between two looks of a wait. The default is 500 ms.
	PollInterval time.Duration
	// Logger gets one debug record per request. The default is silence.
	Logger *slog.Logger
}

// Client talks to one Incus server, and through it to the rest of its cluster.
// It is safe for concurrent use.
type Client struct {
	Members      *MemberService
	Networks     *NetworkService
	Projects     *ProjectService
	Profiles     *ProfileService
	StoragePools *StoragePoolService
	Images       *ImageService
	ImageAliases *ImageAliasService
	Instances    *InstanceService
	Operations   *OperationService
	Certificates *CertificateService

	conn    *connection
	project string
	member  string
}

// connection is what a client shares with its scoped copies.
type connection struct {
	url          string
	pipe         *pipeline.Client
	pollInterval time.Duration
	states       *wait.Poller[instanceKey, polledInstance]
	// planning backs NetworkService.Lock; creating keeps builds one at a time.
	planning, creating lock
}

// New validates the configuration and returns a client. It does no I/O.
func New(config Config) (*Client, error) {
	var problems input.Problems
	address, err := parseAddress(config.URL, config.Transport.HTTPClient != nil)
	problems.Add("URL", err)
	certificates, err := config.clientCertificates()
	problems.Add("", err)
	tlsOptions, err := config.pinnedTLS()
	problems.Add("ServerCert", err)
	if config.PollInterval < 0 {
		problems.Addf("PollInterval", "cannot be negative; leave it at zero for the default")
	}
	pipe, err := pipeline.New(pipeline.Config{
		System: system, Base: address.base, TLS: tlsOptions, Transport: config.Transport, Logger: config.Logger,
		Customize: customize(address.socket, certificates),
		Secrets:   []rackwright.Secret{config.ClientKey},
		Classify:  classifyReply,
	})
	problems.Add("", err)
	if err := problems.Err(system, "configure client"); err != nil {
		return nil, err
	}
	conn := &connection{
		url: address.String(), pipe: pipe, pollInterval: cmp.Or(config.PollInterval, 500*time.Millisecond),
		planning: newLock(), creating: newLock(),
	}
	conn.states = wait.NewPoller(conn.pollInterval, conn.pollInstances)
	return conn.client(input.Value(config.Project), ""), nil
}

func customize(socket string, certificates []tls.Certificate) func(*http.Transport) {
	switch {
	case socket != "":
		return func(t *http.Transport) {
			t.Proxy = nil
			t.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "unix", socket)
			}
		}
	case certificates != nil:
		return func(t *http.Transport) {
			// Certificates alone would be withheld unless a CA that the server names signed it.
			t.TLSClientConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				return &certificates[0], nil
			}
		}
	}
	return nil
}

func (conn *connection) client(project, member string) *Client {
	c := &Client{conn: conn, project: cmp.Or(project, DefaultProject), member: member}
	c.Members, c.Networks, c.Projects = &MemberService{c}, &NetworkService{c}, &ProjectService{c}
	c.Profiles, c.StoragePools, c.Instances = &ProfileService{c}, &StoragePoolService{c}, &InstanceService{c}
	c.Images, c.ImageAliases = &ImageService{c}, &ImageAliasService{c}
	c.Operations, c.Certificates = &OperationService{c}, &CertificateService{c}
	return c
}

// WithProject returns a copy that works in the project, over the same connections.
func (c *Client) WithProject(name string) *Client { return c.conn.client(name, c.member) }

// WithMember returns a copy aimed at one cluster member, or at none for "". It
// reads and updates that member's view of networks and storage pools, and
// places new instances there.
func (c *Client) WithMember(name string) *Client { return c.conn.client(c.project, name) }

// Project returns the project that the client works in.
func (c *Client) Project() string { return c.project }

// Member returns the member that the client is aimed at, or "".
func (c *Client) Member() string { return c.member }

// URL returns the server's address, such as "https://host:8443" or "unix:///path".
func (c *Client) URL() string { return c.conn.url }

// Close frees the idle connections of the client and its copies. Calling it is
// optional, and the client still works afterwards.
func (c *Client) Close() error {
	c.conn.pipe.CloseIdleConnections()
	return nil
}

// WaitOptions tunes a call that waits.
type WaitOptions struct {
	// Progress is called when the reason for waiting changes.
	Progress func(pending string)
}

// lock is a mutex that can be waited for under a context.
type lock chan struct{}

func newLock() lock { return make(lock, 1) }

func (l lock) acquire(ctx context.Context, op string) error {
	select {
	case l <- struct{}{}:
		return nil
	case <-ctx.Done():
		return &rackwright.Error{Kind: rackwright.ErrUnavailable, System: system, Op: op, Message: "another call on this client was still at work", Err: ctx.Err()}
	}
}

func (l lock) release() { <-l }
