package jujutest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/coder/websocket"

	"github.com/rackwright/rackwright/internal/wait"
)

// pingLimit is how long JAAS keeps a socket without a call to Pinger.Ping.
const pingLimit = 90 * time.Second

var apiPath = regexp.MustCompile(`^(?:/model/([^/]+))?/api$`)

type socket struct {
	ws   *websocket.Conn
	ctx  context.Context
	drop context.CancelFunc
	// modelUUID is empty on the controller's socket.
	modelUUID string
	// The rest is guarded by the server's mutex.
	user     *user
	pingTime *time.Timer
}

type requestFrame struct {
	RequestID uint64          `json:"request-id"`
	Facade    string          `json:"type"`
	Version   int             `json:"version"`
	Method    string          `json:"request"`
	Params    json.RawMessage `json:"params"`
}

func (f requestFrame) name() string { return f.Facade + "." + f.Method }

type replyFrame struct {
	RequestID uint64          `json:"request-id"`
	Error     string          `json:"error,omitempty"`
	Code      string          `json:"error-code,omitempty"`
	Info      json.RawMessage `json:"error-info,omitempty"`
	Response  json.RawMessage `json:"response"`
}

// upgrade accepts any model's path. Only the login finds that it is unknown.
func (s *Server) upgrade(w http.ResponseWriter, r *http.Request) {
	path := apiPath.FindStringSubmatch(r.URL.Path)
	if path == nil {
		http.NotFound(w, r)
		return
	}
	ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{OriginPatterns: []string{"*"}})
	if err != nil {
		return
	}
	ws.SetReadLimit(-1)
	if !s.tasks.Go(func(ctx context.Context) { s.serve(ctx, &socket{ws: ws, modelUUID: path[1]}) }) {
		_ = ws.CloseNow()
	}
}

func (s *Server) serve(ctx context.Context, socket *socket) {
	socket.ctx, socket.drop = context.WithCancel(ctx)
	s.mu.Lock()
	if s.sockets[socket] = true; s.world.isJAAS() {
		socket.pingTime = time.AfterFunc(pingLimit, socket.drop)
		defer socket.pingTime.Stop()
	}
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		delete(s.sockets, socket)
		s.mu.Unlock()
		socket.drop()
		_ = socket.ws.CloseNow()
	}()
	for socket.ctx.Err() == nil {
		_, message, err := socket.ws.Read(socket.ctx)
		var frame requestFrame
		// Id 0 would select a legacy dialect.
		if err != nil || json.Unmarshal(message, &frame) != nil || frame.RequestID == 0 {
			return
		}
		s.tasks.Go(func(ctx context.Context) { s.answer(ctx, socket, frame, message) })
	}
}

// answer carries a call out even if its socket has gone, as a controller does.
func (s *Server) answer(ctx context.Context, socket *socket, frame requestFrame, message []byte) {
	request := Request{Method: frame.Method, Path: frame.Facade, Write: methods[frame.name()].write}
	if socket.modelUUID != "" {
		request.Query = url.Values{"model": {socket.modelUUID}}
	}
	fault := s.injector.Receive(request)
	if fault.Delay > 0 && wait.Sleep(ctx, fault.Delay) != nil {
		return
	}
	var response json.RawMessage
	var err error
	switch {
	case fault.Refuse:
		socket.drop()
		return
	case fault.LandAfter > 0:
		socket.drop()
		s.tasks.After(fault.LandAfter, func() { _, _ = s.dispatch(socket, frame) })
		return
	case fault.Status != 0:
		err = &Error{Code: faultCodes[fault.Status], Message: cmp.Or(fault.Body, "injected fault")}
	default:
		response, err = s.dispatch(socket, frame)
	}
	if fault.LoseReply {
		socket.drop()
		return
	}
	reply := encodeReply(frame.RequestID, response, err)
	if s.config.OnExchange != nil {
		s.config.OnExchange(message, reply)
	}
	_ = socket.ws.Write(socket.ctx, websocket.MessageText, reply)
}

var faultCodes = map[int]string{
	http.StatusUnauthorized: "login expired", http.StatusForbidden: "unauthorized access", http.StatusNotFound: "not found",
	http.StatusConflict: "already exists", http.StatusNotImplemented: "not implemented",
	http.StatusTooManyRequests: "upgrade in progress", http.StatusServiceUnavailable: "upgrade in progress",
}

func encodeReply(id uint64, response json.RawMessage, err error) []byte {
	frame := replyFrame{RequestID: id, Response: response}
	if err != nil || string(response) == "null" {
		frame.Response = json.RawMessage("{}")
	}
	if coded, ok := errors.AsType[*Error](err); ok {
		frame.Code, frame.Info = coded.Code, coded.Info
	}
	if err != nil {
		frame.Error = err.Error()
	}
	reply, err := json.Marshal(frame)
	if err != nil {
		return encodeReply(id, nil, err) // a handler's Info is not JSON
	}
	return reply
}
