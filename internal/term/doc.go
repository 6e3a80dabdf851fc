// Package term is what the programs share in talking to a person at a terminal.
//
// [Line] and [Text] make text safe to show: what would move the cursor, reorder the text or not
// show at all is written as an escape. They do not escape HTML or Markdown. [Table] prints a list
// for people, and [JSON] prints it for programs, unescaped. [NormalizeFlags] accepts the shared
// flags with one dash or two.
package term
