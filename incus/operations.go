package incus

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/pipeline"
	"github.com/rackwright/rackwright/internal/wait"
)

// OperationService follows the server's background work.
type OperationService struct{ client *Client }

// OperationStatus is an operation's state. The server may report others.
type OperationStatus string

// The states of an operation.
const (
	OperationRunning   OperationStatus = "Running"
	OperationSucceeded OperationStatus = "Success"
	OperationFailed    OperationStatus = "Failure"
	OperationCancelled OperationStatus = "Cancelled"
)

// Operation is work that the server does in the background. The server forgets
// it five seconds after it ends.
type Operation struct {
	ID string `json:"id"`
	// Class is "task", "websocket" or "token".
	Class       string          `json:"class"`
	Description string          `json:"description"`
	Status      OperationStatus `json:"status"`
	// Progress is the latest report, such as "Unpacking image: 40%".
	Progress string `json:"-"`
	// Failure is the reason that it failed.
	Failure string `json:"err"`
	// Resources holds the URLs of what it works on, by kind.
	Resources map[string][]string `json:"resources"`
	MayCancel bool                `json:"may_cancel"`
	Member    string              `json:"location"`
	CreatedAt time.Time           `json:"created_at"`
}

// wireOperation adds the metadata, which stays private: it can hold a token's
// secret or a command's environment.
type wireOperation struct {
	Operation
	Metadata map[string]jsontext.Value `json:"metadata"`
}

func (w *wireOperation) finish(string) {
	for _, key := range slices.Sorted(maps.Keys(w.Metadata)) {
		if strings.HasSuffix(key, "_progress") {
			w.Progress = w.text(key)
		}
	}
}

func (w wireOperation) text(key string) (text string) {
	_ = json.Unmarshal(w.Metadata[key], &text) // anything but a string reads as ""
	return text
}

// List returns the project's running and just finished operations, oldest first.
func (s *OperationService) List(ctx context.Context) iter.Seq2[Operation, error] {
	return func(yield func(Operation, error) bool) {
		byStatus, err := fetch[map[string][]wireOperation](ctx, s.client, s.client.listing("list operations", "operations"))
		if err != nil {
			yield(Operation{}, err)
			return
		}
		all := slices.Concat(slices.Collect(maps.Values(byStatus))...)
		slices.SortFunc(all, func(a, b wireOperation) int {
			return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), strings.Compare(a.ID, b.ID))
		})
		for _, operation := range all {
			if operation.finish(""); !yield(operation.Operation, nil) {
				return
			}
		}
	}
}

// Get returns an operation by its ID.
func (s *OperationService) Get(ctx context.Context, id string) (Operation, error) {
	wire, err := get[wireOperation](ctx, s.client.WithMember(""), "get operation "+id, "operations", id)
	return wire.Operation, err
}

// Cancel stops an operation that has MayCancel set.
func (s *OperationService) Cancel(ctx context.Context, id string) error {
	c := s.client.WithMember("")
	return c.write(ctx, c.request(http.MethodDelete, "cancel operation "+id, "operations", id), nil)
}

// Wait returns once the operation has succeeded, or with its failure. If ctx
// ends first, the server's work goes on. An operation that the server has
// forgotten is [rackwright.ErrOutcomeUnknown].
func (s *OperationService) Wait(ctx context.Context, id string, options WaitOptions) (Operation, error) {
	wire, err := s.client.await(ctx, pipeline.Request{Op: "run operation " + id}, id, options)
	return wire.Operation, err
}

// run sends a request that starts an operation, and waits for it.
func (c *Client) run(ctx context.Context, request pipeline.Request, body any, options WaitOptions) (wireOperation, error) {
	reply, err := c.send(ctx, request, body)
	if err != nil {
		return wireOperation{}, err
	}
	return c.follow(ctx, request, reply, options)
}

// follow goes by the operation's ID, because its URL may end in a query.
func (c *Client) follow(ctx context.Context, request pipeline.Request, reply envelope, options WaitOptions) (wireOperation, error) {
	var started wireOperation
	if err := c.decode(request, reply.Metadata, &started); err != nil {
		return wireOperation{}, err
	}
	if started.ID == "" {
		return wireOperation{}, c.conn.pipe.Unreadable(request, "the reply names no operation")
	}
	return c.await(ctx, request, started.ID, options)
}

func (c *Client) await(ctx context.Context, origin pipeline.Request, id string, options WaitOptions) (wireOperation, error) {
	c = c.WithMember("")
	hold := 20 * time.Second
	if options.Progress != nil {
		hold = min(hold, max(time.Second, 4*c.conn.pollInterval))
	}
	var operation wireOperation
	goal := wait.Goal{For: "Incus to " + origin.Op, Progress: options.Progress}
	// The pause must stay well below the time for which a finished operation is kept.
	err := wait.Until(ctx, min(c.conn.pollInterval, time.Second), goal, func(ctx context.Context) (_ wait.State, err error) {
		if operation, err = c.longPoll(ctx, origin.Op, id, hold); err != nil {
			return wait.State{}, err
		}
		switch {
		case operation.Status == OperationSucceeded:
			return wait.Done(), nil
		case operation.Status == OperationFailed || operation.Status == OperationCancelled:
			operation.Failure = c.conn.pipe.Redact(operation.Failure, origin.Secrets...)
			return wait.State{}, c.failure(origin, 0, cmp.Or(operation.Failure, "the operation was cancelled"))
		case operation.Class == "token":
			return wait.State{}, invalid(origin.Op, "it is a token, which runs until it is redeemed or cancelled")
		}
		return wait.Pending(cmp.Or(operation.Progress, operation.Description)), nil
	})
	if _, timedOut := errors.AsType[*rackwright.WaitError](err); err != nil && !timedOut && operation.Status == "" {
		err = &rackwright.Error{
			Kind: rackwright.ErrOutcomeUnknown, System: system, Op: origin.Op,
			Message: "the operation can no longer be read, so check the resource itself: " + c.conn.pipe.Redact(err.Error(), origin.Secrets...),
		}
	}
	return operation, err
}

// longPoll returns the operation when it ends, or after about hold.
func (c *Client) longPoll(ctx context.Context, op, id string, hold time.Duration) (wireOperation, error) {
	request := c.request(http.MethodGet, op, "operations", id, "wait")
	request.Query.Set("timeout", strconv.Itoa(int(hold.Seconds())))
	request.Shared, request.Timeout = false, 2*hold+10*time.Second
	reply, err := c.exchange(ctx, request, nil)
	if err != nil {
		return wireOperation{}, err
	}
	var operation wireOperation
	if reply.Type != "error" {
		err := c.decode(request, reply.Metadata, &operation)
		operation.finish("")
		return operation, err
	}
	// Before 6.0.5 a failure and a timeout are both an error inside HTTP 200.
	operation, err = get[wireOperation](ctx, c, op, "operations", id)
	if errors.Is(err, rackwright.ErrNotFound) && !strings.HasPrefix(reply.Error, "context ") {
		return wireOperation{Operation: Operation{ID: id, Status: OperationFailed, Failure: reply.Error}}, nil
	}
	return operation, err
}
