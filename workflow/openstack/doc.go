// Package openstack runs Rancher and its nodes on an OpenStack cloud, and keeps
// the contracts of package workflow. It is the only package of the SDK that
// links gophercloud.
//
// Make a [Cloud] with [New], from [ConfigFromEnv], [ConfigFromRCFile] or
// [ConfigFromCloudsFile], or hand over existing clients with [FromGophercloud].
// Then:
//
//   - [DeployRancherServer] goes from an empty project to a logged-in Rancher.
//   - [DeployFirewall] makes security groups from short declarations.
//   - [Host] lets the machine, node and cluster workflows create servers.
//
// OpenStack has no unique names and no idempotent create. So each resource gets
// its ownership mark in the request that creates it, a create is never sent
// twice, and every write is followed by a read that removes any twin of ours.
package openstack
