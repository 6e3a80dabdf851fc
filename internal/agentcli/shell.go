package agentcli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"wardgate/internal/agentcli/client"
	"wardgate/internal/api"
)

const (
	// shellName is the name of a link to wardgate-cli that acts as its shell command.
	shellName = "wardgate-sh"
	// conclaveVariable names the conclave of a shell that is given none.
	conclaveVariable = "WARDGATE_CONCLAVE"

	codeInterrupted = 130
)

// Args returns the arguments for [Main], given the whole of a process's.
func Args(argv []string) []string {
	name := strings.TrimSuffix(filepath.Base(argv[0]), ".exe")
	if strings.TrimPrefix(name, "-") == shellName { // login shells are started with a dash before their name
		return append([]string{"shell"}, argv[1:]...)
	}
	return argv[1:]
}

// shell runs one line, or those on stdin in a session of their own.
func (p *program) shell(args []string) (int, error) {
	a := p.action("shell", "Run LINE on a conclave, or else the lines on stdin, as a shell would. "+
		"Without CONCLAVE it takes $"+conclaveVariable+", or your only conclave.")
	a.req.Tool = api.ToolExec
	oneLine := a.Bool("c", false, "run the first word as a line, which gets stdin")
	a.StringVar(&a.req.Session, "session", "", "a name under which the directory, variables and functions carry over")
	a.StringVar(&a.req.Cwd, "C", "", "directory to start in; a relative one starts from the workspace")
	for _, name := range []string{"i", "l", "s", "login", "noprofile", "norc"} {
		a.Bool(name, false, "accepted, since programs pass it to a shell; it changes nothing")
	}
	var words []string
	a.rest = &words
	if err := a.parse(splitShortFlags(args)); err != nil {
		return 0, err
	}
	if *oneLine && len(words) == 0 {
		return 0, api.Usage.Errorf("-c needs a line")
	}
	if *oneLine {
		a.req.Command, words = words[0], words[1:]
	}
	var err error
	if a.req.Conclave, err = p.shellConclave(words); err != nil {
		return 0, err
	}
	if !*oneLine {
		return p.runLines(a)
	}
	if strings.TrimSpace(a.req.Command) == "" {
		return 0, nil
	}
	a.req.StreamInput = !client.IsDevice(p.stdin)
	return p.perform(a)
}

// splitShortFlags turns a word such as -lc into -l and -c, as package flag wants them.
func splitShortFlags(args []string) (split []string) {
	for _, arg := range args {
		letters, isFlag := strings.CutPrefix(arg, "-")
		if !isFlag || len(letters) < 2 || strings.Trim(letters, "cils") != "" {
			split = append(split, arg)
			continue
		}
		for _, letter := range letters {
			split = append(split, "-"+string(letter))
		}
	}
	return split
}

func (p *program) shellConclave(words []string) (string, error) {
	switch {
	case len(words) > 1:
		return "", api.Usage.Errorf("surplus words %q. Usage: wardgate-cli shell [-c LINE] [CONCLAVE]", words[1:])
	case len(words) == 1:
		return words[0], nil
	case os.Getenv(conclaveVariable) != "":
		return os.Getenv(conclaveVariable), nil
	}
	var listing struct{ Conclaves []struct{ Name string } }
	if err := p.fetch(http.MethodGet, "/conclaves/", nil, &listing); err != nil {
		return "", err
	}
	if len(listing.Conclaves) != 1 {
		return "", api.Usage.Errorf("you may use %d conclaves; name one as the last word, or in $%s",
			len(listing.Conclaves), conclaveVariable)
	}
	return listing.Conclaves[0].Name, nil
}

// runLines runs each command on stdin as soon as it is whole. The commands themselves get no stdin.
func (p *program) runLines(a *action) (code int, _ error) {
	if a.req.Session == "" {
		a.req.Session = "shell-" + api.NewID()
	}
	p.idle = new(client.Idle)
	lines, interactive := bufio.NewReader(p.stdin), isTerminal(p.stdin)
	var command string
	for more := true; more; {
		if interactive {
			fmt.Fprint(p.stderr, prompt(a.req.Conclave, command))
		}
		line, err := lines.ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, fmt.Errorf("cannot read stdin: %w", err)
		}
		more = err == nil
		if command == "" && isBlank(line) {
			continue
		}
		command += line
		if more && endsInBackslash(line) {
			continue
		}
		a.req.Command, a.req.Partial = command, more
		result := p.runInterruptibly(a, interactive)
		if result.Incomplete {
			continue
		}
		command, code = "", p.report(result)
		if result.Cause == "" {
			a.req.Cwd = "" // the session has the directory now
		}
		// The next line of a script would run without what this one should have done.
		lost := result.Cause == api.Syntax || result.Cause == api.NoSuch || result.Cause != "" && code == api.ExitSystem
		if result.Exited || lost && !interactive {
			break
		}
	}
	return code, nil
}

// isTerminal reports whether f is a device that is not the null device.
func isTerminal(f *os.File) bool {
	info, err := f.Stat()
	null, _ := os.Stat(os.DevNull) // without one, no file is the same
	return err == nil && client.IsDevice(f) && !os.SameFile(info, null)
}

func prompt(conclave, unfinished string) string {
	if unfinished != "" {
		return "> "
	}
	return conclave + "$ "
}

// isBlank reports whether a line holds no command.
func isBlank(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

// endsInBackslash reports whether a backslash joins the line to the next.
func endsInBackslash(line string) bool {
	line = strings.TrimSuffix(line, "\n")
	return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
}

// runInterruptibly runs one command. On a terminal, Ctrl-C ends the command and not the shell.
func (p *program) runInterruptibly(a *action, interactive bool) api.Result {
	a.ctx = context.Background()
	if interactive {
		ctx, stop := signal.NotifyContext(a.ctx, os.Interrupt)
		defer stop()
		a.ctx = ctx
	}
	result := p.do(a, client.Output{Stdout: p.stdout, Stderr: p.stderr})
	if a.ctx.Err() != nil {
		return api.Result{ExitCode: codeInterrupted}
	}
	return result
}
