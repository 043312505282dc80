package kube

import (
	"cmp"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/endpoint"
	"github.com/rackwright/rackwright/internal/input"
	rest "github.com/rackwright/rackwright/internal/kube"
	"github.com/rackwright/rackwright/internal/pipeline"
	"github.com/rackwright/rackwright/internal/tlsconf"
	"github.com/rackwright/rackwright/juju"
)

const system = "kube"

// Config says how to reach a Kubernetes API server.
type Config struct {
	// URL is the API server's, such as "https://10.0.0.5:6443".
	URL string
	// Token is a bearer token. It is not needed if Transport.HTTPClient
	// authenticates, as client-go's does.
	Token     rackwright.Secret
	TLS       rackwright.TLS
	Transport rackwright.Transport
	// PollInterval is the time between a wait's polls. The default is 2 seconds.
	PollInterval time.Duration
	Logger       *slog.Logger
}

// ConfigFromProxy returns the settings in a controller's proxy-config. Its token
// can open a tunnel and read a Service, but cannot create one. If it has no CA,
// the system's roots are used, where Juju's CLI would verify nothing.
func ConfigFromProxy(proxy juju.KubernetesProxy) Config {
	return Config{URL: proxy.URL, Token: proxy.Token, TLS: rackwright.TLS{CACert: proxy.CACert}}
}

// Client talks to one Kubernetes API server. It is safe for concurrent use.
type Client struct {
	url      string
	token    rackwright.Secret
	api      *pipeline.Client
	interval time.Duration
	// upgrader opens websockets, which the pipeline cannot carry.
	upgrader  *http.Client
	userAgent string
}

var urlRules = endpoint.Rules{
	Example:  "https://10.0.0.5:6443",
	Schemes:  []string{"https", "http"},
	BasePath: func(path string) string { return endpoint.CutAt(path, "/api/v1") },
}

// New validates the settings and does no I/O.
func New(config Config) (*Client, error) {
	var problems input.Problems
	base, err := endpoint.Parse(config.URL, urlRules)
	problems.Add("URL", err)
	token := rackwright.NewSecret(input.Value(config.Token.Reveal()))
	settings := pipeline.Config{
		System: system, Base: base, TLS: config.TLS, Transport: config.Transport, Logger: config.Logger,
		Secrets: []rackwright.Secret{token}, Classify: rest.Classify,
	}
	switch {
	case strings.ContainsFunc(token.Reveal(), func(r rune) bool { return r <= ' ' || r > '~' }):
		problems.Addf("Token", `holds a space or a stray character; give the token alone, without "Bearer"`)
	case !token.IsZero():
		settings.Authorize = pipeline.Bearer(token)
	case config.Transport.HTTPClient == nil:
		problems.Addf("Token", "is empty; give one, or a Transport.HTTPClient that authenticates")
	}
	if config.PollInterval < 0 {
		problems.Addf("PollInterval", "cannot be negative")
	}
	api, err := pipeline.New(settings)
	problems.Add("", err)
	if err := problems.Err(system, "configure client"); err != nil {
		return nil, err
	}
	upgrader, err := newUpgrader(config)
	if err != nil {
		return nil, err
	}
	return &Client{
		url: base.String(), token: token, api: api, interval: cmp.Or(config.PollInterval, 2*time.Second),
		upgrader: upgrader, userAgent: strings.TrimSpace(config.Transport.UserAgent + " rackwright"),
	}, nil
}

func newUpgrader(config Config) (*http.Client, error) {
	var client http.Client
	if config.Transport.HTTPClient != nil {
		client = *config.Transport.HTTPClient
	} else {
		tlsConfig, err := tlsconf.New(config.TLS)
		if err != nil {
			return nil, err
		}
		client.Transport = &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig, TLSHandshakeTimeout: 10 * time.Second, IdleConnTimeout: time.Second,
		}
	}
	// This bounds only the upgrade, not the tunnel's life.
	client.Timeout = cmp.Or(client.Timeout, config.Transport.RequestTimeout, time.Minute)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client, nil
}

// URL returns the API server's address.
func (c *Client) URL() string { return c.url }

// Close frees idle connections. It is optional, and leaves tunnels open.
func (c *Client) Close() error {
	c.api.CloseIdleConnections()
	return nil
}
