// Package shell turns a command line into a [Plan], and expands the Plan's words.
//
// [Parse] reads a line once and accepts a listed part of bash. The Plan is what gets checked, shown to an
// approver, recorded and run: no text is parsed a second time. [Static] tells the broker what a word is sure to
// become, and an [Expander] gives the conclave its final value.
//
// The package does no I/O and knows no policy: a line that it accepts may do anything.
package shell
