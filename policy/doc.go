// Package policy turns a command line into a [Plan] and a Plan into a Decision.
//
// [Parse] reads a line once and accepts a listed part of bash. The Plan is what gets checked,
// shown to an approver, recorded and run: no text is parsed a second time. The broker decides
// on what a Plan is sure to do ([Static]); the conclave expands the words ([Expander]) and
// checks the result again before each start.
//
// The package does no I/O. It does not stop what an allowed program does once it runs:
// that is the sandbox's job.
package policy
