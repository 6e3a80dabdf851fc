package api

// The tools that look through a folder.
const (
	ToolSearch = "search_files"
	ToolFind   = "find_files"
)

// MaxSearchedLine is the longest line that [ToolSearch] looks at.
const MaxSearchedLine = 1 << 20

// SearchArgs are the [Args] of those tools.
type SearchArgs struct {
	Pattern    string `json:"pattern,omitempty"`
	Glob       string `json:"glob,omitempty"`
	IgnoreCase bool   `json:"ignore_case,omitempty"`
	Ignored    bool   `json:"include_ignored,omitempty"`
}

func (a *SearchArgs) searchField(name string) any {
	return map[string]any{
		"pattern": &a.Pattern, "glob": &a.Glob, "ignore_case": &a.IgnoreCase, "include_ignored": &a.Ignored,
	}[name]
}

// Expression is the pattern of [ToolSearch], with its flag, in the syntax of package regexp.
func (a *SearchArgs) Expression() string {
	if a.IgnoreCase {
		return "(?i)" + a.Pattern
	}
	return a.Pattern
}

func searchTools(cwd Param) []Tool {
	path := Param{"path", "", "where to look; by default the directory", false}
	ignored := Param{"include_ignored", "include-ignored", "also what .gitignore names", false}
	return []Tool{
		{Name: ToolSearch, Class: ClassRead, Command: "search",
			Help: "Search the contents of files. Prints path:line:text.",
			Params: []Param{{"pattern", "", "a regular expression", true}, path,
				{"glob", "glob", "only such files, as in *.{c,h}", false},
				{"ignore_case", "i", "ignore the case of letters", false}, ignored, cwd}},
		{Name: ToolFind, Class: ClassRead, Command: "find",
			Help:   "Find files by name.",
			Params: []Param{{"pattern", "", "a glob, such as *.go or src/**/test_*", true}, path, ignored, cwd}},
	}
}

// BaseTool returns the tool that shows all that this one can show, or the tool itself.
// What a policy says of that tool holds for this one too.
func BaseTool(tool string) string {
	switch tool {
	case ToolSearch:
		return ToolRead
	case ToolFind:
		return ToolList
	}
	return tool
}
