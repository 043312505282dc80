package jujutest

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/coder/websocket"
)

func refusal(code int, reason, format string, args ...any) *kubeStatus {
	return &kubeStatus{Kind: "Status", Code: code, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func writeJSON(w http.ResponseWriter, object any, refused *kubeStatus) {
	w.Header().Set("Content-Type", "application/json")
	if refused != nil {
		w.WriteHeader(refused.Code)
		object = refused
	}
	_ = json.NewEncoder(w).Encode(object)
}

func authorize(r *http.Request, proxyMay bool) *kubeStatus {
	switch token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); {
	case token == kubeAdminToken || token == kubeProxyToken && proxyMay:
		return nil
	case token == kubeProxyToken:
		return refusal(http.StatusForbidden, "Forbidden", "the service account controller-proxy cannot %s %s", r.Method, r.URL.Path)
	}
	return refusal(http.StatusUnauthorized, "Unauthorized", "Unauthorized")
}

func (k *KubeServer) routes() http.Handler {
	mux := http.NewServeMux()
	route := func(pattern string, proxyMay bool, handle func(*http.Request) (any, *kubeStatus)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			k.mu.Lock()
			defer k.mu.Unlock()
			if refused := authorize(r, proxyMay); refused != nil {
				writeJSON(w, nil, refused)
			} else if ns := r.PathValue("ns"); ns != "" && ns != k.namespace {
				writeJSON(w, nil, refusal(http.StatusNotFound, "NotFound", "namespaces %q not found", ns))
			} else {
				object, refused := handle(r)
				writeJSON(w, object, refused)
			}
		})
	}
	list := func(objects ...kubeObject) func(*http.Request) (any, *kubeStatus) {
		return func(*http.Request) (any, *kubeStatus) { return kubeList[kubeObject]{Items: objects}, nil }
	}
	const in = " /api/v1/namespaces/{ns}/"
	route("GET /api/v1/namespaces", false, list(kubeObject{Metadata: kubeMeta{Name: k.namespace, Annotations: controllerAnnotations()}}))
	route("GET"+in+"pods", true, list(kubeObject{kubeMeta{Name: "controller-0", Labels: podLabels()}, map[string]string{"phase": "Running"}}))
	route("GET"+in+"events", false, list())
	route("GET"+in+"services", false, k.listServices)
	route("POST"+in+"services", false, k.createService)
	route("GET"+in+"services/{name}", true, k.withService(func(_ *http.Request, s *kubeService) (any, *kubeStatus) { return k.view(s), nil }))
	route("PATCH"+in+"services/{name}", false, k.withService(k.patchService))
	route("DELETE"+in+"services/{name}", false, k.withService(k.deleteService))
	return mux
}

func (k *KubeServer) withService(handle func(*http.Request, *kubeService) (any, *kubeStatus)) func(*http.Request) (any, *kubeStatus) {
	return func(r *http.Request) (any, *kubeStatus) {
		if s := k.services[r.PathValue("name")]; s != nil {
			return handle(r, s)
		}
		return nil, refusal(http.StatusNotFound, "NotFound", "services %q not found", r.PathValue("name"))
	}
}

func (k *KubeServer) listServices(*http.Request) (any, *kubeStatus) {
	var list kubeList[kubeService]
	for _, name := range slices.Sorted(maps.Keys(k.services)) {
		list.Items = append(list.Items, k.view(k.services[name]))
	}
	return list, nil
}

func (k *KubeServer) createService(r *http.Request) (any, *kubeStatus) {
	s := new(kubeService)
	switch err := json.NewDecoder(r.Body).Decode(s); {
	case err != nil || s.Metadata.Name == "" || len(s.Spec.Ports) == 0:
		return nil, refusal(http.StatusUnprocessableEntity, "Invalid", "a Service needs a name and a port")
	case k.services[s.Metadata.Name] != nil:
		return nil, refusal(http.StatusConflict, "AlreadyExists", "services %q already exists", s.Metadata.Name)
	case r.URL.Query().Has("dryRun"):
		return s, nil
	}
	k.store(s)
	return k.view(s), nil
}

// patchService relies on decoding over a copy, which merges maps and replaces lists.
func (k *KubeServer) patchService(r *http.Request, s *kubeService) (any, *kubeStatus) {
	patched := &kubeService{provisioned: s.provisioned}
	stored, _ := json.Marshal(s)
	if json.Unmarshal(stored, patched) != nil || json.NewDecoder(r.Body).Decode(patched) != nil {
		return nil, refusal(http.StatusBadRequest, "BadRequest", "the patch is not JSON")
	}
	if patched.Metadata.ResourceVersion != s.Metadata.ResourceVersion {
		return nil, refusal(http.StatusConflict, "Conflict", "the object has been modified")
	}
	maps.DeleteFunc(patched.Spec.Selector, func(_, value string) bool { return value == "" }) // null
	if !r.URL.Query().Has("dryRun") {
		k.store(patched)
	}
	return k.view(patched), nil
}

func (k *KubeServer) deleteService(r *http.Request, s *kubeService) (any, *kubeStatus) {
	var options struct {
		Preconditions struct{ UID string }
		DryRun        []string
	}
	_ = json.NewDecoder(r.Body).Decode(&options) // the body is optional
	if uid := options.Preconditions.UID; uid != "" && uid != s.Metadata.UID {
		return nil, refusal(http.StatusConflict, "Conflict", "Precondition failed: UID")
	}
	if len(options.DryRun) == 0 {
		delete(k.services, s.Metadata.Name)
	}
	return s, nil
}

func (k *KubeServer) portForward(w http.ResponseWriter, r *http.Request) {
	fault := k.api.Receive(Request{Method: r.Method, Path: r.URL.Path, Query: r.URL.Query()})
	refused := authorize(r, true)
	switch {
	case fault.Refuse || fault.LoseReply:
		panic(http.ErrAbortHandler)
	case fault.Status != 0:
		refused = refusal(fault.Status, "", "injected fault %s", fault.Body)
	case r.URL.Query().Get("ports") != strconv.Itoa(controllerPort):
		refused = refusal(http.StatusBadRequest, "BadRequest", "nothing listens on that port")
	}
	if refused != nil {
		writeJSON(w, nil, refused)
		return
	}
	ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"v4.channel.k8s.io"}})
	if err == nil && !k.api.Go(func(ctx context.Context) { k.forward(ctx, ws) }) {
		_ = ws.CloseNow()
	}
}

// forward speaks channel 0 for data and channel 1 for errors. Both open with the port.
func (k *KubeServer) forward(ctx context.Context, ws *websocket.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer ws.CloseNow() //nolint:errcheck // nobody is left to tell
	ws.SetReadLimit(-1)
	for channel := range byte(2) {
		_ = ws.Write(ctx, websocket.MessageBinary, binary.LittleEndian.AppendUint16([]byte{channel}, controllerPort))
	}
	pod, err := k.controller.Dial(ctx, "", "")
	if err != nil {
		_ = ws.Write(ctx, websocket.MessageBinary, []byte("\x01error forwarding port 17070: connection refused"))
		_ = ws.Close(websocket.StatusNormalClosure, "")
		return
	}
	context.AfterFunc(ctx, func() { _ = pod.Close() })
	k.api.Go(func(context.Context) {
		defer cancel()
		for message := make([]byte, 1+32<<10); ; {
			if n, err := pod.Read(message[1:]); err != nil || ws.Write(ctx, websocket.MessageBinary, message[:1+n]) != nil {
				return
			}
		}
	})
	for {
		_, message, err := ws.Read(ctx)
		if err != nil || len(message) == 0 || message[0] != 0 {
			return
		}
		if _, err := pod.Write(message[1:]); err != nil {
			return
		}
	}
}
