package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/rackwright/rackwright/cloudinit"
	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/workflow"
)

// nodeModel is a stored format. A change other than a new optional attribute
// needs a new schema version and a state upgrader.
type nodeModel struct {
	Cluster       types.String      `tfsdk:"cluster"`
	Name          types.String      `tfsdk:"name"`
	Machine       *selectorModel    `tfsdk:"machine"`
	Roles         []string          `tfsdk:"roles"`
	Series        types.String      `tfsdk:"series"`
	UserData      types.String      `tfsdk:"user_data"`
	Labels        map[string]string `tfsdk:"labels"`
	Taints        []string          `tfsdk:"taints"`
	WaitFor       types.String      `tfsdk:"wait_for"`
	SkipDrain     types.Bool        `tfsdk:"skip_drain"`
	AllowLastEtcd types.Bool        `tfsdk:"allow_last_etcd"`
	Timeouts      timeouts.Value    `tfsdk:"timeouts"`

	ID types.String `tfsdk:"id"`
	// SystemID is null once the host is gone.
	SystemID   types.String `tfsdk:"system_id"`
	Hostname   types.String `tfsdk:"hostname"`
	Addresses  []string     `tfsdk:"addresses"`
	Registered types.Bool   `tfsdk:"registered"`
	Ready      types.Bool   `tfsdk:"ready"`
}

type selectorModel struct {
	Any          types.Bool   `tfsdk:"any"`
	SystemID     types.String `tfsdk:"system_id"`
	Hostname     types.String `tfsdk:"hostname"`
	MAC          types.String `tfsdk:"mac"`
	Tags         []string     `tfsdk:"tags"`
	Zone         types.String `tfsdk:"zone"`
	Pool         types.String `tfsdk:"pool"`
	MinCores     types.Int32  `tfsdk:"min_cores"`
	MinMemoryMiB types.Int32  `tfsdk:"min_memory_mib"`
}

func (nodeResource) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	identity := []planmodifier.String{stringplanmodifier.RequiresReplace()}
	text, number := schema.StringAttribute{Optional: true}, schema.Int32Attribute{Optional: true}
	resp.Schema = schema.Schema{
		Version:     1,
		Description: "A MAAS machine that is deployed and joined to a custom cluster in Rancher.",
		Attributes: map[string]schema.Attribute{
			"cluster": schema.StringAttribute{Required: true, PlanModifiers: identity, Description: "The cluster's name in Rancher."},
			"name":    schema.StringAttribute{Required: true, PlanModifiers: identity, Description: "The Kubernetes node's name."},
			"machine": schema.SingleNestedAttribute{
				Required: true, Description: "Picks a free machine, which must meet all that is set.",
				Attributes: map[string]schema.Attribute{
					"any": schema.BoolAttribute{Optional: true}, "tags": schema.SetAttribute{Optional: true, ElementType: types.StringType},
					"system_id": text, "hostname": text, "mac": text, "zone": text, "pool": text, "min_cores": number, "min_memory_mib": number,
				},
			},
			"roles":           schema.SetAttribute{Required: true, ElementType: types.StringType, Description: "Of etcd, controlplane and worker."},
			"series":          schema.StringAttribute{Optional: true, Description: `Such as "noble". The default is MAAS's.`},
			"user_data":       schema.StringAttribute{Optional: true, Sensitive: true, Description: "Runs before the join script."},
			"labels":          schema.MapAttribute{Optional: true, ElementType: types.StringType},
			"taints":          schema.SetAttribute{Optional: true, ElementType: types.StringType, Description: `Such as "gpu=true:NoSchedule".`},
			"wait_for":        schema.StringAttribute{Optional: true, Description: `"registered", the default, or "ready".`},
			"skip_drain":      schema.BoolAttribute{Optional: true, Description: "Destroy the node without evicting its pods."},
			"allow_last_etcd": schema.BoolAttribute{Optional: true, Description: "Destroy the node even if the cluster's data goes with it."},
			"timeouts":        timeouts.Attributes(ctx, timeouts.Opts{Create: true, Update: true, Delete: true}),

			"id":         schema.StringAttribute{Computed: true, Description: `"cluster/name", which import takes.`},
			"system_id":  schema.StringAttribute{Computed: true},
			"hostname":   schema.StringAttribute{Computed: true},
			"addresses":  schema.ListAttribute{Computed: true, ElementType: types.StringType},
			"registered": schema.BoolAttribute{Computed: true},
			"ready":      schema.BoolAttribute{Computed: true},
		},
	}
}

func (m *selectorModel) selector() maas.Selector {
	if m == nil {
		return maas.Selector{}
	}
	return maas.Selector{
		Any: m.Any.ValueBool(), SystemID: m.SystemID.ValueString(), Hostname: m.Hostname.ValueString(), MAC: m.MAC.ValueString(),
		Tags: m.Tags, Zone: m.Zone.ValueString(), Pool: m.Pool.ValueString(),
		MinCores: int(m.MinCores.ValueInt32()), MinMemoryMiB: int(m.MinMemoryMiB.ValueInt32()),
	}
}

// node returns the request. With the zero selector it serves all but a deploy,
// and finds the host by its mark, whatever has changed in MAAS.
func (m nodeModel) node(client *maas.Client, selector maas.Selector) (workflow.RKE2Node, error) {
	node := workflow.RKE2Node{
		Cluster: m.Cluster.ValueString(), Name: m.Name.ValueString(), Labels: m.Labels,
		Host: workflow.MAASMachine{Client: client, Select: selector, Series: m.Series.ValueString()},
	}
	var errs [4]error
	node.Roles, errs[0] = m.roles()
	node.Taints, errs[1] = m.taints()
	node.UserData, errs[2] = m.userData()
	node.WaitFor, errs[3] = m.goal()
	return node, errors.Join(errs[:]...)
}

func (m nodeModel) roles() (roles rancher.Roles, err error) {
	err = roles.UnmarshalText([]byte(strings.Join(m.Roles, ",")))
	return roles, err
}

func (m nodeModel) taints() (taints []rancher.Taint, err error) {
	for _, text := range m.Taints {
		taint, parseErr := rancher.ParseTaint(text)
		taints, err = append(taints, taint), errors.Join(err, parseErr)
	}
	return taints, err
}

func (m nodeModel) userData() (cloudinit.UserData, error) {
	if m.UserData.ValueString() == "" {
		return cloudinit.UserData{}, nil
	}
	return cloudinit.Parse([]byte(m.UserData.ValueString()))
}

// goal is registration by default. No node is Ready until the cluster has every
// role, so ten workers that waited for that would hold all of Terraform's slots.
func (m nodeModel) goal() (workflow.NodeGoal, error) {
	switch cmp.Or(m.WaitFor.ValueString(), "registered") {
	case "registered":
		return workflow.NodeRegistered, nil
	case "ready":
		return workflow.NodeReady, nil
	}
	return "", fmt.Errorf(`wait_for is %s; use "registered" or "ready"`, m.WaitFor)
}

// setComputed stores what a call found or left.
func (m *nodeModel) setComputed(result workflow.RKE2NodeResult) {
	m.ID, m.SystemID, m.Hostname = types.StringValue(result.ID), types.StringNull(), types.StringNull()
	if result.Host.Health != workflow.Gone && result.Host.ID != "" {
		m.SystemID, m.Hostname = types.StringValue(result.Host.ID), types.StringValue(result.Host.Name)
	}
	m.Addresses = texts(result.Host.Addresses)
	m.Registered, m.Ready = types.BoolValue(result.Machine.Name != ""), types.BoolValue(result.Machine.Ready)
}

// setDrifted stores what differs on the node, and keeps the user's spelling of the rest.
func (m *nodeModel) setDrifted(want workflow.RKE2Node, result workflow.RKE2NodeResult) {
	if roles := result.Machine.Roles; roles != 0 && roles != want.Roles {
		m.Roles = strings.Split(roles.String(), ",")
	}
	if result.Labels == nil {
		return // the node cannot be read at present
	}
	if !maps.Equal(result.Labels, want.Labels) {
		m.Labels = result.Labels
	}
	if have := slices.Sorted(slices.Values(texts(result.Taints))); !slices.Equal(have, slices.Sorted(slices.Values(texts(want.Taints)))) {
		m.Taints = have
	}
}

func texts[T fmt.Stringer](values []T) []string {
	all := make([]string, len(values))
	for i, value := range values {
		all[i] = value.String()
	}
	return all
}
