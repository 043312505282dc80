package openstack

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"github.com/rackwright/rackwright"
	"github.com/rackwright/rackwright/internal/redact"
	"github.com/rackwright/rackwright/internal/wait"
	"github.com/rackwright/rackwright/workflow"
)

// Server statuses.
const (
	statusActive  = "ACTIVE"
	statusError   = "ERROR"
	statusShutoff = "SHUTOFF"
)

// passingStatuses end without anyone's help.
var passingStatuses = []string{"BUILD", "REBUILD", "REBOOT", "HARD_REBOOT", "MIGRATING", "PASSWORD", "RESIZE", "REVERT_RESIZE", "UNKNOWN"}

func serverResource(server servers.Server) workflow.Resource {
	return workflow.Resource{Kind: "openstack server", ID: server.ID, Name: server.Name}
}

// isDead reports whether a server is on its way out, or failed before it ever
// ran and so holds nothing.
func isDead(server servers.Server) bool {
	return server.TaskState == "deleting" || server.Status == statusError && server.LaunchedAt.IsZero()
}

func isDeleted(server servers.Server) bool {
	return server.Status == "DELETED" || server.Status == "SOFT_DELETED"
}

func (c *Cloud) listServers(ctx context.Context, filter servers.ListOpts) ([]servers.Server, error) {
	found, err := list(ctx, c, call{service: nova, op: "list servers", key: "servers"},
		func(client *gophercloud.ServiceClient) pagination.Pager { return servers.List(client, filter) }, servers.ExtractServers)
	return slices.DeleteFunc(found, isDeleted), err
}

// serversNamed compares the names again, since the filter is a regular
// expression that the cloud's database may run without regard to case.
func (c *Cloud) serversNamed(ctx context.Context, name string) ([]servers.Server, error) {
	found, err := c.listServers(ctx, servers.ListOpts{Name: "^" + regexp.QuoteMeta(name) + "$"})
	return slices.DeleteFunc(found, func(s servers.Server) bool { return s.Name != name }), err
}

// serverNews is one look at a server.
type serverNews struct {
	server servers.Server
	gone   bool
	err    error
}

func (c *Cloud) lookAtServer(ctx context.Context, id string) serverNews {
	server, err := fetch(ctx, c, call{service: nova, op: "get server " + id, key: "server"},
		func(client *gophercloud.ServiceClient) (*servers.Server, error) {
			return servers.Get(ctx, client, id).Extract()
		})
	if isGone(err) || isDeleted(server) {
		return serverNews{gone: true}
	}
	return serverNews{server: server, err: err}
}

// pollServers serves all waits. For more than a few, one list is cheaper.
func (c *Cloud) pollServers(ctx context.Context, ids []string) (map[string]serverNews, error) {
	const few = 2
	news := map[string]serverNews{}
	if len(ids) > few {
		found, err := c.listServers(ctx, servers.ListOpts{Tags: commonTag})
		if err != nil {
			return nil, err
		}
		for _, server := range found {
			news[server.ID] = serverNews{server: server}
		}
	}
	for _, id := range ids {
		// A list leaves out the servers of a cell that is down, and some faults.
		if n, listed := news[id]; !listed || n.server.Status == statusError {
			news[id] = c.lookAtServer(ctx, id)
		}
	}
	return news, nil
}

// waitActive ends at once on ERROR, unlike gophercloud's waiter. Nova's fault
// may quote anything, so secrets are removed from it.
func (c *Cloud) waitActive(ctx context.Context, server servers.Server, progress func(string), secrets []string) error {
	goal := wait.Goal{For: fmt.Sprintf("server %s to be ACTIVE", server.Name), Progress: progress}
	return c.poller.Wait(ctx, server.ID, goal, func(news serverNews) (wait.State, error) {
		switch now := news.server; {
		case news.err != nil:
			return wait.State{}, news.err
		case news.gone:
			return wait.State{}, errServerVanished(server)
		case now.Status == statusActive:
			return wait.Done(), nil
		case now.Status == statusError:
			return wait.State{}, serverFault(now, secrets)
		case now.TaskState == "" && !slices.Contains(passingStatuses, now.Status):
			return wait.State{}, failure(rackwright.ErrFailed, "", "%v is %s, and will not start by itself", serverResource(now), now.Status)
		default:
			return wait.Pending(describeStatus(now)), nil
		}
	})
}

const codeServerVanished = "ServerVanished"

func errServerVanished(server servers.Server) error {
	err := failure(rackwright.ErrNotFound, "", "%v was deleted by someone else", serverResource(server))
	err.Code = codeServerVanished
	return err
}

func serverFault(server servers.Server, secrets []string) error {
	return failure(rackwright.ErrFailed, "", "%v is in ERROR: %s", serverResource(server),
		cmp.Or(redact.Text(server.Fault.Message, secrets...), "Nova gives no reason"))
}

func describeStatus(server servers.Server) string {
	if server.TaskState == "" {
		return "status " + server.Status
	}
	return fmt.Sprintf("status %s (%s)", server.Status, server.TaskState)
}

func (c *Cloud) deleteServer(ctx context.Context, server servers.Server) error {
	err := c.do(ctx, call{service: nova, op: "delete server " + server.Name}, func(client *gophercloud.ServiceClient) error {
		return servers.Delete(ctx, client, server.ID).Err
	})
	if isGone(err) {
		return nil
	}
	return c.readBack(ctx, err, func(ctx context.Context) (bool, error) {
		news := c.lookAtServer(ctx, server.ID)
		return news.gone || news.server.TaskState == "deleting", news.err
	})
}

// waitGone must precede deleting the server's groups: its port lasts until then.
func (c *Cloud) waitGone(ctx context.Context, server servers.Server, progress func(string)) error {
	goal := wait.Goal{For: fmt.Sprintf("server %s to be deleted", server.Name), Progress: progress}
	return c.poller.Wait(ctx, server.ID, goal, func(news serverNews) (wait.State, error) {
		switch now := news.server; {
		case news.gone || news.err != nil:
			return wait.Done(), news.err
		case now.Status == statusError && now.TaskState == "" && now.Fault.Created.After(server.Fault.Created) && !now.LaunchedAt.IsZero():
			return wait.State{}, serverFault(now, nil)
		default:
			return wait.Pending(describeStatus(now)), nil
		}
	})
}
