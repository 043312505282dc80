package incus

import (
	"cmp"
	"context"
	"iter"
	"math"
	"net/http"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// InstanceService manages containers and virtual machines. Its writes return
// when the server's operation has ended.
type InstanceService struct{ client *Client }

// InstanceType tells containers from virtual machines.
type InstanceType string

// The types of instance.
const (
	Container      InstanceType = "container"
	VirtualMachine InstanceType = "virtual-machine"
)

// InstanceStatus is an instance's state. The server may report others.
type InstanceStatus string

// The states of an instance.
const (
	InstanceRunning InstanceStatus = "Running"
	InstanceStopped InstanceStatus = "Stopped"
	InstanceFrozen  InstanceStatus = "Frozen"
	// InstanceError is also the state of an instance whose member is down.
	InstanceError InstanceStatus = "Error"
)

// Instance is a container or a virtual machine.
type Instance struct {
	Name         string         `json:"name"`
	Type         InstanceType   `json:"type"`
	Description  string         `json:"description"`
	Status       InstanceStatus `json:"status"`
	Architecture string         `json:"architecture"`
	Project      string         `json:"project"`
	// Member is where it lives; "" without a cluster.
	Member       string                       `json:"location"`
	Profiles     []string                     `json:"profiles"`
	Config       map[string]string            `json:"config"`
	SecretConfig map[string]rackwright.Secret `json:"-"`
	Devices      map[string]Device            `json:"devices"`
	// ExpandedConfig and ExpandedDevices include what the profiles add, except secrets.
	ExpandedConfig  map[string]string `json:"expanded_config"`
	ExpandedDevices map[string]Device `json:"expanded_devices"`
	Ephemeral       bool              `json:"ephemeral"`
	CreatedAt       time.Time         `json:"created_at"`
	// ETag is set by Get, for [Change.IfMatch].
	ETag string `json:"-"`
}

func (i *Instance) finish(etag string) {
	i.ETag, i.SecretConfig = etag, takeSecrets(i.Config)
	takeSecrets(i.ExpandedConfig)
	if i.Member == "none" {
		i.Member = ""
	}
}

// UserData returns the instance's own cloud-init user data.
func (i Instance) UserData() rackwright.Secret {
	return cmp.Or(i.SecretConfig[userDataKey], i.SecretConfig["user.user-data"])
}

// InstanceFilter narrows a list. Empty fields match all.
type InstanceFilter struct {
	Status      InstanceStatus
	Type        InstanceType
	Member      string
	AllProjects bool
}

// InstanceSpec describes a new instance.
type InstanceSpec struct {
	Name string
	// Type defaults to [Container].
	Type        InstanceType
	Image       ImageSource
	Description string
	// Profiles replaces the default profile, unless it is nil.
	Profiles     []string
	Config       map[string]string
	SecretConfig map[string]rackwright.Secret
	Devices      map[string]Device
	// UserData is for cloud-init, and takes effect only in an image that has
	// it. It must be text: Incus cannot store gzip.
	UserData  rackwright.Secret
	Ephemeral bool
	// Start also starts the instance.
	Start bool
}

var (
	instanceName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$`)
	onlyDigits   = regexp.MustCompile(`^[0-9]+$`)
	filterWord   = regexp.MustCompile(`^[A-Za-z0-9-]+$`)
)

// Validate checks the spec without I/O.
func (s InstanceSpec) Validate() error {
	var problems input.Problems
	if !instanceName.MatchString(s.Name) || onlyDigits.MatchString(s.Name) {
		problems.Addf("Name", `%q is not a host name; use up to 63 letters, digits and inner "-", and not digits alone`, s.Name)
	}
	if s.Type != "" && s.Type != Container && s.Type != VirtualMachine {
		problems.Addf("Type", "is %q; use %q or %q", s.Type, Container, VirtualMachine)
	}
	problems.Add("Image", s.Image.Validate())
	checkDevices(&problems, s.Devices)
	if !utf8.ValidString(s.UserData.Reveal()) {
		problems.Addf("UserData", "is not UTF-8 text, and Incus stores nothing else; do not compress it")
	}
	if config, _ := wireConfig(s.Config, s.SecretConfig); !s.UserData.IsZero() && config[userDataKey]+config["user.user-data"] != "" {
		problems.Addf("UserData", "is also set as a config key; keep one")
	}
	return problems.Err(system, "check instance "+s.Name)
}

// List returns the instances that match the filter.
func (s *InstanceService) List(ctx context.Context, filter InstanceFilter) iter.Seq2[Instance, error] {
	request := s.client.listing("list instances", "instances")
	if filter.AllProjects {
		inAllProjects(request)
	}
	var clauses []string
	for _, clause := range [][2]string{{"status", string(filter.Status)}, {"type", string(filter.Type)}, {"location", filter.Member}} {
		// The server reads a value as a pattern, so anything else is only matched here.
		if filterWord.MatchString(clause[1]) {
			clauses = append(clauses, clause[0]+" eq "+clause[1])
		}
	}
	if len(clauses) > 0 {
		request.Query.Set("filter", strings.Join(clauses, " and "))
	}
	return keep(list[Instance](ctx, s.client, request), func(i Instance) bool {
		return cmp.Or(filter.Status, i.Status) == i.Status && cmp.Or(filter.Type, i.Type) == i.Type && cmp.Or(filter.Member, i.Member) == i.Member
	})
}

// Get returns an instance by name.
func (s *InstanceService) Get(ctx context.Context, name string) (Instance, error) {
	return get[Instance](ctx, s.client.WithMember(""), "get instance "+name, "instances", name)
}

// Create makes an instance, on the client's member or on one that the server
// picks. If ctx ends first, the server goes on making it.
func (s *InstanceService) Create(ctx context.Context, spec InstanceSpec, options WaitOptions) (Instance, error) {
	if err := spec.Validate(); err != nil {
		return Instance{}, err
	}
	request := s.client.request(http.MethodPost, "create instance "+spec.Name, "instances")
	body := struct {
		wireRecord
		Type      InstanceType `json:"type"`
		Source    wireSource   `json:"source"`
		Profiles  []string     `json:"profiles,omitzero"`
		Ephemeral bool         `json:"ephemeral"`
		Start     bool         `json:"start"`
	}{
		wireRecord{Name: spec.Name, Description: spec.Description, Devices: spec.Devices},
		cmp.Or(spec.Type, Container), spec.Image.wire(), spec.Profiles, spec.Ephemeral, spec.Start,
	}
	secrets := spec.SecretConfig
	if !spec.UserData.IsZero() {
		secrets = edited(secrets, map[string]rackwright.Secret{userDataKey: spec.UserData}, nil)
	}
	body.Config, request.Secrets = wireConfig(spec.Config, secrets)
	if _, err := s.client.run(ctx, request, body, options); err != nil {
		return Instance{}, explainMissingImage(err, spec.Image)
	}
	return s.Get(ctx, spec.Name)
}

func explainMissingImage(err error, image ImageSource) error {
	if detail, ok := err.(*rackwright.Error); ok && strings.HasPrefix(detail.Message, "No fingerprint prefix") { //nolint:errorlint // fresh from run
		detail.Message = "the server's store has no image " + image.String() + "; pull it first, or set Image.Server"
	}
	return err
}

// Update changes an instance.
func (s *InstanceService) Update(ctx context.Context, name string, change Change) error {
	return s.client.WithMember("").update(ctx, "update instance "+name, change, "instances", name)
}

// Delete removes an instance that is stopped, with its snapshots.
func (s *InstanceService) Delete(ctx context.Context, name string) error {
	c := s.client.WithMember("")
	_, err := c.run(ctx, c.request(http.MethodDelete, "delete instance "+name, "instances", name), nil, WaitOptions{})
	return err
}

// Start starts an instance. One that already runs is [rackwright.ErrConflict].
func (s *InstanceService) Start(ctx context.Context, name string) error {
	return s.changeState(ctx, name, "start", StopOptions{})
}

// StopOptions tunes [InstanceService.Stop] and [InstanceService.Restart].
type StopOptions struct {
	// Force cuts the power instead of asking for a shutdown.
	Force bool
	// Timeout is how long the shutdown may take before the call fails. The
	// default is the server's, ten minutes.
	Timeout time.Duration
}

// Stop stops an instance. One that is already stopped is [rackwright.ErrConflict].
func (s *InstanceService) Stop(ctx context.Context, name string, options StopOptions) error {
	return s.changeState(ctx, name, "stop", options)
}

// Restart stops a running instance and starts it again.
func (s *InstanceService) Restart(ctx context.Context, name string, options StopOptions) error {
	return s.changeState(ctx, name, "restart", options)
}

func (s *InstanceService) changeState(ctx context.Context, name, action string, options StopOptions) error {
	body := struct {
		Action  string `json:"action"`
		Force   bool   `json:"force"`
		Timeout int    `json:"timeout"`
	}{action, options.Force, -1} // the server takes a timeout of 0 as force
	if options.Timeout > 0 {
		body.Timeout = int(math.Ceil(options.Timeout.Seconds()))
	}
	c := s.client.WithMember("")
	_, err := c.run(ctx, c.request(http.MethodPut, action+" instance "+name, "instances", name, "state"), body, WaitOptions{})
	return err
}
