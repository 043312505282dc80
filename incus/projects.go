package incus

import (
	"context"
	"iter"
	"net/http"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// ProjectService manages projects.
type ProjectService struct{ client *Client }

// Project is a name space for instances and, by its features, other resources.
type Project struct {
	Name         string                       `json:"name"`
	Description  string                       `json:"description"`
	Config       map[string]string            `json:"config"`
	SecretConfig map[string]rackwright.Secret `json:"-"`
	UsedBy       []string                     `json:"used_by"`
	// ETag is set by Get, for [Change.IfMatch].
	ETag string `json:"-"`
}

func (p *Project) finish(etag string) { p.ETag, p.SecretConfig = etag, takeSecrets(p.Config) }

// HasFeature reports whether the project has its own resources of a kind, such
// as "networks" or "images", rather than sharing the default project's.
func (p Project) HasFeature(kind string) bool {
	return isTrue(p.Config["features."+kind])
}

// ProjectSpec describes a new project.
type ProjectSpec struct {
	Name         string
	Description  string
	Config       map[string]string
	SecretConfig map[string]rackwright.Secret
}

// Validate checks the spec without I/O.
func (s ProjectSpec) Validate() error {
	var problems input.Problems
	checkName(&problems, s.Name, `/_ *'"`)
	return problems.Err(system, "check project "+s.Name)
}

// wireRecord is the body that creates a project or a profile.
type wireRecord struct {
	Name        string            `json:"name"`
	Description string            `json:"description"`
	Config      map[string]string `json:"config"`
	Devices     map[string]Device `json:"devices,omitempty"`
}

func (s *ProjectService) unscoped() *Client { return s.client.conn.client("", "") }

// List returns the projects that the client may see.
func (s *ProjectService) List(ctx context.Context) iter.Seq2[Project, error] {
	return list[Project](ctx, s.unscoped(), s.unscoped().listing("list projects", "projects"))
}

// Get returns a project by name.
func (s *ProjectService) Get(ctx context.Context, name string) (Project, error) {
	return get[Project](ctx, s.unscoped(), "get project "+name, "projects", name)
}

// Create makes a project.
func (s *ProjectService) Create(ctx context.Context, spec ProjectSpec) (Project, error) {
	if err := spec.Validate(); err != nil {
		return Project{}, err
	}
	request := s.unscoped().request(http.MethodPost, "create project "+spec.Name, "projects")
	body := wireRecord{Name: spec.Name, Description: spec.Description}
	body.Config, request.Secrets = wireConfig(spec.Config, spec.SecretConfig)
	if err := s.unscoped().write(ctx, request, body); err != nil {
		return Project{}, err
	}
	return s.Get(ctx, spec.Name)
}

// Update changes a project.
func (s *ProjectService) Update(ctx context.Context, name string, change Change) error {
	return s.unscoped().update(ctx, "update project "+name, change, "projects", name)
}

// Delete removes an empty project. Bridges made through it stay, because they
// belong to the default project.
func (s *ProjectService) Delete(ctx context.Context, name string) error {
	return s.unscoped().write(ctx, s.unscoped().request(http.MethodDelete, "delete project "+name, "projects", name), nil)
}
