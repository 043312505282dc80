package jujutest

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"strconv"
	"time"
)

type kubeMeta struct {
	Name            string            `json:"name,omitempty"`
	Namespace       string            `json:"namespace,omitempty"`
	UID             string            `json:"uid,omitempty"`
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
	Finalizers      []string          `json:"finalizers,omitempty"`
}

type kubePort struct {
	Name     string          `json:"name,omitempty"`
	Protocol string          `json:"protocol,omitempty"`
	Port     int             `json:"port"`
	Target   json.RawMessage `json:"targetPort,omitempty"`
}

type kubeIngress struct {
	IP       string `json:"ip,omitempty"`
	Hostname string `json:"hostname,omitempty"`
}

type kubeService struct {
	Metadata kubeMeta `json:"metadata"`
	Spec     struct {
		Type         string            `json:"type"`
		Selector     map[string]string `json:"selector,omitempty"`
		Ports        []kubePort        `json:"ports"`
		Class        string            `json:"loadBalancerClass,omitempty"`
		SourceRanges []string          `json:"loadBalancerSourceRanges,omitempty"`
	} `json:"spec"`
	Status struct {
		LoadBalancer struct {
			Ingress []kubeIngress `json:"ingress,omitempty"`
		} `json:"loadBalancer"`
	} `json:"status"`

	provisioned time.Time
}

type kubeObject struct {
	Metadata kubeMeta          `json:"metadata"`
	Status   map[string]string `json:"status"`
}

type kubeList[T any] struct {
	Metadata none `json:"metadata"`
	Items    []T  `json:"items"`
}

type kubeStatus struct {
	Kind    string `json:"kind"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Code    int    `json:"code"`
}

func podLabels() map[string]string { return map[string]string{"app.kubernetes.io/name": "controller"} }

func controllerAnnotations() map[string]string {
	return map[string]string{"controller.juju.is/id": controllerUUID}
}

// store fills in what an API server does, and keeps the Service.
func (k *KubeServer) store(s *kubeService) {
	k.revision++
	if s.Metadata.UID == "" {
		s.Metadata.UID, s.provisioned = "uid-"+strconv.Itoa(k.revision), time.Now().Add(k.controller.config.SettleTime)
	}
	s.Metadata.Namespace, s.Metadata.ResourceVersion = k.namespace, strconv.Itoa(k.revision)
	for i := range s.Spec.Ports {
		port := &s.Spec.Ports[i]
		if port.Protocol = cmp.Or(port.Protocol, "TCP"); port.Target == nil {
			port.Target = json.RawMessage(strconv.Itoa(port.Port))
		}
	}
	k.services[s.Metadata.Name] = s
}

// view adds what a load balancer implementation has written by now.
func (k *KubeServer) view(s *kubeService) kubeService {
	shown, host := *s, k.config.LoadBalancerHost
	if s.Spec.Type != "LoadBalancer" || host == "" {
		return shown
	}
	shown.Metadata.Finalizers = []string{"service.kubernetes.io/load-balancer-cleanup"}
	if _, err := netip.ParseAddr(host); time.Now().Before(s.provisioned) {
		return shown
	} else if err == nil {
		shown.Status.LoadBalancer.Ingress = []kubeIngress{{IP: host}}
	} else {
		shown.Status.LoadBalancer.Ingress = []kubeIngress{{Hostname: host}}
	}
	return shown
}
