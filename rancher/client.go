package rancher

import (
	"cmp"
	"errors"
	"log/slog"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/endpoint"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/kube"
	"github.com/rackwright/rackwright/internal/pipeline"
)

// Config says how to reach one Rancher server.
type Config struct {
	// URL is the server's address, such as "https://rancher.example.com". The
	// API's or the web UI's path may follow.
	URL string
	// Token is an API key in the form "token-abcde:secret", with no cluster scope.
	Token rackwright.Secret
	// Workspace is the Fleet workspace, a namespace, that holds the clusters.
	// The default is "fleet-default", where Rancher's UI puts them.
	Workspace string
	TLS       rackwright.TLS
	Transport rackwright.Transport
	// PollInterval is the pause between the polls of a wait. The default is 5 s.
	PollInterval time.Duration
	// Logger gets a debug record for each request. Nil is silent.
	Logger *slog.Logger
}

// Client talks to one Rancher server. It is safe for concurrent use, and
// concurrent callers share their reads and polls, so use one for each server.
type Client struct {
	Clusters *ClusterService
	Machines *MachineService
	Nodes    *NodeService
	Settings *SettingService
	Tokens   *TokenService
	Versions *VersionService

	pipeline  *pipeline.Client
	url       string
	workspace string
	interval  time.Duration
	preflight *sharedRead[struct{}, ServerInfo]
}

var urlRules = endpoint.Rules{
	Example: "https://rancher.example.com",
	Schemes: []string{"https", "http"},
	BasePath: func(path string) string {
		return endpoint.CutAt(path, "/dashboard", "/k8s/clusters", "/apis", "/api", "/v3", "/v3-public", "/v1", "/login", "/g")
	},
}

// New validates the configuration and does no I/O.
func New(config Config) (*Client, error) {
	var problems input.Problems
	token, err := cleanToken(config.Token)
	problems.Add("Token", err)
	config.Token = token
	return newClient(config, &problems)
}

// newClient accepts an empty token, for the calls before a login.
func newClient(config Config, problems *input.Problems) (*Client, error) {
	base, err := endpoint.Parse(config.URL, urlRules)
	problems.Add("URL", err)
	c := &Client{
		workspace: cmp.Or(input.Value(config.Workspace), "fleet-default"),
		interval:  cmp.Or(config.PollInterval, 5*time.Second),
	}
	if !kube.IsDNSLabel(c.workspace) {
		problems.Addf("Workspace", `%q cannot name a namespace; leave it empty for "fleet-default"`, c.workspace)
	}
	if c.interval < 0 {
		problems.Addf("PollInterval", "cannot be negative; leave it at zero for the default")
	}
	c.pipeline, err = newPipeline(base, config)
	problems.Add("", err)
	if err := problems.Err(system, "configure client"); err != nil {
		return nil, err
	}
	c.url = base.String()
	c.preflight = newSharedRead(c, "check the server", c.fetchServerInfo)
	c.Clusters, c.Machines, c.Nodes = newClusterService(c), newMachineService(c), newNodeService(c)
	c.Settings, c.Tokens, c.Versions = &SettingService{c}, &TokenService{c}, newVersionService(c)
	return c, nil
}

func newPipeline(base *url.URL, config Config) (*pipeline.Client, error) {
	options := pipeline.Config{
		System: system, Base: base, TLS: config.TLS, Transport: config.Transport, Logger: config.Logger, Classify: classify,
	}
	if !config.Token.IsZero() {
		_, secretKey, _ := strings.Cut(config.Token.Reveal(), ":")
		options.Secrets = []rackwright.Secret{config.Token, rackwright.NewSecret(secretKey)}
		options.Authorize = pipeline.Bearer(config.Token)
	}
	return pipeline.New(options)
}

var (
	bearerPrefix  = regexp.MustCompile(`(?i)^bearer\s+`)
	accessKeyOnly = regexp.MustCompile(`^(ext/)?token-[a-z0-9]+:?$`)
)

func cleanToken(token rackwright.Secret) (rackwright.Secret, error) {
	text := input.Value(bearerPrefix.ReplaceAllString(input.Value(token.Reveal()), ""))
	switch {
	case text == "":
		return rackwright.Secret{}, errors.New(`is empty; create an API key with no scope under "Account & API Keys" and give its bearer token`)
	case accessKeyOnly.MatchString(text):
		return rackwright.Secret{}, errors.New(`is only the access key; give the whole bearer token, like "token-abcde:secret"`)
	case strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }):
		return rackwright.Secret{}, errors.New("holds a space, a line break or a character outside ASCII; copy it again")
	}
	return rackwright.NewSecret(text), nil
}

// URL returns the server's address in its normal form.
func (c *Client) URL() string { return c.url }

// Close frees idle connections. Calling it is optional, and the client stays usable.
func (c *Client) Close() error {
	c.pipeline.CloseIdleConnections()
	return nil
}

// WaitOptions tunes a wait. The context sets its deadline.
type WaitOptions struct {
	// Progress is called, on the waiter's goroutine, whenever the reason for
	// waiting changes.
	Progress func(pending string)
}
