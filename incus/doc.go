// Package incus is a client for the Incus REST API, on one server or a cluster.
//
// Connect by unix socket or by HTTPS with [New], find the server as the incus
// command does with [ConfigFromEnv], or become trusted with [RedeemTrustToken].
// [Client.WithProject] and [Client.WithMember] give cheap scoped copies.
//
// Incus answers HTTP 500 for most mistakes and conflicts, so errors get their
// kind from the server's message. One that is not recognised is
// [rackwright.ErrFailed], and is not retried.
//
// Config keys that hold user data or passwords are kept apart from the rest, in
// SecretConfig fields, so that printing a record never shows them.
//
// Package incustest has a fake server for tests, and package workflow creates a
// bridge across a cluster in one call.
package incus
