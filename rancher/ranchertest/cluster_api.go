package ranchertest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"time"
)

const clusterResource = "clusters.provisioning.cattle.io"

var (
	clusterName         = regexp.MustCompile(`^[a-z0-9][-a-z0-9]{0,61}[a-z0-9]$`)
	reservedClusterName = regexp.MustCompile(`^(local|c-[a-z0-9]{5})$`)
)

// onCluster authorises first, as Kubernetes does, so a missing name is 403 for a non-admin.
func (s *state) onCluster(verb string, answer func(*http.Request, *cluster) reply) route {
	return func(r *http.Request) reply {
		c := s.clusters[r.PathValue("name")]
		switch {
		case s.visible(c):
			return answer(r, c)
		case s.config.NonAdmin:
			return forbidden(verb, clusterResource)
		}
		return missing(clusterResource, r.PathValue("name"))
	}
}

func (s *state) getCluster(_ *http.Request, c *cluster) reply {
	return reply{http.StatusOK, c.encode()}
}

func (s *state) encodeClusters(selector string) []json.RawMessage {
	var all []json.RawMessage
	for _, c := range sortedValues(s.clusters) {
		if s.visible(c) && selects(selector, c.meta.Labels) {
			all = append(all, c.encode())
		}
	}
	return all
}

func (s *state) listClusters(r *http.Request) reply {
	if s.config.NonAdmin {
		return forbidden("list", clusterResource)
	}
	return kubeList(r, "provisioning.cattle.io/v1", "Cluster", s.encodeClusters(r.URL.Query().Get("labelSelector")))
}

func (s *state) listVisibleClusters(r *http.Request) reply {
	return v1Collection(r, s.encodeClusters(""))
}

func (s *state) postCluster(r *http.Request) reply {
	var body struct {
		Metadata metadata
		Spec     object
	}
	if !decode(r, &body) || body.Spec == nil {
		return badBody
	}
	name := body.Metadata.Name
	switch {
	case !clusterName.MatchString(name) || reservedClusterName.MatchString(name):
		return kubeError(http.StatusUnprocessableEntity, "Invalid", "admission webhook denied the request: %q is not a valid cluster name", name)
	case r.URL.Query().Has("dryRun") && s.config.NonAdmin && body.Metadata.Annotations["field.cattle.io/creatorId"] != standardUser:
		// Older webhooks do not fill the annotation in on a dry run, yet check it.
		return kubeError(http.StatusUnprocessableEntity, "Invalid", "admission webhook denied the request: creatorID annotation does not match user")
	case s.clusters[name] != nil:
		return kubeError(http.StatusConflict, "AlreadyExists", "%s %q already exists", clusterResource, name)
	case r.URL.Query().Has("dryRun"):
		return reply{http.StatusCreated, (&cluster{meta: body.Metadata, spec: body.Spec}).encode()}
	}
	c := s.addCluster(name, body.Spec)
	maps.Copy(c.meta.Labels, body.Metadata.Labels)
	maps.Copy(c.meta.Annotations, body.Metadata.Annotations)
	s.provision(c)
	return reply{http.StatusCreated, c.encode()}
}

func (s *state) patchCluster(r *http.Request, c *cluster) reply {
	var patch struct {
		Metadata metadataPatch
		Spec     object
	}
	if !decode(r, &patch) {
		return badBody
	}
	spec := merge(c.spec, patch.Spec)
	if (spec["rkeConfig"] != nil) != c.custom() {
		return kubeError(http.StatusBadRequest, "BadRequest", "admission webhook denied the request: rkeConfig cannot be added or removed")
	}
	if refusal := patch.Metadata.apply(s, clusterResource, &c.meta); refusal != nil {
		return *refusal
	}
	if c.spec = spec; patch.Spec != nil {
		c.meta.Generation++
	}
	c.hasCommands = c.token != "" && s.setting("server-url") != ""
	return reply{http.StatusOK, c.encode()}
}

// merge applies a JSON merge patch to a copy.
func merge(document, patch object) object {
	merged := object{}
	maps.Copy(merged, document)
	for key, value := range patch {
		if inner, ok := value.(object); ok {
			old, _ := merged[key].(object)
			value = merge(old, inner)
		}
		if merged[key] = value; value == nil {
			delete(merged, key)
		}
	}
	return merged
}

func (s *state) deleteCluster(r *http.Request, c *cluster) reply {
	if failsPrecondition(r, &c.meta) {
		return modified(clusterResource, c.meta.Name)
	}
	s.beginClusterRemoval(c)
	return reply{http.StatusOK, c.encode()}
}

func (s *state) registration(c *cluster, token string) object {
	status := object{"token": token, "nodeCommand": "", "insecureNodeCommand": ""}
	if c.hasCommands {
		server := s.setting("server-url")
		rest := fmt.Sprintf("-fL %s/system-agent-install.sh | sudo  sh -s - --server %s --label 'cattle.io/os=linux' --token %s", server, server, token)
		if checksum := s.caChecksum(); checksum != "" {
			rest += " --ca-checksum " + checksum
		}
		status["nodeCommand"], status["insecureNodeCommand"] = " curl "+rest, " curl --insecure "+rest
	}
	if s.atLeast(15, 0) && token != "" {
		status["expiresAt"] = c.meta.Created.Add(30 * 24 * time.Hour).Format(time.RFC3339)
	}
	return status
}

func (s *state) listRegistrations(r *http.Request) reply {
	var all []object
	for _, c := range sortedValues(s.clusterByID) {
		if wanted := r.URL.Query().Get("clusterId"); s.visible(c) && c.hasToken && (wanted == "" || wanted == c.id) {
			flat := s.registration(c, c.token)
			maps.Copy(flat, object{"type": "clusterRegistrationToken", "id": c.id + ":default-token", "name": "default-token", "clusterId": c.id})
			all = append(all, flat)
		}
	}
	return v3Collection(r, all)
}

// getStoredRegistration gives the Kubernetes object, which in newer releases lacks the token.
func (s *state) getStoredRegistration(r *http.Request) reply {
	c := s.clusterByID[r.PathValue("id")]
	if !s.visible(c) || !c.hasToken {
		return missing("clusterregistrationtokens.management.cattle.io", "default-token")
	}
	status := s.registration(c, c.token)
	if s.atLeast(14, 4) || s.atLeast(13, 8) && !s.atLeast(14, 0) {
		status = s.registration(c, "{token}")
		status["token"], status["tokenSecretName"] = "", "crt-token-default-token"
	}
	return reply{http.StatusOK, object{"kind": "ClusterRegistrationToken", "metadata": object{"name": "default-token", "namespace": c.id}, "status": status}}
}

const kubeconfig = `apiVersion: v1
kind: Config
current-context: %[1]q
contexts: [{name: %[1]q, context: {cluster: %[1]q, user: %[1]q}}]
clusters: [{name: %[1]q, cluster: {server: %[2]q}}]
users: [{name: %[1]q, user: {token: %[3]q}}]
`

func (s *state) generateKubeconfig(r *http.Request) reply {
	c := s.clusterByID[r.PathValue("id")]
	if !s.visible(c) || r.URL.Query().Get("action") != "generateKubeconfig" {
		return rancherError(http.StatusNotFound, "NotFound", "no such cluster or action")
	}
	s.kubeconfigs++
	t := s.mint("Kubeconfig token", 30*24*time.Hour, false)
	config := fmt.Sprintf(kubeconfig, c.meta.Name, s.setting("server-url")+"/k8s/clusters/"+c.id, t.bearer())
	return reply{http.StatusOK, object{"type": "generateKubeConfigOutput", "config": config}}
}
