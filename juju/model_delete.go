package juju

import (
	"context"
	"errors"
	"time"

	"github.com/rackwright/rackwright"
)

// DeleteModelOptions tunes [ModelService.Delete].
type DeleteModelOptions struct {
	// A model that has persistent storage is destroyed only if one of these says
	// what becomes of it. Juju 4.0 cannot release storage before 4.0.15, so there
	// a model with any storage needs DestroyStorage.
	DestroyStorage bool
	ReleaseStorage bool
	// Force ignores errors, waiting at most MaxWait for each step.
	Force   bool
	MaxWait time.Duration
}

// Delete starts to destroy a model with all that is in it, and gives its
// machines back to the cloud, also those that were removed from it with
// KeepInstance. [ModelService.WaitGone] waits for the end.
func (s *ModelService) Delete(ctx context.Context, model string, options DeleteModelOptions) error {
	op := "destroy model " + model
	if options.DestroyStorage && options.ReleaseStorage {
		return invalidf(op, "set only one of DestroyStorage and ReleaseStorage")
	}
	if err := check(op, checkMaxWait(options.Force, options.MaxWait)); err != nil {
		return err
	}
	found, err := s.Get(ctx, model)
	if err != nil {
		return err
	}
	if found.IsController {
		return invalidf(op, "this is the controller's own model")
	}
	if err := s.guardStorage(ctx, op, found, options); err != nil {
		return err
	}
	params := struct {
		Tag            string        `json:"model-tag"`
		DestroyStorage *bool         `json:"destroy-storage,omitempty"`
		Force          bool          `json:"force,omitempty"`
		MaxWait        time.Duration `json:"max-wait,omitempty"`
	}{Tag: "model-" + found.UUID, Force: options.Force, MaxWait: options.MaxWait}
	if options.DestroyStorage || options.ReleaseStorage {
		params.DestroyStorage = &options.DestroyStorage
	}
	return execOne(ctx, s.api, call{op: op, facade: "ModelManager", method: "DestroyModels", effect: named, params: under("models", params)})
}

// guardStorage stands in for the check that Juju 4.0 lacks before 4.0.15, where
// a model is destroyed whatever was said of its storage.
func (s *ModelService) guardStorage(ctx context.Context, op string, model Model, options DeleteModelOptions) error {
	if options.DestroyStorage || model.Life != LifeAlive {
		return nil
	}
	controller, err := s.api.login(ctx, op)
	if err != nil {
		return err
	}
	version := controller.Version
	if !controller.juju4 || version == "" {
		version = model.Version // JAAS reports its oldest controller's, and a caller's connection maybe none
	}
	if !is40Before(version, 15) {
		return nil
	}
	const why = "Juju 4.0 cannot keep a model's storage before 4.0.15"
	if s.dialer == nil {
		return errorf(rackwright.ErrUnsupported, op, "%s, and this connection cannot see whether there is any; set DestroyStorage", why)
	}
	client, err := s.Open(ctx, model.UUID)
	if err != nil {
		return err
	}
	// Their "persistent" flags cannot be trusted in these releases either.
	held, err := fetch[struct {
		Storage []struct{} `json:"storage"`
	}](ctx, client.api, call{op: op, facade: "Client", method: "FullStatus", slow: true, params: struct {
		Patterns []string `json:"patterns"`
		Storage  bool     `json:"include-storage"`
	}{[]string{}, true}})
	switch {
	case errors.Is(err, rackwright.ErrNotFound): // some volume, not the model
		return errorf(rackwright.ErrUnavailable, op, "cannot list its storage (%v); set DestroyStorage to go ahead", err)
	case err != nil || len(held.Storage) == 0:
		return err
	case options.ReleaseStorage:
		return errorf(rackwright.ErrUnsupported, op, "%s; upgrade the controller, or set DestroyStorage", why)
	}
	return errorf(rackwright.ErrConflict, op, "it has storage, and %s; upgrade the controller, or set DestroyStorage", why)
}
