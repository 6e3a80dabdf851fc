package api

import (
	"cmp"
	"slices"
	"sync"

	"wardgate/internal/conffile"
)

// The tools. Every action is a call of one of them.
const (
	ToolExec          = "shell_execute"
	ToolRun           = "run_template"
	ToolRead          = "file_read"
	ToolWrite         = "file_write"
	ToolEdit          = "file_edit"
	ToolList          = "list_directory"
	ToolSpreadsheet   = "create_spreadsheet"
	ToolDocument      = "create_document"
	ToolRequestAccess = "request_folder_access"
	ToolCLIs          = "list_clis"
	ToolHTTP          = "http_request"
)

// ToolConnect names a command's connection in records and approvals. No agent calls it.
const ToolConnect = "connect"

// Class is the kind of thing that a tool does. Tiers, the sandbox's rights and previews follow from it.
type Class int

// The classes. A name that is no tool's has the zero Class.
const (
	ClassExec    Class = iota + 1 // runs commands on a conclave, which may be given stdin
	ClassRead                     // reads from a conclave, and changes nothing
	ClassWrite                    // writes the file at its path
	ClassAccess                   // asks for a folder grant
	ClassRequest                  // calls an endpoint; it is the only class that needs no conclave
	ClassJob                      // reads or steers the caller's own jobs
	ClassUndo                     // writes what a checkpoint holds
)

// Tool describes one tool. The CLI's commands, the JSON API and MCP are all made from it.
type Tool struct {
	Name    string
	Class   Class
	Command string // wardgate-cli's name for it
	Help    string
	Params  []Param
	Content string // what the content is, for a tool that needs some
}

// Param is one of the [Args]. On the command line it is positional unless it has a Flag.
type Param struct {
	Name     string
	Flag     string
	Help     string
	Required bool
}

// Tools lists the tools. The list is shared: callers must not change it.
func Tools() []Tool { return slices.Clip(tools()) }

var tools = sync.OnceValue(listTools)

func listTools() []Tool {
	cwd := Param{"cwd", "C", "directory to start in; a relative one starts from the workspace", false}
	path := func(help string) Param { return Param{"path", "", help, true} }
	return append([]Tool{
		{Name: ToolExec, Class: ClassExec, Command: "exec",
			Help:   "Run a bash command line on a conclave.",
			Params: append([]Param{{"command", "", "the command line", true}, cwd}, jobParams()...)},
		{Name: ToolRun, Class: ClassExec, Command: "run",
			Help:   "Run one of a conclave's command templates.",
			Params: []Param{{"command", "", "the template's name", true}, {"args", "", "its arguments", false}, cwd}},
		{Name: ToolRead, Class: ClassRead, Command: "read",
			Help: "Read a file or an image, or a range of lines.",
			Params: []Param{path("the file"), {"start_line", "start", "first line, counted from 1", false},
				{"end_line", "end", "last line, inclusive", false}, cwd}},
		{Name: ToolWrite, Class: ClassWrite, Command: "write", Content: "the file's new content",
			Help:   "Create or replace a file, atomically. Missing folders are created.",
			Params: []Param{path("the file"), cwd}},
		{Name: ToolEdit, Class: ClassWrite, Command: "edit",
			Help: "Replace exact text in a file. It must occur once, unless all are replaced.",
			Params: []Param{path("the file"), {"old", "old", "the text to replace", true},
				{"new", "new", "the text to put in its place", true},
				{"replace_all", "all", "replace each occurrence", false}, cwd}},
		{Name: ToolList, Class: ClassRead, Command: "ls",
			Help:   "List a directory: the name, type and size of each entry.",
			Params: []Param{{"path", "", "the directory; by default the workspace", false}, cwd}},
		{Name: ToolSpreadsheet, Class: ClassWrite, Command: "spreadsheet",
			Content: "CSV, or a JSON array of rows, each an array or an object",
			Help:    "Create an .xlsx or .csv file from rows.",
			Params:  []Param{path("the file; its extension chooses the format"), cwd}},
		{Name: ToolDocument, Class: ClassWrite, Command: "document", Content: "Markdown or plain text",
			Help:   "Create a .docx or .pdf file from Markdown.",
			Params: []Param{path("the file; its extension chooses the format"), cwd}},
		{Name: ToolRequestAccess, Class: ClassAccess, Command: "request-access",
			Help: "Ask an approver for access to a folder, for a time.",
			Params: []Param{path("the folder"), {"write", "write", "ask to write as well as read", false},
				{"duration", "for", "how long, such as 30m; by default 1h", false},
				{"reason", "reason", "why, for the approver", false}}},
		{Name: ToolCLIs, Class: ClassRead, Command: "clis",
			Help: "Tell which command-line tools a conclave has, and whether you may use them.",
			Params: []Param{{"name", "name", "only this tool", false},
				{"category", "category", "only this category", false}}},
		{Name: ToolHTTP, Class: ClassRequest, Content: "the request's body",
			Help: "Call an API endpoint. The broker adds the credential.",
			Params: []Param{path("/ENDPOINT/path?query"), {"method", "", "by default GET", false},
				{"headers", "", "request headers, each with a list of values", false}}},
	}, slices.Concat(searchTools(cwd), undoTools(), jobTools())...)
}

// FindTool returns the tool of that name.
func FindTool(name string) (Tool, error) {
	if i := slices.IndexFunc(tools(), func(tool Tool) bool { return tool.Name == name }); i >= 0 {
		return tools()[i], nil
	}
	var names []string
	for _, tool := range tools() {
		names = append(names, tool.Name)
	}
	return Tool{}, Usage.Errorf("%v", conffile.Unknown("tool", name, names))
}

// ClassOf returns the class of the tool of that name.
func ClassOf(name string) Class {
	tool, _ := FindTool(name)
	return tool.Class
}

// Field returns a pointer to the argument that a [Param] names.
func (a *Args) Field(name string) any {
	if field := cmp.Or(a.field(name), a.undoField(name), a.searchField(name)); field != nil {
		return field
	}
	return map[string]any{
		"command": &a.Command, "args": &a.Values, "cwd": &a.Cwd,
		"path": &a.Path, "start_line": &a.StartLine, "end_line": &a.EndLine, "old": &a.Old, "new": &a.New,
		"replace_all": &a.ReplaceAll, "write": &a.Write, "duration": &a.Duration, "reason": &a.Reason,
		"category": &a.Category, "name": &a.Name, "method": &a.Method, "headers": &a.Headers,
	}[name]
}
