// Package incustest is a fake Incus server or cluster, for tests.
//
// It keeps the real server's traps: most errors are HTTP 500, a bridge takes
// two phases and is Errored while it is built, builds through two members
// deadlock, deleting a partly defined network destroys host interfaces, PATCH
// erases descriptions, and a failed operation arrives inside HTTP 200.
//
// A new server has members m1, m2 and m3. Member mN has eth0 with the address
// 10.231.0.1N/24, and spareN with none. There is a storage pool and a profile
// named "default", and an image with the alias "busybox". Instances run
// nothing: see [Config.OnBoot] and [Config.OnExec].
package incustest
