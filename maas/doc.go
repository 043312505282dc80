// Package maas is a client for version 2.0 of the MAAS API.
//
// Make a [Client] with [New], then work through its fields: Machines, VMHosts,
// Tags and so on. A client is safe for concurrent use, and is best shared:
// concurrent allocations on one client claim different machines, and concurrent
// waits use one poll.
//
// Errors have the kinds of package rackwright. A write whose reply was lost is
// never sent again; it fails with [rackwright.ErrOutcomeUnknown], and may still
// take effect some seconds later.
//
// Package maastest has a fake MAAS to test against.
package maas
