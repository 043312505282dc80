// Package incuslab gives a test its own real Incus, by internal/labs/incus-lab.
// The lab is reached only through its own sockets and namespaces.
package incuslab

import (
	"context"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rackwright/rackwright/internal/fake"
	"github.com/rackwright/rackwright/internal/testenv"
)

// Lab is a running cluster with members m1 to mN, and the image "busybox".
type Lab struct {
	// Front logs and disturbs the requests for [URL] that it is the transport of.
	Front *fake.Server

	dir, script string
	env         map[string]string
}

// Start starts a lab, which is not clustered if it has one member. It ends with the test.
func Start(t testing.TB, members string) *Lab {
	t.Helper()
	lab := &Lab{script: testenv.Lab(t, "incus-lab"), env: map[string]string{}}
	var err error
	// Socket paths must be short, and containers must be able to search the parents.
	if lab.dir, err = os.MkdirTemp("/var/tmp", "incus-lab-"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { run(t, lab.script, "down", lab.dir) })
	run(t, lab.script, "up", lab.dir, members)
	run(t, lab.script, "image", lab.dir)
	for line := range strings.Lines(run(t, lab.script, "env", lab.dir)) {
		if name, value, found := strings.Cut(strings.TrimPrefix(line, "export "), "="); found {
			lab.env[name] = strings.TrimSpace(value)
		}
	}
	sockets := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
		member, _, _ := strings.Cut(address, ".")
		return new(net.Dialer).DialContext(ctx, "unix", lab.Socket(member))
	}}
	lab.Front = fake.NewServer(&httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: sockets}, nil)
	t.Cleanup(lab.Front.Close)
	return lab
}

func run(t testing.TB, program string, args ...string) string {
	t.Helper()
	output, err := exec.Command(program, args...).CombinedOutput() //nolint:gosec,noctx // the lab's own commands, also run in clean-up
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output)
}

// URL is the address of a member, for a client whose transport is [Lab.Front].
func URL(member string) string { return "http://" + member + ".lab.test" }

// Socket returns the path of a member's unix socket.
func (l *Lab) Socket(member string) string { return filepath.Join(l.dir, member, "unix.socket") }

// Env returns a value that "incus-lab env" prints, such as INCUS_LAB_CLIENT_CERT.
func (l *Lab) Env(name string) string { return l.env[name] }

// StopMember shuts a member down.
func (l *Lab) StopMember(t testing.TB, member string) { run(t, l.script, "stop-member", l.dir, member) }

// StartMember starts a member again, and waits until its peers reach it and list it as Online.
func (l *Lab) StartMember(t testing.TB, member string) {
	run(t, l.script, "start-member", l.dir, member)
}

// IP runs the ip command in a member's network namespace.
func (l *Lab) IP(t testing.TB, member string, args ...string) string {
	t.Helper()
	return run(t, "ip", append([]string{"-n", l.env["INCUS_LAB_NETNS_"+strings.ToUpper(member)]}, args...)...)
}

// Command returns the incus command, aimed at m1 and blind to the user's own config.
func (l *Lab) Command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "incus", append([]string{"--force-local"}, args...)...) //nolint:gosec // the test's own arguments
	command.Env = []string{"HOME=" + l.dir, "INCUS_SOCKET=" + l.Socket("m1"), "INCUS_DIR=" + filepath.Join(l.dir, "m1"), "INCUS_CONF=" + filepath.Join(l.dir, "cli")}
	return command
}

// HTTPS returns a loopback URL that leads to a member's HTTPS port, which
// exists only inside the lab's namespaces.
func (l *Lab) HTTPS(t testing.TB, member string) string {
	t.Helper()
	host, port, _ := net.SplitHostPort(strings.TrimPrefix(l.env["INCUS_LAB_URL_"+strings.ToUpper(member)], "https://"))
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	var relays sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		relays.Wait()
	})
	relays.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			relays.Go(func() {
				defer conn.Close()
				if file, err := conn.File(); err == nil {
					defer file.Close()
					relay := exec.CommandContext(t.Context(), "ip", "netns", "exec", l.env["INCUS_LAB_NETNS"], "busybox", "nc", host, port) //nolint:gosec // the lab's own names
					relay.Stdin, relay.Stdout = file, file
					_ = relay.Run() // the client sees any failure
				}
			})
		}
	})
	return "https://" + listener.Addr().String()
}
