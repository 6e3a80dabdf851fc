package office

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"wardgate/internal/testkit"
)

func report() string { return string(must(os.ReadFile("testdata/report.md"))) }

// describe writes each block as its indent, its item number and its text, with styles in braces.
func describe(doc *document) string {
	var blocks []string
	for _, b := range doc.blocks {
		text := strings.Repeat(">", b.depth)
		if b.item != nil {
			text += fmt.Sprint(b.item.number, ") ")
		}
		for _, s := range b.spans {
			if s.style != 0 || s.link != "" {
				s.text = fmt.Sprintf("{%d%s %s}", s.style, s.link, s.text)
			}
			text += s.text
		}
		blocks = append(blocks, text)
	}
	return strings.Join(blocks, "¶")
}

func TestMarkdownBecomesBlocks(t *testing.T) {
	for source, want := range map[string]string{
		"Dear Ann,\nthanks.\n\nBob":            "Dear Ann,\nthanks.¶Bob",
		"**a** *b* `c\\*` ~~d~~":               "{1 a} {2 b} {4 c\\*} {8 d}",
		`\*a\* &lt; \&amp; &#x44F; C:\dir`:     `*a* < &amp; я C:\dir`,
		"3. a\n   - b\n4.\n5. > c":             ">3) a¶>>0) b¶>4) ¶>5) ¶>>c",
		"```\n  a\n\nb\n```":                   "{4   a\n}{4 \n}{4 b}",
		"a <b>c\n\n<!--\nd\n-->":               "a {4 <b>}c¶{4 <!--\n}{4 d\n}{4 -->}",
		"![alt](x.png)":                        "[image: alt (x.png)]",
		"[a](HTTPS://example.com/я)":           "{0HTTPS://example.com/%D1%8F a}",
		"[a](javascript:x) <file:///x> [b](c)": "a (javascript:x) file:///x b (c)",
		"<a@example.com>":                      "{0mailto:a@example.com a@example.com}",
		"[a]\n\n[a]: http://a\n[b]: unused":    "{0http://a a}¶[b]: unused",
	} {
		if got := describe(must(parseMarkdown([]byte(source)))); got != want {
			t.Errorf("%q gave %q, want %q", source, got, want)
		}
	}
}

func tableOf(columns int) string {
	return strings.Repeat("|a", columns) + "|\n" + strings.Repeat("|-", columns) + "|\n"
}

func TestDocumentsThatAreRefused(t *testing.T) {
	renderer(Document).refuses(t, ".doc", map[string]string{"a": ".docx or .pdf"})
	renderer(Document).refuses(t, ".PDF", map[string]string{
		"a\nb ✅":                        "line 2: the PDF font lacks the character U+2705 '✅'",
		"```\na\n報\n```":                "line 3: the PDF font lacks the character U+5831",
		tableOf(1) + "|b|\n|&#x1F600;|": "line 4: the PDF font lacks the character U+1F600",
	})
	renderer(Document).refuses(t, ".docx", map[string]string{
		"":                           "empty",
		"a\n\n&#1;":                  "line 3: an office file cannot hold the control character U+0001",
		tableOf(2) + "|1|2|3|":       "line 3: the row has more cells than the 2 of its header",
		tableOf(2) + "|1||3|":        "line 3: the row has more cells",
		tableOf(MaxTableColumns + 1): "line 2: a table has at most 20 columns",
		"- " + strings.ReplaceAll(tableOf(MaxTableColumns+1), "\n", "\n  "): "at most 20 columns",
		strings.Repeat("> ", MaxNesting+1) + "a":                            "at most 9 deep",
		strings.Repeat("[a](", MaxLineMarks+1):                              "line 1: a line holds at most 2000",
		strings.Repeat("a\n", MaxDocumentLines+1):                           "100000 lines",
		strings.Repeat("a", MaxDocumentBytes+1):                             "2 MiB",
	})
}

// partsOf renders a docx, and returns its parts once they have proved to be well-formed.
func partsOf(t *testing.T, source string) map[string]string {
	data := renderer(Document).render(t, ".docx", source)
	archive, parts := must(zip.NewReader(bytes.NewReader(data), int64(len(data)))), map[string]string{}
	for _, file := range archive.File {
		part := must(fs.ReadFile(archive, file.Name))
		if err := xml.Unmarshal(part, new(struct{})); err != nil {
			t.Fatalf("%s: %v", file.Name, err)
		}
		parts[file.Name] = string(part)
	}
	return parts
}

func holds(t *testing.T, name, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%s lacks %q", name, want)
		}
	}
}

func TestDOCXHasRealStructure(t *testing.T) {
	parts := partsOf(t, report())
	body := parts["word/document.xml"]
	holds(t, "the body", body, `"Heading1"`, `<w:ilvl w:val="2"/>`, "<w:tblHeader/>", "<w:strike/>", "<w:tab/>",
		"&lt;b&gt;")
	holds(t, "the numbering", parts["word/numbering.xml"], `<w:startOverride w:val="3"/>`)
	for _, used := range regexp.MustCompile(`Style w:val=("\w+")`).FindAllStringSubmatch(body, -1) {
		holds(t, "the style sheet", parts["word/styles.xml"], "w:styleId="+used[1])
	}
	if links := parts["word/_rels/document.xml.rels"]; strings.Count(links, "External") != 3 ||
		strings.Contains(links, "file:") {
		t.Errorf("the links are %s", links)
	}
}

func TestPDFLinks(t *testing.T) {
	pdf := renderer(Document).render(t, ".pdf",
		"[a](https://example.com/\\)) [b](file:///x) ![c](https://example.com/c.png)")
	links := regexp.MustCompile(`/URI \(.*\)`).FindAllString(string(pdf), -1)
	if !slices.Equal(links, []string{`/URI (https://example.com/\))`}) {
		t.Errorf("the links are %q", links)
	}
}

func TestLinesFitAndLoseNothing(t *testing.T) {
	setter := typesetter{advances: map[faceRune]float64{}}
	spans := []span{{text: "some words, "}, {text: strings.Repeat("unbroken", 9), style: bold}, {text: " and\nmore"}}
	for room := 15.0; room < 500; room += 7 {
		var all string
		for _, l := range setter.wrap(spans, bodySize, room) {
			all += l.String()
			if l.trimmed().width() > room {
				t.Errorf("%q is wider than %v", l, room)
			}
		}
		if squeeze(all) != squeeze(plainText(spans)) {
			t.Errorf("in %v points the text became %q", room, all)
		}
	}
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), "") }

func TestShortColumnsKeepTheirWidth(t *testing.T) {
	const room = 300
	doc := must(parseMarkdown([]byte(tableOf(2) + "|1200.00|" + strings.Repeat("word ", 99))))
	widths := doc.blocks[0].table.columnWidths(room, estimate)
	if widths[0] < estimate("1200.00", 0)*9.5+2*cellPadding || widths[0] > room/4 ||
		math.Abs(widths[0]+widths[1]-room) > 0.01 {
		t.Errorf("the widths are %v", widths)
	}
}

func run(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir = dir
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", argv[0], err)
	}
	return string(out)
}

func (r renderer) save(t *testing.T, dir, name, content string) {
	if err := os.WriteFile(filepath.Join(dir, name), r.render(t, filepath.Ext(name), content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func showsReport(t *testing.T, dir, name string) {
	t.Helper()
	holds(t, name, strings.Join(strings.Fields(run(t, dir, "pdftotext", "-layout", name, "-")), " "),
		"Quarterly report", "Ελληνικά", "по-русски", "Łódź", "<b>raw HTML</b>", "(file:///etc/hosts)", "[image: a chart",
		"3. Third", "5. Fifth", "2. of two", `return "<&>"`, "Item Notes Kind Price", "1200.00", "an HTML block")
}

func TestPDFReadsBack(t *testing.T) {
	testkit.Need(t, "pdftotext")
	dir := t.TempDir()
	renderer(Document).save(t, dir, "report.pdf", report())
	showsReport(t, dir, "report.pdf")

	renderer(Document).save(t, dir, "table.pdf",
		"|Header|\n|-|\n"+strings.Repeat("|cafe\u0301|\n", 100)+"|"+strings.Repeat("tall ", 3000))
	text := run(t, dir, "pdftotext", "table.pdf", "-")
	pages := strings.Count(text, "\f")
	if pages < 4 || strings.Count(text, "Header") != pages || strings.Count(text, "café") != 100 ||
		strings.Count(text, "tall") != 3000 {
		t.Errorf("the table's %d pages hold %q", pages, text)
	}
}

func TestLibreOfficeOpensTheFiles(t *testing.T) {
	testkit.Need(t, "soffice", "pdftotext")
	dir := t.TempDir()
	const rows = "007,=1+1,-1.10,1234567890123456789"
	renderer(Document).save(t, dir, "report.docx", report())
	renderer(spreadsheet).save(t, dir, "book.xlsx", rows)
	run(t, dir, "soffice", "-env:UserInstallation=file://"+dir+"/profile", "--headless", "--convert-to", "pdf",
		"report.docx", "book.xlsx")
	showsReport(t, dir, "report.pdf")
	holds(t, "the sheet", run(t, dir, "pdftotext", "book.pdf", "-"), strings.Split(rows, ",")...)
}

func FuzzDocument(f *testing.F) {
	f.Add(report())
	f.Add(tableOf(MaxTableColumns) + "|")
	f.Add(strings.Repeat("1. ", MaxNesting) + "# a")
	f.Fuzz(func(t *testing.T, source string) {
		if err := Document(new(bytes.Buffer), ".pdf", strings.NewReader(source)); err == nil {
			partsOf(t, source) // what a PDF can hold, a docx can
		}
	})
}

func BenchmarkDocument(b *testing.B) {
	source := strings.Repeat(report(), 20)
	for _, ext := range []string{".docx", ".pdf"} {
		b.Run(ext[1:], func(b *testing.B) {
			for b.Loop() {
				renderer(Document).render(b, ext, source)
			}
		})
	}
}
