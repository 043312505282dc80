package openstack_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// object is any OpenStack record. The tests share no wire type with gophercloud.
type object map[string]any

func (o object) text(key string) string {
	if o[key] == nil {
		return ""
	}
	return fmt.Sprint(o[key])
}

func (o object) id() string { return o.text("id") }

func (o object) child(key string) (child object) { recode(o[key], &child); return child }

func (o object) children(key string) (children []object) { recode(o[key], &children); return children }

func (o object) texts(key string) (texts []string) { recode(o[key], &texts); return texts }

func recode(from, into any) {
	data, _ := json.Marshal(from)
	_ = json.Unmarshal(data, into)
}

// model is a small OpenStack in memory, seeded like the lab. It exists so that
// plain "go test" and the full fault sweep need no lab; the same tests run
// against the lab, which keeps it honest.
type model struct {
	mu      sync.Mutex
	random  *rand.Rand
	records map[string][]object // by collection
	tokens  map[string]string   // to the project
	quotas  map[string]object   // by project
	timers  []timer

	project string // of the request being served
}

type timer struct {
	due  time.Time
	fire func()
}

const modelURL = "http://openstack.invalid"

func newModel() *model {
	m := &model{random: rand.New(rand.NewPCG(1, 2)), records: map[string][]object{}, tokens: map[string]string{}, quotas: map[string]object{}}
	m.project = "admin"
	public := m.add("networks", object{"name": "public", "router:external": true, "subnets": []string{"s"}})
	m.add("images", object{"name": "ubuntu-22.04", "status": "active"})
	m.add("flavors", object{"name": "m1.small", "vcpus": 1, "ram": 2048, "disk": 20})
	m.add("flavors", object{"name": "m1.large", "vcpus": 4, "ram": 8192, "disk": 80})
	m.add("flavors", object{"name": "unschedulable", "vcpus": 1, "ram": 512, "disk": 1e7})
	m.project = "demo"
	private := m.add("networks", object{"name": "private", "subnets": []string{"s"}})
	m.add("networks", object{"name": "isolated", "subnets": []string{"s"}})
	m.add("security_groups", object{"name": "default"})
	router := m.add("routers", object{"external_gateway_info": object{"network_id": public.id()}})
	m.add("ports", object{"network_id": private.id(), "device_id": router.id(), "device_owner": "network:router_interface"})
	return m
}

func (m *model) newID() string {
	return fmt.Sprintf("%08x-0000-4000-8000-%012x", m.random.Uint32(), m.random.Uint32())
}

func (m *model) add(collection string, record object) object {
	record["id"], record["revision_number"] = m.newID(), 0
	record["project_id"] = cmp.Or(record.text("project_id"), m.project)
	record["created_at"] = time.Now().UTC().Format(time.RFC3339)
	record["updated_at"] = record["created_at"]
	m.records[collection] = append(m.records[collection], record)
	return record
}

func (m *model) where(collection, key, value string) []object {
	return slices.DeleteFunc(slices.Clone(m.records[collection]), func(o object) bool { return o.text(key) != value })
}

func (m *model) get(collection, id string) object {
	for _, record := range m.records[collection] {
		if record["id"] == id {
			return record
		}
	}
	return nil
}

func (m *model) drop(collection, key, value string) {
	m.records[collection] = slices.DeleteFunc(m.records[collection], func(o object) bool { return o.text(key) == value })
}

func (m *model) after(d time.Duration, fire func()) {
	m.timers = append(m.timers, timer{time.Now().Add(d), fire})
}

func (m *model) limit(resource string) int {
	limit, err := strconv.Atoi(m.quotas[m.project].text(resource))
	if err != nil {
		return -1
	}
	return limit
}

func (m *model) isFull(resource, collection string, adding int) bool {
	return m.limit(resource) >= 0 && len(m.where(collection, "project_id", m.project))+adding > m.limit(resource)
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.timers = slices.DeleteFunc(m.timers, func(t timer) bool {
		due := !time.Now().Before(t.due)
		if due {
			t.fire()
		}
		return due
	})
	var body object
	_ = json.NewDecoder(r.Body).Decode(&body)
	status, reply := m.route(w, r, body)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if reply != nil {
		_ = json.NewEncoder(w).Encode(reply)
	}
}

func (m *model) route(w http.ResponseWriter, r *http.Request, body object) (int, object) {
	path := append(strings.Split(strings.Trim(r.URL.Path, "/"), "/"), "", "", "")
	if path[0] == "v3" && r.Method == http.MethodPost {
		return m.login(w, body.child("auth"))
	}
	if m.project = m.tokens[r.Header.Get("X-Auth-Token")]; m.project == "" {
		return unauthorized()
	}
	switch path[0] {
	case "v2.0":
		return m.neutron(r, strings.ReplaceAll(path[1], "-", "_"), path[2], body)
	case "v2.1":
		return m.nova(r, path[1:], body)
	}
	if image := m.get("images", path[2]); image != nil {
		return http.StatusOK, image
	} else if path[2] != "" {
		return http.StatusNotFound, nil
	}
	return http.StatusOK, object{"images": m.filter(r, m.records["images"])}
}

func unauthorized() (int, object) {
	return http.StatusUnauthorized, object{"error": object{"title": "Unauthorized", "message": "The request you have made requires authentication."}}
}

func (m *model) login(w http.ResponseWriter, auth object) (int, object) {
	user := auth.child("identity").child("password").child("user")
	if user.text("password") != user.text("name")+"-password" {
		return unauthorized()
	}
	token, project := "keystone-token-"+m.newID(), auth.child("scope").child("project").text("name")
	m.tokens[token] = project
	w.Header().Set("X-Subject-Token", token)
	var catalog []object
	for kind, path := range map[string]string{"compute": "/v2.1", "network": "", "image": ""} {
		catalog = append(catalog, object{"type": kind, "endpoints": []object{{"interface": "public", "region_id": "RegionOne", "url": modelURL + path}}})
	}
	now := time.Now().UTC()
	return http.StatusCreated, object{"token": object{"project": object{"id": project}, "catalog": catalog, "issued_at": now, "expires_at": now.Add(time.Hour)}}
}

func (m *model) filter(r *http.Request, records []object) []object {
	found := []object{}
	query := r.URL.Query()
	maps.DeleteFunc(query, func(key string, _ []string) bool { return key == "limit" || key == "marker" })
	for _, record := range records {
		matches := true
		for key, values := range query {
			have := []string{record.text(key)}
			if key == "security_groups" {
				have = record.texts(key)
			}
			matches = matches && slices.ContainsFunc(values, func(v string) bool { return slices.Contains(have, v) })
		}
		if matches {
			found = append(found, record)
		}
	}
	return found
}

func page(r *http.Request, key string, records []object) object {
	query := r.URL.Query()
	records = records[slices.IndexFunc(records, func(o object) bool { return o.id() == query.Get("marker") })+1:]
	limit, err := strconv.Atoi(query.Get("limit"))
	if err != nil || len(records) < limit {
		return object{key: records}
	}
	query.Set("marker", records[limit-1].id())
	return object{key: records[:limit], key + "_links": []object{{"rel": "next", "href": modelURL + r.URL.Path + "?" + query.Encode()}}}
}
