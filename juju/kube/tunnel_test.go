package kube_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/jujutest"
	"github.com/rackwright/rackwright/juju/kube"
)

func TestTunnelFromProxyConfig(t *testing.T) {
	f := start(t, false, balancerIP)
	config := f.cluster.ControllerConfig()
	fails(t, errOf(juju.Dial(t.Context(), config)), rackwright.ErrUnavailable)

	proxy := open(t, kube.ConfigFromProxy(*config.Proxy))
	config.Dialer = proxy.Dialer(kube.ControllerOf(config))
	client := must(juju.Dial(t.Context(), config))
	defer client.Close()

	// The pod goes, and is not back at the first try. That is not a missing model.
	f.controller.DropConnections()
	f.cluster.Inject(jujutest.Fault{Match: func(r jujutest.Request) bool { return strings.HasSuffix(r.Path, "/portforward") }, Status: http.StatusNotFound})
	must(client.Models.Get(t.Context(), "controller"))

	fails(t, errOf(proxy.ExposeController(t.Context(), k8s, anyLB, plain)), rackwright.ErrForbidden, "kubeconfig")
	f.cluster.AddLoadBalancer("controller-service-lb")
	equal(t, must(proxy.FindLoadBalancer(t.Context(), k8s)).Addresses, []string{balancerIP + ":17070"})

}

// In memory, since another process may take a closed server's port.
func TestTunnelToAControllerThatIsDown(t *testing.T) {
	inBubble(t, "", func(t *testing.T, f fakes) {
		config := f.cluster.ControllerConfig()
		config.Dialer = f.client.Dialer(k8s)
		f.controller.Close()
		fails(t, errOf(juju.Dial(t.Context(), config)), rackwright.ErrUnavailable, "controller-k8s/controller-0", "connection refused")
	})
}

func TestProxyWithoutCAIsStillVerified(t *testing.T) {
	f := start(t, false, "")
	proxy := *f.cluster.ControllerConfig().Proxy
	proxy.CACert = ""
	fails(t, errOf(open(t, kube.ConfigFromProxy(proxy)).Dialer(k8s)(t.Context(), "", "")), rackwright.ErrInvalid, "not trusted")
	equal(t, len(f.cluster.Requests()), 0)
}

func TestTunnelErrorsHoldNoToken(t *testing.T) {
	inBubble(t, "", func(t *testing.T, f fakes) {
		token := f.cluster.ClientConfig().Token.Reveal()
		f.cluster.Inject(jujutest.Fault{Skip: 2, Status: http.StatusForbidden, Body: token})
		fails(t, errOf(f.client.Dialer(k8s)(t.Context(), "", "")), rackwright.ErrForbidden, "port-forward", "[redacted]")
	})
}
