package openstack

import (
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/tags"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/rackwright/rackwright/workflow"
)

func (i *instance) converge(ctx context.Context, run *workflow.Run) error {
	return i.cloud.converge(ctx, run, "server "+i.name, i)
}

// advance gets the address before the server, whose user data may hold it.
func (i *instance) advance(ctx context.Context, run *workflow.Run) (outcome, error) {
	if err := together(i.obstacles...); err != nil {
		return unchanged, err
	}
	if err := i.resolveIfLacking(ctx); err != nil {
		return unchanged, err
	}
	if err := run.Accept(i.differences()); err != nil {
		return unchanged, err
	}
	return advanceThrough(ctx, run, i.adoptServer, i.deleteSurplus, i.releaseSpare, i.allocateAddress,
		i.createServer, i.rename, i.start, i.awaitServer, i.regroup, i.attachAddress)
}

// resolveIfLacking covers a server or an address that has vanished since the check.
func (i *instance) resolveIfLacking(ctx context.Context) error {
	if (i.hasServer() || len(i.attachTo) > 0) && (!i.wantsAddress || i.address.ID != "" || i.external.ID != "") {
		return nil
	}
	problem, err := i.resolve(ctx)
	return together(err, problem)
}

func (i *instance) adoptServer(ctx context.Context, run *workflow.Run) (outcome, error) {
	if !i.awaitsAdoption() {
		return unchanged, nil
	}
	return changed, run.Write(ctx, "adopt server "+i.name, func(ctx context.Context) error { return i.cloud.markServer(ctx, i.server.ID, i.owner) })
}

// markServer sets the mark last, so that a marked server always has its tags.
func (c *Cloud) markServer(ctx context.Context, id string, o owner) error {
	for _, tag := range []string{commonTag, o.tag()} {
		if err := c.changeServer(ctx, id, "tag server "+id,
			func(client *gophercloud.ServiceClient) error { return tags.Add(ctx, client, id, tag).Err },
			func(s servers.Server) bool { return s.Tags != nil && slices.Contains(*s.Tags, tag) },
		); err != nil {
			return err
		}
	}
	return c.changeServer(ctx, id, "mark server "+id,
		func(client *gophercloud.ServiceClient) error {
			return servers.UpdateMetadata(ctx, client, id, servers.MetadataOpts{markKey: o.mark()}).Err
		},
		func(s servers.Server) bool { return s.Metadata[markKey] == o.mark() })
}

func (c *Cloud) changeServer(ctx context.Context, id, op string, send func(*gophercloud.ServiceClient) error, landed func(servers.Server) bool) error {
	return c.readBack(ctx, c.do(ctx, call{service: nova, op: op}, send), func(ctx context.Context) (bool, error) {
		news := c.lookAtServer(ctx, id)
		return landed(news.server), news.err
	})
}

func (i *instance) deleteSurplus(ctx context.Context, run *workflow.Run) (outcome, error) {
	if len(i.surplus) == 0 {
		return unchanged, nil
	}
	return changed, i.deleteServers(ctx, run, i.surplus)
}

func (i *instance) deleteServers(ctx context.Context, run *workflow.Run, doomed []servers.Server) error {
	for _, server := range doomed {
		what := "server " + server.Name
		if server.Status == statusError {
			what = "failed " + what
		} else if i.hasServer() && server.ID != i.server.ID {
			what = "a second " + what
		}
		if server.TaskState != "deleting" {
			if err := run.Write(ctx, "delete "+what, func(ctx context.Context) error { return i.cloud.deleteServer(ctx, server) }); err != nil {
				return err
			}
		}
		if err := run.Wait(ctx, "wait for "+what+" to go", func(ctx context.Context, progress func(string)) error {
			err := i.cloud.waitGone(ctx, server, progress)
			if err == nil {
				run.Removed(serverResource(server))
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (i *instance) createServer(ctx context.Context, run *workflow.Run) (outcome, error) {
	if i.hasServer() {
		return unchanged, nil
	}
	return created, run.Write(ctx, "create server "+i.name, func(ctx context.Context) error {
		options, err := i.createOpts()
		if err != nil {
			return err
		}
		i.booted = true
		made, err := fetch(ctx, i.cloud, call{service: nova, op: "create server " + i.name, key: "server", secrets: i.secrets},
			func(client *gophercloud.ServiceClient) (*servers.Server, error) {
				return servers.Create(ctx, client, keypairs.CreateOptsExt{CreateOptsBuilder: options, KeyName: i.spec.KeyPair}, nil).Extract()
			})
		if err == nil {
			server := servers.Server{ID: made.ID, Name: i.name, Metadata: options.Metadata}
			i.server = server
			run.Made(serverResource(server), func(ctx context.Context) error {
				if err := i.cloud.deleteServer(ctx, server); err != nil {
					return err
				}
				return i.cloud.waitGone(ctx, server, nil)
			})
		}
		return i.cloud.readBack(ctx, err, func(ctx context.Context) (bool, error) {
			err := i.survey(ctx, run)
			return i.hasServer(), err
		})
	})
}

func (i *instance) createOpts() (servers.CreateOpts, error) {
	data, userData, err := i.render(i.floatingIP())
	if err != nil {
		return servers.CreateOpts{}, err
	}
	// The documents too, since the rendered form may be compressed.
	i.secrets = append(data.secrets, userData.Reveal()) //nolint:gocritic // data is ours to extend
	for _, document := range data.userData.Documents() {
		i.secrets = append(i.secrets, document.Content.Reveal())
	}
	options := servers.CreateOpts{
		Name: i.name, ImageRef: i.image.ID, FlavorRef: i.flavor.ID, AvailabilityZone: i.spec.AvailabilityZone,
		SecurityGroups: i.wantedGroups(ports.Port{}),
		Tags:           []string{commonTag, i.owner.tag()},
		Metadata:       map[string]string{markKey: i.owner.mark(), metaImage: i.spec.Image},
	}
	maps.Copy(options.Metadata, data.metadata)
	if i.groups.owner != i.owner {
		options.Tags = append(options.Tags, i.groups.owner.tag())
	}
	if !userData.IsZero() { // gophercloud would send text that happens to be base64 as it is
		options.UserData = base64.StdEncoding.AppendEncode(nil, []byte(userData.Reveal()))
	}
	var networks []servers.Network
	for _, n := range i.attachTo {
		networks = append(networks, servers.Network{UUID: n.ID})
	}
	options.Networks = networks
	if i.spec.ConfigDrive {
		options.ConfigDrive = new(true)
	}
	if size := i.spec.RootVolumeGiB; size > 0 {
		options.ImageRef, options.Metadata[metaRootVolume] = "", strconv.Itoa(size)
		options.BlockDevice = []servers.BlockDevice{{
			SourceType: servers.SourceImage, UUID: i.image.ID, DestinationType: servers.DestinationVolume, VolumeSize: size, DeleteOnTermination: true,
		}}
	}
	return options, nil
}

func (i *instance) rename(ctx context.Context, run *workflow.Run) (outcome, error) {
	if !i.hasServer() || i.server.Name == i.name {
		return unchanged, nil
	}
	return changed, run.Write(ctx, "rename server "+i.server.Name+" to "+i.name, func(ctx context.Context) error {
		return i.cloud.changeServer(ctx, i.server.ID, "rename server "+i.server.Name,
			func(client *gophercloud.ServiceClient) error {
				return servers.Update(ctx, client, i.server.ID, servers.UpdateOpts{Name: i.name}).Err
			},
			func(s servers.Server) bool { return s.Name == i.name })
	})
}

func (i *instance) start(ctx context.Context, run *workflow.Run) (outcome, error) {
	if !i.isStopped() {
		return unchanged, nil
	}
	return changed, run.Write(ctx, "start server "+i.name, func(ctx context.Context) error {
		return i.cloud.changeServer(ctx, i.server.ID, "start server "+i.name,
			func(client *gophercloud.ServiceClient) error { return servers.Start(ctx, client, i.server.ID).Err },
			func(s servers.Server) bool { return s.Status != statusShutoff || s.TaskState != "" })
	})
}

func (i *instance) awaitServer(ctx context.Context, run *workflow.Run) (outcome, error) {
	if i.server.Status == statusActive {
		return unchanged, nil
	}
	return changed, run.Wait(ctx, "wait for server "+i.name, func(ctx context.Context, progress func(string)) error {
		return i.cloud.waitActive(ctx, i.server, progress, i.secrets)
	})
}

// regroup goes through Neutron, since Nova's call takes names, which may be ambiguous.
func (i *instance) regroup(ctx context.Context, run *workflow.Run) (outcome, error) {
	port, found := i.misgroupedPort()
	if !found {
		return unchanged, nil
	}
	wanted := i.wantedGroups(port)
	return changed, run.Write(ctx, "set the security groups of server "+i.name, func(ctx context.Context) error {
		err := i.cloud.do(ctx, call{service: neutron, op: "update port " + port.ID}, func(client *gophercloud.ServiceClient) error {
			return ports.Update(ctx, client, port.ID, ports.UpdateOpts{SecurityGroups: &wanted, RevisionNumber: &port.RevisionNumber}).Err
		})
		return i.cloud.readBack(ctx, err, func(ctx context.Context) (bool, error) {
			now, err := i.cloud.listPorts(ctx, ports.ListOpts{ID: port.ID})
			return len(now) == 1 && slices.Equal(slices.Sorted(slices.Values(now[0].SecurityGroups)), wanted), err
		})
	})
}

// remove deletes the surveyed servers and releases our addresses.
func (i *instance) remove(ctx context.Context, run *workflow.Run) error {
	if err := i.deleteServers(ctx, run, i.servers()); err != nil {
		return err
	}
	return i.releaseAddresses(ctx, run, i.ourAddresses())
}
