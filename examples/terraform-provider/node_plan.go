package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/rackwright/rackwright/maas"
	"github.com/rackwright/rackwright/workflow"
)

// ModifyPlan decides when a node is replaced, which wipes its machine. Only a
// lost host or an edit of the configuration leads there, never an edit in MAAS.
func (r nodeResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var before, m nodeModel
	diags := &resp.Diagnostics
	unknown := decode(ctx, req.Config, &m, diags)
	if len(unknown) == 0 && r.maas != nil && r.rancher != nil && !diags.HasError() {
		if _, node := r.request(m, m.Machine.selector(), diags); !diags.HasError() {
			failed(diags, "Invalid node", node.Validate())
		}
	}
	if req.State.Raw.IsNull() || diags.HasError() {
		return
	}
	if diags.Append(req.State.Get(ctx, &before)...); diags.HasError() || !m.Cluster.Equal(before.Cluster) || !m.Name.Equal(before.Name) {
		return
	}
	set := func(name string, value any) { diags.Append(resp.Plan.SetAttribute(ctx, path.Root(name), value)...) }
	for _, name := range r.replacedBy(ctx, before, m, unknown, diags) {
		resp.RequiresReplace.Append(path.Root(name))
	}
	if len(resp.RequiresReplace) > 0 {
		set("system_id", types.StringUnknown()) // Terraform replaces only for an attribute that changes
		return
	}
	// What depends on these must not change because a label does.
	set("id", before.ID)
	set("system_id", before.SystemID)
	if !before.unfinished() {
		set("hostname", before.Hostname)
		set("addresses", before.Addresses)
		set("registered", before.Registered)
		set("ready", before.Ready)
		return
	}
	diags.AddWarning("Node "+before.ID.ValueString()+" is not in Rancher",
		"The apply carries on with its deployment. A node that was deleted in Rancher never joins again: reinstall that with -replace.")
	set("hostname", types.StringUnknown())
	set("addresses", types.ListUnknown(types.StringType))
	set("registered", types.BoolUnknown())
	set("ready", types.BoolUnknown())
}

// unfinished reports a node that holds a machine and has yet to register.
func (m nodeModel) unfinished() bool { return !m.Registered.ValueBool() }

// imported reports a node whose state has yet to learn the configuration.
func (m nodeModel) imported() bool { return m.Machine == nil }

// replacedBy names the attributes for which the node must be replaced.
func (r nodeResource) replacedBy(ctx context.Context, before, m nodeModel, unknown map[string]bool, diags *diag.Diagnostics) (names []string) {
	if before.SystemID.IsNull() {
		return []string{"system_id"}
	}
	for _, name := range []string{"machine", "roles", "series", "user_data"} {
		if unknown[name] && !before.imported() {
			names = append(names, name)
			diags.AddAttributeWarning(path.Root(name), "Node "+before.ID.ValueString()+" may be reinstalled needlessly",
				"This value is not known until apply, so it counts as changed. Apply what it depends on first, with -target, to find out.")
		}
	}
	if len(names) > 0 {
		return names
	}
	if r.needsOtherMachine(ctx, before, m, diags) {
		names = append(names, "machine")
	}
	return append(names, r.changedSinceBoot(ctx, before, m, diags)...)
}

// needsOtherMachine reports an edit of the selector, unless that only follows a
// change in MAAS. It warns of a change in MAAS that nothing has followed.
func (r nodeResource) needsOtherMachine(ctx context.Context, before, m nodeModel, diags *diag.Diagnostics) bool {
	client := r.maas.get(diags)
	if diags.HasError() {
		return false
	}
	machine, err := client.Machines.Get(ctx, before.SystemID.ValueString())
	if failed(diags, "Cannot read the node's machine", err) {
		return false
	}
	old, selector := before.Machine.selector(), m.Machine.selector()
	mismatches := selector.Compare(machine)
	if !before.imported() && old.String() != selector.String() {
		follows := len(mismatches) == 0 && len(old.Compare(machine)) > 0
		return !follows
	}
	if len(mismatches) > 0 {
		diags.AddAttributeWarning(path.Root("machine"), "The machine of node "+before.ID.ValueString()+" does not meet its selector",
			fmt.Sprintf("%s (%s): %s. It stays as it is. Edit the selector to match it, or move the node with -replace.",
				machine.Hostname, machine.SystemID, strings.Join(texts(mismatches), "; ")))
	}
	return false
}

// changedSinceBoot names the edited attributes that take effect only at a boot.
func (r nodeResource) changedSinceBoot(ctx context.Context, before, m nodeModel, diags *diag.Diagnostics) (names []string) {
	_, old := r.request(before, maas.Selector{}, diags)
	client, node := r.request(m, maas.Selector{}, diags)
	imported := before.imported()
	if old.Roles != 0 && node.Roles != 0 && old.Roles != node.Roles {
		names = append(names, "roles")
	}
	if !imported && !old.UserData.Equal(node.UserData) {
		names = append(names, "user_data")
	}
	if diags.HasError() || !imported && m.Series.Equal(before.Series) {
		return names
	}
	// The state cannot tell what an imported node booted with, nor which series
	// was the default. The machine can.
	result, err := workflow.ReadRKE2Node(ctx, client, node)
	failed(diags, "Cannot read the node", err)
	for _, difference := range result.Differences {
		switch {
		case difference.Field == "Series":
			names = append(names, "series")
		case difference.Field == "UserData" && imported && !m.UserData.IsNull():
			names = append(names, "user_data")
		}
	}
	return names
}
