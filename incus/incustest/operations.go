package incustest

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

type operation struct {
	id, class, description, location string
	project                          *project
	resources                        map[string][]string
	metadata                         object
	createdAt                        time.Time
	status, failure                  string
	ended                            chan struct{}
}

const creatingInstance = "Creating instance"

// keptFor is how long a finished operation can still be read.
const keptFor = 5 * time.Second

var statusCodes = map[string]int{"Running": 103, "Success": 200, "Failure": 400, "Cancelled": 401, "Stopped": 102, "Error": 112}

func (s *Server) newOperation(c call, on *member, class, description string) *operation {
	op := &operation{
		id: fmt.Sprintf("00000000-0000-4000-8000-%012x", s.next()), class: class, description: description, location: s.location(on),
		project: c.project, resources: map[string][]string{}, createdAt: time.Now(), status: "Running", ended: make(chan struct{}),
	}
	s.operations[op.id] = op
	return op
}

// begin accepts work on an instance, or on none, and does it in the background.
func (s *Server) begin(c call, on *member, description string, subject *instance, work func(*operation) error) *reply {
	op := s.newOperation(c, on, "task", description)
	if subject != nil {
		op.resources["instances"] = []string{subject.url()}
	}
	accepted := op.accepted(on != c.via)
	if description == creatingInstance && c.project.instances[subject.Name] == subject {
		op.metadata = object{"create_instance_from_image_unpack_progress": "Unpacking image: 50%"}
	}
	s.front.After(s.config.OperationTime, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if err := work(op); err != nil {
			op.failure = err.Error()
			s.end(op, "Failure")
		} else {
			s.end(op, "Success")
		}
	})
	return accepted
}

func (s *Server) end(op *operation, status string) {
	op.status = status
	close(op.ended)
	s.front.After(keptFor, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.operations, op.id)
	})
}

// accepted gives a forwarded operation a URL that ends in a query.
func (op *operation) accepted(forwarded bool) *reply {
	url := "/1.0/operations/" + op.id
	if forwarded {
		url += "?project=" + op.project.Name
	}
	return &reply{status: 202, location: url, body: envelope{Type: "async", Status: "Operation created", StatusCode: 100, Operation: url, Metadata: op.view()}}
}

func (op *operation) view() object {
	return object{
		"id": op.id, "class": op.class, "description": op.description, "created_at": op.createdAt, "status": op.status,
		"status_code": statusCodes[op.status], "resources": op.resources, "metadata": op.metadata,
		"may_cancel": op.class == "token", "err": op.failure, "location": op.location,
	}
}

func (s *Server) onOperation(h func(call, *operation) *reply) handler {
	return func(c call) *reply {
		if op := s.operations[c.name()]; op != nil {
			return h(c, op)
		}
		return fail(404, "Operation not found")
	}
}

func (s *Server) listOperations(c call) *reply {
	byStatus := map[string][]object{}
	for _, id := range sortedKeys(s.operations) {
		if op := s.operations[id]; op.project == c.project {
			byStatus[strings.ToLower(op.status)] = append(byStatus[strings.ToLower(op.status)], op.view())
		}
	}
	return ok(byStatus)
}

func (s *Server) getOperation(_ call, op *operation) *reply { return ok(op.view()) }

func (s *Server) waitOperation(c call, op *operation) *reply {
	var timeout <-chan time.Time
	if seconds, err := strconv.Atoi(c.URL.Query().Get("timeout")); err == nil && seconds >= 0 {
		timeout = time.After(time.Duration(seconds) * time.Second)
	}
	s.unlocked(func() {
		select {
		case <-op.ended:
		case <-timeout:
		case <-c.Context().Done():
		}
	})
	if s.config.Modern || op.status == "Success" || op.status == "Cancelled" {
		return ok(op.view())
	}
	late := fail(500, "%s", op.failure)
	if late.status = 200; op.status == "Running" { // the header went out before the outcome was known
		late.body.Error = "context deadline exceeded"
	}
	return late
}

func (s *Server) cancelOperation(_ call, op *operation) *reply {
	if op.status != "Running" {
		return fail(400, "Only running operations can be cancelled")
	}
	if op.class != "token" {
		return fail(400, "This operation can't be cancelled")
	}
	s.end(op, "Cancelled")
	return done()
}
