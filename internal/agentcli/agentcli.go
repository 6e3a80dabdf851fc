// Package agentcli is wardgate-cli: it turns a command line into one request to the broker, and the
// answer into output and an exit code. [Main] is the entry point. It decides nothing.
package agentcli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"wardgate/internal/agentcli/client"
	"wardgate/internal/agentcli/curl"
	"wardgate/internal/api"
	"wardgate/internal/conffile"
	"wardgate/internal/term"
	"wardgate/internal/version"
)

const usage = `Usage:
  wardgate-cli conclaves | endpoints | history
  wardgate-cli exec [-C DIR] [-i] [--timeout D] [--json] [--no-wait] CONCLAVE LINE
  wardgate-cli run  [the same flags] CONCLAVE NAME [ARG...]
  wardgate-cli exec --session NAME CONCLAVE LINE         the directory, variables and functions carry over
  wardgate-cli exec --background [--tty] CONCLAVE LINE   start a job, and print its id
  wardgate-cli jobs CONCLAVE
  wardgate-cli job output|input|wait|kill ID             input on stdin
  wardgate-cli shell [-c LINE] [CONCLAVE]                for programs that expect a shell
  wardgate-cli check [-C DIR] [--json] CONCLAVE LINE     decide, and run nothing
  wardgate-cli read|edit|ls CONCLAVE PATH
  wardgate-cli write|spreadsheet|document CONCLAVE PATH  content on stdin
  wardgate-cli changes [--diff] CONCLAVE ID              what an action did to files; --json and history give its ID
  wardgate-cli undo [--since] CONCLAVE ID                take that back
  wardgate-cli request-access [--write] CONCLAVE DIR
  wardgate-cli clis [--json] CONCLAVE
  wardgate-cli resume ID                                 run what --no-wait left pending
  wardgate-cli screen                                    exit 1 if stdin looks like planted instructions
  wardgate-cli pair CODE                                 trade a pairing code for a key
  wardgate-cli proxy [--listen ADDR]                     a local base URL for SDKs, which adds the key
  wardgate-cli [curl flags] /ENDPOINT/PATH

-env FILE, before the command, names a file that holds the agent's key. COMMAND --help lists its flags.

Exit codes: the command's own, or 2 wrong call, 75 waiting for approval, 124 timed out,
125 the system failed, 126 refused, 127 no such program. A request exits 1 on status 400 and above.
`

// program is one run of wardgate-cli.
type program struct {
	configPath, envFile string
	stdin               *os.File
	stdout, stderr      io.Writer
	idle                *client.Idle // set if it runs one action after another
}

// Main runs wardgate-cli and returns its exit code.
func Main(configPath string, args []string, stdin *os.File, stdout, stderr io.Writer) int {
	p := &program{configPath: configPath, stdin: stdin, stdout: stdout, stderr: stderr}
	code, err := p.dispatch(args)
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return code
	}
	p.say(err.Error())
	return cmp.Or(code, api.Failure(err).ExitCode)
}

func (p *program) dispatch(args []string) (int, error) {
	if file, rest, ok := term.CutEnv(args); ok {
		p.envFile, args = file, rest
	}
	if len(args) == 0 {
		fmt.Fprint(p.stderr, usage)
		return api.ExitUsage, nil
	}
	switch args[0] {
	case "help", "-h", "-help", "--help":
		fmt.Fprint(p.stdout, usage)
		return 0, nil
	case "-version", "--version":
		fmt.Fprintln(p.stdout, "wardgate-cli", version.String())
		return 0, nil
	}
	commands := p.commands()
	var names []string
	for _, command := range commands {
		if command.name == args[0] {
			return command.run(args[1:])
		}
		names = append(names, command.name)
	}
	if !strings.HasPrefix(args[0], "-") && !strings.Contains(args[0], "/") {
		return api.ExitUsage, fmt.Errorf("%w. A request's path starts with /", conffile.Unknown("command", args[0], names))
	}
	return p.request(args)
}

type command struct {
	name string
	run  func(args []string) (int, error)
}

func (p *program) commands() []command {
	commands := []command{
		{"check", p.check}, {"resume", p.resume}, {"screen", p.screen}, {"history", p.history}, {"pair", p.pair},
		{"conclaves", p.listing("conclaves", "/conclaves/")}, {"endpoints", p.listing("endpoints", "/endpoints")},
		{"proxy", p.proxy}, {"job", p.job}, {"shell", p.shell},
	}
	for _, tool := range api.Tools() {
		if tool.Command != "" && !tool.NamesJob() {
			commands = append(commands, command{tool.Command, func(args []string) (int, error) { return p.tool(tool, args) }})
		}
	}
	return commands
}

// request sends a request to an endpoint, as curl would.
func (p *program) request(args []string) (int, error) {
	command, err := curl.Parse(args)
	if err != nil {
		return api.ExitUsage, err
	}
	p.envFile = cmp.Or(command.EnvFile, p.envFile)
	c, err := p.connect()
	if err != nil {
		return 1, err
	}
	transport := &client.Transport{Client: c, Waiting: p.waiting, Notice: p.say}
	return command.Run(context.Background(), transport, c.Server(), p.stdin, p.stdout, p.stderr)
}

func (p *program) connect() (*client.Client, error) {
	c, err := client.Open(p.configPath, p.envFile)
	if err == nil {
		c.Idle = p.idle
	}
	return c, err
}

// say prints one of our own messages.
func (p *program) say(message string) {
	fmt.Fprintf(p.stderr, "wardgate-cli: %s\n", term.Text(message))
}

func (p *program) waiting(w api.Waiting) {
	p.say(fmt.Sprintf("waiting for approval %s, which expires at %s: %s. Ctrl-C withdraws it",
		w.ID, w.ExpiresAt.Format(time.RFC3339), w.Reason))
}
