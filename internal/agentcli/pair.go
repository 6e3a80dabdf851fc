package agentcli

import (
	"fmt"
	"io"
	"os"
	"runtime"

	"wardgate/internal/agentcli/client"
	"wardgate/internal/term"
)

func (p *program) pair(args []string) (int, error) {
	var code string
	g := p.commandLine("pair", "Trade a pairing code for a key, and print it as a line for a .env file.")
	g.words = []word{{name: "CODE", value: &code}}
	if err := g.parse(args); err != nil {
		return 0, err
	}
	separator, err := prepareKeyFile(p.stdout)
	if err != nil {
		return 0, err
	}
	variable, paired, err := client.Pair(p.configPath, code)
	if err != nil {
		return 0, err
	}
	p.say("paired as agent " + paired.Name + "; keep the key, which is given only this once")
	_, err = fmt.Fprintf(p.stdout, "%s%s=%s\n", separator, variable, term.Line(paired.Key))
	return 0, err
}

// prepareKeyFile makes stdout private if it is a file, as with `>> .env`, and returns what must precede the key.
// A file opened for appending cannot be read, so one that has any content gets a line break.
func prepareKeyFile(stdout io.Writer) (separator string, err error) {
	file, ok := stdout.(*os.File)
	if !ok {
		return "", nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return "", err
	}
	// Windows has no such modes, and refuses the change on a file opened for appending.
	if info.Mode()&0o077 != 0 && runtime.GOOS != "windows" {
		if err := file.Chmod(0o600); err != nil {
			return "", fmt.Errorf("the code is not used, since others could read the key: %w", err)
		}
	}
	if info.Size() > 0 {
		return "\n", nil
	}
	return "", nil
}
