package openstack

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/pipeline"
)

// buildAllowance is how long a token should outlive a request, so that a server
// can finish building with it.
const buildAllowance = 30 * time.Minute

// keystone gets sessions by logging in.
type keystone struct {
	config   Config
	template pipeline.Config
	endpoint *serviceEndpoint

	turn    chan struct{} // held while logging in, and guards renewAt
	latest  atomic.Pointer[session]
	renewAt time.Time
}

func (k *keystone) current(ctx context.Context) (*session, error) { return k.renew(ctx, nil) }

func (k *keystone) renew(ctx context.Context, rejected *session) (*session, error) {
	select {
	case k.turn <- struct{}{}:
		defer func() { <-k.turn }()
	case <-ctx.Done():
		return nil, &rackwright.Error{Kind: rackwright.ErrUnavailable, System: system, Op: "log in", Err: ctx.Err()}
	}
	// Logging in with a token gives one that expires no later, so is of no use.
	fresh := time.Now().Before(k.renewAt) || !k.config.Token.IsZero()
	if s := k.latest.Load(); s != nil && s != rejected && fresh {
		return s, nil
	}
	return k.login(ctx)
}

func (k *keystone) close() {
	k.endpoint.pipeline.CloseIdleConnections()
	if s := k.latest.Load(); s != nil {
		for _, e := range s.endpoints {
			e.pipeline.CloseIdleConnections()
		}
	}
}

// issuedToken is the part of Keystone's reply that a session needs.
type issuedToken struct {
	IssuedAt  time.Time             `json:"issued_at"`
	ExpiresAt time.Time             `json:"expires_at"`
	Project   tokens.Project        `json:"project"`
	Catalog   []tokens.CatalogEntry `json:"catalog"`
}

func (k *keystone) login(ctx context.Context) (*session, error) {
	var issued issuedToken
	var id string
	request := &bridge{call: call{op: "log in", key: "token", harmless: true}, endpoint: k.endpoint}
	err := request.run(func(client *gophercloud.ServiceClient) error {
		// Logging in with a token and no project would lose the project that it has.
		if token := k.config.Token.Reveal(); token != "" && k.config.ProjectID+k.config.ProjectName == "" {
			id = token
			client.SetToken(token)
			return tokens.Get(ctx, client, token).ExtractInto(&issued)
		}
		result := tokens.Create(ctx, client, k.config.authOptions())
		id = result.Header.Get("X-Subject-Token")
		return result.ExtractInto(&issued)
	})
	switch {
	case err != nil:
		return nil, k.explain(err)
	case id == "":
		return nil, failure(rackwright.ErrUnsupported, "log in", "the reply holds no token; check that the URL is Keystone's")
	case issued.Project.ID == "":
		return nil, invalid("log in", "the token belongs to no project; set ProjectName or ProjectID")
	}
	s := &session{token: rackwright.NewSecret(id), projectID: issued.Project.ID}
	if previous := k.latest.Load(); previous != nil {
		s.endpoints = previous.endpoints
	} else if s.endpoints, err = k.findEndpoints(issued.Catalog); err != nil {
		return nil, err
	}
	// Both times are Keystone's, so a wrong clock on this side does not matter.
	life := issued.ExpiresAt.Sub(issued.IssuedAt)
	k.renewAt = time.Now().Add(life - min(buildAllowance, life/2))
	k.latest.Store(s)
	return s, nil
}

func (k *keystone) explain(err error) error {
	detail := detailOf(err)
	switch refused, missing := errors.Is(err, rackwright.ErrUnauthorized), errors.Is(err, rackwright.ErrNotFound); {
	case missing && detail.Code == "":
		detail.Kind, detail.Message = rackwright.ErrInvalid, "there is no Keystone at this URL; copy OS_AUTH_URL from an RC file"
	case !refused && !missing:
	case !k.config.Token.IsZero():
		detail.Kind = rackwright.ErrUnauthorized
		detail.Message += " (the token has expired or has no role in the project; a password or an application credential renews itself)"
	case k.config.usesApplicationCredential():
		detail.Kind = rackwright.ErrUnauthorized
		detail.Message += " (the application credential is mistyped, expired or deleted)"
	default:
		detail.Kind = rackwright.ErrUnauthorized
		detail.Message += " (Keystone gives this one answer for a wrong user, password, project or domain)"
	}
	return err
}

func (k *keystone) findEndpoints(catalog []tokens.CatalogEntry) (map[service]*serviceEndpoint, error) {
	offered := map[string]map[service]string{} // by region
	var regions []string
	for _, entry := range catalog {
		for _, e := range entry.Endpoints {
			kind, region := service(entry.Type), cmp.Or(e.RegionID, e.Region)
			if _, needed := apiVersions[kind]; !needed || e.Interface != k.config.Interface {
				continue
			}
			if offered[region] == nil {
				offered[region], regions = map[service]string{}, append(regions, region)
			}
			offered[region][kind] = cmp.Or(offered[region][kind], e.URL)
		}
	}
	slices.Sort(regions)
	region := k.config.Region
	switch {
	case len(regions) == 0:
		return nil, invalid("log in", "the catalog has no %s endpoint for compute, network or image; check Interface (OS_INTERFACE)", k.config.Interface)
	case region == "" && len(regions) > 1:
		return nil, invalid("log in", "the cloud has several regions; set Region (OS_REGION_NAME) to one of %q", regions)
	case region == "":
		region = regions[0]
	case offered[region] == nil:
		return nil, invalid("log in", "the cloud has no region %q, only %q%s", region, regions, input.DidYouMean(region, regions))
	}
	endpoints := map[service]*serviceEndpoint{}
	for kind, address := range offered[region] {
		base, err := serviceBase(kind, address)
		if err == nil {
			endpoints[kind], err = newServiceEndpoint(k.template, base)
		}
		if err != nil {
			return nil, err
		}
	}
	return endpoints, nil
}

var apiVersions = map[service]string{nova: "/v2.1", neutron: "/v2.0", glance: "/v2"}

// serviceBase adds the API's version to a catalog address that lacks one.
func serviceBase(kind service, address string) (*url.URL, error) {
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, failure(rackwright.ErrUnsupported, "find the "+string(kind)+" service", "its address is not an HTTP URL")
	}
	path := strings.TrimRight(base.Path, "/")
	if kind == nova { // "/v2" is the same API with microversions turned off
		path = strings.TrimRight(strings.Replace(path+"/", "/v2/", "/v2.1/", 1), "/")
	}
	if !strings.Contains(path+"/", apiVersions[kind]+"/") {
		path += apiVersions[kind]
	}
	return &url.URL{Scheme: base.Scheme, Host: base.Host, Path: path}, nil
}
