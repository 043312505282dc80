package incustest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/incus"
	"github.com/rackwright/rackwright/incus/incustest"
)

func Example() {
	server := incustest.NewServer(incustest.Config{})
	defer server.Close()
	client, err := incus.New(server.ClientConfig())
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()

	server.StopMember("m3")
	_, err = client.WithMember("m3").Networks.State(context.Background(), "eth0")
	fmt.Println(errors.Is(err, rackwright.ErrUnavailable))
	// Output: true
}

func TestBuildsThroughTwoMembersDeadlock(t *testing.T) {
	for via, want := range map[string]error{"m1": nil, "m2": rackwright.ErrOutcomeUnknown} {
		synctest.Test(t, func(t *testing.T) {
			server := incustest.NewServer(incustest.Config{InMemory: true})
			defer server.Close()
			var wg sync.WaitGroup
			for i, member := range []string{"m1", via} {
				client, _ := incus.New(server.ClientConfigFor(member))
				spec := incus.NetworkSpec{Name: fmt.Sprint("br", i)}
				for _, name := range []string{"m1", "m2", "m3"} {
					if err := client.Networks.Define(t.Context(), name, spec); err != nil {
						t.Fatal(err)
					}
				}
				wg.Go(func() {
					time.Sleep(time.Second)
					if err := client.Networks.Build(t.Context(), spec); !errors.Is(err, want) {
						t.Errorf("through m1 and %s: got %v, want %v", via, err, want)
					}
				})
			}
			wg.Wait()
		})
	}
}

func TestBuiltInCommands(t *testing.T) {
	server := incustest.NewServer(incustest.Config{InMemory: true})
	defer server.Close()
	client, _ := incus.New(server.ClientConfig())
	if _, err := client.Instances.Create(t.Context(), incus.InstanceSpec{Name: "c1", Image: incus.ImageSource{Alias: "busybox"}, Start: true}, incus.WaitOptions{}); err != nil {
		t.Fatal(err)
	}
	for program, want := range map[string]string{"echo": "a b\n0", "true": "0", "false": "1", "nope": "127"} {
		result, err := client.Instances.Exec(t.Context(), "c1", incus.Command{Args: []string{program, "a", "b"}})
		if got := fmt.Sprintf("%s%d", result.Stdout, result.ExitCode); err != nil || got != want {
			t.Errorf("%s: %q, %v", program, got, err)
		}
	}
}
