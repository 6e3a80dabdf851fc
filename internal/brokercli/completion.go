package brokercli

import (
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"wardgate/internal/term"
)

// Each script passes the words before the cursor to `wardgate __complete`, and offers files if that prints nothing.
const (
	bashCompletion = `_wardgate() {
	COMPREPLY=($(compgen -W "$("$1" __complete "${COMP_WORDS[@]:0:COMP_CWORD}")" -- "$2"))
}
complete -o default -F _wardgate wardgate
`
	zshCompletion = `#compdef wardgate
_wardgate() {
	local -a choices
	choices=(${(f)"$(wardgate __complete "${(@)words[1,CURRENT-1]}")"})
	compadd -a choices || _files
}
if [[ $funcstack[1] == _wardgate ]]; then _wardgate; else compdef _wardgate wardgate; fi
`
	fishCompletion = `complete -c wardgate -f -a '(wardgate __complete (commandline -opc) | string match -r ".+"; ` +
		`or __fish_complete_path (commandline -ct))'` + "\n"
)

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (*completionCmd) Help() string {
	return `In bash and zsh: source <(wardgate completion bash). In fish: wardgate completion fish | source.`
}

func (c *completionCmd) Run(p *program) error {
	p.printf("%s", map[string]string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}[c.Shell])
	return nil
}

// completeCmd prints what may follow Words, the first of which is the program's name.
type completeCmd struct {
	Words []string `arg:""`
}

func (c *completeCmd) Run(p *program, call *kong.Context) error {
	for _, choice := range choices(call.Model.Node, term.NormalizeFlags(c.Words[1:])) {
		p.printf("%s\n", choice)
	}
	return nil
}

func choices(node *kong.Node, words []string) []string {
	var wantsValue *kong.Flag
	for _, word := range words {
		if wantsValue != nil {
			wantsValue = nil
		} else if child := findCommand(node, word); child != nil {
			node = child
		} else {
			wantsValue = findValueFlag(node, word)
		}
	}
	if wantsValue != nil {
		return enumValues(wantsValue.Enum)
	}
	choices := commandNames(node)
	for _, arg := range node.Positional {
		choices = append(choices, enumValues(arg.Enum)...)
	}
	for _, flag := range slices.Concat(node.AllFlags(true)...) {
		choices = append(choices, "--"+flag.Name)
	}
	return choices
}

func findValueFlag(node *kong.Node, word string) *kong.Flag {
	for _, flag := range slices.Concat(node.AllFlags(true)...) {
		if !flag.IsBool() && (word == "--"+flag.Name || word == "-"+string(flag.Short)) {
			return flag
		}
	}
	return nil
}

// enumValues splits an enum tag.
func enumValues(enum string) []string {
	return strings.FieldsFunc(enum, func(r rune) bool { return r == ',' })
}

func findCommand(parent *kong.Node, name string) *kong.Node {
	for _, child := range parent.Children {
		if child.Name == name {
			return child
		}
	}
	return nil
}

func commandNames(parent *kong.Node) (names []string) {
	for _, child := range parent.Children {
		if !child.Hidden {
			names = append(names, child.Name)
		}
	}
	return names
}
