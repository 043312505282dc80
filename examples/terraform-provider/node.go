package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/workflow"
)

// nodeTimeout allows for slow firmware and a slow drain.
const nodeTimeout = time.Hour

type nodeResource struct{ *rackwrightProvider }

var (
	_ resource.ResourceWithImportState = nodeResource{}
	_ resource.ResourceWithModifyPlan  = nodeResource{}
)

func (nodeResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_rke2_node"
}

// request returns the first two arguments of every node workflow.
func (r nodeResource) request(m nodeModel, selector maas.Selector, diags *diag.Diagnostics) (*rancher.Client, workflow.RKE2Node) {
	node, err := m.node(r.maas.get(diags), selector)
	failed(diags, "Invalid node", err)
	return r.rancher.get(diags), node
}

func (r nodeResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m nodeModel
	diags := &resp.Diagnostics
	decode(ctx, req.Plan, &m, diags)
	ctx, cancel := withTimeout(ctx, m.Timeouts.Create, nodeTimeout, diags)
	defer cancel()
	client, node := r.request(m, m.Machine.selector(), diags)
	if diags.HasError() {
		return
	}
	existing, err := workflow.ReadRKE2Node(ctx, client, node)
	if failed(diags, "Cannot create the node", refuseExisting(existing.ID, existing.Health, err)) {
		return
	}
	result, err := workflow.DeployRKE2Node(ctx, client, node, workflow.Options{Progress: progress(ctx, diags)})
	if leftSomething(err) {
		err = fmt.Errorf("%w\n\nThe node is saved as tainted, so the next apply releases its machine and starts again. "+
			"To carry on from here instead, untaint it first", err)
	}
	if err == nil || leftSomething(err) {
		m.setComputed(result)
		diags.Append(resp.State.Set(ctx, m)...)
	}
	failed(diags, "Cannot create the node", err)
}

func (r nodeResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m nodeModel
	diags := &resp.Diagnostics
	diags.Append(req.State.Get(ctx, &m)...)
	client, node := r.request(m, maas.Selector{}, diags)
	if diags.HasError() {
		return
	}
	result, err := workflow.ReadRKE2Node(ctx, client, node)
	if failed(diags, "Cannot read the node", err) {
		return
	}
	if result.Health == workflow.Gone {
		resp.State.RemoveResource(ctx)
		return
	}
	if failure := result.Machine.Failure; failure != "" && !result.Machine.Ready {
		diags.AddWarning("The installation failed on node "+result.ID, failure)
	}
	m.setComputed(result)
	m.setDrifted(node, result)
	diags.Append(resp.State.Set(ctx, m)...)
}

func (r nodeResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var before, m nodeModel
	diags := &resp.Diagnostics
	diags.Append(req.State.Get(ctx, &before)...)
	decode(ctx, req.Plan, &m, diags)
	ctx, cancel := withTimeout(ctx, m.Timeouts.Update, nodeTimeout, diags)
	defer cancel()
	var selector maas.Selector
	if before.unfinished() {
		selector.SystemID = before.SystemID.ValueString() // whatever its tags are by now
	}
	client, node := r.request(m, selector, diags)
	if diags.HasError() {
		return
	}
	var err error
	switch options := (workflow.Options{Update: true, Progress: progress(ctx, diags)}); {
	case before.unfinished():
		var result workflow.RKE2NodeResult
		result, err = workflow.DeployRKE2Node(ctx, client, node, options)
		m.setComputed(result)
	case !maps.Equal(m.Labels, before.Labels) || !slices.Equal(m.Taints, before.Taints):
		_, err = workflow.UpdateRKE2Node(ctx, client, node, options)
	}
	if !failed(diags, "Cannot update the node", err) {
		diags.Append(resp.State.Set(ctx, m)...)
	}
}

func (r nodeResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m nodeModel
	diags := &resp.Diagnostics
	diags.Append(req.State.Get(ctx, &m)...)
	ctx, cancel := withTimeout(ctx, m.Timeouts.Delete, nodeTimeout, diags)
	defer cancel()
	client, node := r.request(m, maas.Selector{}, diags)
	if diags.HasError() {
		return
	}
	_, err := workflow.RemoveRKE2Node(ctx, client, node, workflow.Options{
		SkipDrain: m.SkipDrain.ValueBool(), AllowLastEtcd: m.AllowLastEtcd.ValueBool(), Progress: progress(ctx, diags),
	})
	failed(diags, "Cannot destroy the node", err)
}

func (r nodeResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	diags := &resp.Diagnostics
	client := r.maas.get(diags)
	if diags.HasError() {
		return
	}
	node, err := workflow.ParseRKE2NodeID(req.ID, workflow.MAASMachine{Client: client})
	if failed(diags, "Invalid import ID", err) {
		return
	}
	diags.Append(resp.State.SetAttribute(ctx, path.Root("cluster"), node.Cluster)...)
	diags.Append(resp.State.SetAttribute(ctx, path.Root("name"), node.Name)...)
}
