package juju

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// ApplicationSpec describes an application to deploy from Charmhub.
type ApplicationSpec struct {
	// Charm is the charm's name on Charmhub.
	Charm string
	// Name defaults to the charm's.
	Name string
	// Channel is like "14/stable". A Revision needs one too, for later refreshes.
	Channel  string
	Revision *int
	// Base is like "ubuntu@24.04".
	Base string
	// Units defaults to one, or none for a subordinate.
	Units *int
	// Placement says where the first units go: see [MachineSpec.Placement]. An
	// existing machine's id is accepted here too.
	Placement   []string
	Constraints Constraints
	// Config and SecretConfig are as Set and SetSecret in [ConfigChange].
	Config       map[string]string
	SecretConfig map[string]rackwright.Secret
	// Trust gives the charm the model's cloud credential.
	Trust bool
	// Bindings maps endpoints to spaces; "" is the default for all.
	Bindings map[string]string
	// Storage is keyed by the charm's storage names.
	Storage map[string]StorageSpec
	// ResourceRevisions pins the charm's resources. Juju ignores a name that the
	// charm lacks. Files cannot be uploaded.
	ResourceRevisions map[string]int
}

// StorageSpec asks for storage for each unit.
type StorageSpec struct {
	Pool    string
	SizeMiB uint64
	// Count defaults to one.
	Count uint64
}

// DeployOptions tunes [ApplicationService.Deploy].
type DeployOptions struct {
	// DryRun resolves the charm and checks the spec, and deploys nothing.
	DryRun bool
	// Force allows a base that the charm does not list.
	Force bool
}

// Deployment is what a spec resolved to.
type Deployment struct {
	// Name is the application's.
	Name         string
	Channel      string
	Revision     int
	Base         string
	Architecture string
}

func (s ApplicationSpec) charmName() string { return strings.TrimPrefix(s.Charm, "ch:") }

// Validate reports all that is wrong with the spec. It does no I/O.
func (s ApplicationSpec) Validate() error {
	var problems input.Problems
	charmProblem := checkName("charm name", s.charmName(), applicationName,
		`as on Charmhub, like "postgresql"; a revision goes in Revision, and local charms are not supported`)
	problems.Add("Charm", charmProblem)
	problems.Add("Name", ifSet(s.Name, checkApplication))
	problems.Add("Base", ifSet(s.Base, checkBase))
	if s.Revision != nil && (*s.Revision < 0 || s.Channel == "") {
		problems.Addf("Revision", "cannot be negative, and needs a Channel")
	}
	units := *cmp.Or(s.Units, new(1))
	problems.Add("Units", checkCount(units, 0))
	problems.Add("Placement", checkPlacements(s.Placement, units))
	problems.Add("Constraints", s.Constraints.Validate())
	problems.Add("Config", ConfigChange{Set: s.Config, SetSecret: s.SecretConfig}.Validate())
	for _, name := range slices.Sorted(maps.Keys(s.ResourceRevisions)) {
		if s.ResourceRevisions[name] < 0 {
			problems.Addf("ResourceRevisions", "the revision of %q cannot be negative", name)
		}
	}
	return problems.Err(system, "deploy "+cmp.Or(s.Name, s.charmName()))
}

// deployArg mixes two styles of key, as the controller does.
type deployArg struct {
	CharmName       string
	ApplicationName string
	ConfigYAML      string `json:",omitempty"`
	Cons            wireConstraints
	Placement       []placement            `json:",omitempty"`
	Trust           bool                   `json:",omitempty"`
	DryRun          bool                   `json:",omitempty"`
	Storage3        map[string]wireStorage `json:"Storage,omitempty"`
	Storage4        map[string]wireStorage `json:"storage,omitempty"`
	Base            *wireBase              `json:"base,omitempty"`
	Channel         string                 `json:"channel,omitempty"`
	Revision        *int                   `json:"revision,omitempty"`
	Units           *int                   `json:"num-units,omitempty"`
	Bindings        map[string]string      `json:"endpoint-bindings,omitempty"`
	Resources       map[string]string      `json:"resources,omitempty"`
	Force           bool                   `json:"force,omitempty"`
}

type wireStorage struct {
	Pool        string
	Size, Count uint64
}

type deployResult struct {
	Errors []*remoteError
	Info   struct {
		Channel          string   `json:"channel"`
		EffectiveChannel string   `json:"effective-channel"`
		Revision         int      `json:"revision"`
		Base             wireBase `json:"base"`
		Architecture     string   `json:"architecture"`
	}
}

func (r deployResult) failure() error {
	joined := &remoteError{otherwise: rackwright.ErrInvalid}
	var messages []string
	for _, err := range r.Errors {
		if err != nil {
			messages, joined.Code = append(messages, err.Message), cmp.Or(joined.Code, err.Code)
		}
	}
	if joined.Message = strings.Join(messages, "; "); len(messages) == 0 {
		return nil
	}
	return joined
}

type deployResults struct{ Results []deployResult }

func (r deployResults) failure() error { return soleFailure(r.Results) }

// Deploy creates an application. Juju 3 can create it and then fail to record its
// resources. That reply looks like a refusal; [ApplicationService.Get] tells.
func (s *ApplicationService) Deploy(ctx context.Context, spec ApplicationSpec, options DeployOptions) (Deployment, error) {
	if err := spec.Validate(); err != nil {
		return Deployment{}, err
	}
	arg := spec.arg(s.model.uuid, options)
	c := s.call("deploy", arg.ApplicationName, "DeployFromRepository", named, nil)
	config, secrets := ConfigChange{Set: spec.Config, SetSecret: spec.SecretConfig}.values()
	if len(config) > 0 {
		document, err := yaml.Marshal(map[string]map[string]quotedText{arg.ApplicationName: quoteAll(config)})
		if err != nil {
			return Deployment{}, invalidf(c.op, "the config is not valid UTF-8")
		}
		arg.ConfigYAML = string(document)
	}
	if c.slow, c.secrets = true, secrets; options.DryRun {
		c.effect = reads
	}
	c.params = paramsFunc(func(p peer, _ int) any {
		arg := arg
		if p.juju4 {
			arg.Storage3, arg.Storage4 = nil, arg.Storage3
		}
		return under("Args", arg)
	})
	response, err := fetch[deployResults](ctx, s.model.api, c)
	if err != nil {
		return Deployment{}, err
	}
	info := response.Results[0].Info
	return Deployment{
		Name: arg.ApplicationName, Channel: cmp.Or(info.EffectiveChannel, info.Channel), Revision: info.Revision,
		Base: info.Base.String(), Architecture: info.Architecture,
	}, nil
}

func (s ApplicationSpec) arg(modelUUID string, options DeployOptions) deployArg {
	arg := deployArg{
		CharmName: s.charmName(), ApplicationName: cmp.Or(s.Name, s.charmName()), Cons: wireConstraints(s.Constraints),
		Placement: placements(s.Placement, modelUUID), Trust: s.Trust, DryRun: options.DryRun, Force: options.Force,
		Base: toWireBase(s.Base), Channel: s.Channel, Revision: s.Revision, Units: s.Units, Bindings: s.Bindings,
		Storage3: map[string]wireStorage{}, Resources: map[string]string{},
	}
	for name, storage := range s.Storage {
		arg.Storage3[name] = wireStorage{storage.Pool, storage.SizeMiB, cmp.Or(storage.Count, 1)}
	}
	for name, revision := range s.ResourceRevisions {
		arg.Resources[name] = strconv.Itoa(revision)
	}
	return arg
}

// quotedText is always written in double quotes, the one YAML style that holds
// any text, so that "no" and "0755" reach the charm as they are.
type quotedText string

func (t quotedText) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: string(t)}, nil
}

func quoteAll(values map[string]string) map[string]quotedText {
	texts := make(map[string]quotedText, len(values))
	for key, value := range values {
		texts[key] = quotedText(value)
	}
	return texts
}
