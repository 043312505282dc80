package incus

import (
	"context"
	"errors"
	"maps"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rackwright/rackwright"
)

// Change is an update to a network, storage pool, project, profile or instance.
// All that it does not name stays as it is.
type Change struct {
	// Set and SetSecret give config keys new values.
	Set       map[string]string
	SetSecret map[string]rackwright.Secret
	// Unset removes config keys.
	Unset []string
	// Description replaces the description, unless it is nil.
	Description *string
	// SetDevices adds or replaces whole devices of a profile or an instance,
	// and RemoveDevices removes them.
	SetDevices    map[string]Device
	RemoveDevices []string
	// IfMatch is the ETag of an earlier Get. If the resource has changed since,
	// the update is a conflict. Without it, the change is applied on top of
	// whatever others have changed.
	IfMatch string
}

// Device is a device's settings, such as {"type": "nic", "network": "br0"}.
type Device map[string]string

// editable is a record as it is sent back, with the fields that we do not know.
type editable struct {
	fields      map[string]jsontext.Value
	Config      map[string]string `json:"config"`
	Description string            `json:"description"`
	Devices     map[string]Device `json:"devices"`
}

const updateAttempts = 8

// update reads a record, changes it and puts it back under its ETag. PATCH is
// not used: it erases descriptions, and cannot remove a key that is invalid.
func (c *Client) update(ctx context.Context, op string, change Change, segments ...string) (err error) {
	for range updateAttempts {
		err = c.updateOnce(ctx, op, change, segments)
		detail, _ := errors.AsType[*rackwright.Error](err)
		if detail == nil || detail.StatusCode != http.StatusPreconditionFailed || change.IfMatch != "" {
			break
		}
	}
	return err
}

func (c *Client) updateOnce(ctx context.Context, op string, change Change, segments []string) error {
	read := c.request(http.MethodGet, op, segments...)
	current, err := c.send(ctx, read, nil)
	if err != nil {
		return err
	}
	var record editable
	if err := errors.Join(c.decode(read, current.Metadata, &record), c.decode(read, current.Metadata, &record.fields)); err != nil {
		return err
	}
	if change.IfMatch != "" && change.IfMatch != current.etag {
		return newError(rackwright.ErrConflict, op, "it has changed since it was read; read it again")
	}
	if _, has := record.fields["devices"]; !has && len(change.SetDevices)+len(change.RemoveDevices) > 0 {
		return invalid(op, "only profiles and instances have devices")
	}
	if !record.apply(change) {
		return nil
	}
	put := c.request(http.MethodPut, op, segments...)
	put.Header.Set("If-Match", current.etag)
	put.Timeout = slowWrite
	_, put.Secrets = wireConfig(record.Config, change.SetSecret)
	if err := record.encode(); err != nil {
		return invalid(op, "a name or value is not valid UTF-8 text")
	}
	reply, err := c.send(ctx, put, record.fields)
	if err == nil && reply.Type == "async" {
		_, err = c.follow(ctx, put, reply, WaitOptions{})
	}
	return err
}

// apply reports whether the change made a difference.
func (e *editable) apply(change Change) bool {
	before := *e
	set, _ := wireConfig(change.Set, change.SetSecret)
	e.Config = edited(e.Config, set, change.Unset)
	e.Devices = edited(e.Devices, change.SetDevices, change.RemoveDevices)
	if change.Description != nil {
		e.Description = *change.Description
	}
	return e.Description != before.Description || !maps.Equal(e.Config, before.Config) ||
		!maps.EqualFunc(e.Devices, before.Devices, maps.Equal)
}

func edited[V any](original, set map[string]V, remove []string) map[string]V {
	result := map[string]V{}
	maps.Copy(result, original)
	for _, key := range remove {
		delete(result, key)
	}
	maps.Copy(result, set)
	return result
}

func (e *editable) encode() error {
	var errs [3]error
	e.fields["config"], errs[0] = json.Marshal(e.Config)
	e.fields["description"], errs[1] = json.Marshal(e.Description)
	if _, has := e.fields["devices"]; has {
		e.fields["devices"], errs[2] = json.Marshal(e.Devices)
	}
	return errors.Join(errs[:]...)
}
