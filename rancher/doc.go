// Package rancher is a client for Rancher 2.9 to 2.15, for custom RKE2 and K3s
// clusters: those whose hosts join by running a script.
//
// A node takes four calls. [ClusterService.Create] makes the cluster,
// [ClusterService.WaitRegistration] fetches its token, [JoinScript] writes the
// script for the host, and [MachineService.WaitReady] waits for the result.
// [MachineService.Remove] takes a node out without breaking etcd's quorum.
// [FirstLogin] sets up a newly installed server.
//
// Concurrent callers of one [Client] share reads and polls, so the number of
// reads does not grow with the number of nodes. No read is older than the call
// that gets it. Package ranchertest has a fake server for tests.
package rancher
