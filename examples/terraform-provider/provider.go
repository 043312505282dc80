package main

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/rancher"
)

// rackwrightProvider holds one client for each server, so that all resources
// share their reads and polls.
type rackwrightProvider struct {
	maas    connection[maas.Client]
	rancher connection[rancher.Client]
	incus   connection[incus.Client]
}

func newProvider() provider.Provider { return &rackwrightProvider{} }

type providerModel struct {
	MAAS         *maasModel    `tfsdk:"maas"`
	Rancher      *rancherModel `tfsdk:"rancher"`
	Incus        *incusModel   `tfsdk:"incus"`
	PollInterval types.String  `tfsdk:"poll_interval"`
}

type maasModel struct {
	URL    string       `tfsdk:"url"`
	APIKey string       `tfsdk:"api_key"`
	CACert types.String `tfsdk:"ca_cert"`
}

type rancherModel struct {
	URL    string       `tfsdk:"url"`
	Token  string       `tfsdk:"token"`
	CACert types.String `tfsdk:"ca_cert"`
}

type incusModel struct {
	URL        string       `tfsdk:"url"`
	ClientCert types.String `tfsdk:"client_cert"`
	ClientKey  types.String `tfsdk:"client_key"`
	ServerCert types.String `tfsdk:"server_cert"`
}

func (*rackwrightProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "rackwright"
}

func (*rackwrightProvider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	url := schema.StringAttribute{Required: true}
	secret := schema.StringAttribute{Required: true, Sensitive: true}
	pem := schema.StringAttribute{Optional: true, Description: "PEM text."}
	resp.Schema.Attributes = map[string]schema.Attribute{
		"maas": schema.SingleNestedAttribute{
			Optional: true, Description: "The default is MAAS_API_URL and MAAS_API_KEY.",
			Attributes: map[string]schema.Attribute{"url": url, "api_key": secret, "ca_cert": pem},
		},
		"rancher": schema.SingleNestedAttribute{
			Optional: true, Description: "The default is RANCHER_URL and RANCHER_TOKEN_KEY, or the CLI's current server.",
			Attributes: map[string]schema.Attribute{"url": url, "token": secret, "ca_cert": pem},
		},
		"incus": schema.SingleNestedAttribute{
			Optional: true, Description: "The default is INCUS_SOCKET, or the CLI's default remote.",
			Attributes: map[string]schema.Attribute{
				"url": url, "client_cert": pem, "server_cert": pem,
				"client_key": schema.StringAttribute{Optional: true, Sensitive: true, Description: "PEM text."},
			},
		},
		"poll_interval": schema.StringAttribute{Optional: true, Description: `The pause between the polls of a wait, such as "10s".`},
	}
}

// Configure runs before every plan. The constructors check everything and do no
// I/O, so a mistyped URL stops the plan and not the middle of an apply.
func (p *rackwrightProvider) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	var m providerModel
	diags := &resp.Diagnostics
	unknown := decode(ctx, req.Config, &m, diags)
	poll, err := m.pollInterval()
	if err != nil {
		diags.AddAttributeError(path.Root("poll_interval"), "Invalid poll interval", err.Error())
	}
	if diags.HasError() {
		return
	}
	p.maas = connect("maas", m.MAAS != nil, unknown, diags, func() (*maas.Client, error) { return m.MAAS.client(poll) })
	p.rancher = connect("rancher", m.Rancher != nil, unknown, diags, func() (*rancher.Client, error) { return m.Rancher.client(poll) })
	p.incus = connect("incus", m.Incus != nil, unknown, diags, func() (*incus.Client, error) { return m.Incus.client(poll) })
}

func (p *rackwrightProvider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		func() resource.Resource { return nodeResource{p} },
		func() resource.Resource { return bridgeResource{p} },
	}
}

func (p *rackwrightProvider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{func() datasource.DataSource { return machineDataSource{p} }}
}

func (m providerModel) pollInterval() (time.Duration, error) {
	if m.PollInterval.IsNull() {
		return 0, nil
	}
	poll, err := time.ParseDuration(m.PollInterval.ValueString())
	if err != nil || poll <= 0 {
		return 0, fmt.Errorf(`%s is not a positive duration; write it like "10s"`, m.PollInterval)
	}
	return poll, nil
}

// A server's settings come from the configuration or from the environment, never
// from both, so that a saved credential cannot go to another server.

func (m *maasModel) client(poll time.Duration) (_ *maas.Client, err error) {
	var config maas.Config
	if m != nil {
		config = maas.Config{URL: m.URL, APIKey: rackwright.NewSecret(m.APIKey), TLS: rackwright.TLS{CACert: m.CACert.ValueString()}}
	} else if config, err = maas.ConfigFromEnv(); err != nil {
		return nil, err
	}
	config.PollInterval = poll
	return maas.New(config)
}

func (m *rancherModel) client(poll time.Duration) (_ *rancher.Client, err error) {
	var config rancher.Config
	if m != nil {
		config = rancher.Config{URL: m.URL, Token: rackwright.NewSecret(m.Token), TLS: rackwright.TLS{CACert: m.CACert.ValueString()}}
	} else if config, err = rancher.ConfigFromEnv(); err != nil {
		return nil, err
	}
	config.PollInterval = poll
	return rancher.New(config)
}

func (m *incusModel) client(poll time.Duration) (_ *incus.Client, err error) {
	var config incus.Config
	if m != nil {
		config = incus.Config{
			URL: m.URL, ServerCert: m.ServerCert.ValueString(),
			ClientCert: m.ClientCert.ValueString(), ClientKey: rackwright.NewSecret(m.ClientKey.ValueString()),
		}
	} else if config, err = incus.ConfigFromEnv(); err != nil {
		return nil, err
	}
	config.PollInterval = poll
	return incus.New(config)
}
