package openstack_test

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"time"
)

const modelBuildTime = 1500 * time.Millisecond

func novaError(status int, name, message string) (int, object) {
	return status, object{name: object{"code": status, "message": message}}
}

func (m *model) nova(r *http.Request, path []string, body object) (int, object) {
	switch path[0] {
	case "flavors":
		return http.StatusOK, page(r, "flavors", m.records["flavors"])
	case "limits":
		used := len(m.where("servers", "project_id", m.project))
		return http.StatusOK, object{"limits": object{"absolute": object{
			"maxTotalInstances": m.limit("instances"), "totalInstancesUsed": used, "maxTotalCores": -1, "maxTotalRAMSize": -1,
		}}}
	case "os-quota-sets":
		return m.setQuota(path[1], body.child("quota_set"))
	case "os-availability-zone":
		return http.StatusOK, object{"availabilityZoneInfo": []object{{"zoneName": "nova", "zoneState": object{"available": true}}}}
	case "os-keypairs":
		if r.Method == http.MethodPost {
			return http.StatusCreated, object{"keypair": m.add("keypairs", body.child("keypair"))}
		} else if found := m.where("keypairs", "name", path[1]); len(found) > 0 {
			return http.StatusOK, object{"keypair": found[0]}
		}
	case "servers":
		if server := m.get("servers", path[1]); server != nil {
			return m.server(r, server, path[2:], body)
		} else if r.Method == http.MethodPost && path[1] == "" {
			return m.createServer(body.child("server"))
		} else if path[1] == "" || path[1] == "detail" {
			return http.StatusOK, page(r, "servers", m.listServers(r))
		}
	}
	return novaError(http.StatusNotFound, "itemNotFound", "It could not be found.")
}

func (m *model) listServers(r *http.Request) []object {
	name, tag := regexp.MustCompile(r.URL.Query().Get("name")), r.URL.Query().Get("tags")
	if r.Header.Get("X-OpenStack-Nova-API-Version") == "" {
		tag = ""
	}
	found := []object{}
	for _, server := range m.where("servers", "project_id", m.project) {
		if name.MatchString(server.text("name")) && (tag == "" || slices.Contains(server["tags"].([]string), tag)) {
			server = maps.Clone(server)
			delete(server, "fault")
			found = append(found, server)
		}
	}
	return found
}

func (m *model) createServer(request object) (int, object) {
	if m.isFull("instances", "servers", 1) {
		return novaError(http.StatusForbidden, "forbidden", "Quota exceeded for instances: Requested 1")
	}
	if request["unknown"] != nil {
		return novaError(http.StatusBadRequest, "badRequest", fmt.Sprintf(
			"Invalid input for field/attribute server. Value: {'user_data': '%s'}. Additional properties are not allowed ('unknown' was unexpected)", request["user_data"]))
	}
	var groups []string
	for _, group := range request.children("security_groups") {
		if groups = append(groups, group.text("name")); m.get("security_groups", group.text("name")) == nil {
			return novaError(http.StatusBadRequest, "badRequest", "Unable to find security_group with name or id.")
		}
	}
	flavor := m.get("flavors", request.text("flavorRef"))
	metadata := object{}
	maps.Copy(metadata, request.child("metadata"))
	server := m.add("servers", object{
		"name": request["name"], "status": "BUILD", "metadata": metadata, "tags": request.texts("tags"), "key_name": request["key_name"],
		"flavor": object{"original_name": flavor["name"]}, "image": object{"id": request["imageRef"]}, "config_drive": request["config_drive"],
		"created": time.Now().UTC().Format(time.RFC3339),
	})
	m.after(modelBuildTime, func() {
		if flavor["name"] == "unschedulable" {
			server["status"], server["fault"] = "ERROR", object{"code": 500, "message": "No valid host was found. "}
		} else if server["OS-EXT-STS:task_state"] == nil {
			m.launch(server, request.children("networks"), groups)
		}
	})
	return http.StatusAccepted, object{"server": object{"id": server.id(), "adminPass": "made-by-nova"}}
}

func (m *model) launch(server object, networks []object, groups []string) {
	server["status"], server["OS-EXT-AZ:availability_zone"] = "ACTIVE", "nova"
	server["OS-SRV-USG:launched_at"] = time.Now().UTC().Format("2006-01-02T15:04:05.000000")
	for _, network := range networks {
		m.add("ports", object{
			"project_id": server["project_id"], "network_id": network["uuid"], "device_id": server.id(), "security_groups": groups,
			"fixed_ips": []object{{"ip_address": fmt.Sprintf("192.168.129.%d", 2+len(m.records["ports"])%250)}},
		})
	}
}

func (m *model) server(r *http.Request, server object, rest []string, body object) (int, object) {
	switch {
	case rest[0] == "tags" && r.Method == http.MethodDelete:
		server["tags"] = []string{}
		return http.StatusNoContent, nil
	case rest[0] == "tags":
		server["tags"] = slices.Compact(slices.Sorted(slices.Values(append(server.texts("tags"), rest[1]))))
		return http.StatusCreated, nil
	case rest[0] == "metadata":
		maps.Copy(server["metadata"].(object), body.child("metadata"))
		return http.StatusOK, object{"metadata": server["metadata"]}
	case rest[0] == "action":
		server["status"] = "SHUTOFF"
		if _, start := body["os-start"]; start {
			server["OS-EXT-STS:task_state"] = "powering-on"
			m.after(modelBuildTime, func() { server["status"], server["OS-EXT-STS:task_state"] = "ACTIVE", nil })
		}
		return http.StatusAccepted, nil
	case r.Method == http.MethodPut:
		server["name"] = body.child("server")["name"]
	case r.Method == http.MethodDelete:
		server["OS-EXT-STS:task_state"] = "deleting"
		m.after(modelBuildTime, func() {
			for _, port := range m.where("ports", "device_id", server.id()) {
				m.delete("ports", port.id())
			}
			m.drop("servers", "id", server.id())
		})
		return http.StatusNoContent, nil
	}
	return http.StatusOK, object{"server": server}
}
