package incus

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// StoragePoolService manages storage pools.
type StoragePoolService struct{ client *Client }

// StoragePool is a storage pool. Read through [Client.WithMember], it has that
// member's status and keys too.
type StoragePool struct {
	Name         string                       `json:"name"`
	Driver       string                       `json:"driver"`
	Description  string                       `json:"description"`
	Config       map[string]string            `json:"config"`
	SecretConfig map[string]rackwright.Secret `json:"-"`
	Status       CreationStatus               `json:"status"`
	// Locations are the members on which it is defined, by name.
	Locations []string `json:"locations"`
	UsedBy    []string `json:"used_by"`
	// ETag is set by Get, for [Change.IfMatch].
	ETag string `json:"-"`
}

func (p *StoragePool) finish(etag string) {
	p.ETag, p.SecretConfig = etag, takeSecrets(p.Config)
	slices.Sort(p.Locations)
}

// StoragePoolSpec describes a new storage pool.
type StoragePoolSpec struct {
	Name string
	// Driver is such as "dir", "zfs" or "ceph".
	Driver      string
	Description string
	// Config holds keys of both levels. A member's key here applies to all members.
	Config       map[string]string
	SecretConfig map[string]rackwright.Secret
	// MemberConfig holds, by member, the keys that differ between members, such as "source".
	MemberConfig map[string]map[string]string
}

// Validate checks the spec without I/O.
func (s StoragePoolSpec) Validate() error {
	var problems input.Problems
	checkName(&problems, s.Name, "/ ")
	if s.Driver == "" {
		problems.Addf("Driver", `is required, such as "dir" or "zfs"`)
	}
	return problems.Err(system, "check storage pool "+s.Name)
}

func checkName(problems *input.Problems, name, forbidden string) {
	if name == "" || name == "." || name == ".." {
		problems.Addf("Name", "cannot be empty or only dots")
	} else if i := strings.IndexAny(name, forbidden); i >= 0 {
		problems.Addf("Name", "%q cannot hold %q", name, name[i])
	}
}

func (s StoragePoolSpec) definition() definition {
	d := definition{noun: "storage pool", collection: "storage-pools", Name: s.Name, Driver: s.Driver, Description: s.Description}
	d.Config, d.hidden = wireConfig(s.Config, s.SecretConfig)
	return d
}

var memberPoolKeys = []string{
	"size", "source", "source.wipe", "volatile.initial_source", "zfs.pool_name", "lvm.thinpool_name", "lvm.vg_name", "lvm.vg.force_reuse",
}

// List returns the storage pools.
func (s *StoragePoolService) List(ctx context.Context) iter.Seq2[StoragePool, error] {
	return list[StoragePool](ctx, s.client, s.client.listing("list storage pools", "storage-pools"))
}

// Get returns a storage pool by name.
func (s *StoragePoolService) Get(ctx context.Context, name string) (StoragePool, error) {
	return get[StoragePool](ctx, s.client, "get storage pool "+name, "storage-pools", name)
}

// Create makes a storage pool on every member, sending each key to its level.
// It continues from Pending definitions that match the spec. A pool that fails
// to build stays Errored until it is deleted.
func (s *StoragePoolService) Create(ctx context.Context, spec StoragePoolSpec) (StoragePool, error) {
	if err := spec.Validate(); err != nil {
		return StoragePool{}, err
	}
	c := s.client.WithMember("")
	server, err := c.Server(ctx)
	if err != nil {
		return StoragePool{}, err
	}
	sharedSize := spec.Driver == "lvmcluster" && server.since(6, 22)
	err = spec.definition().create(ctx, c, spec.MemberConfig, func(key string) bool {
		return slices.Contains(memberPoolKeys, key) && (key != "size" || !sharedSize)
	})
	if err != nil {
		return StoragePool{}, err
	}
	return c.StoragePools.Get(ctx, spec.Name)
}

// Update changes a storage pool. Through [Client.WithMember] it changes that
// member's keys.
func (s *StoragePoolService) Update(ctx context.Context, name string, change Change) error {
	return s.client.Members.namePeers(ctx, s.client.update(ctx, "update storage pool "+name, change, "storage-pools", name))
}

// Delete removes a storage pool from every member. One that is Pending on only
// some members is first defined on the rest, so that the server leaves their
// storage alone.
func (s *StoragePoolService) Delete(ctx context.Context, name string) error {
	d := StoragePoolSpec{Name: name}.definition()
	return d.remove(ctx, s.client, func(member string) error {
		return newError(rackwright.ErrConflict, d.op("delete"),
			"it is not defined on member %s, where the server might delete other storage of that name; check that member and delete it with the incus command", member)
	})
}
