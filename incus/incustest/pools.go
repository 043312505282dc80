package incustest

import (
	"cmp"
	"slices"
	"strings"
)

var memberPoolKeys = strings.Fields("size source source.wipe volatile.initial_source zfs.pool_name lvm.thinpool_name lvm.vg_name lvm.vg.force_reuse")

func isMemberPoolKey(key string) bool { return slices.Contains(memberPoolKeys, key) }

func (s *Server) poolView(c call, pool *staged) (object, string) {
	view, etag := s.seenBy(c, pool)
	view["driver"], view["used_by"] = pool.kind, append([]string{}, s.usersOf("pool")[pool.name]...)
	return view, etag
}

func (s *Server) listPools(c call) *reply {
	return listOf(c, s.pools, func(pool *staged) any {
		view, _ := s.poolView(c, pool)
		return view
	})
}

func (s *Server) getPool(c call) *reply {
	if pool := s.pools[c.name()]; pool != nil {
		return tagged(s.poolView(c, pool))
	}
	return fail(404, "Storage pool not found")
}

func (s *Server) postPool(c call) *reply {
	var body wirePost
	if refusal := c.decode(&body); refusal != nil {
		return refusal
	}
	pool := s.pools[body.Name]
	var refusal *reply
	switch {
	case c.targeted:
		refusal = s.definePool(c, pool, body)
	case s.config.Standalone && pool != nil:
		refusal = fail(409, "Storage pool %q already exists", pool.name)
	case s.config.Standalone:
		pool = s.builtEverywhere(body.Name, body.Driver, nil)
		pool.store(c.at, body, isMemberPoolKey)
		s.pools[pool.name] = pool
	default:
		refusal = s.buildPool(c, pool, body)
	}
	return cmp.Or(refusal, created("/1.0/storage-pools/"+body.Name))
}

func (s *Server) definePool(c call, pool *staged, body wirePost) *reply {
	if key := firstKey(body.Config, not(isMemberPoolKey)); key != "" {
		return fail(500, "Config key %q may not be used as member-specific key", key)
	}
	switch {
	case pool == nil:
		pool = newStaged(body.Name, body.Driver, body.Description)
		s.pools[pool.name] = pool
	case pool.status != statusPending:
		return fail(500, "Storage pool is not in pending state")
	case pool.parts[c.at.name] != nil:
		return fail(400, "The storage pool already defined on member %q", c.at.name)
	}
	pool.parts[c.at.name] = &part{status: statusPending, config: merged(body.Config)}
	return nil
}

func (s *Server) buildPool(c call, pool *staged, body wirePost) *reply {
	switch key := firstKey(body.Config, isMemberPoolKey); {
	case key != "":
		return fail(500, "Config key %q is cluster member specific", key)
	case pool == nil:
		return fail(500, "Pool not pending on any node (use --target <node> first)")
	case pool.status == statusCreated:
		return fail(500, "The storage pool is already created")
	case s.undefinedOn(pool) != "":
		return fail(500, "Pool not defined on nodes: %s", s.undefinedOn(pool))
	}
	pool.status, pool.config = statusErrored, merged(body.Config)
	build := func(m *member) error {
		p := pool.parts[m.name]
		p.status, p.config = statusCreated, merged(map[string]string{"source": "/var/lib/incus/storage-pools/" + pool.name}, p.config)
		return nil
	}
	_ = build(c.via)
	if refusal := cmp.Or(s.checkPeers(), s.notify(c.via, build)); refusal != nil {
		return refusal
	}
	pool.status = statusCreated
	return nil
}

func (s *Server) updatePool(c call) *reply {
	pool := s.pools[c.name()]
	if pool == nil {
		return fail(404, "Storage pool not found")
	}
	body, refusal := s.edit(c, pool, isMemberPoolKey)
	if refusal != nil {
		return refusal
	}
	pool.store(c.at, body, isMemberPoolKey)
	return done()
}

func (s *Server) deletePool(c call) *reply {
	if s.pools[c.name()] == nil {
		return fail(404, "Storage pool not found")
	}
	if len(s.usersOf("pool")[c.name()]) > 0 {
		return fail(400, "The storage pool is currently in use")
	}
	if refusal := s.checkPeers(); refusal != nil {
		return refusal
	}
	delete(s.pools, c.name())
	return done()
}
