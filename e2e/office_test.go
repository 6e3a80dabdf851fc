package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"wardgate/internal/api"
)

const officeTools = asking + "    tools: {allow: [create_spreadsheet, create_document]}\n"

func (s system) create(command, path, content string) func() outcome {
	cmd := s.CLI(command, "code", path)
	cmd.Stdin = strings.NewReader(content)
	return s.launch(cmd)
}

func (s system) rowsOf(name string) [][]string {
	book, err := excelize.OpenFile(filepath.Join(s.Workspace, name))
	must(s.t, err)
	defer book.Close()
	rows, err := book.GetRows(book.GetSheetName(0))
	must(s.t, err)
	return rows
}

func TestSpreadsheetsAndDocuments(t *testing.T) {
	s := start(t, officeTools, "code")
	s.create("spreadsheet", "out/agents.XLSX", "id;sum\r\n007;=1+1\r\n")().expect(t, 0)
	if got := fmt.Sprint(s.rowsOf("out/agents.XLSX")); got != "[[id sum] [007 =1+1]]" {
		t.Errorf("the sheet holds %s", got)
	}
	var reply api.Result
	s.call("AGENT_KEY", "POST", "/conclaves/code/tools/create_spreadsheet",
		`{"path": "rows.csv", "rows": [{"z": 12345678901234567890}, {"a": "=A1", "z": -1}]}`, 200, &reply)
	if got := s.get("rows.csv"); reply.ExitCode != 0 || got != "z,a\n12345678901234567890,\n-1,'=A1\n" {
		t.Errorf("the call gave %+v, and the file holds %q", reply, got)
	}

	s.create("document", "a.pdf", "# Отчёт\n")().expect(t, 0)
	s.call("AGENT_KEY", "POST", "/conclaves/code/tools/create_document", `{"path": "a.docx", "content": "# 報告"}`, 200, nil)
	pdf, docx := s.get("a.pdf"), s.get("a.docx")
	if !strings.HasPrefix(pdf, "%PDF-") || !strings.Contains(docx, "word/document.xml") {
		t.Errorf("the files start with %.20q and %.20q", pdf, docx)
	}

	s.create("document", "a.pdf", "fine\n\n報告\n")().expect(t, 1, "line 3", "U+5831")
	s.create("document", "new/a.odt", "text")().expect(t, 1, ".docx or .pdf")
	s.put("secret", token)
	redacted := s.cli("read", "code", "secret").expect(t, 0, "REDACTED").stdout
	s.create("document", "a.docx", redacted)().expect(t, 126, "marker")
	if s.get("a.pdf") != pdf || s.get("a.docx") != docx || s.exists("new") {
		t.Error("a call that failed changed something")
	}
}

// A sheet of this size spills into a temporary file, inside the sandbox.
func TestALargeSpreadsheet(t *testing.T) {
	const rows = 100_000
	s := start(t, officeTools, "code")
	s.create("spreadsheet", "large.xlsx", strings.Repeat("007,some text,12.50\n", rows))().expect(t, 0)
	if got := s.rowsOf("large.xlsx"); len(got) != rows || fmt.Sprint(got[rows-1]) != "[007 some text 12.50]" {
		t.Errorf("the sheet has %d rows, and ends with %v", len(got), got[len(got)-1])
	}
}

func TestTheApproverSeesTheTextOfADocument(t *testing.T) {
	s := start(t, asking+"    tools: {ask: [create_document]}\n", "code")
	wait := s.create("document", "plan.pdf", "# The plan\n")
	id := s.pending().ID
	s.wardgate("approvals", "view", id).expect(t, 0, "plan.pdf", "# The plan")
	s.wardgate("approvals", "approve", id).expect(t, 0)
	if wait().expect(t, 0); !strings.HasPrefix(s.get("plan.pdf"), "%PDF-") {
		t.Error("the approved document was not written")
	}
}
