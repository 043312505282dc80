package juju

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
	"github.com/rackwright/rackwright/internal/share"
	"github.com/rackwright/rackwright/internal/wait"
)

// ModelService manages a controller's models. Its methods name a model by its
// UUID, as "owner/name", or as "name" if the logged-in user owns it.
type ModelService struct {
	api    *channel
	dialer *dialer
	lists  share.Flights[struct{}, modelList]
	poller *wait.Poller[struct{}, modelList]

	mu     sync.Mutex
	opened map[string]*ModelClient
}

// Model is a model, as its controller lists it.
type Model struct {
	UUID  string
	Name  string
	Owner string
	Type  ModelType
	Life  Life
	// Cloud, Region and Credential are names; Provider is the cloud's type.
	Cloud      string
	Region     string
	Credential string
	Provider   string
	// Version is that of the model's agents.
	Version      string
	IsController bool
	Status       Condition
}

// ModelType says what a model's units run on.
type ModelType string

// The types of model.
const (
	ModelMachines   ModelType = "iaas"
	ModelKubernetes ModelType = "caas"
)

type wireModel struct {
	UUID          string        `json:"uuid"`
	Name          string        `json:"name"`
	OwnerTag      string        `json:"owner-tag"`
	Qualifier     string        `json:"qualifier"`
	Type          ModelType     `json:"type"`
	Life          Life          `json:"life"`
	CloudTag      string        `json:"cloud-tag"`
	Region        string        `json:"cloud-region"`
	CredentialTag string        `json:"cloud-credential-tag"`
	Provider      string        `json:"provider-type"`
	Version       string        `json:"agent-version"`
	IsController  bool          `json:"is-controller"`
	Status        wireCondition `json:"status"`
}

func (w wireModel) model() Model {
	return Model{
		UUID: w.UUID, Name: w.Name, Owner: localName(cmp.Or(w.Qualifier, strings.TrimPrefix(w.OwnerTag, "user-"))),
		Type: w.Type, Life: cmp.Or(w.Life, LifeAlive), Cloud: strings.TrimPrefix(w.CloudTag, "cloud-"), Region: w.Region,
		Credential: credentialFromTag(w.CredentialTag), Provider: w.Provider, Version: w.Version,
		IsController: w.IsController, Status: w.Status.condition(),
	}
}

// modelList is shared between callers, and so never modified.
type modelList struct {
	user string
	// version is the controller's, if known.
	version string
	models  []Model
	// incomplete is set if the controller failed to describe some model.
	incomplete error
}

func newModelService(api *channel, d *dialer) *ModelService {
	s := &ModelService{api: api, dialer: d, opened: map[string]*ModelClient{}}
	s.poller = pollOne(api.config.PollInterval, s.list)
	return s
}

func (s *ModelService) list(ctx context.Context) (modelList, error) {
	const op = "list models"
	list, err := s.lists.Do(ctx, struct{}{}, func(ctx context.Context) (list modelList, err error) {
		c := call{op: op, facade: "ModelManager", method: "ListModelSummaries", slow: true}
		c.params = paramsFunc(func(p peer, _ int) any {
			list.user, list.version = p.User, p.Version
			return struct {
				User string `json:"user-tag"`
				All  bool   `json:"all,omitempty"`
			}{userTag(p.User), p.Access == "superuser"}
		})
		response, err := fetch[struct {
			Results []item[wireModel] `json:"results"`
		}](ctx, s.api, c)
		for _, result := range response.Results {
			if result.Error == nil {
				list.models = append(list.models, result.Result.model())
			} else if f := c.judge(result.Error); !errors.Is(f.kind, rackwright.ErrNotFound) {
				f.kind = rackwright.ErrUnavailable
				list.incomplete = s.api.publish(&c, f, false)
			}
		}
		if err != nil {
			return modelList{}, err
		}
		slices.SortFunc(list.models, func(a, b Model) int { return cmp.Or(cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Name, b.Name)) })
		return list, nil
	})
	return list, share.WithKind(system, op, err)
}

// earlyQualifier is a user name as Juju 4.0 stored it before 4.0.11. On any
// other release, that spelling is another user.
var earlyQualifier = strings.NewReplacer("@", "-", ".", "-", "+", "-").Replace

func (l modelList) find(reference string) (Model, error) {
	owner, name, qualified := strings.Cut(reference, "/")
	if !qualified {
		owner, name = l.user, reference
	}
	owner = localName(owner)
	spellings := []string{owner}
	if is40Before(l.version, 11) {
		spellings = append(spellings, earlyQualifier(strings.ToLower(owner)))
	}
	var names []string
	for _, spelling := range spellings {
		for _, m := range l.models {
			if m.UUID == reference || m.Name == name && m.Owner == spelling {
				return m, nil
			}
		}
	}
	if l.incomplete != nil {
		return Model{}, l.incomplete
	}
	op := "get model " + reference
	for _, m := range l.models {
		if m.Name == name {
			return Model{}, errorf(rackwright.ErrNotFound, op, "%s owns no such model; did you mean %q?", owner, m.Owner+"/"+m.Name)
		}
		names = append(names, m.Name)
	}
	return Model{}, errorf(rackwright.ErrNotFound, op, "%s sees no such model%s", l.user, input.DidYouMean(name, names))
}

func checkModelReference(op, reference string) error {
	if owner, name, qualified := strings.Cut(reference, "/"); qualified {
		return check(op, checkUser(owner), checkModel(name))
	}
	return check(op, checkModel(reference))
}

// List yields the models that the user can see, which for a superuser is all.
func (s *ModelService) List(ctx context.Context) iter.Seq2[Model, error] {
	return stream(func() ([]Model, error) {
		list, err := s.list(ctx)
		return list.models, cmp.Or(err, list.incomplete)
	})
}

// Get returns one model.
func (s *ModelService) Get(ctx context.Context, model string) (Model, error) {
	if err := checkModelReference("get model", model); err != nil {
		return Model{}, err
	}
	// ModelInfo would answer "permission denied" for a model that is gone.
	list, err := s.list(ctx)
	if err != nil {
		return Model{}, err
	}
	return list.find(model)
}

// Open logs in to a model; "" means [Config.Model]. Each model has one client,
// however often it is opened, and [Client.Close] closes them all.
func (s *ModelService) Open(ctx context.Context, model string) (*ModelClient, error) {
	if s.dialer == nil {
		return nil, errorf(rackwright.ErrUnsupported, "open model "+model, "a model needs its own connection; pass one to ModelFromAPICaller")
	}
	if model = cmp.Or(model, s.api.config.Model); model == "" {
		return nil, invalidf("open model", "name a model, or set Config.Model or JUJU_MODEL")
	}
	id, err := s.resolve(ctx, model)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	if s.opened[id] == nil {
		s.opened[id] = newModelClient(s.dialer.channel("/model/"+id+"/api"), id)
	}
	client := s.opened[id]
	s.mu.Unlock()
	if _, err := client.api.login(ctx, "open model "+model); err != nil {
		if errors.Is(err, rackwright.ErrNotFound) {
			s.forget(id)
		}
		return nil, err
	}
	return client, nil
}

func (s *ModelService) forget(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.opened, id)
}

func (s *ModelService) resolve(ctx context.Context, model string) (string, error) {
	if uuid.MatchString(model) {
		return model, nil
	}
	found, err := s.Get(ctx, model)
	if err == nil && !uuid.MatchString(found.UUID) {
		err = errorf(rackwright.ErrUnsupported, "get model "+model, "the controller gave no valid UUID")
	}
	return found.UUID, err
}

// WaitGone waits until the controller no longer lists the model.
func (s *ModelService) WaitGone(ctx context.Context, model string, options WaitOptions) error {
	if err := checkModelReference("wait for model", model); err != nil {
		return err
	}
	goal := wait.Goal{For: "model " + model + " to be gone", Progress: options.Progress}
	return s.poller.Wait(ctx, struct{}{}, goal, func(list modelList) (wait.State, error) {
		found, err := list.find(model)
		if errors.Is(err, rackwright.ErrNotFound) {
			s.forget(model)
			return wait.Done(), nil
		} else if err != nil {
			return wait.State{}, err
		}
		model = found.UUID // a new model may take the name
		return wait.Pending(fmt.Sprintf("the model is %s, with status %v", found.Life, found.Status)), nil
	})
}
