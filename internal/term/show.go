package term

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// Table prints rows in aligned columns. No cell can break its row.
func Table(w io.Writer, rows [][]string) error {
	buffered := bufio.NewWriter(w) // a tabwriter writes each cell and each padding by itself
	table := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Line(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return cmp.Or(table.Flush(), buffered.Flush())
}

// JSON prints v, indented.
func JSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}
