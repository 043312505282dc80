package juju

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// ModelSpec describes a new model.
type ModelSpec struct {
	Name string
	// Owner defaults to the logged-in user.
	Owner string
	// Cloud defaults to the controller's own, and Region to the cloud's only one.
	Cloud  string
	Region string
	// Credential names one of the owner's credentials for Cloud.
	Credential string
	// Config and SecretConfig are as Set and SetSecret in [ConfigChange].
	Config       map[string]string
	SecretConfig map[string]rackwright.Secret
}

// Validate reports all that is wrong with the spec. It does no I/O.
func (s ModelSpec) Validate() error {
	var problems input.Problems
	problems.Add("Name", checkModel(s.Name))
	problems.Add("Owner", ifSet(s.Owner, checkUser))
	problems.Add("Cloud", ifSet(s.Cloud, checkCloud))
	problems.Add("Credential", ifSet(s.Credential, checkCredential))
	if s.Credential != "" && s.Cloud == "" {
		problems.Addf("Cloud", "is needed with Credential")
	}
	problems.Add("Config", ConfigChange{Set: s.Config, SetSecret: s.SecretConfig}.Validate())
	return problems.Err(system, "create model "+s.Name)
}

// qualifierVersion is the ModelManager version that replaced owner tags.
const qualifierVersion = 11

// Create makes a model. If the owner has one of that name, it is a conflict.
func (s *ModelService) Create(ctx context.Context, spec ModelSpec) (Model, error) {
	if err := spec.Validate(); err != nil {
		return Model{}, err
	}
	model, err := s.create(ctx, spec, localName)
	if errors.Is(err, rackwright.ErrInvalid) && strings.Contains(err.Error(), "qualifier") {
		return s.create(ctx, spec, func(owner string) string { return earlyQualifier(strings.ToLower(localName(owner))) })
	}
	return model, err
}

func (s *ModelService) create(ctx context.Context, spec ModelSpec, qualifier func(owner string) string) (Model, error) {
	config, secrets := ConfigChange{Set: spec.Config, SetSecret: spec.SecretConfig}.values()
	c := call{op: "create model " + spec.Name, facade: "ModelManager", method: "CreateModel", effect: named, slow: true, secrets: secrets}
	c.params = paramsFunc(func(p peer, version int) any {
		params := struct {
			Name       string            `json:"name"`
			OwnerTag   string            `json:"owner-tag,omitempty"`
			Qualifier  string            `json:"qualifier,omitempty"`
			CloudTag   string            `json:"cloud-tag,omitempty"`
			Region     string            `json:"region,omitempty"`
			Credential string            `json:"credential,omitempty"`
			Config     map[string]string `json:"config,omitempty"`
		}{Name: spec.Name, Region: spec.Region, Config: config}
		owner := cmp.Or(spec.Owner, p.User)
		if version >= qualifierVersion {
			params.Qualifier = qualifier(owner)
		} else {
			params.OwnerTag = userTag(owner)
		}
		if spec.Cloud != "" {
			params.CloudTag = "cloud-" + spec.Cloud
		}
		if spec.Credential != "" {
			params.Credential = credentialTag(spec.Cloud, owner, spec.Credential)
		}
		return params
	})
	created, err := fetch[createdModel](ctx, s.api, c)
	if err != nil {
		return Model{}, err
	}
	return wireModel(created).model(), nil
}

type createdModel wireModel

func (m createdModel) failure() error {
	if m.UUID == "" {
		return unreadable("the reply names no model")
	}
	return nil
}
