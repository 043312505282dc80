package jujutest

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/internal/tlsconf"
	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/kube"
)

const (
	kubeAdminToken = "jujutest-kube-admin" //nolint:gosec // a fake's
	kubeProxyToken = "jujutest-kube-proxy" //nolint:gosec // a fake's
	controllerPort = 17070
)

// KubeConfig describes a fake Kubernetes cluster.
type KubeConfig struct {
	// ControllerName makes the namespace "controller-NAME". The default is "k8s".
	ControllerName string
	// LoadBalancerHost is the IP address or name that load balancers get, after
	// the controller's SettleTime. Without it, the cluster has no implementation.
	LoadBalancerHost string
}

// KubeServer is a fake Kubernetes API around a fake controller, with the
// namespace, ClusterIP Service, pod and proxy token that a bootstrap leaves. Its
// port-forward leads to the controller. It is in memory if the controller is.
type KubeServer struct {
	// URL is the API server's, and CACert the PEM text of its CA.
	URL    string
	CACert string

	config     KubeConfig
	namespace  string
	controller *Server
	api        *fake.Server
	front      *front
	inMemory   *http.Transport

	mu       sync.Mutex
	services map[string]*kubeService
	revision int
}

// NewKubeServer starts a fake cluster. Closing it leaves the controller running.
func NewKubeServer(controller *Server, config KubeConfig) *KubeServer {
	config.ControllerName = cmp.Or(config.ControllerName, "k8s")
	k := &KubeServer{config: config, namespace: "controller-" + config.ControllerName, controller: controller, services: map[string]*kubeService{}}
	own := &kubeService{Metadata: kubeMeta{Name: "controller-service", Annotations: controllerAnnotations()}}
	own.Spec.Type, own.Spec.Selector = "ClusterIP", podLabels()
	own.Spec.Ports = []kubePort{{Name: "api-server", Port: controllerPort}, {Name: "ssh-server", Port: 17022}}
	k.store(own)

	k.api = fake.NewServer(k.routes(), func(r *http.Request) bool { return r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") })
	k.front = newFront(controller.config.InMemory, "kube.invalid")
	mux := http.NewServeMux()
	mux.Handle("/", k.api)
	mux.HandleFunc("GET /api/v1/namespaces/"+k.namespace+"/pods/controller-0/portforward", k.portForward)
	k.URL, k.CACert = k.front.url, k.front.serve(k.api, mux, "127.0.0.1", "kube.invalid")
	trust, _ := tlsconf.New(rackwright.TLS{CACert: k.CACert})
	k.inMemory = k.transport(trust)
	return k
}

func (k *KubeServer) transport(trust *tls.Config) *http.Transport {
	return &http.Transport{TLSClientConfig: trust, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return k.front.dial(ctx) }}
}

// Close stops the fake cluster.
func (k *KubeServer) Close() {
	_ = k.front.http.Close()
	k.api.Close()
	k.inMemory.CloseIdleConnections()
}

// ClientConfig returns an administrator's settings, with short waits.
func (k *KubeServer) ClientConfig() kube.Config {
	controller := k.controller.ClientConfig()
	config := kube.Config{URL: k.URL, Token: rackwright.NewSecret(kubeAdminToken), Transport: controller.Transport, PollInterval: controller.PollInterval}
	if k.controller.config.InMemory {
		config.Transport.HTTPClient = &http.Client{Transport: k.inMemory}
	} else {
		config.TLS.CACert = k.CACert
	}
	return config
}

// ControllerConfig returns the controller's settings as the CLI holds them: an
// address that works only inside the cluster and, unless in memory, a Proxy. Its
// Dialer stands for the network outside, which reaches only load balancers.
func (k *KubeServer) ControllerConfig() juju.Config {
	config := k.controller.ClientConfig()
	config.ControllerName = k.config.ControllerName
	config.Addresses = []string{fmt.Sprintf("controller-service.%s.svc.cluster.local:%d", k.namespace, controllerPort)}
	config.Dialer = func(ctx context.Context, network, address string) (net.Conn, error) {
		if !k.balances(address) {
			return nil, fake.Refused()
		}
		return k.controller.Dial(ctx, network, address)
	}
	if !k.controller.config.InMemory {
		config.Proxy = &juju.KubernetesProxy{
			URL: k.URL, CACert: k.CACert, Token: rackwright.NewSecret(kubeProxyToken),
			Namespace: k.namespace, Service: "controller-service", Port: controllerPort,
		}
	}
	return config
}

func (k *KubeServer) balances(address string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, s := range k.services {
		for _, port := range s.Spec.Ports {
			if len(k.view(s).Status.LoadBalancer.Ingress) > 0 && address == net.JoinHostPort(k.config.LoadBalancerHost, fmt.Sprint(port.Port)) {
				return true
			}
		}
	}
	return false
}

// AddLoadBalancer adds a hand-written load balancer for the controller, which
// already has its address if the cluster gives any.
func (k *KubeServer) AddLoadBalancer(name string) {
	s := &kubeService{Metadata: kubeMeta{Name: name}}
	s.Spec.Type, s.Spec.Selector, s.Spec.Ports = "LoadBalancer", podLabels(), []kubePort{{Port: controllerPort}}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.store(s)
	s.provisioned = time.Time{}
}

// State describes each Service in a sorted line, so that two fakes can be compared.
func (k *KubeServer) State() (lines []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for name, s := range k.services {
		ports := make([]string, len(s.Spec.Ports))
		for i, port := range s.Spec.Ports {
			ports[i] = fmt.Sprintf("%d:%s", port.Port, port.Target)
		}
		lines = append(lines, fmt.Sprintf("service %s %s ports %s selector %v from %v labels %v annotations %v", name, s.Spec.Type,
			strings.Join(ports, ","), s.Spec.Selector, s.Spec.SourceRanges, s.Metadata.Labels, s.Metadata.Annotations))
	}
	slices.Sort(lines)
	return lines
}

// Inject adds a fault. A port-forward can only be refused, or given a Status.
func (k *KubeServer) Inject(fault Fault) { k.api.Inject(fault) }

// ClearFaults removes all faults.
func (k *KubeServer) ClearFaults() { k.api.ClearFaults() }

// Requests returns the HTTP requests received so far, disturbed ones included.
func (k *KubeServer) Requests() []Request { return k.api.Requests() }

// ClearRequests empties the log of requests.
func (k *KubeServer) ClearRequests() { k.api.ClearRequests() }
