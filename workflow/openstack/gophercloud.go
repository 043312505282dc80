package openstack

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/pipeline"
)

// GophercloudConfig hands over clients that a program has already logged in.
type GophercloudConfig struct {
	// Network is required. Compute and Image are needed for servers. All must
	// come from one ProviderClient.
	Network *gophercloud.ServiceClient
	Compute *gophercloud.ServiceClient
	Image   *gophercloud.ServiceClient
	// ProjectID is needed only if the provider was given a bare token, and so
	// does not know its project.
	ProjectID string
	// Transport.HTTPClient defaults to the provider's.
	Transport rackwright.Transport
	// PollInterval and Logger are as in [Config].
	PollInterval time.Duration
	Logger       *slog.Logger
}

// FromGophercloud makes a Cloud that uses the clients' endpoints, HTTP client,
// token and re-authentication. It does no I/O and does not modify them. Their
// retry hooks and microversions are not used, so that no write is sent twice.
func FromGophercloud(config GophercloudConfig) (*Cloud, error) {
	const op = "configure client"
	if config.Network == nil || config.Network.ProviderClient == nil {
		return nil, invalid(op, "Network is not set; pass the result of gophercloud's NewNetworkV2")
	}
	var problems input.Problems
	provider := config.Network.ProviderClient
	source := &borrowed{provider: provider, endpoints: map[service]*serviceEndpoint{}}
	if source.projectID = cmp.Or(input.Value(config.ProjectID), projectOf(provider)); source.projectID == "" {
		problems.Addf("ProjectID", "is empty, and the provider has not logged in to a project; set it")
	}
	checkPollInterval(config.PollInterval, &problems)
	config.Transport.HTTPClient = cmp.Or(config.Transport.HTTPClient, &provider.HTTPClient)
	for _, given := range []struct {
		field  string
		kind   service
		client *gophercloud.ServiceClient
	}{{"Network", neutron, config.Network}, {"Compute", nova, config.Compute}, {"Image", glance, config.Image}} {
		if given.client == nil {
			continue
		}
		if given.client.ProviderClient != provider || cmp.Or(given.client.Type, string(given.kind)) != string(given.kind) {
			problems.Addf(given.field, "must be the %s client of the same provider as the others", given.kind)
			continue
		}
		base, err := serviceBase(given.kind, given.client.ResourceBaseURL())
		if err == nil {
			source.endpoints[given.kind], err = newServiceEndpoint(pipeline.Config{Transport: config.Transport, Logger: config.Logger}, base)
		}
		problems.Add(given.field, err)
	}
	if err := problems.Err(system, op); err != nil {
		return nil, err
	}
	return newCloud(cmp.Or(provider.IdentityEndpoint, config.Network.Endpoint), source, config.PollInterval), nil
}

func projectOf(provider *gophercloud.ProviderClient) string {
	if result, ok := provider.GetAuthResult().(interface {
		ExtractProject() (*tokens.Project, error)
	}); ok {
		if project, err := result.ExtractProject(); err == nil && project != nil {
			return project.ID
		}
	}
	return ""
}

// borrowed gets sessions from a caller's provider.
type borrowed struct {
	provider  *gophercloud.ProviderClient
	projectID string
	endpoints map[service]*serviceEndpoint
}

func (b *borrowed) session() *session {
	return &session{token: rackwright.NewSecret(b.provider.Token()), projectID: b.projectID, endpoints: b.endpoints}
}

func (b *borrowed) current(ctx context.Context) (*session, error) {
	s := b.session()
	if b.aging() {
		if renewed, err := b.renew(ctx, s); err == nil { // if not, the old token still works
			return renewed, nil
		}
	}
	return s, nil
}

func (b *borrowed) aging() bool {
	if time.Until(b.provider.TokenExpiry()) > buildAllowance {
		return false
	}
	var issued issuedToken
	result, ok := b.provider.GetAuthResult().(tokens.CreateResult)
	return ok && result.ExtractInto(&issued) == nil && time.Until(issued.ExpiresAt) < issued.ExpiresAt.Sub(issued.IssuedAt)/2
}

func (b *borrowed) renew(ctx context.Context, rejected *session) (*session, error) {
	if b.provider.ReauthFunc == nil {
		return nil, failure(rackwright.ErrUnauthorized, "log in", "the provider's token was refused; set AllowReauth in its AuthOptions")
	}
	err := b.provider.Reauthenticate(ctx, rejected.token.Reveal())
	if err == nil {
		return b.session(), nil
	}
	// Only the status is kept: the body may echo credentials that we cannot know.
	if refusal, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		kind := rackwright.ErrUnauthorized
		if refusal.Actual >= http.StatusInternalServerError || refusal.Actual == http.StatusTooManyRequests {
			kind = rackwright.ErrUnavailable
		}
		return nil, &rackwright.Error{Kind: kind, System: system, Op: "log in", StatusCode: refusal.Actual}
	}
	return nil, &rackwright.Error{Kind: rackwright.ErrUnavailable, System: system, Op: "log in", Err: err}
}

func (*borrowed) close() {}
