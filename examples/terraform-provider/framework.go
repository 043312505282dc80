package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/rackwright/rackwright/workflow"
)

// connection gives a server's client. It is nil while the server's settings
// depend on something that is yet to be applied.
type connection[Client any] func() (*Client, error)

// connect checks settings that were given at once, and those of the environment
// when a resource first needs them.
func connect[Client any](name string, given bool, unknown map[string]bool, diags *diag.Diagnostics, build func() (*Client, error)) connection[Client] {
	if unknown[name] {
		return nil
	}
	once := sync.OnceValues(build)
	if !given {
		return once
	}
	if _, err := once(); err != nil {
		// With an attribute path, Terraform would quote the line, and any key written on it.
		diags.AddError("Invalid "+name+" settings", err.Error())
	}
	return once
}

func (c connection[Client]) get(diags *diag.Diagnostics) *Client {
	if c == nil {
		diags.AddError("The provider's settings are not known yet", "Apply what they depend on first, with -target.")
		return nil
	}
	client, err := c()
	failed(diags, "The provider has no usable settings for this server", err)
	return client
}

// decode fills model, and returns the attributes that are not wholly known until
// apply. It reads those as null, so models can use plain slices, maps and structs.
func decode[Data tfsdk.Config | tfsdk.Plan](ctx context.Context, data Data, model any, diags *diag.Diagnostics) map[string]bool {
	config := tfsdk.Config(data)
	var attributes map[string]tftypes.Value
	if failed(diags, "Cannot read the configuration", config.Raw.As(&attributes)) {
		return nil
	}
	attributes = maps.Clone(attributes)
	unknown := map[string]bool{}
	for name, value := range attributes {
		if !value.IsFullyKnown() {
			unknown[name], attributes[name] = true, tftypes.NewValue(value.Type(), nil)
		}
	}
	config.Raw = tftypes.NewValue(config.Raw.Type(), attributes)
	diags.Append(config.Get(ctx, model)...)
	return unknown
}

// failed reports err, if there is one, and says whether anything has failed so far.
func failed(diags *diag.Diagnostics, summary string, err error) bool {
	if err != nil {
		diags.AddError(summary, err.Error())
	}
	return diags.HasError()
}

// progress sends a workflow's events to the log, and its warnings to the user.
func progress(ctx context.Context, diags *diag.Diagnostics) func(workflow.Event) {
	return func(event workflow.Event) {
		tflog.Info(ctx, event.String())
		if event.Kind == workflow.EventWarning {
			diags.AddWarning("Needs attention", event.Message)
		}
	}
}

// leftSomething reports whether a create must be saved although it failed.
func leftSomething(err error) bool {
	failure, ok := errors.AsType[*workflow.Error](err)
	return ok && failure.Partial()
}

// refuseExisting stops a create that would take over what another state, or a
// lost one, made. A workflow would converge on it, but a failure would then leave
// it tainted, and create_before_destroy would destroy it even after a success.
func refuseExisting(id string, health workflow.Health, err error) error {
	if err != nil || health == workflow.Gone {
		return err
	}
	return fmt.Errorf("%s already exists and is %s; import it with the ID %q, or choose another name", id, health, id)
}

// withTimeout bounds ctx by one of a resource's timeouts.
func withTimeout(ctx context.Context, get func(context.Context, time.Duration) (time.Duration, diag.Diagnostics),
	fallback time.Duration, diags *diag.Diagnostics,
) (context.Context, context.CancelFunc) {
	limit, problems := get(ctx, fallback)
	diags.Append(problems...)
	return context.WithTimeout(ctx, limit)
}
