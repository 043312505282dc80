package incustest

import (
	"cmp"
	"maps"
	"regexp"
	"strings"
)

type instance struct {
	record
	kind     string
	profiles []string
	project  *project
	member   *member
	// creating is set while the record exists but the image is not unpacked.
	creating, running, booted bool
	bootError                 error
	nics                      []nic
	outputs                   map[string]string
}

func (i *instance) url() string { return i.project.url("/1.0/instances/" + i.Name) }

func (i *instance) status() string {
	switch {
	case i.member.down():
		return "Error"
	case i.running:
		return "Running"
	}
	return "Stopped"
}

func (s *Server) expand(i *instance) (config map[string]string, all devices) {
	config, all = map[string]string{}, devices{}
	for _, name := range i.profiles {
		if profile := s.holder(i.project, "profiles").profiles[name]; profile != nil {
			maps.Copy(config, profile.Config)
			maps.Copy(all, profile.Devices)
		}
	}
	maps.Copy(config, i.Config)
	maps.Copy(all, i.Devices)
	return config, all
}

func (s *Server) instanceView(i *instance, withState bool) object {
	view := i.view()
	view["expanded_config"], view["expanded_devices"] = s.expand(i)
	maps.Copy(view, object{
		"type": i.kind, "profiles": i.profiles, "project": i.project.Name, "location": s.location(i.member), "architecture": "x86_64",
		"status": i.status(), "status_code": statusCodes[i.status()], "ephemeral": false, "created_at": "2026-01-01T00:00:00Z",
	})
	if withState {
		view["state"] = i.stateView()
	}
	return view
}

func (s *Server) onInstance(h func(call, *instance) *reply) handler {
	return func(c call) *reply {
		i := c.project.instances[c.name()]
		if i == nil {
			return fail(404, "Instance not found")
		}
		c.at = i.member
		return s.forwarded(func(c call) *reply { return h(c, i) })(c)
	}
}

func (s *Server) listInstances(c call) *reply {
	views := map[string]object{}
	for _, p := range s.projects {
		if p != c.project && c.URL.Query().Get("all-projects") != "true" {
			continue
		}
		for name, i := range p.instances {
			if view := s.instanceView(i, c.URL.Query().Get("recursion") == "2"); matches(view, c.URL.Query().Get("filter")) {
				views[strings.TrimPrefix(p.Name+"_"+name, c.project.Name+"_")] = view
			}
		}
	}
	return listOf(c, views, func(view object) any { return view })
}

// matches knows filters of the form "field eq value and field eq value".
func matches(view object, filter string) bool {
	for clause := range strings.SplitSeq(filter, " and ") {
		if field, value, found := strings.Cut(clause, " eq "); found && view[field] != value {
			return false
		}
	}
	return true
}

func (s *Server) getInstance(c call, i *instance) *reply {
	return tagged(s.instanceView(i, c.recursive()), i.etag())
}

var (
	hostnameChars = regexp.MustCompile(`^[-a-zA-Z0-9]{1,63}$`)
	instanceKey   = regexp.MustCompile(`^(boot|cloud-init|environment|image|linux|migration|raw|security|snapshots|user|volatile)\.|^limits\.(cpu|memory|processes|disk|kernel)`)
)

func (s *Server) postInstance(c call) *reply {
	body := struct {
		record
		Type     string
		Source   wireSource
		Profiles []string
		Start    bool
	}{Profiles: []string{"default"}}
	if refusal := c.decode(&body); refusal != nil {
		return refusal
	}
	if !hostnameChars.MatchString(body.Name) {
		return fail(400, "Invalid instance name: Name can only contain alphanumeric and hyphen characters")
	}
	fingerprint, refusal := s.resolve(c, body.Source)
	if refusal != nil {
		return refusal
	}
	for _, name := range body.Profiles {
		if s.holder(c.project, "profiles").profiles[name] == nil {
			return fail(500, "Requested profile %q doesn't exist", name)
		}
	}
	i := &instance{
		record: body.record, kind: cmp.Or(body.Type, "container"), profiles: body.Profiles, project: c.project,
		member: s.place(c), creating: true, outputs: map[string]string{},
	}
	if i.member.down() {
		return fail(500, "Server isn't ready yet")
	}
	i.Config = merged(i.Config, map[string]string{"volatile.base_image": fingerprint})
	err := s.insert(i)
	return s.begin(c, i.member, creatingInstance, i, func(*operation) error {
		if i.creating = false; err != nil || !body.Start {
			return err
		}
		return s.start(i)
	})
}

// place picks the member with the fewest instances.
func (s *Server) place(c call) *member {
	best := c.at
	for _, m := range s.members {
		if !c.targeted && !m.down() && m.instances < best.instances {
			best = m
		}
	}
	return best
}

func (s *Server) insert(i *instance) error {
	if err := s.checkInstance(i.project, i.record); err != nil {
		return serverErrorf("Failed creating instance record: %v", err)
	}
	if i.project.instances[i.Name] != nil {
		return serverErrorf(`Failed creating instance record: Add instance info to the database: Failed to create "instances" entry: UNIQUE constraint failed: instances.project_id, instances.name`)
	}
	i.project.instances[i.Name] = i
	i.member.instances++
	return nil
}

func (s *Server) checkInstance(p *project, r record) error {
	if key := firstKey(r.Config, not(instanceKey.MatchString)); key != "" {
		return serverErrorf("Unknown configuration key: %s", key)
	}
	if err := s.checkDevices(p, r.Devices); err != nil {
		return serverErrorf("Failed initializing instance: Invalid devices: %v", err)
	}
	return nil
}

func (s *Server) updateInstance(c call, i *instance) *reply {
	body, refusal := i.replacement(c)
	if refusal != nil {
		return refusal
	}
	return s.operate(c, i, "Updating instance", func() error {
		err := s.checkInstance(i.project, body)
		if err == nil {
			i.record = body
		}
		return err
	})
}

func (s *Server) deleteInstance(c call, i *instance) *reply {
	if i.running {
		return fail(400, "Instance is running")
	}
	return s.operate(c, i, "Deleting instance", func() error {
		if config, _ := s.expand(i); config["security.protection.delete"] == "true" {
			return serverErrorf("Instance is protected")
		}
		delete(i.project.instances, i.Name)
		i.member.instances--
		return nil
	})
}

// operate runs work on an instance that is neither being made nor gone.
func (s *Server) operate(c call, i *instance, description string, work func() error) *reply {
	busy := i.creating
	return s.begin(c, i.member, description, i, func(*operation) error {
		if busy {
			return serverErrorf(`Failed to create instance operation: Instance is busy running a "create" operation`)
		}
		if i.project.instances[i.Name] != i {
			return serverErrorf("Instance not found")
		}
		return work()
	})
}
