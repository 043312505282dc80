package incus_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/incus/incustest"
)

func TestAddresses(t *testing.T) {
	for given, want := range map[string]string{
		"https://host":                       "https://host:8443",
		` "HTTPS://Host:443/1.0/" `:          "https://host:443",
		"https://host:8443/ui/project/x?y=1": "https://host:8443",
		"https://[fd42::1]":                  "https://[fd42::1]:8443",
		"/srv/lab/unix.socket\n":             "unix:///srv/lab/unix.socket",
		"UNIX:///srv/a b/unix.socket":        "unix:///srv/a b/unix.socket",
		"unix:/srv/s":                        "unix:///srv/s",
	} {
		equal(t, connect(t, incus.Config{URL: given}).URL(), want)
	}
	for given, advice := range map[string]string{
		"": "is empty", "unix://": "names no socket", "host:8443": `did you mean "https://host:8443"`,
		"http://host:8443": `did you mean "https://host:8443"`, "/https//host": `did you mean "https://host"`,
	} {
		wantKind(t, errorOf(incus.New(incus.Config{URL: given})), rackwright.ErrInvalid, advice)
	}
	own := incus.Config{URL: "http://unix.socket", Transport: rackwright.Transport{HTTPClient: &http.Client{}}}
	equal(t, connect(t, own).URL(), "http://unix.socket")
}

func TestCredentials(t *testing.T) {
	good := newFake(t, incustest.Config{}).ClientConfig()
	escaped := good
	escaped.ClientCert = `"` + strings.ReplaceAll(good.ClientCert, "\n", `\n`) + `"`
	escaped.ClientKey = rackwright.NewSecret("\ufeff" + strings.ReplaceAll(good.ClientKey.Reveal(), "\n", "\r\n"))
	client := connect(t, escaped)
	must(client.Server(t.Context()))
	keyLine := strings.Split(good.ClientKey.Reveal(), "\n")[1]
	if text := fmt.Sprintf("%+v %#v %+v %#v", good, good, client, client); strings.Contains(text, keyLine) {
		t.Error("the key was printed")
	}

	var other incus.Config
	check(t, other.GenerateClientCert("other"))
	for advice, change := range map[string]func(*incus.Config){
		"not the key of ClientCert": func(c *incus.Config) { c.ClientKey = other.ClientKey },
		"LoadClientCert":            func(c *incus.Config) { c.ClientKey = rackwright.NewSecret("client.key") },
		"not a file name":           func(c *incus.Config) { c.ServerCert = "server.crt" },
		"is encrypted":              func(c *incus.Config) { c.ClientKey = rackwright.NewSecret("Proc-Type: 4,ENCRYPTED") },
		"set only one":              func(c *incus.Config) { c.TLS.Fingerprint = strings.Repeat("a", 64) },
		"cannot be combined":        func(c *incus.Config) { c.Transport.HTTPClient = &http.Client{} },
		"negative":                  func(c *incus.Config) { c.PollInterval = -1 },
	} {
		config := good
		change(&config)
		wantKind(t, errorOf(incus.New(config)), rackwright.ErrInvalid, advice)
	}
	err := other.LoadClientCert("missing.crt", good.ClientKey.Reveal())
	if wantKind(t, err, rackwright.ErrInvalid, "missing.crt", "not PEM text"); strings.Contains(err.Error(), keyLine) {
		t.Error("the error holds the key")
	}
}

func TestBadInputSendsNothing(t *testing.T) {
	inBubble(t, incustest.Config{}, func(t *testing.T, server *incustest.Server, client *incus.Client) {
		ctx := t.Context()
		spec := incus.InstanceSpec{Name: "a_b", Type: "vm", UserData: rackwright.NewSecret("\x1f\x8b"), Devices: map[string]incus.Device{"x": {}}}
		wantKind(t, errorOf(client.Instances.Create(ctx, spec, incus.WaitOptions{})), rackwright.ErrInvalid, "Name:", "Type:", "Image.Alias:", "Devices[x]", "do not compress")
		wantKind(t, errorOf(client.Networks.Create(ctx, incus.NetworkSpec{Name: "br0", Config: pairs("parent=eth0")})), rackwright.ErrInvalid, "bridge.external_interfaces")
		ovn := incus.NetworkSpec{Name: "ovn0", Type: "ovn", MemberConfig: map[string]map[string]string{"m1": pairs("bridge.external_interfaces=eno2")}}
		wantKind(t, errorOf(client.Networks.Create(ctx, ovn)), rackwright.ErrInvalid, "MemberConfig", "Update")
		wantKind(t, errorOf(client.Projects.Create(ctx, incus.ProjectSpec{Name: "a_b"})), rackwright.ErrInvalid, "'_'")
		wantKind(t, errorOf(client.StoragePools.Create(ctx, incus.StoragePoolSpec{})), rackwright.ErrInvalid, "Name:", "Driver:")
		wantKind(t, errorOf(client.Profiles.Create(ctx, incus.ProfileSpec{Name: "p", Description: "\xff"})), rackwright.ErrInvalid, "UTF-8")
		wantKind(t, errorOf(client.Instances.Exec(ctx, "c1", incus.Command{})), rackwright.ErrInvalid, "no program")
		for _, name := range []string{"", ".", ".."} {
			wantKind(t, client.Instances.Delete(ctx, name), rackwright.ErrInvalid)
			wantKind(t, errorOf(client.Networks.Get(ctx, name)), rackwright.ErrInvalid)
		}
		equal(t, len(server.Requests()), 0)
	})
}

func TestMemberKeysFollowTheVersion(t *testing.T) {
	for version, want := range map[string]bool{"6.0.4": false, "6.0.5": true, "6.14": false, "6.15": true, "7.0.0": true, "": false} {
		if got := (incus.Server{Version: version}).IsMemberNetworkKey("tunnel.t.local"); got != want {
			t.Errorf("%q: %v", version, got)
		}
	}
}

func TestUpdateKeepsAConcurrentChange(t *testing.T) {
	inBubble(t, incustest.Config{}, func(t *testing.T, server *incustest.Server, client *incus.Client) {
		server.Inject(incustest.Fault{Match: func(r incustest.Request) bool { return r.Write }, Before: func() {
			check(t, client.Profiles.Update(t.Context(), "default", incus.Change{Set: pairs("user.theirs=1")}))
		}})
		change := incus.Change{Set: pairs("user.ours=1")}
		check(t, client.Profiles.Update(t.Context(), "default", change))
		equal(t, must(client.Profiles.Get(t.Context(), "default")).Config, pairs("user.theirs=1", "user.ours=1"))
		server.ClearRequests()
		check(t, client.Profiles.Update(t.Context(), "default", change))
		equal(t, len(server.Requests()), 1)
	})
}

func TestALostWriteIsNotResent(t *testing.T) {
	inBubble(t, incustest.Config{Standalone: true}, func(t *testing.T, server *incustest.Server, client *incus.Client) {
		server.Inject(incustest.Fault{LoseReply: true})
		wantKind(t, client.Networks.Build(t.Context(), incus.NetworkSpec{Name: "br0"}), rackwright.ErrOutcomeUnknown)
		equal(t, len(server.Requests()), 1)
		wantKind(t, errorOf(collect(client.Members.List(t.Context()))), rackwright.ErrUnsupported, "not clustered")
	})
}

func TestABuildWithAnOfflineMemberHasChangedThings(t *testing.T) {
	inBubble(t, incustest.Config{}, func(t *testing.T, server *incustest.Server, client *incus.Client) {
		server.StopMember("m3")
		time.Sleep(time.Minute)
		wantKind(t, errorOf(client.Networks.Create(t.Context(), incus.NetworkSpec{Name: "br0"})), rackwright.ErrFailed, "m3 (10.231.0.13:8443) is down")
		equal(t, must(client.Networks.WaitSettled(t.Context(), "br0", incus.WaitOptions{})).Status, incus.Errored)
	})
}

func TestWaitingForAnOperation(t *testing.T) {
	for _, modern := range []bool{false, true} {
		inBubble(t, incustest.Config{Modern: modern, OperationTime: time.Minute}, func(t *testing.T, server *incustest.Server, client *incus.Client) {
			isWait := func(r incustest.Request) bool { return strings.HasSuffix(r.Path, "/wait") }
			server.Inject(incustest.Fault{Match: isWait, Skip: 3, Times: 12, Status: 502})
			var reports []string
			options := incus.WaitOptions{Progress: func(pending string) { reports = append(reports, pending) }}
			must(client.Instances.Create(t.Context(), incus.InstanceSpec{Name: "c1", Image: busybox}, options))
			equal(t, reports[0], "Unpacking image: 50%")

			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			err := client.Instances.Start(ctx, "c1")
			if late, ok := errors.AsType[*rackwright.WaitError](err); !ok || late.Pending != "Starting instance" {
				t.Errorf("at the deadline: %v", err)
			}
			time.Sleep(time.Hour)
			equal(t, must(client.Instances.Get(t.Context(), "c1")).Status, incus.InstanceRunning)

			server.Inject(incustest.Fault{Match: isWait, Times: -1, Delay: 65*time.Second + time.Millisecond})
			client = connect(t, withRequestTimeout(server.ClientConfig(), time.Hour))
			wantKind(t, client.Instances.Stop(t.Context(), "c1", incus.StopOptions{}), rackwright.ErrOutcomeUnknown, "check the resource")
			server.ClearFaults()

			issued := must(client.Certificates.CreateToken(t.Context(), incus.TrustTokenSpec{Name: "ci"}))
			wantKind(t, errorOf(client.Operations.Wait(t.Context(), issued.OperationID, options)), rackwright.ErrInvalid, "token")
		})
	}
}

func withRequestTimeout(config incus.Config, timeout time.Duration) incus.Config {
	config.Transport.RequestTimeout = timeout
	return config
}

func TestAFailedOperationHidesUserData(t *testing.T) {
	inBubble(t, incustest.Config{}, func(t *testing.T, server *incustest.Server, client *incus.Client) {
		const userData = "#cloud-config\npassword: correct horse battery staple"
		server.FailNextStart("cannot parse " + userData)
		_, err := client.Instances.Create(t.Context(), incus.InstanceSpec{Name: "c1", Image: busybox, Start: true, UserData: rackwright.NewSecret(userData)}, incus.WaitOptions{})
		if wantKind(t, err, rackwright.ErrFailed, "cannot parse"); strings.Contains(err.Error(), "horse") {
			t.Error(err)
		}
	})
}

func TestWaitsForAddressesShareOnePoll(t *testing.T) {
	inBubble(t, incustest.Config{OperationTime: 100 * time.Millisecond}, func(t *testing.T, server *incustest.Server, client *incus.Client) {
		server.AddBridge("br0", pairs("ipv4.address=10.5.0.1/24"))
		each := func(do func(name string)) {
			var wg sync.WaitGroup
			for i := range 50 {
				wg.Go(func() { do(fmt.Sprint("c", i)) })
			}
			wg.Wait()
		}
		each(func(name string) {
			nic := map[string]incus.Device{"eth0": {"type": "nic", "network": "br0"}}
			must(client.Instances.Create(t.Context(), incus.InstanceSpec{Name: name, Image: busybox, Start: true, Devices: nic}, incus.WaitOptions{}))
			server.AddGuestInterface(name, "docker0", netip.MustParsePrefix("172.17.0.1/16"))
		})
		server.ClearRequests()
		each(func(name string) {
			if addresses := must(client.Instances.WaitAddresses(t.Context(), name, incus.WaitOptions{})); len(addresses) != 1 || addresses[0].As4()[0] != 10 {
				t.Errorf("%s: %v", name, addresses)
			}
		})
		if n := len(server.Requests()); n > 25 {
			t.Errorf("50 waits of 20 intervals took %d requests", n)
		}
	})
}
