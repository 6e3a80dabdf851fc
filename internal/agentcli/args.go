package agentcli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"wardgate/internal/api"
)

// commandLine is the flags and words of one command. It uses package flag, which takes one dash
// or two and costs nothing at start-up.
type commandLine struct {
	*flag.FlagSet
	program *program
	help    string
	words   []word
	rest    *[]string // takes the words after the last, if the command has a use for them
	// flagsFirst ends flag parsing at the last word, so that a command's own flags are not read as ours.
	flagsFirst bool
	required   []string
}

type word struct {
	name     string
	value    *string
	optional bool
}

func (p *program) commandLine(name, help string) *commandLine {
	g := &commandLine{FlagSet: flag.NewFlagSet(name, flag.ContinueOnError), program: p, help: help}
	g.SetOutput(io.Discard)
	g.StringVar(&p.envFile, "env", p.envFile, "`file` that holds the agent's key")
	return g
}

// param adds one of a tool's parameters, to be stored in args.
func (g *commandLine) param(param api.Param, args *api.Args) {
	switch value := args.Field(param.Name).(type) {
	case *string:
		if param.Flag == "" {
			g.words = append(g.words, word{strings.ToUpper(param.Name), value, !param.Required})
			return
		}
		g.StringVar(value, param.Flag, "", param.Help)
	case *[]string:
		g.rest = value
	case *int:
		g.IntVar(value, param.Flag, 0, param.Help)
	case *int64:
		g.Int64Var(value, param.Flag, 0, param.Help)
	case *bool:
		g.BoolVar(value, param.Flag, false, param.Help)
	case *api.Duration:
		g.TextVar(value, param.Flag, *value, param.Help)
	}
	if param.Required {
		g.required = append(g.required, param.Flag)
	}
}

func (g *commandLine) parse(args []string) error {
	for _, arg := range args {
		if !utf8.ValidString(arg) {
			return api.Usage.Errorf(`the argument %q is not UTF-8; in a line, `+
				`write such a byte as $'\xff', or send it on stdin`, arg)
		}
	}
	words, err := g.split(args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprintf(g.program.stdout, "Usage: %s\n\n%s\n\n", g.synopsis(), g.help)
		g.SetOutput(g.program.stdout)
		g.PrintDefaults()
		return err
	}
	if err == nil {
		err = g.assign(words)
	}
	if err != nil {
		return api.Usage.Errorf("%v. Usage: %s", err, g.synopsis())
	}
	return nil
}

// split parses the flags, which may stand among the words, and returns the words.
func (g *commandLine) split(args []string) (words []string, err error) {
	for len(args) > 0 && args[0] != "--" && (!g.flagsFirst || len(words) < len(g.words)) {
		if err := g.Parse(args); err != nil {
			return nil, err
		}
		args = g.Args()
		if len(args) > 0 {
			words, args = append(words, args[0]), args[1:]
		}
	}
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	return append(words, args...), nil
}

func (g *commandLine) assign(words []string) error {
	for i, w := range g.words {
		if i < len(words) {
			*w.value = words[i]
		} else if !w.optional {
			return fmt.Errorf("%s is missing", w.name)
		}
	}
	surplus := words[min(len(words), len(g.words)):]
	switch {
	case g.rest != nil:
		*g.rest = surplus
	case len(surplus) > 0 && g.flagsFirst:
		return fmt.Errorf("surplus words %q: put flags first, and the whole line in one pair of quotes", surplus)
	case len(surplus) > 0:
		return fmt.Errorf("surplus words %q", surplus)
	}
	for _, name := range g.required {
		given := false
		g.Visit(func(f *flag.Flag) { given = given || f.Name == name })
		if !given {
			return fmt.Errorf("--%s is missing", name)
		}
	}
	return nil
}

func (g *commandLine) synopsis() string {
	parts := []string{"wardgate-cli", g.Name(), "[flags]"}
	for _, w := range g.words {
		if w.optional {
			parts = append(parts, "["+w.name+"]")
		} else {
			parts = append(parts, w.name)
		}
	}
	if g.rest != nil {
		parts = append(parts, "[ARG...]")
	}
	return strings.Join(parts, " ")
}
