package ranchertest_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func need[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// start returns a server with the empty cluster "prod", and a script that joins it.
func start(t testing.TB, config ranchertest.Config) (*ranchertest.Server, *rancher.Client, string) {
	config.InMemory = true
	server := ranchertest.NewServer(config)
	t.Cleanup(server.Close)
	server.AddCluster(ranchertest.ClusterSpec{Name: "prod"})
	client := need(rancher.New(server.ClientConfig()))
	registration := need(client.Clusters.WaitRegistration(t.Context(), "prod", rancher.WaitOptions{}))
	return server, client, need(rancher.JoinScript(registration, rancher.JoinOptions{
		NodeName: "node1", Roles: rancher.AllRoles, Labels: rancher.Labels{"rack": "a"}, AddressSubnet: netip.MustParsePrefix("192.0.2.64/26"),
	})).Reveal()
}

func zipped(text string) string {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	need(io.WriteString(writer, text))
	_ = writer.Close()
	return buffer.String()
}

func multipart(boundary, contentType, body string) string {
	return fmt.Sprintf("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=%[1]s\n\n--%[1]s\nContent-Type: text/x-shellscript\n\n#!/bin/sh\necho hello\n"+
		"--%[1]s\nContent-Type: %s\nContent-Transfer-Encoding: base64\n\n%s\n--%[1]s--\n", boundary, contentType, base64.StdEncoding.EncodeToString([]byte(body)))
}

func TestBootFindsTheScriptWhereCloudInitWouldRunIt(t *testing.T) {
	server, _, script := start(t, ranchertest.Config{})
	for name, c := range map[string]struct {
		userData string
		joins    int
	}{
		"bare":            {script, 1},
		"gzip":            {zipped(script), 1},
		"gzip of MIME":    {zipped(multipart("b", "text/x-shellscript", script)), 1},
		"gzip part":       {multipart("b", "application/x-gzip", zipped(script)), 1},
		"nothing":         {"", 0},
		"no join":         {"#cloud-config\npackages: [curl]\n", 0},
		"blank line":      {"\n" + script, 0},
		"as cloud-config": {multipart("b", "text/cloud-config", script), 0},
	} {
		err := server.Boot("host", []byte(c.userData))
		if got := len(server.Machines("prod")); err != nil || got != c.joins {
			t.Errorf("%s: %d machines and error %v, want %d", name, got, err, c.joins)
		}
		server.DeleteNode("node1")
	}
}

func TestBootRefusesWhatARealHostWouldFail(t *testing.T) {
	server, _, script := start(t, ranchertest.Config{})
	token := server.RegistrationToken("prod").Reveal()
	nested := script
	for i := range 20 {
		nested = multipart(fmt.Sprint("b", i), "text/plain", nested)
	}
	for phrase, userData := range map[string]string{
		"registration token": strings.ReplaceAll(script, token, "{token}"),
		"no role":            strings.ReplaceAll(script, "'--etcd' '--controlplane' '--worker'", ""),
		"node-name=node 1":   strings.ReplaceAll(script, "'node1'", "'node 1'"),
		"rack=a/b":           strings.ReplaceAll(script, "rack=a", "rack=a/b"),
		"refuses":            strings.ReplaceAll(script, "'--node-name' 'node1'", "--node-name=node1"),
		"no Rancher answers": strings.ReplaceAll(script, server.URL, "https://other"),
		"checksum is not":    strings.ReplaceAll(script, "CATTLE_CA_CHECKSUM='", "CATTLE_CA_CHECKSUM='0"),
		"more than 64 MiB":   strings.Repeat(zipped(strings.Repeat("\x00", 1<<20)), 1000),
		"nests":              nested,
	} {
		if err := server.Boot("host", []byte(userData)); err == nil || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), token) {
			t.Errorf("got %v, want %q", err, phrase)
		}
	}
	if machines := server.Machines("prod"); machines != nil {
		t.Errorf("%v registered", machines)
	}
}

func TestBootReadsRanchersOwnCommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client, _ := start(t, ranchertest.Config{})
		var tokens struct {
			Data []struct{ NodeCommand string }
		}
		if err := client.Do(t.Context(), rancher.Request{Path: "/v3/clusterregistrationtokens"}, &tokens); err != nil {
			t.Fatal(err)
		}
		script := "#!/bin/sh\nCATTLE_ID=one\n" + tokens.Data[0].NodeCommand + " -a --taint dropped:NoSchedule \\\n --taint \"kept=:NoSchedule\" # it's a comment\n"
		if err := errors.Join(server.Boot("Host1", []byte(script)), server.Boot("Host1", []byte(script))); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
		machines := server.Machines("prod")
		if m := machines[0]; len(machines) != 1 || !m.Ready || m.NodeName != "host1" || fmt.Sprint(m.Taints) != "[kept=:NoSchedule]" {
			t.Errorf("got %+v", machines)
		}
	})
}

func FuzzBoot(f *testing.F) {
	server, _, script := start(f, ranchertest.Config{})
	token := server.RegistrationToken("prod").Reveal()
	script = strings.ReplaceAll(script, token, "wrong")
	for _, seed := range []string{script, zipped(script), multipart("b", "text/plain", script), "#!/system-agent-install.sh\nset -- -l '\\", "\x1f\x8b"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, userData []byte) {
		_ = server.Boot("host", userData)
		if server.Machines("prod") != nil {
			t.Fatal("a host joined without the token")
		}
	})
}
