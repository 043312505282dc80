// Package cloudinit builds, reads and combines cloud-init user data. It does no
// I/O.
//
// [New] and [Parse] make a [UserData], [UserData.With] adds to one, and
// [UserData.Render] writes the document that a platform is given. Parts combine
// by two rules:
//
//   - Cloud-configs merge: lists append, maps merge and the later scalar wins.
//   - Scripts run in the order added, whatever their names. The merged runcmd
//     runs in the place of the first cloud-config that has one.
//
// A UserData never changes and never prints its content, so one value can be
// the template for many hosts.
package cloudinit
