package maas

import (
	"context"
	"iter"
)

// ZoneService reads availability zones.
type ZoneService struct{ client *Client }

// Zone is a group of machines that may fail together.
type Zone struct {
	ID          int    `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description"`
}

// List yields all zones.
func (s *ZoneService) List(ctx context.Context) iter.Seq2[Zone, error] {
	return list[Zone](ctx, s.client, get("list zones", "zones"))
}

// Get returns the zone that has the given name or id.
func (s *ZoneService) Get(ctx context.Context, nameOrID string) (Zone, error) {
	return lookUp(s.List(ctx), "zone", nameOrID, func(z Zone) (int, string) { return z.ID, z.Name })
}

// PoolService reads resource pools.
type PoolService struct{ client *Client }

// Pool is a group of machines set aside for one use. The default pool has ID 0.
type Pool struct {
	ID          int    `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description"`
}

// List yields all pools.
func (s *PoolService) List(ctx context.Context) iter.Seq2[Pool, error] {
	return list[Pool](ctx, s.client, get("list pools", "resourcepools"))
}

// Get returns the pool that has the given name or id.
func (s *PoolService) Get(ctx context.Context, nameOrID string) (Pool, error) {
	return lookUp(s.List(ctx), "pool", nameOrID, func(p Pool) (int, string) { return p.ID, p.Name })
}
