package workflow

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/juju"
)

func (c *jujuCloud) checkRemove(ctx context.Context, run *Run) error {
	if err := c.inspectOurs(ctx); err != nil {
		return err
	}
	c.noteOurs(run)
	if c.foreignModel {
		run.Warn(fmt.Sprintf("model %s is kept, since this workflow did not make it", c.Model))
	}
	if c.model == nil || c.model.Life != juju.LifeAlive {
		return nil
	}
	if c.model.Cloud != c.Name {
		return errorf(rackwright.ErrConflict, "model %s is on cloud %s, not %s; remove it as %s/%s", c.Model, c.model.Cloud, c.Name, c.model.Cloud, c.Model)
	}
	if c.DestroyContents {
		return nil
	}
	model, err := c.client.Models.Open(ctx, c.model.UUID)
	if err != nil {
		return err
	}
	status, err := model.Status(ctx)
	if err == nil && len(status.Applications)+len(status.Machines) > 0 {
		err = errorf(rackwright.ErrConflict, "model %s holds %d applications and %d machines, which this workflow did not make; "+
			"remove them first, or set MAASCloud.DestroyContents", c.Model, len(status.Applications), len(status.Machines))
	}
	return err
}

// jujuDelete is a write that succeeds if the thing is already gone.
func jujuDelete(ctx context.Context, run *Run, step string, remove func(context.Context) error) error {
	return run.Write(ctx, step, func(ctx context.Context) error {
		if err := remove(ctx); !errors.Is(err, rackwright.ErrNotFound) {
			return err
		}
		return nil
	})
}

func (c *jujuCloud) remove(ctx context.Context, run *Run) error {
	if c.model != nil && c.model.Life == juju.LifeAlive {
		if err := jujuDelete(ctx, run, "destroy model "+c.Model, func(ctx context.Context) error {
			return c.client.Models.Delete(ctx, c.model.UUID, juju.DeleteModelOptions{DestroyStorage: c.DestroyContents})
		}); err != nil {
			return err
		}
	}
	if c.model != nil {
		if err := c.waitModelGone(ctx, run); err != nil {
			return err
		}
	}
	if err := c.removeCredential(ctx, run); err != nil {
		return err
	}
	if !c.cloudIsOursAlone() {
		if c.cloudIsOurs() {
			run.Warn(fmt.Sprintf("cloud %s is kept for %s", c.Name, strings.Join(c.sharers, ", ")))
		}
		return nil
	}
	return jujuDelete(ctx, run, "remove cloud "+c.Name, func(ctx context.Context) error { return c.client.Clouds.Delete(ctx, c.Name) })
}

func (c *jujuCloud) removeCredential(ctx context.Context, run *Run) error {
	if !c.credentialIsOurs() {
		return nil
	}
	for _, model := range c.credential.Models {
		if model != c.Model || c.foreignModel {
			run.Warn(fmt.Sprintf("credential %s is kept for model %s", c.credential.Name, model))
			return nil
		}
	}
	err := jujuDelete(ctx, run, "revoke credential "+c.credential.Name, func(ctx context.Context) error {
		return c.client.Credentials.Delete(ctx, c.Name, c.credential.Name)
	})
	if err == nil {
		run.Removed(c.credentialResource())
	}
	return err
}

func (c *jujuCloud) waitModelGone(ctx context.Context, run *Run) error {
	return run.Wait(ctx, "wait for model "+c.Model+" to be gone", func(ctx context.Context, progress func(string)) error {
		err := c.client.Models.WaitGone(ctx, c.model.UUID, juju.WaitOptions{Progress: progress})
		if err == nil {
			run.Removed(c.modelResource())
		}
		return err
	})
}
