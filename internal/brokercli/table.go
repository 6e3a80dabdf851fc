package brokercli

import (
	"slices"
	"strings"

	"wardgate/internal/term"
)

// maxCell is how many characters of an action a table shows.
const maxCell = 100

type jsonFlag struct {
	JSON bool `help:"Print JSON."`
}

// printTable prints rows under a header whose titles are separated by tabs, or else says that there are none.
func (p *program) printTable(header string, rows [][]string, none string) error {
	if len(rows) == 0 {
		p.printf("%s\n", none)
		return nil
	}
	return term.Table(p.stdout, slices.Insert(rows, 0, strings.Split(header, "\t")))
}

func abridge(text string) string {
	if runes := []rune(text); len(runes) > maxCell {
		return string(runes[:maxCell]) + " [and more]"
	}
	return text
}
