// Command conclave is the daemon that runs an agent's commands, in a sandbox, for a Wardgate broker.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"wardgate/conclave"
	"wardgate/internal/api"
	"wardgate/internal/term"
	"wardgate/internal/version"
)

type commandLine struct {
	Config  string           `default:"${config}" placeholder:"FILE" help:"The daemon's config (default ${config})."`
	Version kong.VersionFlag `help:"Print the version."`

	Serve  serve  `cmd:"" default:"1" help:"Connect to the broker and run its commands (the default)."`
	Pair   pair   `cmd:"" help:"Trade a pairing code for a new config."`
	Doctor doctor `cmd:"" help:"Check the config, and try each protection on this host."`
}

type serve struct{}

func (serve) Run(ctx context.Context, line *commandLine) error {
	config, err := conclave.Load(line.Config, os.LookupEnv)
	if _, missing := os.Stat(line.Config); errors.Is(missing, os.ErrNotExist) {
		return fmt.Errorf("there is no config at %s; name another with -config, or write one with: conclave pair",
			line.Config)
	} else if err != nil {
		return err
	}
	return conclave.Run(ctx, config, slog.New(slog.NewTextHandler(os.Stderr, nil)))
}

type pair struct {
	Server string `required:"" placeholder:"URL" help:"The broker's address."`
	CAFile string `name:"ca-file" placeholder:"FILE" help:"Certificates to trust beside the system's."`
	Code   string `arg:"" help:"The code that the broker's operator gave you."`
}

func (p pair) Run(ctx context.Context, line *commandLine) error {
	name, err := conclave.Pair(ctx, conclave.Pairing{
		Server: p.Server,
		CAFile: p.CAFile,
		Code:   p.Code,
		Config: line.Config,
	})
	if err == nil {
		fmt.Printf("Paired as %q. Start the daemon with: conclave -config %s\n", name, line.Config)
		fmt.Println("Commands run in an empty private folder, " +
			"unless you add working_dir to that file or the broker sets a cwd.")
	}
	return err
}

type doctor struct{}

func (doctor) Run(ctx context.Context, line *commandLine) error {
	config, err := conclave.Load(line.Config, os.LookupEnv)
	if errors.Is(err, os.ErrNotExist) && line.Config == conclave.DefaultConfig {
		fmt.Printf("There is no %s, so only this host is checked.\n", line.Config)
	} else if err != nil {
		return err
	}
	return conclave.Doctor(ctx, config, os.Stdout)
}

func main() {
	conclave.Main()
	var line commandLine
	parser := kong.Must(&line, kong.Name("conclave"),
		kong.Description("Runs an agent's commands, in a sandbox, for a Wardgate broker."),
		kong.Vars{"config": conclave.DefaultConfig, "version": "conclave " + version.String()})
	command, err := parser.Parse(term.NormalizeFlags(os.Args[1:]))
	if err != nil {
		fmt.Fprintf(os.Stderr, "conclave: %v; see conclave --help\n", err)
		os.Exit(api.ExitUsage)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // the first signal drains; a second one kills
	command.BindTo(ctx, (*context.Context)(nil))
	if err := command.Run(&line); err != nil {
		fmt.Fprintln(os.Stderr, "conclave:", err)
		os.Exit(1)
	}
}
