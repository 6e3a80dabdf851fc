package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// table prints Markdown row by row, and nothing if it gets no row.
type table struct {
	b       *bench
	name    string
	columns []string
	begun   bool
}

func (b *bench) table(name string, columns ...string) *table {
	return &table{b: b, name: name, columns: columns}
}

// wants reports whether -only picks the row.
func (t *table) wants(row string) bool { return t.b.only.MatchString(t.name + "/" + row) }

// picked returns the rows that -only picks.
func picked[Row any](t *table, rows []Row, name func(Row) string) []Row {
	return slices.DeleteFunc(rows, func(row Row) bool { return !t.wants(name(row)) })
}

func (t *table) add(cells ...string) {
	if !t.begun {
		t.begun = true
		fmt.Fprintf(t.b.out, "\n## %s\n\n| %s |\n%s|\n", t.name, strings.Join(t.columns, " | "),
			strings.Repeat("|---", len(t.columns)))
	}
	fmt.Fprintf(t.b.out, "| %s |\n", strings.Join(cells, " | "))
	t.b.rows++
}

// figure rounds to three digits, but keeps all of the whole part.
func figure(x float64) string {
	if x <= 0 {
		return "0"
	}
	return fmt.Sprintf("%.*f", max(0, 2-int(math.Floor(math.Log10(x)))), x)
}

func duration(d time.Duration) string {
	if d < time.Millisecond {
		return figure(d.Seconds()*1e6) + " µs"
	}
	return figure(d.Seconds()*1e3) + " ms"
}

// grown gives a time, and how many times the base it is.
func grown(d, base time.Duration) string {
	return fmt.Sprintf("%s (%s)", duration(d), times(d.Seconds()/base.Seconds()))
}

func times(ratio float64) string { return figure(ratio) + "x" }

func mebibytes(bytes float64) string { return figure(bytes/(1<<20)) + " MiB" }
