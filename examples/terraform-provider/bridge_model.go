package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/workflow"
)

// bridgeModel is a stored format, as nodeModel is.
type bridgeModel struct {
	Name             types.String                 `tfsdk:"name"`
	Scope            types.String                 `tfsdk:"scope"`
	Description      types.String                 `tfsdk:"description"`
	Config           map[string]string            `tfsdk:"config"`
	SecretConfig     map[string]string            `tfsdk:"secret_config"`
	MemberConfig     map[string]map[string]string `tfsdk:"member_config"`
	IPv4Range        types.String                 `tfsdk:"ipv4_range"`
	IPv4PrefixLength types.Int32                  `tfsdk:"ipv4_prefix_length"`
	Adopt            types.Bool                   `tfsdk:"adopt"`
	Timeouts         timeouts.Value               `tfsdk:"timeouts"`

	ID          types.String `tfsdk:"id"`
	IPv4Address types.String `tfsdk:"ipv4_address"`
	Health      types.String `tfsdk:"health"`
}

func (bridgeResource) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	identity := []planmodifier.String{stringplanmodifier.RequiresReplace()}
	resp.Schema = schema.Schema{
		Version:     1,
		Description: "A bridge on every member of an Incus cluster. Each is separate: instances on different members cannot talk through it.",
		Attributes: map[string]schema.Attribute{
			"name":               schema.StringAttribute{Required: true, PlanModifiers: identity},
			"scope":              schema.StringAttribute{Optional: true, PlanModifiers: identity, Description: "Keeps apart teams that share a cluster."},
			"description":        schema.StringAttribute{Optional: true},
			"config":             schema.MapAttribute{Optional: true, ElementType: types.StringType, Description: "Incus's bridge keys, of either level."},
			"secret_config":      schema.MapAttribute{Optional: true, Sensitive: true, ElementType: types.StringType, Description: "BGP passwords."},
			"member_config":      schema.MapAttribute{Optional: true, ElementType: types.MapType{ElemType: types.StringType}, Description: "Keys by member."},
			"ipv4_range":         schema.StringAttribute{Optional: true, Description: "Where a free subnet is picked. The default is 172.16.0.0/12."},
			"ipv4_prefix_length": schema.Int32Attribute{Optional: true, Description: "The size of that subnet. The default is 24."},
			"adopt":              schema.BoolAttribute{Optional: true, Description: "Take over an imported bridge that was made by other means."},
			"timeouts":           timeouts.Attributes(ctx, timeouts.Opts{Create: true, Update: true, Delete: true}),

			"id":           schema.StringAttribute{Computed: true, Description: `"name" or "scope/name", which import takes.`},
			"ipv4_address": schema.StringAttribute{Computed: true, Description: `Such as "172.27.96.1/24".`},
			"health":       schema.StringAttribute{Computed: true, Description: `"healthy", "incomplete" or "drifted".`},
		},
	}
}

func (m bridgeModel) bridge() (bridge workflow.ClusterBridge, err error) {
	bridge = workflow.ClusterBridge{
		Name: m.Name.ValueString(), Scope: m.Scope.ValueString(), Description: m.Description.ValueString(),
		Config: m.Config, SecretConfig: mapValues(m.SecretConfig, rackwright.NewSecret), MemberConfig: m.MemberConfig,
		IPv4PrefixLength: int(m.IPv4PrefixLength.ValueInt32()),
	}
	if !m.IPv4Range.IsNull() {
		if bridge.IPv4Range, err = netip.ParsePrefix(m.IPv4Range.ValueString()); err != nil {
			return bridge, fmt.Errorf(`ipv4_range is %s; write it like "172.16.0.0/12"`, m.IPv4Range)
		}
	}
	return bridge, nil
}

// keepsAddressOf reports that an update leaves the bridge's address alone.
func (m bridgeModel) keepsAddressOf(before bridgeModel) bool {
	picked := !before.IPv4Address.IsNull() || m.Config["ipv4.address"] == "none"
	return picked && m.Config["ipv4.address"] == before.Config["ipv4.address"] &&
		m.IPv4Range.Equal(before.IPv4Range) && m.IPv4PrefixLength.Equal(before.IPv4PrefixLength)
}

func (m *bridgeModel) setComputed(result workflow.ClusterBridgeResult) {
	health := cmp.Or(result.Health, workflow.Incomplete) // a failed call reports none
	m.ID, m.Health, m.IPv4Address = types.StringValue(result.ID), types.StringValue(string(health)), types.StringNull()
	if result.IPv4.IsValid() {
		m.IPv4Address = types.StringValue(result.IPv4.String())
	}
}

// setObserved stores the bridge as it is. Terraform tells null from empty, so
// what has not changed is left alone.
func (m *bridgeModel) setObserved(bridge workflow.ClusterBridge) {
	for stored, text := range map[*types.String]string{&m.Name: bridge.Name, &m.Scope: bridge.Scope, &m.Description: bridge.Description} {
		if stored.ValueString() != text {
			*stored = types.StringValue(text)
		}
	}
	if secrets := mapValues(bridge.SecretConfig, rackwright.Secret.Reveal); !maps.Equal(secrets, m.SecretConfig) {
		m.SecretConfig = secrets
	}
	m.Config, m.MemberConfig = bridge.Config, bridge.MemberConfig
	if !bridge.IPv4Range.IsValid() {
		m.IPv4Range = types.StringNull()
	}
	if bridge.IPv4PrefixLength == 0 {
		m.IPv4PrefixLength = types.Int32Null()
	}
}

func mapValues[From, To any](from map[string]From, convert func(From) To) map[string]To {
	to := make(map[string]To, len(from))
	for key, value := range from {
		to[key] = convert(value)
	}
	return to
}
