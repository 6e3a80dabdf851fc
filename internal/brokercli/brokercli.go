// Package brokercli is the `wardgate` program: the broker and the commands that look after it.
//
// [Main] parses the command line and calls the Run method of one command. A command
// trusts its caller: whoever can read the config and the state directory is the admin.
package brokercli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"wardgate/internal/api"
	"wardgate/internal/broker/config"
	"wardgate/internal/conffile"
	"wardgate/internal/term"
	"wardgate/internal/version"
)

const defaultConfig = "config.yaml"

// program is what every command is given: the shared flags and the standard streams.
type program struct {
	Config  string           `default:"${config}" placeholder:"FILE" help:"The broker's config. Default ${config}."`
	Env     string           `default:"${dotenv}" placeholder:"FILE" help:"A dotenv file with its keys. Default ${dotenv}."`
	Version kong.VersionFlag `help:"Print the version."`

	cliConfig      string                     // where wardgate-cli reads its config
	edits          []config.Edit              // change each config before it is built
	amend          func(*config.Config) error // if set, load applies it
	log            *os.File                   // if set, takes the log in place of stdout
	stdin          io.Reader
	stdout, stderr io.Writer
}

// exitCode ends a command that has already said all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// Main runs `wardgate` with args and returns its exit code: 2 for a wrong call, 1 for any other failure.
// A command's Run method may take a context.Context and a *program.
func Main(ctx context.Context, cliConfig string, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	grammar := &commands{Program: program{cliConfig: cliConfig, stdin: stdin, stdout: stdout, stderr: stderr}}
	p := &grammar.Program
	answered := false // by --help or --version
	parser := kong.Must(grammar,
		kong.Name("wardgate"),
		kong.Description("The broker between AI agents and the shells and APIs that they use."),
		kong.Vars{"version": "wardgate " + version.String(), "config": defaultConfig, "dotenv": conffile.DefaultEnv},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.Writers(stdout, stderr),
		kong.Exit(func(int) { answered = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(p),
	)
	args, grammar.Dev.agentArgs = cutAgentArgs(args)
	call, err := parser.Parse(term.NormalizeFlags(args))
	switch {
	case answered:
		return 0
	case err != nil:
		p.say(fmt.Sprintf("%v; see wardgate help", nameNearestCommand(parser, err)))
		return api.ExitUsage
	}
	err = call.Run()
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	} else if err != nil {
		p.say(err.Error())
		return 1
	}
	return 0
}

// nameNearestCommand mends the error for a mistyped command, which kong takes for an argument of the default one.
func nameNearestCommand(parser *kong.Kong, err error) error {
	word, unexpected := strings.CutPrefix(err.Error(), "unexpected argument ")
	parse, ok := errors.AsType[*kong.ParseError](err)
	serve := parser.Model.DefaultCmd
	if !unexpected || !ok || parse.Context.Selected() != serve || slices.Contains(parse.Context.Args, serve.Name) {
		return err
	}
	return conffile.Unknown("command", word, commandNames(parser.Model.Node))
}

// say writes one of our own messages to stderr.
func (p *program) say(message string) {
	for line := range strings.SplitSeq(message, "\n") {
		fmt.Fprintln(p.stderr, "wardgate:", term.Line(line))
	}
}

// printf writes to stdout.
func (p *program) printf(format string, args ...any) { fmt.Fprintf(p.stdout, format, args...) }

// load reads the dotenv file and the config, as the broker does when it starts or reloads.
func (p *program) load() (*config.Config, error) {
	lookup, err := conffile.OpenEnv(p.Env)
	if err != nil {
		return nil, err
	}
	cfg, err := config.Load(p.Config, lookup, p.edits...)
	if err == nil && p.amend != nil {
		err = p.amend(cfg)
	}
	return cfg, err
}

// inspect is load for commands that can do without some of the keys.
func (p *program) inspect() (*config.Report, error) {
	lookup, err := conffile.OpenEnv(p.Env)
	if err != nil {
		return nil, err
	}
	return config.Inspect(p.Config, lookup)
}

type helpCmd struct {
	Command []string `arg:"" optional:"" help:"The command to describe."`
}

func (c *helpCmd) Run(p *program, call *kong.Context) error {
	about, err := kong.Trace(call.Kong, c.Command)
	if err != nil {
		return err
	}
	if about.Error != nil {
		p.say(about.Error.Error())
		return exitCode(api.ExitUsage)
	}
	if len(c.Command) == 0 {
		about.Path = about.Path[:1] // the program itself, not its default command
	}
	return about.PrintUsage(false)
}
