package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/pipeline"
	"github.com/rackwright/rackwright/internal/wait"
)

const system = "openstack"

// Cloud is a connection to one project in one region. It logs in on first use
// and again before its token expires. It is safe for concurrent use.
type Cloud struct {
	url      string
	sessions sessions
	interval time.Duration
	poller   *wait.Poller[string, serverNews]
	locks    *locks
}

// sessions is where a Cloud gets its tokens.
type sessions interface {
	// current returns a session whose token has a good part of its life left:
	// Nova builds a server with the caller's token, and fails if that expires.
	current(context.Context) (*session, error)
	// renew replaces a session whose token the cloud has rejected.
	renew(ctx context.Context, rejected *session) (*session, error)
	close()
}

type session struct {
	token     rackwright.Secret
	projectID string
	endpoints map[service]*serviceEndpoint
}

// service is a type in Keystone's catalog.
type service string

const (
	nova    service = "compute"
	neutron service = "network"
	glance  service = "image"
)

type serviceEndpoint struct {
	// base ends with the API's version, and has no trailing slash.
	base     *url.URL
	pipeline *pipeline.Client
}

func newServiceEndpoint(config pipeline.Config, base *url.URL) (*serviceEndpoint, error) {
	config.System, config.Classify = system, classify
	config.Base = &url.URL{Scheme: base.Scheme, Host: base.Host}
	client, err := pipeline.New(config)
	return &serviceEndpoint{base: base, pipeline: client}, err
}

// New validates config and does no I/O.
func New(config Config) (*Cloud, error) {
	config = config.cleaned()
	var problems input.Problems
	base := cmp.Or(config.keystoneURL(&problems), &url.URL{})
	config.checkLogin(&problems)
	if !slices.Contains([]string{"public", "internal", "admin"}, config.Interface) {
		problems.Addf("Interface", `%q is not "public", "internal" or "admin"`, config.Interface)
	}
	checkPollInterval(config.PollInterval, &problems)
	login := &keystone{config: config, turn: make(chan struct{}, 1), template: pipeline.Config{
		TLS: config.TLS, Transport: config.Transport, Logger: config.Logger,
		Customize: config.clientCertificate(&problems),
		Secrets:   []rackwright.Secret{config.Password, config.ApplicationCredentialSecret, config.Token},
	}}
	var err error
	login.endpoint, err = newServiceEndpoint(login.template, base)
	problems.Add("", err)
	if err := problems.Err(system, "configure client"); err != nil {
		return nil, err
	}
	return newCloud(base.String(), login, config.PollInterval), nil
}

func checkPollInterval(interval time.Duration, problems *input.Problems) {
	if interval < 0 {
		problems.Addf("PollInterval", "cannot be negative; leave it at zero for the default")
	}
}

func newCloud(address string, source sessions, interval time.Duration) *Cloud {
	c := &Cloud{url: address, sessions: source, interval: cmp.Or(interval, 2*time.Second), locks: newLocks()}
	c.poller = wait.NewPoller(c.interval, c.pollServers)
	return c
}

// URL returns Keystone's address.
func (c *Cloud) URL() string { return c.url }

// String names the cloud, and shows no credential.
func (c *Cloud) String() string { return fmt.Sprintf("OpenStack at %s", c.url) }

// ProjectID returns the id of the project, logging in if need be. It is the
// cheapest check that the credentials work.
func (c *Cloud) ProjectID(ctx context.Context) (string, error) {
	s, err := c.sessions.current(ctx)
	if err != nil {
		return "", err
	}
	return s.projectID, nil
}

// Close frees idle connections. Calling it is optional.
func (c *Cloud) Close() error {
	c.sessions.close()
	return nil
}
