package main

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/workflow"
)

const bridgeTimeout = 10 * time.Minute

type bridgeResource struct{ *rackwrightProvider }

var (
	_ resource.ResourceWithImportState = bridgeResource{}
	_ resource.ResourceWithModifyPlan  = bridgeResource{}
)

func (bridgeResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_cluster_bridge"
}

// request returns the first two arguments of every bridge workflow.
func (r bridgeResource) request(m bridgeModel, diags *diag.Diagnostics) (*incus.Client, workflow.ClusterBridge) {
	bridge, err := m.bridge()
	failed(diags, "Invalid bridge", err)
	return r.incus.get(diags), bridge
}

func (r bridgeResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var before, m bridgeModel
	diags := &resp.Diagnostics
	unknown := decode(ctx, req.Config, &m, diags)
	if len(unknown) == 0 && r.incus != nil && !diags.HasError() {
		if _, bridge := r.request(m, diags); !diags.HasError() {
			failed(diags, "Invalid bridge", bridge.Validate())
		}
	}
	if req.State.Raw.IsNull() || diags.HasError() {
		return
	}
	diags.Append(req.State.Get(ctx, &before)...)
	set := func(name string, value any) { diags.Append(resp.Plan.SetAttribute(ctx, path.Root(name), value)...) }
	set("id", before.ID)
	// Planning health turns an unfinished or unadopted bridge into an update.
	set("health", string(workflow.Healthy))
	if len(unknown) == 0 && m.keepsAddressOf(before) {
		set("ipv4_address", before.IPv4Address)
	} else {
		set("ipv4_address", types.StringUnknown())
	}
}

func (r bridgeResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m bridgeModel
	diags := &resp.Diagnostics
	decode(ctx, req.Plan, &m, diags)
	ctx, cancel := withTimeout(ctx, m.Timeouts.Create, bridgeTimeout, diags)
	defer cancel()
	client, bridge := r.request(m, diags)
	if diags.HasError() {
		return
	}
	existing, err := workflow.ReadClusterBridge(ctx, client, bridge)
	if failed(diags, "Cannot create the bridge", refuseExisting(existing.ID, existing.Health, err)) {
		return
	}
	result, err := workflow.CreateClusterBridge(ctx, client, bridge, workflow.Options{Progress: progress(ctx, diags)})
	if err == nil || leftSomething(err) {
		m.setComputed(result)
		diags.Append(resp.State.Set(ctx, m)...)
	}
	failed(diags, "Cannot create the bridge", err)
}

func (r bridgeResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m bridgeModel
	diags := &resp.Diagnostics
	diags.Append(req.State.Get(ctx, &m)...)
	client, bridge := r.request(m, diags)
	if diags.HasError() {
		return
	}
	if m.Health.IsNull() { // an import has only the ID
		bridge, _ = workflow.ParseClusterBridgeID(m.ID.ValueString()) // the read checks it again
	}
	result, err := workflow.ReadClusterBridge(ctx, client, bridge)
	if failed(diags, "Cannot read the bridge", err) {
		return
	}
	if result.Health == workflow.Gone {
		resp.State.RemoveResource(ctx)
		return
	}
	m.setComputed(result)
	m.setObserved(result.Observed)
	diags.Append(resp.State.Set(ctx, m)...)
}

func (r bridgeResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m bridgeModel
	diags := &resp.Diagnostics
	decode(ctx, req.Plan, &m, diags)
	ctx, cancel := withTimeout(ctx, m.Timeouts.Update, bridgeTimeout, diags)
	defer cancel()
	client, bridge := r.request(m, diags)
	if diags.HasError() {
		return
	}
	result, err := workflow.CreateClusterBridge(ctx, client, bridge, workflow.Options{
		Update: true, Adopt: m.Adopt.ValueBool(), Progress: progress(ctx, diags),
	})
	if !failed(diags, "Cannot update the bridge", err) {
		m.setComputed(result)
		diags.Append(resp.State.Set(ctx, m)...)
	}
}

func (r bridgeResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m bridgeModel
	diags := &resp.Diagnostics
	diags.Append(req.State.Get(ctx, &m)...)
	ctx, cancel := withTimeout(ctx, m.Timeouts.Delete, bridgeTimeout, diags)
	defer cancel()
	client, bridge := r.request(m, diags)
	if diags.HasError() {
		return
	}
	// A Pending bridge cannot carry a mark, but the state says that it is ours.
	_, err := workflow.DeleteClusterBridge(ctx, client, bridge, workflow.Options{DeletePending: true, Progress: progress(ctx, diags)})
	failed(diags, "Cannot destroy the bridge", err)
}

func (bridgeResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	bridge, err := workflow.ParseClusterBridgeID(req.ID)
	if !failed(&resp.Diagnostics, "Invalid import ID", err) {
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("id"), bridge.ID())...)
	}
}
