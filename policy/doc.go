// Package policy turns a [shell.Plan], a tool call or an HTTP request into a [Decision].
//
// [Compile] builds a [Policy]. The broker calls [Policy.Decide] on what a plan is sure to do, and the conclave
// calls [Policy.Recheck] before each start, when the words are final.
//
// The package does no I/O. It does not stop what an allowed program does once it runs: that is the sandbox's job.
package policy
