package incustest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/rackwright/rackwright/internal/tlsconf"
)

// call is a request, with its scope resolved. Handlers run under the server's lock.
type call struct {
	*http.Request
	// via took the request, and at is the member that it is aimed at.
	via, at  *member
	targeted bool
	project  *project
	// client is nil for one that the server does not trust.
	client *wireCertificate
}

func (c call) name() string { return c.PathValue("name") }

func (c call) recursive() bool { return cmp.Or(c.URL.Query().Get("recursion"), "0") != "0" }

func (c call) decode(into any) *reply {
	if err := json.NewDecoder(c.Body).Decode(into); err != nil {
		return fail(400, "%v", err)
	}
	return nil
}

type handler func(call) *reply

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, h := range map[string]handler{
		"/":        func(call) *reply { return fail(404, "not found") },
		"GET /1.0": s.getServer, "GET /1.0/cluster": s.getCluster, "GET /1.0/resources": s.forwarded(s.getResources),
		"GET /1.0/cluster/members": s.listMembers, "GET /1.0/cluster/members/{name}": s.getMember,
		"GET /1.0/metadata/configuration": s.getMetadata,

		"GET /1.0/certificates": s.listCertificates, "POST /1.0/certificates": s.postCertificate,
		"DELETE /1.0/certificates/{name}": s.deleteCertificate,

		"GET /1.0/networks": s.listNetworks, "POST /1.0/networks": s.postNetwork,
		"GET /1.0/networks/{name}": s.forwarded(s.getNetwork), "DELETE /1.0/networks/{name}": s.deleteNetwork,
		"PUT /1.0/networks/{name}": s.forwarded(s.updateNetwork), "PATCH /1.0/networks/{name}": s.forwarded(s.updateNetwork),
		"GET /1.0/networks/{name}/state": s.forwarded(s.getLink), "GET /1.0/networks/{name}/leases": s.listLeases,
		"GET /1.0/network-allocations": s.listAllocations,

		"GET /1.0/storage-pools": s.listPools, "POST /1.0/storage-pools": s.postPool,
		"GET /1.0/storage-pools/{name}": s.forwarded(s.getPool), "DELETE /1.0/storage-pools/{name}": s.deletePool,
		"PUT /1.0/storage-pools/{name}": s.forwarded(s.updatePool),

		"GET /1.0/projects": s.listProjects, "POST /1.0/projects": s.postProject, "GET /1.0/projects/{name}": s.getProject,
		"PUT /1.0/projects/{name}": s.updateProject, "DELETE /1.0/projects/{name}": s.deleteProject,
		"GET /1.0/profiles": s.listProfiles, "POST /1.0/profiles": s.postProfile, "GET /1.0/profiles/{name}": s.getProfile,
		"PUT /1.0/profiles/{name}": s.updateProfile, "DELETE /1.0/profiles/{name}": s.deleteProfile,

		"GET /1.0/images": s.listImages, "POST /1.0/images": s.pullImage, "GET /1.0/images/{name}": s.getImage,
		"DELETE /1.0/images/{name}": s.deleteImage, "GET /1.0/images/aliases": s.listAliases, "POST /1.0/images/aliases": s.postAlias,
		"GET /1.0/images/aliases/{name...}": s.getAlias, "DELETE /1.0/images/aliases/{name...}": s.deleteAlias,

		"GET /1.0/instances": s.listInstances, "POST /1.0/instances": s.postInstance,
		"GET /1.0/instances/{name}": s.onInstance(s.getInstance), "PUT /1.0/instances/{name}": s.onInstance(s.updateInstance),
		"DELETE /1.0/instances/{name}": s.onInstance(s.deleteInstance), "POST /1.0/instances/{name}/exec": s.onInstance(s.exec),
		"GET /1.0/instances/{name}/state": s.onInstance(s.getInstanceState), "PUT /1.0/instances/{name}/state": s.onInstance(s.changeInstanceState),
		"GET /1.0/instances/{name}/logs/exec-output":           s.onInstance(s.listOutput),
		"GET /1.0/instances/{name}/logs/exec-output/{file}":    s.onInstance(s.serveOutput),
		"DELETE /1.0/instances/{name}/logs/exec-output/{file}": s.onInstance(s.serveOutput),

		"GET /1.0/operations": s.listOperations, "GET /1.0/operations/{name}": s.onOperation(s.getOperation),
		"GET /1.0/operations/{name}/wait": s.onOperation(s.waitOperation), "DELETE /1.0/operations/{name}": s.onOperation(s.cancelOperation),
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.dispatch(r, h).send(w)
		})
	}
	return mux
}

func (s *Server) dispatch(r *http.Request, h handler) *reply {
	c := call{Request: r, via: s.members[0], client: &wireCertificate{}}
	for _, m := range s.members {
		if m.url == "https://"+r.Host {
			c.via = m
		}
	}
	if c.via.down() {
		return fail(503, "Daemon is shutting down")
	}
	if r.TLS != nil {
		if c.client = nil; len(r.TLS.PeerCertificates) > 0 {
			c.client = s.trusted[tlsconf.Fingerprint(r.TLS.PeerCertificates[0].Raw)]
		}
	}
	if c.client == nil && r.Pattern != "GET /1.0" && r.Pattern != "POST /1.0/certificates" {
		return fail(403, "not authorized")
	}
	name := cmp.Or(r.URL.Query().Get("project"), "default")
	if refusal := c.checkRestriction(name); refusal != nil {
		return refusal
	}
	if c.project = s.projects[name]; c.project == nil {
		if strings.HasPrefix(r.URL.Path, "/1.0/networks") || r.Method != http.MethodGet {
			return fail(404, "Failed to load project %q: Project not found", name)
		}
		c.project = newProject(name, nil)
	}
	c.at = c.via
	if target := r.URL.Query().Get("target"); target != "" {
		if c.at, c.targeted = s.member(target), true; c.at == nil || s.config.Standalone {
			return fail(404, "Cluster member not found")
		}
	}
	return h(c)
}

// forwarded is for a request that the targeted member itself must answer.
func (s *Server) forwarded(h handler) handler {
	return func(c call) *reply {
		if c.at.down() {
			return fail(500, "Server isn't ready yet")
		}
		return h(c)
	}
}

type envelope struct {
	Type       string `json:"type"`
	Status     string `json:"status"`
	StatusCode int    `json:"status_code"`
	Operation  string `json:"operation"`
	ErrorCode  int    `json:"error_code"`
	Error      string `json:"error"`
	Metadata   any    `json:"metadata"`
}

type reply struct {
	status   int
	body     envelope
	etag     string
	location string
	// file replaces the envelope.
	file *string
}

func (r *reply) send(w http.ResponseWriter) {
	if r.file != nil {
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = fmt.Fprint(w, *r.file) //nolint:gosec // sent as a download, never as HTML
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if r.etag != "" {
		w.Header().Set("Etag", `"`+r.etag+`"`)
	}
	if r.location != "" {
		w.Header().Set("Location", r.location)
	}
	w.WriteHeader(r.status)
	_ = json.NewEncoder(w).Encode(r.body)
}

func ok(metadata any) *reply {
	return &reply{status: 200, body: envelope{Type: "sync", Status: "Success", StatusCode: 200, Metadata: metadata}}
}

func done() *reply { return ok(struct{}{}) }

func tagged(metadata any, etag string) *reply {
	r := ok(metadata)
	r.etag = etag
	return r
}

func created(location string) *reply {
	r := ok(nil)
	r.status, r.location = 201, location
	return r
}

func fail(status int, format string, args ...any) *reply {
	return &reply{status: status, body: envelope{Type: "error", ErrorCode: status, Error: fmt.Sprintf(format, args...)}}
}

// listOf answers with records, or with their URLs if recursion is off.
func listOf[T any](c call, records map[string]T, view func(T) any) *reply {
	items := []any{}
	for _, name := range sortedKeys(records) {
		if c.recursive() {
			items = append(items, view(records[name]))
		} else {
			items = append(items, c.URL.Path+"/"+url.PathEscape(name))
		}
	}
	return ok(items)
}

func hashOf(parts ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func (c call) checkETag(current string) *reply {
	if given := strings.Trim(c.Header.Get("If-Match"), `"`); given != "" && given != current {
		return fail(412, "ETag doesn't match: %s vs %s", current, given)
	}
	return nil
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// merged overlays configs, and drops empty values as the server does.
func merged(configs ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, config := range configs {
		maps.Copy(all, config)
	}
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
	return all
}

// object is a reply that no other part of the fake reads.
type object = map[string]any
