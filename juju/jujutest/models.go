package jujutest

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

var modelName = regexp.MustCompile(`^[a-z0-9]+[a-z0-9-]*$`)

// Before 4.0.15, Juju 4 destroys a model whatever is said of its storage.
var ignoresStorageChoice = regexp.MustCompile(`^4\.0(-|\.(\d|1[0-4])\b)`)

// ownership is an owner tag up to ModelManager 10, and a qualifier from 11.
type ownership struct {
	OwnerTag  string `json:"owner-tag,omitempty"`
	Qualifier string `json:"qualifier,omitempty"`
}

type modelHead struct {
	Name string `json:"name"`
	UUID string `json:"uuid"`
	Type string `json:"type"`
	ownership
}

type sla struct {
	Level string `json:"level"`
	Owner string `json:"owner"`
}

type modelFacts struct {
	modelHead
	ControllerUUID string `json:"controller-uuid"`
	IsController   bool   `json:"is-controller"`
	Provider       string `json:"provider-type"`
	CloudTag       string `json:"cloud-tag"`
	Region         string `json:"cloud-region"`
	CredentialTag  string `json:"cloud-credential-tag,omitempty"`
	Life           string `json:"life"`
	Version        string `json:"agent-version"`
	SLA            *sla   `json:"sla,omitempty"`
	Status         struct {
		Status string     `json:"status"`
		Info   string     `json:"info"`
		Since  *time.Time `json:"since"`
	} `json:"status"`
}

type modelSummary struct {
	modelFacts
	Access         string     `json:"user-access"`
	LastConnection *time.Time `json:"last-connection"`
	Counts         []none     `json:"counts"`
}

type modelInfo struct {
	modelFacts
	Users          []none `json:"users"`
	Machines       []none `json:"machines"`
	SecretBackends []none `json:"secret-backends"`
}

func (c *call) facts(m *model) modelFacts {
	facts := modelFacts{
		modelHead: modelHead{Name: m.name, UUID: m.uuid, Type: m.kind()}, ControllerUUID: controllerUUID, IsController: m.isController,
		Provider: c.clouds[m.cloud].Type, CloudTag: "cloud-" + m.cloud, Region: m.region, CredentialTag: m.credential.tag(),
		Life: lifeOf(m.dying, "alive"), Version: c.config.Version,
	}
	facts.Status.Status = m.status()
	if c.version >= 11 {
		facts.Qualifier = m.owner
	} else {
		facts.OwnerTag, facts.SLA = "user-"+m.owner, &sla{Level: "unsupported"}
	}
	return facts
}

func (m *model) status() string {
	if m.dying {
		return "destroying"
	}
	return "available"
}

func (c *call) visibleModels(userTag string, all bool) (models []*model, _ *Error) {
	owner := strings.TrimPrefix(userTag, "user-")
	if !c.user.manages(owner) || all && !c.user.superuser && c.juju4 {
		return nil, denied()
	}
	for _, uuid := range slices.Sorted(maps.Keys(c.models)) {
		if m := c.models[uuid]; m.owner == owner || all && c.user.superuser {
			models = append(models, m)
		}
	}
	return models, nil
}

type userModel struct {
	Model          modelHead  `json:"model"`
	LastConnection *time.Time `json:"last-connection"`
}

func (c *call) listModels(params entity) (map[string][]userModel, *Error) {
	models, err := c.visibleModels(params.Tag, false)
	list, _ := each(models, func(m *model) userModel { return userModel{Model: c.facts(m).modelHead} })
	return map[string][]userModel{"user-models": list.Results}, err
}

type result[R any] struct {
	Result *R     `json:"result,omitempty"`
	Error  *Error `json:"error,omitempty"`
}

func (c *call) listModelSummaries(params struct {
	User string `json:"user-tag"`
	All  bool   `json:"all"`
}) (results[result[modelSummary]], *Error) {
	models, err := c.visibleModels(params.User, params.All)
	list, _ := each(models, func(m *model) result[modelSummary] {
		return result[modelSummary]{Result: &modelSummary{modelFacts: c.facts(m), Access: "admin"}}
	})
	return list, err
}

type createModelParams struct {
	ownership
	Name       string         `json:"name"`
	CloudTag   string         `json:"cloud-tag"`
	Region     string         `json:"region"`
	Credential string         `json:"credential"`
	Config     map[string]any `json:"config"`
}

func (c *call) createModel(params createModelParams) (modelInfo, *Error) {
	owner := strings.TrimPrefix(params.OwnerTag, "user-")
	if c.version >= 11 {
		owner = params.Qualifier
	}
	cloudName := cmp.Or(strings.TrimPrefix(params.CloudTag, "cloud-"), homeCloud)
	key := parseCredentialTag(params.Credential)
	switch target := c.clouds[cloudName]; {
	case owner == "":
		return modelInfo{}, errorf("not valid", `"" is not a valid tag`)
	case !c.user.manages(owner):
		return modelInfo{}, denied()
	case !modelName.MatchString(params.Name):
		return modelInfo{}, errorf("", "%q is not a valid name: model names may only contain lowercase letters, digits and hyphens", params.Name)
	case target == nil:
		return modelInfo{}, notFound("cloud %q", cloudName)
	case params.Region == "" && len(target.Regions) > 1:
		return modelInfo{}, errorf("cloud region required", "cloud region required for cloud %s", cloudName)
	case params.Region != "" && !slices.ContainsFunc(target.Regions, func(r region) bool { return r.Name == params.Region }):
		return modelInfo{}, notFound("region %q", params.Region)
	case params.Credential == "" && cloudName != homeCloud:
		return modelInfo{}, errorf("not valid", "missing CloudCredential not valid")
	case params.Credential != "" && (c.credentials[key] == nil || key.cloud != cloudName):
		return modelInfo{}, notFound("getting credential: cloud credential %q", key.name)
	case c.modelNames[owner+"/"+params.Name] != nil:
		return modelInfo{}, errorf("already exists", "failed to create new model: model %q for %s already exists", params.Name, owner)
	}
	config, err := coerceModelConfig(params.Config)
	if err != nil {
		return modelInfo{}, err
	}
	m := c.addModel(owner, params.Name, cloudName)
	m.region, m.credential, m.config = cmp.Or(params.Region, c.clouds[cloudName].Regions[0].Name), key, config
	if used := c.credentials[key]; used != nil {
		used.models[m] = true
	}
	return modelInfo{modelFacts: c.facts(m)}, nil
}

type destroyModelParams struct {
	Tag            string `json:"model-tag"`
	DestroyStorage *bool  `json:"destroy-storage"`
}

func (c *call) destroyModels(params struct {
	Models []destroyModelParams `json:"models"`
}) (errorResults, *Error) {
	return eachError(params.Models, func(p destroyModelParams) *Error {
		m := c.models[strings.TrimPrefix(p.Tag, "model-")]
		switch {
		case m == nil:
			return notFound("model")
		case !c.user.manages(m.owner):
			return denied()
		case m.isController:
			return errorf("", "the controller model is destroyed with the controller")
		case m.hasStorage && p.DestroyStorage == nil && !ignoresStorageChoice.MatchString(c.config.Version):
			return errorf("controller/model has persistent storage", "model contains persistent storage")
		case !m.dying:
			m.dying = true
			c.later(func() { c.removeModel(m) })
		}
		return nil
	})
}

func (w *world) removeModel(m *model) {
	delete(w.models, m.uuid)
	delete(w.modelNames, m.owner+"/"+m.name)
	w.clouds[m.cloud].models--
	if used := w.credentials[m.credential]; used != nil {
		delete(used.models, m)
	}
}
