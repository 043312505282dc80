package ranchertest_test

import (
	"bytes"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rackwright/rackwright/rancher"
	"github.com/rackwright/rackwright/rancher/ranchertest"
)

func TestAClusterThatLostEtcdStaysDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, _, script := start(t, ranchertest.Config{})
		join := func() ranchertest.Machine {
			if err := server.Boot("host", []byte(script)); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Second)
			return server.Machines("prod")[0]
		}
		if first := join(); !first.Ready || !netip.MustParsePrefix("192.0.2.64/26").Contains(first.Address) {
			t.Errorf("got %+v", first)
		}
		server.DeleteNode("node1")
		if join().Ready {
			t.Error("a node came up without a snapshot restore")
		}
	})
}

func TestFailuresAndHangsCanBeLifted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client, script := start(t, ranchertest.Config{DrainTime: time.Minute})
		expect := func(after time.Duration, want string) {
			t.Helper()
			time.Sleep(after)
			got := "gone"
			for _, m := range server.Machines("prod") {
				got = fmt.Sprintf("ready=%v deleting=%v %s", m.Ready, m.Deleting, m.Failure)
			}
			if strings.TrimSpace(got) != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
		server.FailInstall("node1", "no space")
		server.HangDrain("node1", true)
		if err := server.Boot("host", []byte(script)); err != nil {
			t.Fatal(err)
		}
		expect(time.Hour, "ready=false deleting=false no space")
		server.FailInstall("node1", "")
		expect(time.Second, "ready=true deleting=false")
		if err := client.Machines.Delete(t.Context(), "prod", server.Machines("prod")[0].Name, rancher.DeleteMachineOptions{}); err != nil {
			t.Fatal(err)
		}
		expect(time.Hour, "ready=false deleting=true")
		server.HangDrain("node1", false)
		expect(59*time.Second, "ready=false deleting=true")
		expect(2*time.Second, "gone")
	})
}

func TestMostEtcdLeavingSeesAnUnguardedDelete(t *testing.T) {
	server, client, _ := start(t, ranchertest.Config{DrainTime: time.Hour})
	for i, roles := range []rancher.Roles{rancher.Etcd, rancher.AllRoles, rancher.Worker} {
		machine := server.AddMachine("prod", ranchertest.MachineSpec{NodeName: fmt.Sprint("n", i), Roles: roles})
		if err := client.Machines.Delete(t.Context(), "prod", machine.Name, rancher.DeleteMachineOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	if got := server.MostEtcdLeaving("prod"); got != 2 {
		t.Errorf("got %d, want 2", got)
	}
}

func TestNewerReleasesStoreAPlaceholder(t *testing.T) {
	for version, want := range map[string]bool{"v2.12.12": false, "v2.13.7": false, "v2.13.8": true, "v2.14.3": false, "v2.14.4": true, "v2.15.0": true} {
		server, client, _ := start(t, ranchertest.Config{Version: version})
		var stored []byte
		path := "/apis/management.cattle.io/v3/namespaces/" + server.Clusters()[0].ID + "/clusterregistrationtokens/default-token"
		if err := client.Do(t.Context(), rancher.Request{Path: path}, &stored); err != nil || bytes.Contains(stored, []byte("--token {token}")) != want {
			t.Errorf("%s: want a placeholder: %v; error %v", version, want, err)
		}
	}
}

func TestLongListsComeInPages(t *testing.T) {
	server, client, _ := start(t, ranchertest.Config{})
	for i := range 2600 {
		server.AddMachine("prod", ranchertest.MachineSpec{NodeName: fmt.Sprint("n", i), Roles: rancher.Worker})
	}
	roster := need(client.Machines.Roster(t.Context(), "prod"))
	if last := server.Requests()[len(server.Requests())-1]; roster.Len() != 2600 || !last.Query.Has("continue") {
		t.Errorf("got %d machines, the last of them from %s", roster.Len(), last)
	}
}
