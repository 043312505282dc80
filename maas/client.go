package maas

import (
	"cmp"
	"context"
	"net/url"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/endpoint"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/pipeline"
)

const (
	system  = "maas"
	apiPath = "/api/2.0"
)

// Client talks to one MAAS as one user. It is safe for concurrent use.
type Client struct {
	Machines   *MachineService
	Interfaces *InterfaceService
	VMHosts    *VMHostService
	Tags       *TagService
	Events     *EventService
	BootImages *BootImageService
	Zones      *ZoneService
	Pools      *PoolService
	Fabrics    *FabricService
	VLANs      *VLANService
	Subnets    *SubnetService
	IPRanges   *IPRangeService

	url      string
	interval time.Duration
	http     *pipeline.Client
}

// New checks the configuration and returns a client. It does no I/O, so call
// [Client.WhoAmI] to learn whether the key works.
func New(config Config) (*Client, error) {
	var problems input.Problems
	base, err := endpoint.Parse(config.URL, urlRules)
	problems.Add("URL", err)
	base = cmp.Or(base, &url.URL{})
	key, err := parseAPIKey(config.APIKey)
	problems.Add("APIKey", err)
	if config.PollInterval < 0 {
		problems.Addf("PollInterval", "cannot be negative; leave it at zero for the default")
	}
	c := &Client{url: base.String()}
	base.Path += apiPath
	c.http, err = pipeline.New(pipeline.Config{
		System: system, Base: base, TLS: config.TLS, Transport: config.Transport, Logger: config.Logger,
		Authorize: key.sign, Classify: classify,
		Secrets: []rackwright.Secret{key.consumer, key.token, key.secret},
	})
	problems.Add("", err)
	if err := problems.Err(system, "configure client"); err != nil {
		return nil, err
	}
	c.interval = cmp.Or(config.PollInterval, 5*time.Second)
	c.Machines = newMachineService(c, c.interval)
	c.Interfaces, c.VMHosts, c.Tags = &InterfaceService{c}, &VMHostService{c}, &TagService{c}
	c.Events, c.BootImages = &EventService{c}, &BootImageService{c}
	c.Zones, c.Pools = &ZoneService{c}, &PoolService{c}
	c.Fabrics, c.VLANs, c.Subnets, c.IPRanges = &FabricService{c}, &VLANService{c}, &SubnetService{c}, &IPRangeService{c}
	return c, nil
}

// URL returns the address of the MAAS in its plain form, such as
// "http://maas.example:5240/MAAS".
func (c *Client) URL() string { return c.url }

// PollInterval returns the pause between polls, for callers that pace their own reads.
func (c *Client) PollInterval() time.Duration { return c.interval }

// Close frees idle connections. Calling it is optional.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

// User is a MAAS account.
type User struct {
	Name  string `json:"username"`
	Email string `json:"email"`
	Admin bool   `json:"is_superuser"`
}

// WhoAmI returns the owner of the API key. It is the cheapest proof that the key works.
func (c *Client) WhoAmI(ctx context.Context) (User, error) {
	return fetch[User](ctx, c, get("identify the key's user", "users").op("whoami").share())
}

// Version describes the MAAS release.
type Version struct {
	// Version is the release number, such as "3.4.10".
	Version      string   `json:"version"`
	Subversion   string   `json:"subversion"`
	Capabilities []string `json:"capabilities"`
}

// Version returns the MAAS release. MAAS answers this whatever the key.
func (c *Client) Version(ctx context.Context) (Version, error) {
	return fetch[Version](ctx, c, get("read the version", "version").share())
}
