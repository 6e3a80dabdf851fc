// Package shell turns a line of bash into a [Plan].
//
// [Parse] reads a line once. The Plan is what gets checked, shown to an approver, recorded and run. Text that only a
// running line brings, through eval, source or trap, goes through [ParseScript], and its segments are decided when
// they are reached. Package expand gives a Plan's words their values.
//
// The package does no I/O and knows no policy: a line that it accepts may do anything.
package shell
