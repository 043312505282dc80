package main

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

type machineDataSource struct{ *rackwrightProvider }

type machineModel struct {
	Find         string   `tfsdk:"find"`
	SystemID     string   `tfsdk:"system_id"`
	Hostname     string   `tfsdk:"hostname"`
	FQDN         string   `tfsdk:"fqdn"`
	Status       string   `tfsdk:"status"`
	Zone         string   `tfsdk:"zone"`
	Pool         string   `tfsdk:"pool"`
	Architecture string   `tfsdk:"architecture"`
	Cores        int      `tfsdk:"cores"`
	MemoryMiB    int      `tfsdk:"memory_mib"`
	Tags         []string `tfsdk:"tags"`
	Addresses    []string `tfsdk:"addresses"`
}

func (machineDataSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_maas_machine"
}

func (machineDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	text, number := schema.StringAttribute{Computed: true}, schema.Int64Attribute{Computed: true}
	list := schema.ListAttribute{Computed: true, ElementType: types.StringType}
	resp.Schema = schema.Schema{
		Description: "One machine in MAAS.",
		Attributes: map[string]schema.Attribute{
			"find":      schema.StringAttribute{Required: true, Description: "A system id, hostname, FQDN or MAC address."},
			"system_id": text, "hostname": text, "fqdn": text, "status": text, "zone": text, "pool": text, "architecture": text,
			"cores": number, "memory_mib": number, "tags": list, "addresses": list,
		},
	}
}

func (d machineDataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var find string
	diags := &resp.Diagnostics
	diags.Append(req.Config.GetAttribute(ctx, path.Root("find"), &find)...)
	client := d.maas.get(diags)
	if diags.HasError() {
		return
	}
	machine, err := client.Machines.Find(ctx, find)
	if failed(diags, "Cannot find the machine", err) {
		return
	}
	diags.Append(resp.State.Set(ctx, machineModel{
		Find: find, SystemID: machine.SystemID, Hostname: machine.Hostname, FQDN: machine.FQDN, Status: machine.Status.String(),
		Zone: machine.Zone.Name, Pool: machine.Pool.Name, Architecture: machine.Architecture, Cores: machine.Cores, MemoryMiB: machine.MemoryMiB,
		Tags: append([]string{}, machine.Tags...), Addresses: texts(machine.Addresses),
	})...)
}
