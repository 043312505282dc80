package incus

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/input"
)

// CreationStatus says how far a network or storage pool has come. It is a
// database record, not a look at the host. The server may report others.
type CreationStatus string

// The states of a network or storage pool.
const (
	// Pending means that it is defined but not built.
	Pending CreationStatus = "Pending"
	// Created means that it was built.
	Created CreationStatus = "Created"
	// Errored means that building it failed, or is still going on.
	Errored CreationStatus = "Errored"
	// Undefined is the view of a member on which it is not defined.
	Undefined CreationStatus = "Unknown"
)

// definition is a network or a storage pool: something that a cluster first
// defines on each member and then builds on all.
type definition struct {
	Name        string            `json:"name"`
	Type        string            `json:"type,omitempty"`
	Driver      string            `json:"driver,omitempty"`
	Description string            `json:"description,omitempty"`
	Config      map[string]string `json:"config"`

	noun, collection string
	hidden           []string
}

// storedDefinition is what networks and pools have in common when read.
type storedDefinition struct {
	Type        string            `json:"type"`
	Driver      string            `json:"driver"`
	Description string            `json:"description"`
	Config      map[string]string `json:"config"`
	Status      CreationStatus    `json:"status"`
	Locations   []string          `json:"locations"`
}

func (d definition) op(verb string) string { return verb + " " + d.noun + " " + d.Name }

func (d definition) read(ctx context.Context, c *Client, verb string) (storedDefinition, error) {
	return get[storedDefinition](ctx, c, d.op(verb), d.collection, d.Name)
}

// define is the first phase. It carries no description, which newer servers refuse.
func (d definition) define(ctx context.Context, c *Client, member string, config map[string]string) error {
	d.Description, d.Config = "", config
	request := c.WithMember(member).request(http.MethodPost, d.op("define")+" on "+member, d.collection)
	request.Secrets, request.Timeout = d.hidden, slowWrite
	return c.WithMember(member).write(ctx, request, d)
}

// build is the second phase, or the only one without a cluster.
func (d definition) build(ctx context.Context, c *Client) error {
	c = c.WithMember("")
	request := c.request(http.MethodPost, d.op("create"), d.collection)
	request.Secrets, request.Timeout = d.hidden, slowWrite
	if err := c.conn.creating.acquire(ctx, request.Op); err != nil {
		return err
	}
	defer c.conn.creating.release()
	err := c.write(ctx, request, d)
	if detail, ok := errors.AsType[*rackwright.Error](err); ok && peerDown.MatchString(detail.Message) {
		detail.Kind = rackwright.ErrFailed // the config is stored and the status Errored by now
	}
	return c.Members.namePeers(ctx, err)
}

// create runs both phases, and continues from Pending definitions that match.
func (d definition) create(ctx context.Context, c *Client, memberConfig map[string]map[string]string, isMemberKey func(string) bool) error {
	c = c.WithMember("")
	members, err := c.Members.names(ctx)
	if err != nil {
		return err
	}
	if err := d.checkMemberConfig(members, memberConfig, isMemberKey); err != nil {
		return err
	}
	shared := map[string]string{}
	if len(members) > 0 {
		shared, d.Config = splitKeys(d.Config, isMemberKey)
	}
	for _, member := range members {
		if err := d.defineOrMatch(ctx, c, member, edited(shared, memberConfig[member], nil)); err != nil {
			return err
		}
	}
	if err := d.build(ctx, c); err != nil || d.Description == "" {
		return err
	}
	// Servers before 6.0.6 drop the description of the second phase.
	return c.update(ctx, d.op("describe"), Change{Description: &d.Description}, d.collection, d.Name)
}

func (d definition) checkMemberConfig(members []string, memberConfig map[string]map[string]string, isMemberKey func(string) bool) error {
	var problems input.Problems
	for _, member := range slices.Sorted(maps.Keys(memberConfig)) {
		field := "MemberConfig[" + member + "]"
		if !slices.Contains(members, member) {
			problems.Addf(field, "is not one of the cluster's members %q", members)
		}
		for _, key := range slices.Sorted(maps.Keys(memberConfig[member])) {
			if !isMemberKey(key) {
				problems.Addf(field, "%q is the same on all members; move it to Config", key)
			}
		}
	}
	return problems.Err(system, d.op("create"))
}

func (d definition) defineOrMatch(ctx context.Context, c *Client, member string, config map[string]string) error {
	err := d.define(ctx, c, member, config)
	if !errors.Is(err, rackwright.ErrConflict) {
		return err
	}
	stored, readErr := d.read(ctx, c.WithMember(member), "create")
	if readErr == nil && stored.Status == Pending && stored.Type == d.Type && stored.Driver == d.Driver && maps.Equal(stored.Config, config) {
		return nil
	}
	return err
}

func splitKeys(config map[string]string, isMemberKey func(string) bool) (member, global map[string]string) {
	member, global = map[string]string{}, map[string]string{}
	for key, value := range config {
		if isMemberKey(key) {
			member[key] = value
		} else {
			global[key] = value
		}
	}
	return member, global
}

// remove deletes without harm to members on which the resource is not defined.
// The server would tear down whatever has its name there, but spares members
// on which it is Pending, so those get a definition first. checkUndefined
// judges a member for which it is too late for that.
func (d definition) remove(ctx context.Context, c *Client, checkUndefined func(member string) error) error {
	if c.member != "" {
		return invalid(d.op("delete"), `the server deletes it from every member, not only from %s; use WithMember("") if that is meant`, c.member)
	}
	members, err := c.Members.names(ctx)
	if err != nil {
		return err
	}
	// The server tears down its own part before it notices that a peer is down.
	for _, member := range members {
		_, err := d.read(ctx, c.WithMember(member), "reach member "+member+" to delete")
		// A member that cannot describe a host interface of this name has answered all the same.
		if err != nil && !errors.Is(err, rackwright.ErrUnsupported) {
			return err
		}
	}
	for range 3 {
		ready, err := d.prepareRemoval(ctx, c, members, checkUndefined)
		if err != nil {
			return err
		}
		if ready {
			request := c.request(http.MethodDelete, d.op("delete"), d.collection, d.Name)
			request.Timeout = slowWrite
			return c.Members.namePeers(ctx, c.write(ctx, request, nil))
		}
	}
	return newError(rackwright.ErrConflict, d.op("delete"), "others keep changing the members that define it, out of %s", strings.Join(members, ", "))
}

// prepareRemoval is ready only if it found nothing left to define.
func (d definition) prepareRemoval(ctx context.Context, c *Client, members []string, checkUndefined func(string) error) (ready bool, _ error) {
	stored, err := d.read(ctx, c, "delete")
	if err != nil || stored.Status == "" { // no status: a host interface, which the server does not delete
		return err == nil, err
	}
	d.Type, d.Driver, ready = stored.Type, stored.Driver, true
	for _, member := range members {
		switch {
		case slices.Contains(stored.Locations, member):
			continue
		case stored.Status != Pending:
			err = checkUndefined(member)
		default:
			ready = false
			if err = d.define(ctx, c, member, nil); errors.Is(err, rackwright.ErrConflict) {
				err = nil
			}
		}
		if err != nil {
			return false, err
		}
	}
	return ready, nil
}
