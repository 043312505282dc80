package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/cri-streaming/pkg/streaming/portforward"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/jujutest"
	"github.com/rackwright/rackwright/juju/kube"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// pod is what listens behind the port-forward.
type pod func(stream io.ReadWriteCloser) error

func (p pod) PortForward(_ context.Context, name, _ string, port int32, stream io.ReadWriteCloser) error {
	if name != "controller-0" || port != 17070 {
		return fmt.Errorf("nothing listens on %s:%d", name, port)
	}
	return p(stream)
}

// startCluster returns the kubeconfig of an HTTP/2 API server. Its port-forward
// is Kubernetes' own server code, as container runtimes run it; the other
// requests go to the fake cluster.
func startCluster(t *testing.T, controller *jujutest.Server, behind pod) (kubeconfig string) {
	cluster := jujutest.NewKubeServer(controller, jujutest.KubeConfig{LoadBalancerHost: "192.0.2.80"})
	t.Cleanup(cluster.Close)
	token := cluster.ClientConfig().Token.Reveal()
	rest := httputil.NewSingleHostReverseProxy(must(url.Parse(cluster.URL)))
	rest.Transport = cluster.ClientConfig().Transport.HTTPClient.Transport
	mux := http.NewServeMux()
	mux.Handle("/", rest)
	mux.HandleFunc("/api/v1/namespaces/controller-k8s/pods/{pod}/portforward", func(w http.ResponseWriter, r *http.Request) {
		port, err := strconv.ParseInt(r.URL.Query().Get("ports"), 10, 32)
		if err != nil || r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, "no port, or no token", http.StatusUnauthorized)
			return
		}
		options := &portforward.V4Options{Ports: []int32{int32(port)}}
		portforward.ServePortForward(w, r, behind, r.PathValue("pod"), "", options, time.Minute, time.Minute, portforward.SupportedProtocols)
	})
	server := httptest.NewUnstartedServer(mux)
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)

	ca := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	kubeconfig = filepath.Join(t.TempDir(), "config")
	must(0, os.WriteFile(kubeconfig, fmt.Appendf(nil, `current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: %q, certificate-authority-data: %q}}]
users: [{name: u, user: {token: %q}}]
`, server.URL, ca, token), 0o600))
	return kubeconfig
}

func startController(t *testing.T) *jujutest.Server {
	controller := jujutest.NewServer(jujutest.Config{InMemory: true})
	t.Cleanup(controller.Close)
	return controller
}

func dialer(kubeconfig string) func(context.Context, string, string) (net.Conn, error) {
	return must(kube.New(must(fromKubeconfig(kubeconfig, "")))).Dialer(kube.Controller{Name: "k8s"})
}

func TestCommand(t *testing.T) {
	t.Setenv("KUBECONFIG", startCluster(t, startController(t), nil))
	const address = "192.0.2.80:17070\n"
	for _, c := range []struct{ args, stdout, says string }{
		{"-controller k8s -dry-run", "", "would be created"},
		{"-controller k8s", address, "was created"},
		{"-controller k8s", address, "left as it is"},
		{"-controller k8s -source-range 203.0.113.0/24 -update", address, "was updated"},
		{"-controller k8s -destroy", "", "was deleted"},
		{"-controller k8s -destroy", "", "no load balancer"},
		{"-controller prod", "", "its controllers are: k8s"},
		{"", "", "-controller"},
		{"-demo", address, "fake"},
	} {
		var stdout, stderr strings.Builder
		err := run(t.Context(), strings.Fields(c.args), &stdout, &stderr)
		if said := fmt.Sprint(&stderr, err); stdout.String() != c.stdout || !strings.Contains(said, c.says) {
			t.Errorf("%s printed %q and said %q", c.args, &stdout, said)
		}
	}
}

func TestJujuThroughKubernetesOwnPortForward(t *testing.T) {
	controller := startController(t)
	config := controller.ClientConfig()
	config.Dialer = dialer(startCluster(t, controller, func(stream io.ReadWriteCloser) error {
		conn := must(controller.Dial(context.Background(), "", ""))
		go func() {
			_, _ = io.Copy(conn, stream)
			_ = conn.Close()
		}()
		_, _ = io.Copy(stream, conn)
		return nil
	}))
	client := must(juju.Dial(t.Context(), config))
	defer client.Close()
	model := must(client.Models.Open(t.Context(), controller.AddModel("prod", juju.ModelKubernetes)))
	must(model.Applications.Deploy(t.Context(), juju.ApplicationSpec{Charm: "postgresql", Units: new(500)}, juju.DeployOptions{}))
	controller.DropConnections()
	if units := len(must(model.Applications.WaitReady(t.Context(), "postgresql", juju.WaitOptions{})).Units); units != 500 {
		t.Errorf("got %d units", units)
	}
}

func TestTunnelCarriesBytesDeadlinesAndItsEnd(t *testing.T) {
	sent := make([]byte, 4<<20)
	must(rand.NewChaCha8([32]byte{}).Read(sent))
	conn := must(dialer(startCluster(t, startController(t), func(stream io.ReadWriteCloser) error {
		_, err := io.CopyN(stream, stream, int64(len(sent)))
		return err
	}))(t.Context(), "", ""))
	defer conn.Close()

	must(0, conn.SetReadDeadline(time.Now()))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("past its deadline, a read gave %v", err)
	}
	must(0, conn.SetReadDeadline(time.Time{}))
	var writer sync.WaitGroup
	writer.Go(func() { must(conn.Write(sent)) })
	defer writer.Wait()
	if echoed, err := io.ReadAll(conn); err != nil || !bytes.Equal(echoed, sent) {
		t.Errorf("got %d of %d bytes back: %v", len(echoed), len(sent), err)
	}
}

func TestTunnelGivesTheKubeletsReason(t *testing.T) {
	controller := startController(t)
	config := controller.ClientConfig()
	config.Dialer = dialer(startCluster(t, controller, func(stream io.ReadWriteCloser) error {
		_, _ = stream.Read(make([]byte, 64<<10))
		return errors.New("connect: connection refused")
	}))
	_, err := juju.Dial(t.Context(), config)
	if !errors.Is(err, rackwright.ErrUnavailable) || !strings.Contains(err.Error(), "error forwarding port 17070 to pod controller-0") {
		t.Errorf("got %v", err)
	}
}
