package kube

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/coder/websocket"

	"github.com/rackwright/rackwright"
	rest "github.com/rackwright/rackwright/internal/kube"
	"github.com/rackwright/rackwright/internal/pipeline"
	"github.com/rackwright/rackwright/internal/tlsconf"
)

const subprotocol = "v4.channel.k8s.io"

// Dialer returns a [juju.Config.Dialer] that reaches the controller through a
// port-forward, whatever address it is asked for. It opens no local port. Each
// dial picks a pod afresh, so a client outlives the pod's restart. It needs only
// the rights of Juju's proxy token: get services, list pods, and port-forward.
func (c *Client) Dialer(controller Controller) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, _, _ string) (net.Conn, error) {
		at, err := c.locate(ctx, controller)
		if err != nil {
			return nil, err
		}
		pods := resource[pod](c, at.namespace(), "pod")
		target, err := pickPod(ctx, pods, at)
		if err != nil {
			return nil, err
		}
		op := "port-forward to pod " + at.namespace() + "/" + target.Metadata.Name
		port := target.port(at.api.target())
		if port == 0 {
			return nil, errorf(rackwright.ErrInvalid, op, "it has no port named %s", at.api.target())
		}
		ws, err := c.upgrade(ctx, op, fmt.Sprintf("%s?ports=%d", pods.Path(target.Metadata.Name, "portforward"), port))
		if err != nil {
			return nil, err
		}
		return newTunnel(ws, func(reason string) error { return errorf(rackwright.ErrUnavailable, op, "%s", c.api.Redact(reason)) }), nil
	}
}

// pickPod prefers a ready pod. One that only runs may still serve the API, since
// readiness also covers the pod's other containers.
func pickPod(ctx context.Context, pods rest.Resource[pod], at site) (pod, error) {
	var terms, states []string
	for _, key := range slices.Sorted(maps.Keys(at.Spec.Selector)) {
		terms = append(terms, key+"="+at.Spec.Selector[key])
	}
	var running []pod
	for candidate, err := range pods.List(ctx, rest.ListOptions{LabelSelector: strings.Join(terms, ",")}) {
		switch {
		case err != nil:
			return pod{}, err
		case candidate.Metadata.Deleting():
			states = append(states, candidate.Metadata.Name+" is terminating")
		case candidate.Status.Phase != "Running":
			states = append(states, candidate.Metadata.Name+" is "+candidate.Status.Phase)
		case candidate.Status.Conditions.True("Ready"):
			return candidate, nil
		default:
			running = append(running, candidate)
		}
	}
	if len(running) > 0 {
		return running[0], nil
	}
	return pod{}, errorf(rackwright.ErrUnavailable, "find the controller's pod", "none with the labels %s runs in namespace %s %v",
		strings.Join(terms, ","), at.namespace(), states)
}

// port resolves a Service's target port, which is a number or a name in quotes.
func (p pod) port(target string) int {
	if number, err := strconv.Atoi(target); err == nil {
		return number
	}
	for _, container := range p.Spec.Containers {
		for _, port := range container.Ports {
			if strconv.Quote(port.Name) == target {
				return port.Number
			}
		}
	}
	return 0
}

func (c *Client) upgrade(ctx context.Context, op, path string) (*websocket.Conn, error) {
	header := http.Header{"User-Agent": {c.userAgent}}
	if !c.token.IsZero() {
		header.Set("Authorization", "Bearer "+c.token.Reveal())
	}
	//nolint:bodyclose // the websocket library owns the body
	ws, response, err := websocket.Dial(ctx, c.url+path, &websocket.DialOptions{HTTPClient: c.upgrader, HTTPHeader: header, Subprotocols: []string{subprotocol}})
	if err == nil {
		return ws, nil
	}
	failure := &rackwright.Error{Kind: rackwright.ErrUnavailable, System: system, Op: op, Message: c.api.Redact(err.Error()), Err: ctx.Err()}
	switch {
	case tlsconf.IsCertificateError(err):
		failure.Kind = rackwright.ErrInvalid
	case response == nil:
	case response.StatusCode < http.StatusMultipleChoices:
		failure.Kind = rackwright.ErrUnsupported
		failure.Message = "the API server, or a proxy before it, does not carry websockets: " + failure.Message
	default:
		reply := &pipeline.Reply{StatusCode: response.StatusCode}
		if response.Body != nil {
			reply.Body, _ = io.ReadAll(response.Body) // the library keeps only its start
		}
		verdict := pipeline.Verdict{Kind: pipeline.KindOf(reply.StatusCode), Message: strings.TrimSpace(string(reply.Body))}
		rest.Classify(reply, &verdict)
		failure.Kind, failure.StatusCode = verdict.Kind, reply.StatusCode
		failure.Code, failure.Message = c.api.Redact(verdict.Code), c.api.Redact(verdict.Message)
	}
	return nil, failure
}
