package incustest

import (
	"cmp"
	"maps"
	"strings"
)

type image struct{ fingerprint, kind string }

type wireAlias struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Target      string `json:"target"`
}

type wireSource struct {
	Alias       string `json:"alias"`
	Fingerprint string `json:"fingerprint"`
	Server      string `json:"server"`
	ImageType   string `json:"image_type"`
}

func (s *Server) store(c call) *project { return s.holder(c.project, "images") }

func (p *project) addImage(name, kind string) *image {
	i := &image{fingerprint: hashOf("image", name), kind: cmp.Or(kind, "container")}
	p.images[i.fingerprint] = i
	return i
}

func (p *project) findImage(prefix string) *image {
	for _, fingerprint := range sortedKeys(p.images) {
		if prefix != "" && strings.HasPrefix(fingerprint, prefix) {
			return p.images[fingerprint]
		}
	}
	return nil
}

func (p *project) imageView(i *image) any {
	aliases := []object{}
	for _, name := range sortedKeys(p.aliases) {
		if p.aliases[name].Target == i.fingerprint {
			aliases = append(aliases, object{"name": name, "description": p.aliases[name].Description})
		}
	}
	return object{
		"fingerprint": i.fingerprint, "type": i.kind, "architecture": "x86_64", "aliases": aliases, "size": 1 << 20,
		"properties": object{"os": "busybox"}, "created_at": "2026-01-01T00:00:00Z", "uploaded_at": "2026-01-01T00:00:00Z",
	}
}

func (s *Server) listImages(c call) *reply { return listOf(c, s.store(c).images, s.store(c).imageView) }

func (s *Server) getImage(c call) *reply {
	if i := s.store(c).findImage(c.name()); i != nil {
		return ok(s.store(c).imageView(i))
	}
	return fail(404, "Image %q not found", c.name())
}

// pullImage finds any image on any server, without dialling.
func (s *Server) pullImage(c call) *reply {
	var body struct{ Source wireSource }
	if refusal := c.decode(&body); refusal != nil {
		return refusal
	}
	return s.begin(c, c.via, "Downloading image", nil, func(op *operation) error {
		op.metadata = object{"fingerprint": s.store(c).addImage(body.Source.Alias+body.Source.Fingerprint, body.Source.ImageType).fingerprint}
		return nil
	})
}

func (s *Server) deleteImage(c call) *reply {
	store := s.store(c)
	i := store.findImage(c.name())
	if i == nil {
		return fail(404, "Image %q not found", c.name())
	}
	return s.begin(c, c.via, "Deleting image", nil, func(*operation) error {
		delete(store.images, i.fingerprint)
		maps.DeleteFunc(store.aliases, func(_ string, alias *wireAlias) bool { return alias.Target == i.fingerprint })
		return nil
	})
}

func (s *Server) listAliases(c call) *reply {
	return listOf(c, s.store(c).aliases, func(alias *wireAlias) any { return alias })
}

func (s *Server) getAlias(c call) *reply {
	if alias := s.store(c).aliases[c.name()]; alias != nil {
		return ok(alias)
	}
	return fail(404, "Image alias not found")
}

func (s *Server) postAlias(c call) *reply {
	var alias wireAlias
	if refusal := c.decode(&alias); refusal != nil {
		return refusal
	}
	store := s.store(c)
	if store.aliases[alias.Name] != nil {
		return fail(409, "Alias %q already exists", alias.Name)
	}
	i := store.findImage(alias.Target)
	if i == nil {
		return fail(404, "Image %q not found", alias.Target)
	}
	alias.Target, store.aliases[alias.Name] = i.fingerprint, &alias
	return created("/1.0/images/aliases/" + alias.Name)
}

func (s *Server) deleteAlias(c call) *reply {
	if s.store(c).aliases[c.name()] == nil {
		return fail(404, "Image alias not found")
	}
	delete(s.store(c).aliases, c.name())
	return done()
}

// resolve returns the fingerprint of the image to boot.
func (s *Server) resolve(c call, source wireSource) (string, *reply) {
	if source.Server != "" {
		return hashOf("image", source.Alias+source.Fingerprint), nil
	}
	if alias := s.store(c).aliases[source.Alias]; alias != nil {
		return alias.Target, nil
	}
	if source.Fingerprint == "" {
		return "", fail(500, "No fingerprint prefix specified for the image")
	}
	if i := s.store(c).findImage(source.Fingerprint); i != nil {
		return i.fingerprint, nil
	}
	return "", fail(404, "Image %q not found", source.Fingerprint)
}
