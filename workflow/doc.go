// Package workflow composes the clients into whole jobs, such as
// [DeployRKE2Node]. Every workflow keeps the same contracts:
//
//   - It checks first. All that reading can tell is checked before the first
//     write, and all problems come back together.
//   - With [Options.DryRun] it returns the steps it would take and writes nothing.
//   - It converges. The same call again finishes what a crash left, and writes
//     nothing when all is done. There is no state file: ownership marks live on
//     the resources. A difference from the request is a [DifferenceError].
//   - It deletes, releases and reinstalls only what it made, unless asked for
//     exactly that.
//   - It fails with an [Error] that names the step and all that still exists,
//     and by default keeps its work for the next call. The result's ID is set
//     even then.
//   - It reports progress as [Event] values.
//   - It has an inverse, and a read that gives a [Health].
//
// [Execute] and [CustomHost] let other packages add workflows and platforms
// that keep these contracts too.
package workflow
