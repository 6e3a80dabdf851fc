package office

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

type renderer func(dst io.Writer, ext string, src io.Reader) error

// spreadsheet is Spreadsheet without its notice.
func spreadsheet(dst io.Writer, ext string, src io.Reader) error {
	_, err := Spreadsheet(dst, ext, src)
	return err
}

type fataler interface {
	Helper()
	Fatal(...any)
}

func (r renderer) render(t fataler, ext, content string) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := r(&out, ext, strings.NewReader(content)); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// refuses checks a table from content to a part of its error.
func (r renderer) refuses(t *testing.T, ext string, cases map[string]string) {
	t.Helper()
	for content, want := range cases {
		var out bytes.Buffer
		if err := r(&out, ext, strings.NewReader(content)); err == nil || !strings.Contains(err.Error(), want) ||
			out.Len() > 0 {
			t.Errorf("%.60q gave %d bytes and %v, want an error with %q", content, out.Len(), err, want)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func csvOf(t fataler, content string) string {
	t.Helper()
	return string(renderer(spreadsheet).render(t, ".CSV", content))
}

func bookOf(t fataler, content string) *excelize.File {
	t.Helper()
	return must(excelize.OpenReader(bytes.NewReader(renderer(spreadsheet).render(t, ".xlsx", content))))
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	const clean = "id,name\n007,\"Zoë, \"\"Z\"\"\"\n8,\n"
	utf16 := func(order unicode.Endianness) string {
		return must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean))
	}
	for name, content := range map[string]string{
		"clean":       clean,
		"BOM":         "\ufeff" + clean,
		"UTF-16LE":    utf16(unicode.LittleEndian),
		"UTF-16BE":    utf16(unicode.BigEndian),
		"CRLF":        strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":          strings.ReplaceAll(clean, "\n", "\r"),
		"blank lines": "\n" + strings.ReplaceAll(clean, "\n", "\n\n  \n"),
		"ragged":      strings.TrimSuffix(clean, ",\n"),
		"semicolons":  "id;name\n007;\"Zoë, \"\"Z\"\"\"\n8;\n",
		"tabs":        "id\tname\n007\t\"Zoë, \"\"Z\"\"\"\n8\t\n",
		"spaces":      "id, name\n \n007, \"Zoë, \"\"Z\"\"\"\n8, \n",
		"some spaces": "id, name\n007,\"Zoë, \"\"Z\"\"\"\n8, \n",
		"sep line":    "\ufeffsep=|\r\nid|name\r\n007|\"Zoë, \"\"Z\"\"\"\r\n8|\r\n",
	} {
		if got := csvOf(t, content); got != clean {
			t.Errorf("%s gave %q", name, got)
		}
	}
}

func TestRows(t *testing.T) {
	for content, want := range map[string]string{
		`[{"z": 1, "a": 2}, {"a": 3, "late": null}, {}, {"later": true}]`: "z,a,late,later\n1,2,,\n,3,,\n,,,\n,,,true\n",
		`[[{"b": [1, 2.50], "a": "é"}, 123456789012345678901234567890]]`:  `"{""b"":[1,2.50],""a"":""é""}",123456789012345678901234567890` + "\n",
		`[["a"], [], ["b"]]`:              "a\n\"\"\nb\n",
		"item;price\ntea;1,5\n":           "item,price\ntea,\"1,5\"\n",
		"note\none; two\nthree\n":         "note\n\"one; two\"\nthree\n",
		"a,b\n1, indented\n":              "a,b\n1, indented\n",
		"\"[id]\",b\n":                    "[id],b\n",
		"=1+1,+A1,-A1,@SUM(A1), =1,-1+1":  "'=1+1,'+A1,'-A1,'@SUM(A1),' =1,'-1+1\n",
		"-5,-1.5e-3,+7,-12%,-,-Inf":       "-5,-1.5e-3,+7,-12%,-,'-Inf\n",
		`[{"=key": "a;=1", "b": "\t=1"}]`: "'=key,b\n\"a;=1\",\"'\t=1\"\n",
	} {
		if got := csvOf(t, content); got != want {
			t.Errorf("%q gave %q, want %q", content, got, want)
		}
	}
}

func TestCSVChangesNoCellSilently(t *testing.T) {
	const phones = "+49 30 1234\n+1 (555) 123-4567\n+49 (0)30 12/34\n"
	for _, c := range []struct{ ext, content, file, notice string }{
		{".csv", phones, phones, ""},
		{".csv", "a,+1-555-1234\n+1 2+A1,b\n", "a,'+1-555-1234\n'+1 2+A1,b\n", "2 in all; the first is row 1, column 2"},
		{".xlsx", "=1+1\n", "", ""},
	} {
		var file strings.Builder
		notice, err := Spreadsheet(&file, c.ext, strings.NewReader(c.content))
		if err != nil || c.ext == ".csv" && file.String() != c.file {
			t.Errorf("%q gave %q, %v", c.content, file.String(), err)
		}
		if !strings.Contains(notice, c.notice) || c.notice == "" && notice != "" {
			t.Errorf("%q gave the notice %q", c.content, notice)
		}
	}
}

func TestCellsKeepTheirTypeAndLook(t *testing.T) {
	const number, text = excelize.CellTypeUnset, excelize.CellTypeInlineString
	for _, c := range []struct {
		content, shown string
		kind           excelize.CellType
	}{
		{"42", "42", number}, {"-1.10", "-1.10", number}, {"0", "0", number}, {"4006381333931", "4006381333931", number},
		{"007", "007", text}, {"1234567890123456", "1234567890123456", text}, {"12E3", "12E3", text}, {"-0", "-0", text},
		{"2024-01-02", "2024-01-02", text}, {"+49", "+49", text}, {"=1+1", "=1+1", text}, {"true", "true", text},
		{`[["42"]]`, "42", text}, {"[[1e3]]", "1000", number}, {"[[1e999]]", "1e999", text},
		{"[[9007199254740993]]", "9007199254740993", text}, {"[[true]]", "TRUE", excelize.CellTypeBool},
	} {
		book := bookOf(t, c.content)
		shown, kind := must(book.GetCellValue("Sheet1", "A1")), must(book.GetCellType("Sheet1", "A1"))
		if shown != c.shown || kind != c.kind || must(book.GetCellFormula("Sheet1", "A1")) != "" {
			t.Errorf("%s is shown as %q, of type %d", c.content, shown, kind)
		}
	}
}

func TestAnyTextSurvivesInACell(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"=", "0", "7", ".", " ", "\n", "\r", "\t", `"`, ",", "<", "&amp;", "_x0041_",
		"я", "😀"})
	rapid.Check(t, func(t *rapid.T) {
		var row []string
		for range 5 {
			row = append(row, strings.Join(rapid.SliceOfN(pieces, 1, 6).Draw(t, "pieces"), ""))
		}
		book := bookOf(t, string(must(json.Marshal([][]string{row}))))
		if got := must(book.GetRows("Sheet1"))[0]; !slices.Equal(got, row) {
			t.Fatalf("%q came back as %q", row, got)
		}
	})
}

func TestSheetsThatAreRefused(t *testing.T) {
	renderer(spreadsheet).refuses(t, ".xls", map[string]string{"a": ".xlsx or .csv"})
	renderer(spreadsheet).refuses(t, ".xlsx", map[string]string{
		" \n":                 "empty",
		"[]":                  "no cells",
		"a\nZo\xeb":           "line 2: the byte 0xEB is not UTF-8",
		"a\x00,\x00":          "NUL",
		`[["a", "\u001b"]]`:   "row 1: column 2: an office file cannot hold the control character U+001B",
		`[{"\uffff": 1}]`:     "U+FFFF",
		`[["\ud800"]]`:        "surrogate",
		"[[1],\n[2,]]":        "line 2: not valid JSON",
		"[[1]":                "not valid JSON",
		`[{"a": 1, "a": 2}]`:  "duplicate",
		"[1, 2]":              "row 1: a row must be an array or an object",
		`[[1], {"a": 1}]`:     "row 2: the rows must be all arrays or all objects",
		`{"a": 1}`:            "one array of rows",
		"[[1]]\n[[2]]":        "more text after",
		"sep=,\na\n\"open\nb": "line 3",
		"1,5;2,5":             "sep=",
		"Title\na;b\n1;2":     "sep=;",
		"```csv\na,b\n```":    "code fence",

		strings.Repeat("a", MaxSheetBytes+1):                            "64 MiB",
		strings.Repeat("1\n", MaxRows+1):                                "1048576 rows",
		strings.Repeat(",", MaxColumns):                                 "16384 columns",
		"[[" + strings.Repeat("1,", MaxColumns) + "1]]":                 "16384 columns",
		strings.Repeat("😀", MaxCellLength/2+1):                          "32767 characters",
		strings.Repeat(",", 9999) + strings.Repeat("\n1", MaxCells/1e4): "5000000 cells",
	})
}

func TestSheetsAtTheLimits(t *testing.T) {
	long := strings.Repeat("я", MaxCellLength)
	row := must(bookOf(t, strings.Repeat("1,", MaxColumns-1)+long).GetRows("Sheet1"))[0]
	if len(row) != MaxColumns || row[len(row)-1] != long {
		t.Errorf("the row has %d cells, and the last has %d bytes", len(row), len(row[len(row)-1]))
	}
	if tall := strings.Repeat("1\n", MaxRows); csvOf(t, tall) != tall {
		t.Error("rows were lost")
	}
}

func FuzzSpreadsheet(f *testing.F) {
	for _, seed := range []string{"a;b\n\"1\";=2", "sep=|\n|", `[{"a": [1]}, {"b": -1e5}]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		var once bytes.Buffer
		if spreadsheet(&once, ".csv", strings.NewReader(content)) != nil {
			return
		}
		s, err := parseCSV("sep=,\n" + once.String())
		if err != nil {
			t.Skip(err) // the apostrophe took a cell over its limit
		}
		for _, c := range slices.Concat(s.rows...) {
			if isFormula(c.text) {
				t.Errorf("%q would be a formula", c.text)
			}
		}
	})
}

func BenchmarkSheetOf100000Rows(b *testing.B) {
	var content strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&content, "%d,%06d,Name %d,%d.25,2024-01-02\n", i, i, i, i%997)
	}
	for b.Loop() {
		renderer(spreadsheet).render(b, ".xlsx", content.String())
	}
}
