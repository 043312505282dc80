package ranchertest

import (
	"net/http"
	"strings"
)

const (
	workspace        = "fleet-default"
	standardUser     = "u-owner"
	accessReviewPath = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
)

// route answers a request with the state locked.
type route func(*http.Request) reply

func (s *state) handler() http.Handler {
	mux := http.NewServeMux()
	for pattern, answer := range s.publicRoutes() {
		mux.Handle(pattern, s.serve(answer))
	}
	for pattern, answer := range s.privateRoutes() {
		mux.Handle(pattern, s.serve(s.authenticated(answer)))
	}
	return mux
}

func (s *state) publicRoutes() map[string]route {
	return map[string]route{
		"/":                                    func(*http.Request) reply { return notServed },
		"GET /ping":                            func(*http.Request) reply { return reply{http.StatusOK, "pong"} },
		"GET /healthz":                         func(*http.Request) reply { return reply{http.StatusOK, "ok"} },
		"GET /cacerts":                         func(*http.Request) reply { return reply{http.StatusOK, s.servedCA()} },
		"GET /system-agent-install.sh":         func(*http.Request) reply { return reply{http.StatusOK, installer} },
		"GET /v3/connect/agent":                s.connectAgent,
		"GET /v3/settings/{name}":              s.getSetting,
		"GET /v1-rke2-release/releases":        func(*http.Request) reply { return releases("rke2r1") },
		"GET /v1-k3s-release/releases":         func(*http.Request) reply { return releases("k3s1") },
		"POST /v1-public/login":                s.newLogin,
		"POST /v3-public/localProviders/local": s.oldLogin,
	}
}

func (s *state) privateRoutes() map[string]route {
	const (
		clusters = "/apis/provisioning.cattle.io/v1/namespaces/" + workspace + "/clusters"
		nodes    = "/k8s/clusters/{id}/api/v1/nodes"
	)
	machines := "/apis/" + s.machineAPI() + "/namespaces/" + workspace + "/machines"
	return map[string]route{
		"GET /v3/settings":                  s.listSettings,
		"PUT /v3/settings/{name}":           s.putSetting,
		"POST /v3/users":                    s.changePassword,
		"GET /v3/tokens":                    s.listTokens,
		"POST /v3/tokens":                   s.postToken,
		"DELETE /v3/tokens/{name}":          s.deleteToken,
		"POST /v3/clusters/{id}":            s.generateKubeconfig,
		"GET /v3/clusterregistrationtokens": s.listRegistrations,
		"GET /apis/management.cattle.io/v3/namespaces/{id}/clusterregistrationtokens/default-token": s.getStoredRegistration,

		"GET " + clusters:                s.listClusters,
		"POST " + clusters:               s.postCluster,
		"GET " + clusters + "/{name}":    s.onCluster("get", s.getCluster),
		"PATCH " + clusters + "/{name}":  s.onCluster("patch", s.patchCluster),
		"DELETE " + clusters + "/{name}": s.onCluster("delete", s.deleteCluster),
		"POST " + accessReviewPath:       s.reviewAccess,

		"GET /apis/cluster.x-k8s.io":     s.machineGroup,
		"GET " + machines:                s.listMachines,
		"GET " + machines + "/{name}":    s.onMachine("get", s.getMachine),
		"PATCH " + machines + "/{name}":  s.onMachine("patch", s.patchMachine),
		"DELETE " + machines + "/{name}": s.onMachine("delete", s.deleteMachine),

		"GET /v1/provisioning.cattle.io.clusters/" + workspace: s.listVisibleClusters,
		"GET /v1/cluster.x-k8s.io.machines/" + workspace:       s.listVisibleMachines,

		"GET " + nodes:               s.proxied(s.listNodes),
		"GET " + nodes + "/{name}":   s.proxied(s.getNode),
		"PATCH " + nodes + "/{name}": s.proxied(s.patchNode),
	}
}

func (s *state) serve(answer route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer s.lock()()
		if s.phase < listening {
			reply{http.StatusServiceUnavailable, "no available server"}.write(w)
			return
		}
		answer(r).write(w)
	})
}

func (s *state) authenticated(answer route) route {
	return func(r *http.Request) reply {
		if s.caller(r) == nil {
			return reply{http.StatusUnauthorized, object{"type": "error", "status": "401", "message": "Unauthorized 401: must authenticate"}}
		}
		return answer(r)
	}
}

func bearerOf(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}
