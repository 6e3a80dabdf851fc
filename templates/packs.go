package templates

// Packs lists the names of the built-in packs.
func Packs() []string { return []string{"git", "notes"} }

// Pack returns the templates of a built-in pack by name, or nil if there is no such pack.
// They need only git, grep, find and coreutils, and all are read-only.
func Pack(name string) map[string]Spec {
	var pack map[string]Spec
	switch name {
	case "git":
		pack = gitPack()
	case "notes":
		pack = notesPack()
	}
	for template, spec := range pack {
		spec.Source = "pack " + name
		pack[template] = spec
	}
	return pack
}

func notesPack() map[string]Spec {
	note := Arg{Name: "file", Description: "The note's path", Type: typePath}
	folder := Arg{Name: "folder", Description: "Where to look", Type: typePath, Default: new(".")}
	return map[string]Spec{
		"search": {
			Description: "Find notes by file name",
			Template:    `find {folder} -name '.?*' -prune -o -type f -iname {query} -print | sort`,
			Args:        []Arg{{Name: "query", Description: "A glob such as *.md; case is ignored", AllowOptions: true}, folder},
		},
		"grep": {
			Description: "Find lines in notes",
			Template:    `grep -rnIE --exclude-dir='.[!.]*' -- {pattern} {folder}`,
			Args:        []Arg{{Name: "pattern", Description: "An extended regular expression"}, folder},
		},
		"read": {Description: "Print a note", Template: `cat -- {file}`, Args: []Arg{note}},
		"list": {Description: "List a folder", Template: `ls -p -- {folder}`, Args: []Arg{folder}},
		"outline": {
			Description: "Print the headings of a note",
			Template:    `grep -nE '^#+ ' -- {file}`,
			Args:        []Arg{note},
		},
		"recent": {
			Description: "List the notes that changed lately",
			Template:    `find . -name '.?*' -prune -o -type f -mtime -{days} -print | sort`,
			Args:        []Arg{{Name: "days", Description: "How far back to look", Default: new("7"), Pattern: "[0-9]{1,5}"}},
		},
	}
}

func gitPack() map[string]Spec {
	within := Arg{Name: "path", Description: "Only this file or folder", Type: typePath, Default: new(".")}
	revision := Arg{Name: "revision", Description: "A commit, branch, tag or range", Default: new("HEAD")}
	count := Arg{Name: "count", Description: "How many", Default: new("20"), Pattern: "[0-9]{1,5}"}
	return map[string]Spec{
		"status":   {Description: "Show the branch and the changed files", Template: `git status --short --branch`},
		"branches": {Description: "List the branches", Template: `git branch --list --all`},
		"diff": {
			Description: "Show the changes since a revision",
			Template:    `git diff {revision} -- {path}`,
			Args:        []Arg{revision, within},
		},
		"log": {
			Description: "List the latest commits",
			Template:    `git log --oneline --max-count={count}`,
			Args:        []Arg{count},
		},
		"history": {
			Description: "List the latest commits that changed a file or folder",
			Template:    `git log --oneline --max-count={count} -- {path}`,
			Args:        []Arg{{Name: "path", Description: "The file or folder", Type: typePath}, count},
		},
		"show": {Description: "Show a commit", Template: `git show {revision} --`, Args: []Arg{revision}},
		"blame": {
			Description: "Show who last changed each line of a file",
			Template:    `git blame -- {file}`,
			Args:        []Arg{{Name: "file", Description: "The file's path", Type: typePath}},
		},
	}
}
