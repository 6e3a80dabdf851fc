package agentcli

import (
	"fmt"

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
	separator, err := term.PrepareKeyFile(p.stdout)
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
