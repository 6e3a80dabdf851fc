// Wardgate is the broker between AI agents and the shells and APIs that they use.
package main

import (
	"context"
	"os"

	"wardgate/conclave"
	"wardgate/internal/agentcli/client"
	"wardgate/internal/brokercli"
)

// configPath is that of the wardgate-cli built with this program: one -ldflags "-X main.configPath=..." sets both.
var configPath = client.DefaultPath

func main() {
	conclave.Main() // `wardgate dev` starts its sandbox's workers from this program
	os.Exit(brokercli.Main(context.Background(), configPath, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
