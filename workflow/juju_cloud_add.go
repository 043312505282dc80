package workflow

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/juju"
)

func (c *jujuCloud) checkAdd(ctx context.Context, run *Run) error {
	if err := c.inspect(ctx, true); err != nil {
		return err
	}
	c.noteOurs(run)
	adopt := run.Options().Adopt
	var problems []error
	conflict := func(format string, args ...any) {
		problems = append(problems, errorf(rackwright.ErrConflict, format, args...))
	}
	if len(c.cloudDifferences()) > 0 && !c.cloudIsOurs() && !c.adoptsCloud(run) {
		conflict("cloud %s was not added by this workflow, so it is not changed; pick another name, or set Options.Adopt", c.Name)
	}
	if mark, _ := jujuSplitTags(c.tags()); c.model != nil && c.model.Life == juju.LifeAlive && !c.modelIsOurs() {
		if mark != "" {
			conflict("model %s carries another owner's mark, %q; pick another name", c.Model, mark)
		} else if !adopt {
			conflict("model %s exists and was not made by this workflow; pick another name, or set Options.Adopt", c.Model)
		}
	}
	if len(c.credentialDifferences()) > 0 && !c.credentialIsOurs() {
		conflict("model %s uses credential %s, which is not ours to change; update it with Credentials.Update", c.Model, c.credential.Name)
	}
	return errors.Join(append(problems, run.Accept(c.differences()))...)
}

func (c *jujuCloud) adoptsCloud(run *Run) bool {
	return run.Options().Adopt && c.cloud != nil && c.cloud.StorageEndpoint == ""
}

// jujuCreation is a write that makes a named thing.
type jujuCreation struct {
	step   string
	create func(context.Context) error
	// arrived reads back, and reports whether the thing exists as requested.
	arrived  func(context.Context) bool
	resource func() Resource
	undo     func(context.Context) error
}

// perform settles a lost reply, or a race with an earlier call's late write, by
// reading back. What it finds that way is not provably this call's. It reads back
// after a refusal too, since Juju can fail on a model that it has already stored.
func (j jujuCreation) perform(ctx context.Context, run *Run) error {
	return run.Write(ctx, j.step, func(ctx context.Context) error {
		err := j.create(ctx)
		if err == nil {
			run.Made(j.resource(), j.undo)
			return nil
		}
		if !j.arrived(ctx) {
			return err
		}
		run.Commit() // what it rests on must stay too
		run.Found(j.resource())
		if errors.Is(err, rackwright.ErrOutcomeUnknown) || errors.Is(err, rackwright.ErrConflict) {
			return nil
		}
		return err
	})
}

func (c *jujuCloud) cloudSpec() juju.CloudSpec {
	spec, region := juju.CloudSpec{Name: c.Name, Type: jujuMAASType, AuthTypes: []string{jujuMAASAuth}}, -1
	if c.cloud != nil {
		spec, region = c.cloud.CloudSpec, c.overridingRegion()
	}
	if region >= 0 {
		spec.Regions = slices.Clone(spec.Regions)
		spec.Regions[region].Endpoint = jujuMAASEndpoint(c.URL)
	}
	if region < 0 || len(spec.Regions) == 1 { // or else other regions may rest on it
		spec.Endpoint = jujuMAASEndpoint(c.URL)
	}
	if spec.StorageEndpoint = jujuCloudMark; c.CACert != "" {
		spec.CACerts = []string{c.CACert}
	}
	return spec
}

func (c *jujuCloud) ensureCloud(ctx context.Context, run *Run) error {
	if c.cloud == nil {
		return jujuCreation{
			step: "add cloud " + c.Name,
			create: func(ctx context.Context) error {
				_, err := c.client.Clouds.Create(ctx, c.cloudSpec(), juju.CreateCloudOptions{})
				return err
			},
			arrived: func(ctx context.Context) bool {
				return c.readCloud(ctx) == nil && c.cloudIsOurs() && len(c.cloudDifferences()) == 0
			},
			resource: c.cloudResource,
			undo:     c.undoCloud,
		}.perform(ctx, run)
	}
	step := "update cloud " + c.Name
	if c.adoptsCloud(run) {
		step = "adopt cloud " + c.Name
	} else if len(c.cloudDifferences()) == 0 {
		return nil
	}
	return run.Write(ctx, step, func(ctx context.Context) error {
		if err := c.client.Clouds.Update(ctx, c.cloudSpec()); err != nil {
			return err
		}
		run.Found(c.cloudResource())
		return nil
	})
}

// undoCloud looks again, since another model's call may have begun to use it.
func (c *jujuCloud) undoCloud(ctx context.Context) error {
	now := &jujuCloud{MAASCloud: c.MAASCloud, client: c.client}
	if err := now.inspectOurs(ctx); err != nil || now.cloud == nil {
		return err
	}
	if !now.cloudIsOursAlone() {
		return errorf(rackwright.ErrConflict, "cloud %s is in use by now", c.Name)
	}
	return c.client.Clouds.Delete(ctx, c.Name)
}

func (c *jujuCloud) ensureCredential(ctx context.Context, run *Run) error {
	spec := juju.CredentialSpec{
		Cloud: c.Name, Name: c.ownCredential(), AuthType: jujuMAASAuth, Attributes: map[string]rackwright.Secret{jujuKeyAttribute: c.key()},
	}
	if len(c.credentialDifferences()) > 0 {
		return run.Write(ctx, "update credential "+spec.Name, func(ctx context.Context) error { return c.client.Credentials.Update(ctx, spec) })
	}
	// An adopted model may use another user's credential, which cannot be read.
	if c.credential != nil || c.model != nil && c.model.Life == juju.LifeAlive {
		return nil
	}
	return jujuCreation{
		step: "add credential " + spec.Name,
		create: func(ctx context.Context) error {
			err := c.client.Credentials.Create(ctx, spec)
			if err == nil {
				c.credential = &juju.Credential{CredentialSpec: spec}
			}
			return err
		},
		arrived: func(ctx context.Context) bool {
			return c.readCredential(ctx) == nil && c.credential != nil && len(c.credentialDifferences()) == 0
		},
		resource: c.credentialResource,
		undo:     func(ctx context.Context) error { return c.client.Credentials.Delete(ctx, c.Name, spec.Name) },
	}.perform(ctx, run)
}

func (c *jujuCloud) modelConfig(existingTags string) map[string]string {
	config := map[string]string{}
	maps.Copy(config, c.ModelConfig)
	config[jujuResourceTags] = c.markedTags(existingTags)
	return config
}

func (c *jujuCloud) ensureModel(ctx context.Context, run *Run) error {
	if c.model != nil && c.model.Life == juju.LifeAlive {
		return c.updateModel(ctx, run)
	}
	if c.model != nil {
		if err := c.waitModelGone(ctx, run); err != nil {
			return err
		}
	}
	spec := juju.ModelSpec{Name: c.Model, Cloud: c.Name, Credential: c.ownCredential(), Config: c.modelConfig(""), SecretConfig: c.SecretModelConfig}
	return jujuCreation{
		step: "create model " + c.Model,
		create: func(ctx context.Context) error {
			model, err := c.client.Models.Create(ctx, spec)
			if err == nil {
				c.model = &model
			}
			return err
		},
		arrived: func(ctx context.Context) bool {
			return c.readModel(ctx) == nil && c.modelIsOurs() && len(c.modelDifferences()) == 0
		},
		resource: c.modelResource, // the last step, so never undone
	}.perform(ctx, run)
}

func (c *jujuCloud) updateModel(ctx context.Context, run *Run) error {
	step := "update model " + c.Model
	if !c.modelIsOurs() {
		step = "adopt model " + c.Model
	} else if len(c.modelDifferences()) == 0 {
		return nil
	}
	return run.Write(ctx, step, func(ctx context.Context) error {
		model, err := c.client.Models.Open(ctx, c.model.UUID)
		if err != nil {
			return err
		}
		return model.UpdateConfig(ctx, juju.ConfigChange{Set: c.modelConfig(c.tags()), SetSecret: c.SecretModelConfig})
	})
}
