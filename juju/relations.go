package juju

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/rackwright/rackwright"
)

// RelationService integrates a model's applications. Its methods name each side
// as "application", or as "application:endpoint" where that is ambiguous.
type RelationService struct{ model *ModelClient }

// DeleteRelationOptions tunes [RelationService.Delete].
type DeleteRelationOptions struct {
	// Force ignores errors, waiting at most MaxWait for each step.
	Force   bool
	MaxWait time.Duration
}

func checkSides(op, a, b string, more ...error) error {
	const rule = `like "web" or "web:db"`
	return check(op, append(more, checkName("endpoint", a, endpointName, rule), checkName("endpoint", b, endpointName, rule))...)
}

// List yields the relations, by id.
func (s *RelationService) List(ctx context.Context) iter.Seq2[Relation, error] {
	return stream(func() ([]Relation, error) {
		status, err := s.model.sharedStatus(ctx)
		return cloneEach(status.Relations), err
	})
}

// Get returns the relation between two sides, given in either order.
func (s *RelationService) Get(ctx context.Context, a, b string) (Relation, error) {
	op := "get relation " + a + " " + b
	if err := checkSides(op, a, b); err != nil {
		return Relation{}, err
	}
	status, err := s.model.sharedStatus(ctx)
	if err != nil {
		return Relation{}, err
	}
	switch found := status.relationsBetween(a, b); len(found) {
	case 0:
		return Relation{}, errorf(rackwright.ErrNotFound, op, "they are not integrated")
	case 1:
		return found[0].clone(), nil
	default:
		return Relation{}, invalidf(op, "they have %d relations; name the endpoints, as in %v", len(found), found[0].Endpoints)
	}
}

func (s Status) relationsBetween(a, b string) (found []Relation) {
	for _, r := range s.Relations {
		if e := r.Endpoints; len(e) == 2 && (e[0].is(a) && e[1].is(b) || e[0].is(b) && e[1].is(a)) {
			found = append(found, r)
		}
	}
	return found
}

func (e Endpoint) is(side string) bool { return side == e.Application || side == e.String() }

// Create integrates two applications, and returns the endpoints that Juju chose
// for a and b. It is a conflict if the relation exists, or is still being removed.
func (s *RelationService) Create(ctx context.Context, a, b string) ([]Endpoint, error) {
	c := call{op: "integrate " + a + " " + b, facade: "Application", method: "AddRelation", effect: named, params: under("endpoints", a, b)}
	if err := checkSides(c.op, a, b); err != nil {
		return nil, err
	}
	response, err := fetch[struct {
		Endpoints map[string]struct {
			Name string `json:"name"`
			Role string `json:"role"`
		} `json:"endpoints"`
	}](ctx, s.model.api, c)
	if err != nil {
		return nil, err
	}
	var endpoints []Endpoint
	for _, side := range []string{a, b} {
		application, _, _ := strings.Cut(side, ":")
		endpoints = append(endpoints, Endpoint{application, response.Endpoints[application].Name, response.Endpoints[application].Role})
	}
	return endpoints, nil
}

// Delete starts to remove a relation.
func (s *RelationService) Delete(ctx context.Context, a, b string, options DeleteRelationOptions) error {
	c := call{op: "remove relation " + a + " " + b, facade: "Application", method: "DestroyRelation", effect: named}
	if err := checkSides(c.op, a, b, checkMaxWait(options.Force, options.MaxWait)); err != nil {
		return err
	}
	c.params = struct {
		Endpoints []string      `json:"endpoints"`
		Force     bool          `json:"force,omitempty"`
		MaxWait   time.Duration `json:"max-wait,omitempty"`
	}{[]string{a, b}, options.Force, options.MaxWait}
	return exec(ctx, s.model.api, c)
}

// WaitGone waits until the two sides have no relation, so that one can be made again.
func (s *RelationService) WaitGone(ctx context.Context, a, b string, options WaitOptions) error {
	if err := checkSides("wait for relation", a, b); err != nil {
		return err
	}
	return s.model.waitUntil(ctx, "relation "+a+" "+b+" to be gone", options, func(status Status) (reasons []string, _ error) {
		for _, relation := range status.relationsBetween(a, b) {
			reasons = append(reasons, fmt.Sprintf("relation %v is %v", relation.Endpoints, relation.Status))
			for _, endpoint := range relation.Endpoints {
				for _, unit := range status.Applications[endpoint.Application].Units {
					if unit.Workload.State == StateError {
						reasons = append(reasons, fmt.Sprintf("unit %s is in %v", unit.Name, unit.Workload))
					}
				}
			}
		}
		return reasons, nil
	})
}
