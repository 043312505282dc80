package kube_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/testenv"
	"github.com/rackwright/rackwright/juju"
	"github.com/rackwright/rackwright/juju/kube"
)

// lab is a real kube-apiserver. No controller runs in it, so tests write status.
type lab struct {
	t            *testing.T
	dir, program string
}

func (l lab) run(stdin, program string, arguments ...string) string {
	l.t.Helper()
	var stderr strings.Builder
	command := exec.Command(program, arguments...)
	command.Stdin, command.Stderr = strings.NewReader(stdin), &stderr
	output, err := command.Output()
	if err != nil {
		panic(fmt.Sprintf("%s %s: %v\n%s", program, arguments, err, &stderr))
	}
	return strings.TrimSpace(string(output))
}

func (l lab) kubectl(stdin, arguments string) string {
	common := []string{"--kubeconfig", filepath.Join(l.dir, "kubeconfig"), "--cache-dir", filepath.Join(l.dir, "cache"), "-n", "controller-k8s"}
	return l.run(stdin, l.program, append(common, strings.Fields(arguments)...)...)
}

func (l lab) read(name string) string {
	return strings.TrimSpace(string(must(os.ReadFile(filepath.Join(l.dir, name)))))
}

func (l lab) assign(service string) {
	l.kubectl("", "patch service "+service+` --subresource status --type merge -p {"status":{"loadBalancer":{"ingress":[{"ip":"`+balancerIP+`"}]}}}`)
}

func (l lab) handWrite(name string) {
	l.kubectl("", "expose service controller-service --type LoadBalancer --port 17070 --name "+name)
	l.assign(name)
}

func TestLab(t *testing.T) {
	script, l := testenv.Lab(t, "kube-lab"), lab{t: t, dir: t.TempDir()}
	l.program = filepath.Join(l.run("", script, "install"), "kubectl")
	t.Cleanup(func() { l.run("", script, "down", l.dir) })
	l.run("", script, "up", l.dir)
	l.kubectl("", "apply -f testdata/controller.yaml")
	proxy := juju.KubernetesProxy{URL: l.read("url"), CACert: l.read("ca.crt"), Token: rackwright.NewSecret(l.kubectl("", "create token controller-proxy"))}
	config := kube.ConfigFromProxy(proxy)
	config.Token, config.PollInterval = rackwright.NewSecret(l.read("token")), 20*time.Millisecond
	admin := open(t, config)

	t.Run("lifecycle", func(t *testing.T) {
		lifecycle(t, admin, "lab-uuid", func() { l.assign("controller-service-lb") }, l.handWrite)
		l.kubectl("", "delete service juju-api")
	})
	t.Run("proxy token", func(t *testing.T) { l.proxyToken(t, open(t, kube.ConfigFromProxy(proxy))) })
	t.Run("pending and drifted", func(t *testing.T) { l.pendingAndDrifted(t, admin) })
	t.Run("name taken", func(t *testing.T) {
		l.kubectl("", "create service clusterip controller-service-lb --tcp 80")
		fails(t, errOf(admin.ExposeController(t.Context(), k8s, anyLB, kube.ExposeOptions{Adopt: true, Update: true})), rackwright.ErrConflict, "not ours")
		equal(t, must(admin.UnexposeController(t.Context(), k8s, remove)), kube.LoadBalancer{})
	})
	t.Run("bootstrapped with a load balancer", func(t *testing.T) {
		l.kubectl("", `patch service controller-service -p {"spec":{"type":"LoadBalancer"}}`)
		l.assign("controller-service")
		equal(t, must(admin.ExposeController(t.Context(), k8s, anyLB, plain)),
			kube.LoadBalancer{Namespace: "controller-k8s", Service: "controller-service", Addresses: []string{balancerIP + ":17070"}})
	})
}

func (l lab) proxyToken(t *testing.T, client *kube.Client) {
	fails(t, errOf(client.ExposeController(t.Context(), k8s, anyLB, plain)), rackwright.ErrForbidden, "kubeconfig")
	dial := client.Dialer(k8s)
	fails(t, errOf(dial(t.Context(), "", "")), rackwright.ErrUnavailable, "controller-0 is Pending")
	// With no node the upgrade cannot end well, but this answer comes after authorization.
	l.kubectl("", `patch pod controller-0 --subresource status --type merge -p {"status":{"phase":"Running"}}`)
	fails(t, errOf(dial(t.Context(), "", "")), rackwright.ErrInvalid, "does not have a host assigned")
}

func (l lab) pendingAndDrifted(t *testing.T, client *kube.Client) {
	// untilPending leaves a wait once it has given a reason, however long that takes.
	untilPending := func() (context.Context, func(string)) {
		ctx, cancel := context.WithCancel(t.Context())
		t.Cleanup(cancel)
		return ctx, func(string) { cancel() }
	}
	impatient := kube.ExposeOptions{Patience: 50 * time.Millisecond}
	fails(t, errOf(client.ExposeController(t.Context(), k8s, anyLB, impatient)), rackwright.ErrUnsupported, "tunnel")

	uid := l.kubectl("", "get service controller-service-lb -o jsonpath={.metadata.uid}")
	l.kubectl(`{"apiVersion":"v1","kind":"Event","metadata":{"name":"e"},"type":"Warning","message":"no available IPs",
		"involvedObject":{"kind":"Service","namespace":"controller-k8s","name":"controller-service-lb","uid":"`+uid+`"}}`, "create -f -")
	ctx, leave := untilPending()
	impatient = kube.ExposeOptions{Patience: time.Nanosecond, Progress: leave} // the event outweighs it
	fails(t, errOf(client.ExposeController(ctx, k8s, anyLB, impatient)), context.Canceled, "no available IPs")

	l.assign("controller-service-lb")
	l.kubectl("", `patch service controller-service-lb --type merge -p {"metadata":{"finalizers":["example.com/hold"]},"spec":{"selector":{"app.kubernetes.io/name":null,"a":"b"}}}`)
	fails(t, errOf(client.ExposeController(t.Context(), k8s, anyLB, plain)), rackwright.ErrConflict, "controller's pods")
	equal(t, must(client.ExposeController(t.Context(), k8s, anyLB, kube.ExposeOptions{Update: true})).Addresses, []string{balancerIP + ":17070"})
	equal(t, l.kubectl("", "get service controller-service-lb -o jsonpath={.spec.selector}"), `{"app.kubernetes.io/name":"controller"}`)

	ctx, leave = untilPending()
	fails(t, errOf(client.UnexposeController(ctx, k8s, kube.UnexposeOptions{Progress: leave})), context.Canceled, "example.com/hold")
	must(client.UnexposeController(t.Context(), k8s, kube.UnexposeOptions{Progress: func(string) {
		l.kubectl("", `patch service controller-service-lb --type merge -p {"metadata":{"finalizers":null}}`)
	}}))
}
