package kube

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"strconv"

	"github.com/rackwright/rackwright"
	rest "github.com/rackwright/rackwright/internal/kube"
)

type service struct {
	Metadata rest.Meta   `json:"metadata"`
	Spec     serviceSpec `json:"spec"`
	Status   struct {
		LoadBalancer struct {
			Ingress []struct {
				IP       string `json:"ip"`
				Hostname string `json:"hostname"`
			} `json:"ingress"`
		} `json:"loadBalancer"`
	} `json:"status,omitzero"`
}

type serviceSpec struct {
	Type         string            `json:"type"`
	Selector     map[string]string `json:"selector"`
	Ports        []servicePort     `json:"ports"`
	Class        string            `json:"loadBalancerClass,omitempty"`
	SourceRanges []string          `json:"loadBalancerSourceRanges,omitempty"`
}

type servicePort struct {
	Name     string `json:"name,omitempty"`
	Protocol string `json:"protocol,omitempty"`
	Port     int    `json:"port"`
	// Target is a number, or the name of a container's port.
	Target json.RawMessage `json:"targetPort,omitempty"`
}

func (p servicePort) target() string { return cmp.Or(string(p.Target), strconv.Itoa(p.Port)) }

func (s service) addresses(port int) (addresses []string) {
	for _, ingress := range s.Status.LoadBalancer.Ingress {
		if host := cmp.Or(ingress.IP, ingress.Hostname); host != "" {
			addresses = append(addresses, net.JoinHostPort(host, strconv.Itoa(port)))
		}
	}
	return addresses
}

type pod struct {
	Metadata rest.Meta `json:"metadata"`
	Spec     struct {
		Containers []struct {
			Ports []struct {
				Name   string `json:"name"`
				Number int    `json:"containerPort"`
			} `json:"ports"`
		} `json:"containers"`
	} `json:"spec"`
	Status struct {
		Phase      string          `json:"phase"`
		Conditions rest.Conditions `json:"conditions"`
	} `json:"status"`
}

type namespace struct {
	Metadata rest.Meta `json:"metadata"`
}

type event struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

func resource[T any](c *Client, namespace, noun string) rest.Resource[T] {
	return rest.Resource[T]{Client: c.api, APIVersion: "v1", Namespace: namespace, Plural: noun + "s", Noun: noun, Shared: true}
}

func (c *Client) services(namespace string) rest.Resource[service] {
	return resource[service](c, namespace, "service")
}

func errorf(kind error, op, format string, args ...any) error {
	return &rackwright.Error{Kind: kind, System: system, Op: op, Message: fmt.Sprintf(format, args...)}
}
