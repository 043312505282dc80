package kube

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/pipeline"
)

// Resource is one collection of objects, each of which decodes into a T. The
// pipeline's Classify must be, or call, this package's.
type Resource[T any] struct {
	Client *pipeline.Client
	// Prefix is an escaped path before /api or /apis, for a proxy.
	Prefix string
	// APIVersion is "v1" or "group/version".
	APIVersion string
	// Namespace is empty for a cluster-wide resource, or to list all namespaces.
	Namespace string
	// Plural is the collection's name in the path, such as "services".
	Plural string
	// Noun names one object in errors, such as "service".
	Noun string
	// Shared lets concurrent identical reads use one reply.
	Shared bool
}

// ListOptions narrows a list.
type ListOptions struct {
	LabelSelector string
	FieldSelector string
	// PageSize is the number of objects asked for at once. The default is 500.
	PageSize int
}

// WriteOptions tunes a create, update or patch.
type WriteOptions struct {
	// DryRun has the server validate the write and store nothing.
	DryRun bool
	// Repeatable says that the write may be resent after a lost reply. One that
	// carries a resourceVersion then gives a conflict if the first took effect.
	Repeatable bool
	// Secrets in the object are removed from errors.
	Secrets []string
}

// DeleteOptions tunes a delete.
type DeleteOptions struct {
	// UID and ResourceVersion, if set, make the delete a conflict unless the
	// object still has them. With a UID the delete is resent after a lost reply,
	// so "not found" may mean that it worked.
	UID             string
	ResourceVersion string
	DryRun          bool
}

// Path returns the escaped path of the collection, or of what lies under it.
func (r Resource[T]) Path(segments ...string) string {
	path := "/api/"
	if strings.Contains(r.APIVersion, "/") {
		path = "/apis/"
	}
	path = r.Prefix + path + r.APIVersion
	if r.Namespace != "" {
		path += pipeline.Path("namespaces", r.Namespace)
	}
	return path + pipeline.Path(r.Plural) + pipeline.Path(segments...)
}

// Get returns one object.
func (r Resource[T]) Get(ctx context.Context, name string) (T, error) {
	request := r.named("get", http.MethodGet, name)
	request.Shared = r.Shared
	return r.exchange(ctx, request)
}

// List yields every matching object, fetching a page at a time.
func (r Resource[T]) List(ctx context.Context, options ListOptions) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var zero T
		for next := ""; ; {
			request := pipeline.Request{
				Op: "list " + r.Plural, Method: http.MethodGet, Path: r.Path(), Query: options.query(next), Shared: r.Shared,
			}
			var page struct {
				Metadata *struct {
					Continue string `json:"continue"`
				} `json:"metadata"`
				Items []T `json:"items"`
			}
			err := r.do(ctx, request, &page)
			if err == nil && (page.Metadata == nil || next != "" && page.Metadata.Continue == next) {
				// Taking this for an empty list would report every object gone.
				err = r.Client.Unreadable(request, "the reply is not a page of a Kubernetes list")
			}
			if err != nil {
				yield(zero, err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if next = page.Metadata.Continue; next == "" {
				return
			}
		}
	}
}

func (o ListOptions) query(next string) url.Values {
	query := url.Values{"limit": {"500"}}
	if o.PageSize > 0 {
		query.Set("limit", strconv.Itoa(o.PageSize))
	}
	for key, value := range map[string]string{"labelSelector": o.LabelSelector, "fieldSelector": o.FieldSelector, "continue": next} {
		if value != "" {
			query.Set(key, value)
		}
	}
	return query
}

// Create stores a new object, which encoding/json encodes; name is only for
// errors. As with every write here, the server refuses unknown fields.
func (r Resource[T]) Create(ctx context.Context, name string, object any, options WriteOptions) (T, error) {
	request := pipeline.Request{Op: "create " + r.Noun + " " + name, Method: http.MethodPost, Path: r.Path()}
	return r.write(ctx, request, "application/json", object, options)
}

// Update replaces an object. Fields that object lacks are lost, so prefer Patch.
func (r Resource[T]) Update(ctx context.Context, name string, object any, options WriteOptions) (T, error) {
	return r.write(ctx, r.named("update", http.MethodPut, name), "application/json", object, options)
}

// Patch applies a JSON merge patch: null removes a key and a list replaces the
// whole list. With metadata.resourceVersion it is a conflict if the object changed.
func (r Resource[T]) Patch(ctx context.Context, name string, patch any, options WriteOptions) (T, error) {
	return r.write(ctx, r.named("update", http.MethodPatch, name), "application/merge-patch+json", patch, options)
}

// Delete asks for an object's deletion. It may linger for its finalizers.
func (r Resource[T]) Delete(ctx context.Context, name string, options DeleteOptions) error {
	var body struct {
		Preconditions struct {
			UID             string `json:"uid,omitempty"`
			ResourceVersion string `json:"resourceVersion,omitempty"`
		} `json:"preconditions,omitzero"`
		DryRun []string `json:"dryRun,omitempty"`
	}
	body.Preconditions.UID, body.Preconditions.ResourceVersion = options.UID, options.ResourceVersion
	if options.DryRun {
		body.DryRun = []string{"All"}
	}
	request := r.named("delete", http.MethodDelete, name)
	request.Repeatable, request.Harmless = options.UID != "", options.DryRun
	if err := encode(&request, "application/json", body); err != nil {
		return err
	}
	return r.do(ctx, request, nil)
}

func (r Resource[T]) named(verb, method, name string) pipeline.Request {
	path := r.Path(name)
	if name == "" {
		path += "/" // the pipeline refuses this, where one slash would aim at the whole collection
	}
	return pipeline.Request{Op: verb + " " + r.Noun + " " + name, Method: method, Path: path}
}

func (r Resource[T]) write(ctx context.Context, request pipeline.Request, contentType string, body any, options WriteOptions) (T, error) {
	request.Query = url.Values{"fieldValidation": {"Strict"}}
	if options.DryRun {
		request.Query.Set("dryRun", "All")
	}
	request.Repeatable, request.Harmless, request.Secrets = options.Repeatable, options.DryRun, options.Secrets
	if err := encode(&request, contentType, body); err != nil {
		var zero T
		return zero, err
	}
	return r.exchange(ctx, request)
}

func encode(request *pipeline.Request, contentType string, body any) (err error) {
	request.Header = http.Header{"Content-Type": {contentType}}
	if request.Body, err = json.Marshal(body); err != nil {
		return &rackwright.Error{Kind: rackwright.ErrInvalid, Op: request.Op, Message: "the object cannot be written as JSON", Err: err}
	}
	return nil
}

func (r Resource[T]) exchange(ctx context.Context, request pipeline.Request) (T, error) {
	var object, zero T
	if err := r.do(ctx, request, &object); err != nil {
		return zero, err
	}
	return object, nil
}

func (r Resource[T]) do(ctx context.Context, request pipeline.Request, result any) error {
	reply, err := r.Client.Do(ctx, request)
	if err != nil {
		return err
	}
	return Decode(r.Client, request, reply, result)
}
