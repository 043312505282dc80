package incustest

import (
	"cmp"
	"net/url"
	"slices"
)

type devices = map[string]map[string]string

// record is what projects, profiles and instances have in common.
type record struct {
	Name        string            `json:"name"`
	Description string            `json:"description"`
	Config      map[string]string `json:"config"`
	Devices     devices           `json:"devices"`
}

func (r *record) etag() string { return hashOf(r.Description, r.Config, r.Devices) }

func (r *record) view() object {
	view := object{"name": r.Name, "description": r.Description, "config": merged(r.Config), "devices": r.Devices}
	if r.Devices == nil {
		view["devices"] = object{}
	}
	return view
}

// replacement reads the body of a PUT.
func (r *record) replacement(c call) (body record, refusal *reply) {
	refusal = cmp.Or(c.checkETag(r.etag()), c.decode(&body))
	body.Name, body.Config = r.Name, merged(body.Config)
	return body, refusal
}

type project struct {
	record
	profiles  map[string]*record
	instances map[string]*instance
	images    map[string]*image
	aliases   map[string]*wireAlias
}

func newProject(name string, config map[string]string) *project {
	defaults := map[string]string{"features.images": "true", "features.profiles": "true", "features.storage.buckets": "true", "features.storage.volumes": "true"}
	return &project{
		record:   record{Name: name, Config: merged(defaults, config)},
		profiles: map[string]*record{"default": {Name: "default"}}, instances: map[string]*instance{},
		images: map[string]*image{}, aliases: map[string]*wireAlias{},
	}
}

func (p *project) hasOwn(feature string) bool {
	return p.Name != "default" && slices.Contains([]string{"true", "yes", "on", "1"}, p.Config["features."+feature])
}

// holder returns the project that keeps p's resources of a kind.
func (s *Server) holder(p *project, feature string) *project {
	if p.hasOwn(feature) {
		return p
	}
	return s.projects["default"]
}

func (p *project) url(path string) string {
	if p.Name == "default" {
		return path
	}
	return path + "?project=" + url.QueryEscape(p.Name)
}

func (p *project) view() any {
	view, usedBy := p.record.view(), []string{}
	for _, name := range sortedKeys(p.instances) {
		usedBy = append(usedBy, p.instances[name].url())
	}
	for _, name := range sortedKeys(p.profiles) {
		usedBy = append(usedBy, p.url("/1.0/profiles/"+name))
	}
	delete(view, "devices")
	view["used_by"] = usedBy
	return view
}

func (s *Server) listProjects(c call) *reply { return listOf(c, s.projects, (*project).view) }

func (s *Server) getProject(c call) *reply {
	if p := s.projects[c.name()]; p != nil {
		return tagged(p.view(), p.etag())
	}
	return fail(404, "Project not found")
}

func (s *Server) postProject(c call) *reply {
	var body record
	if refusal := c.decode(&body); refusal != nil {
		return refusal
	}
	if s.projects[body.Name] != nil {
		return fail(500, `Failed creating project %q: Failed adding database record: Failed to create "projects" entry: UNIQUE constraint failed: projects.name`, body.Name)
	}
	s.projects[body.Name] = newProject(body.Name, body.Config)
	s.projects[body.Name].Description = body.Description
	return created("/1.0/projects/" + body.Name)
}

func (s *Server) updateProject(c call) *reply {
	p := s.projects[c.name()]
	if p == nil {
		return fail(404, "Project not found")
	}
	body, refusal := p.replacement(c)
	if refusal == nil {
		p.record = body
	}
	return cmp.Or(refusal, done())
}

func (s *Server) deleteProject(c call) *reply {
	switch p := s.projects[c.name()]; {
	case p == nil:
		return fail(404, "Project not found")
	case p.Name == "default":
		return fail(403, "The 'default' project cannot be deleted")
	case len(p.instances)+len(p.images) > 0 || len(p.profiles) > 1:
		return fail(500, "Only empty projects can be removed.")
	}
	delete(s.projects, c.name())
	return done()
}

func (s *Server) profileUsers(holder *project, name string) []string {
	users := []string{}
	for _, p := range s.projects {
		for _, i := range p.instances {
			if s.holder(p, "profiles") == holder && slices.Contains(i.profiles, name) {
				users = append(users, i.url())
			}
		}
	}
	slices.Sort(users)
	return users
}

func (s *Server) profileView(holder *project, profile *record) any {
	view := profile.view()
	view["project"], view["used_by"] = holder.Name, s.profileUsers(holder, profile.Name)
	return view
}

func (s *Server) listProfiles(c call) *reply {
	holder := s.holder(c.project, "profiles")
	return listOf(c, holder.profiles, func(profile *record) any { return s.profileView(holder, profile) })
}

func (s *Server) getProfile(c call) *reply {
	holder := s.holder(c.project, "profiles")
	if profile := holder.profiles[c.name()]; profile != nil {
		return tagged(s.profileView(holder, profile), profile.etag())
	}
	return fail(404, "Fetch profile: Profile not found")
}

func (s *Server) postProfile(c call) *reply {
	var body record
	if refusal := c.decode(&body); refusal != nil {
		return refusal
	}
	if err := s.checkDevices(c.project, body.Devices); err != nil {
		return fail(400, "%v", err)
	}
	holder := s.holder(c.project, "profiles")
	if holder.profiles[body.Name] != nil {
		return fail(500, "Error inserting %q into database: The profile already exists", body.Name)
	}
	holder.profiles[body.Name] = &body
	return created("/1.0/profiles/" + body.Name)
}

func (s *Server) updateProfile(c call) *reply {
	profile := s.holder(c.project, "profiles").profiles[c.name()]
	if profile == nil {
		return fail(404, "Fetch profile: Profile not found")
	}
	body, refusal := profile.replacement(c)
	if refusal != nil {
		return refusal
	}
	if err := s.checkDevices(c.project, body.Devices); err != nil {
		return fail(500, "%v", err)
	}
	*profile = body
	return done()
}

func (s *Server) deleteProfile(c call) *reply {
	switch holder := s.holder(c.project, "profiles"); {
	case c.name() == "default":
		return fail(403, `The "default" profile cannot be deleted`)
	case holder.profiles[c.name()] == nil:
		return fail(404, "Profile not found")
	case len(s.profileUsers(holder, c.name())) > 0:
		return fail(500, "Profile is currently in use")
	default:
		delete(holder.profiles, c.name())
		return done()
	}
}

func (s *Server) checkDevices(p *project, all devices) error {
	for _, name := range sortedKeys(all) {
		network := all[name]["network"]
		if network == "" {
			continue
		}
		if n := s.networks[network]; n == nil || p.hasOwn("networks") {
			return serverErrorf(`Device validation failed for %[1]q: Failed loading device %[1]q: Failed to load network %q for project "default": Network not found`, name, network)
		} else if n.status != statusCreated {
			return serverErrorf("Device validation failed for %q: Specified network is not fully created", name)
		}
	}
	return nil
}
