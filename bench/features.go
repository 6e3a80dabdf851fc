package main

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"wardgate/internal/api"
)

const featureConfig = agents + `
conclaves:
  code:
    key_env: CODE_KEY
    cwd: $WORKSPACE
    approvals: {mode: deny-side-effects}
    tools: {allow: [file_write, file_edit, create_spreadsheet, create_document]}
    rules:
      - {match: {command: echo}, action: ask}
      - {match: {command: printf}, action: ask}
    commands:
      show: {template: "cat {file}", args: [{name: file, type: path, allowed_paths: ["*.txt"]}]}
`

// feature is a row: its ways, and what checks the file that they write.
type feature struct {
	name  string
	ways  ways
	after op
}

// features times each feature on two systems, of which the second has ten times the input.
func (b *bench) features() error {
	columns := append([]string{"Feature, and its small input"}, wayNames()...)
	for _, way := range wayNames() {
		columns = append(columns, way+", ten times")
	}
	t := b.table("features", columns...)
	var sizes [2][]feature
	for i, scale := range []int{1, 10} {
		f, err := b.newFixture(scale)
		if err != nil {
			return err
		}
		sizes[i] = picked(t, f.features(), func(f feature) string { return f.name })
		if len(sizes[i]) == 0 {
			return nil
		}
		if err := f.start(); err != nil {
			return err
		}
	}
	for i, row := range sizes[0] {
		took, err := b.medians(row.name, append(row.contenders(), sizes[1][i].contenders()...)...)
		if err != nil {
			return err
		}
		cells := make([]string, len(took))
		for way, small := range took[:len(row.ways)] {
			large := way + len(row.ways)
			if small != 0 {
				cells[way] = duration(small)
				cells[large] = grown(took[large], small)
			}
		}
		t.add(append([]string{row.name}, cells...)...)
	}
	return nil
}

func (f feature) contenders() (all []contender) {
	for i, name := range wayNames() {
		all = append(all, contender{name, f.ways[i], f.after})
	}
	return all
}

// fixture is a system whose inputs are scale times the small ones.
type fixture struct {
	*system
	b          *bench
	scale      int
	text, todo []byte
}

func (b *bench) newFixture(scale int) (f *fixture, err error) {
	f = &fixture{b: b, scale: scale, text: lines(b.source, 10_000*scale), todo: bytes.Repeat(todoList(), scale)}
	workspace := files{"text.txt": f.text, "edit.txt": f.ending("// old\n")}
	for i := range 100 * scale {
		workspace[fmt.Sprintf("many/file%d", i+1)] = nil
	}
	f.system, err = b.prepare(b.bin(), workspace)
	return f, err
}

func (f *fixture) start() error {
	upstream := "http://" + f.b.upstream(f.todo)
	config := featureConfig + repeat("  c%d: {key_env: C%[1]d_KEY, use: [coding]}\n", 10*f.scale) +
		fmt.Sprintf(endpointConfig, upstream) +
		repeat("  e%d: {upstream: '"+upstream+"', auth: {type: bearer, credential_env: UPSTREAM_KEY}}\n", 10*f.scale)
	if err := f.system.start(config, ""); err != nil {
		return err
	}
	grant := object{"agent_id": "coder", "scope": "conclave:code", "match": object{"command": "printf"}}
	return f.admin.request("POST", "/ui/api/grants", encode(grant), containing("printf"))()
}

func (f *fixture) features() []feature {
	text := filtered(f.text)
	words := strings.Repeat("word ", 10*f.scale) + "end"
	matches := 0
	for line := range bytes.Lines(f.text) {
		matches += min(1, bytes.Count(line, []byte("func")))
	}
	said, last := exactly([]byte(words+"\n")), fmt.Sprint(10*f.scale)
	dryRun := object{"conclave": "code", "command": "cat " + words, "dry_run": true}
	return []feature{
		{name: "exec, 10 kB out", ways: f.line("cat text.txt", nil, text)},
		{
			name: "five-stage pipeline, 10 kB",
			ways: f.line("cat text.txt | grep func | cut -c1-40 | sort | wc -l", nil, exactly(fmt.Appendln(nil, matches))),
		},
		{name: "stdin, 10 kB", ways: f.line("cat", f.text, text)},
		{
			name: "template, 10 kB out",
			ways: f.tool(api.ToolRun, object{"command": "show", "args": []string{"text.txt"}}, nil, text),
		},
		{name: "check, 10 words", ways: ways{process(f.CLI("check", "code", "cat "+words), nil, containing("allow")),
			f.agent.request("POST", "/conclaves/code/tools/"+api.ToolExec, encode(dryRun), replying(exactly(nil))),
			f.call(api.ToolExec, dryRun, exactly(nil))}},
		{name: "approval, 10 words", ways: f.approved(f.line("echo "+words, nil, said))},
		{name: "ask answered by a grant, 10 words", ways: f.line(`printf '%s\n' '`+words+"'", nil, said)},
		{name: "read, 10 kB", ways: f.tool(api.ToolRead, object{"path": "text.txt"}, nil, text)},
		f.creating("write, 10 kB", api.ToolWrite, "new.txt", f.text, exactly(f.text)),
		{"edit, 10 kB", f.tool(api.ToolEdit, object{
			"path": "edit.txt",
			"old":  "// old\n",
			"new":  "// new\n",
		}, nil, exactly(nil)), func() error {
			return errors.Join(f.take("edit.txt", exactly(f.ending("// new\n"))), f.put(files{"edit.txt": f.ending("// old\n")}))
		}},
		{name: "ls, 100 entries", ways: f.tool(api.ToolList, object{"path": "many"}, nil, containing("file"+last+"0"))},
		{name: "find, 100 files", ways: f.tool(api.ToolFind, object{"pattern": "file*0"}, nil, containing("file"+last+"0"))},
		{
			name: "search, 100 files and 20 kB",
			ways: f.tool(api.ToolSearch, object{"pattern": "^// (old|new)$"}, nil, containing("edit.txt:")),
		},
		f.spreadsheet("spreadsheet, 100 rows", 100*f.scale),
		f.spreadsheet("spreadsheet, 10,000 rows", 10_000*f.scale/f.b.shrink),
		f.creating("docx, 10 sections", api.ToolDocument, "new.docx", f.report(),
			zipped("word/document.xml", "Section "+last)),
		f.creating("pdf, 10 sections", api.ToolDocument, "new.pdf", f.report(), containing("%%EOF")),
		{
			name: "gateway, 4 KiB",
			ways: ways{process(f.CLI("-s", "/api/todo"), nil, filtered(f.todo)),
				f.agent.request("GET", "/api/todo", nil, filtered(f.todo)),
				f.call(api.ToolHTTP, object{"path": "/api/todo"}, filtered(f.todo))},
		},
		{
			name: "screen, 10 kB",
			ways: ways{process(f.CLI("screen"), f.text, containing("0.")),
				f.agent.request("POST", "/screen", f.text, containing(`"flagged":false`))},
		},
		{name: "conclaves, 10", ways: f.listing("conclaves", "/conclaves/", "list_conclaves", containing(`"c`+last+`"`))},
		{name: "endpoints, 10", ways: f.listing("endpoints", "/endpoints", "list_endpoints", containing(`"e`+last+`"`))},
		{name: "tools of 10 conclaves", ways: ways{2: f.rpc("tools/list", object{}, containing("run_show"))}},
		{name: "clis, of one size", ways: f.tool(api.ToolCLIs, object{}, nil, containing("git"))},
	}
}

func (f *fixture) ending(line string) []byte { return []byte(string(f.text) + line) }

func (f *fixture) report() []byte {
	return []byte(repeat("## Section %d\n\nSome **bold** words, "+
		"and `code`.\n\n- one\n- two\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n", 10*f.scale))
}

func (f *fixture) spreadsheet(name string, rows int) feature {
	return f.creating(name, api.ToolSpreadsheet, "new.xlsx", []byte(repeat("%d,milk,1.5\n", rows)),
		zipped("xl/worksheets/sheet1.xml", fmt.Sprintf("<v>%d</v>", rows)))
}

// creating is a feature that makes a file of the content.
func (f *fixture) creating(name, tool, path string, content []byte, want check) feature {
	return feature{name, f.tool(tool, object{"path": path}, content, exactly(nil)), func() error {
		return f.take(path, want)
	}}
}

// take checks a file of the workspace and removes it, so that it cannot pass for the next op's.
func (s *system) take(name string, want check) error {
	file, err := os.Open(filepath.Join(s.Workspace, name))
	if err != nil {
		return err
	}
	return errors.Join(want(file), file.Close(), os.Remove(file.Name()))
}

// zipped wants an archive with the text in that member.
func zipped(member, text string) check {
	return whole(func(data []byte) error {
		archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return err
		}
		if data, err = fs.ReadFile(archive, member); err != nil {
			return err
		}
		return containing(text)(bytes.NewReader(data))
	})
}

// approved has the admin approve what each of the ways waits for.
func (s *system) approved(w ways) ways {
	approveAll := s.admin.request("GET", "/ui/api/approvals", nil, func(answer io.Reader) error {
		var pending struct{ Approvals []struct{ ID string } }
		if err := json.NewDecoder(answer).Decode(&pending); err != nil || len(pending.Approvals) == 0 {
			return err
		}
		return s.admin.request("POST", "/ui/api/approvals/"+pending.Approvals[0].ID+"/approve", nil, containing("approved"))()
	})
	for i, ask := range w {
		w[i] = func() error {
			done := make(chan error, 1)
			go func() { done <- ask() }()
			for {
				select {
				case err := <-done:
					return err
				case <-time.After(time.Millisecond):
					if err := approveAll(); err != nil {
						return err
					}
				}
			}
		}
	}
	return w
}
