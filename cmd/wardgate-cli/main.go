// Wardgate-cli is the one program that an agent needs: it asks a Wardgate broker to run
// commands, use tools and call APIs.
package main

import (
	"os"

	"wardgate/internal/agentcli"
	"wardgate/internal/agentcli/client"
)

// configPath is fixed at build time, with -ldflags "-X main.configPath=...".
var configPath = client.DefaultPath

func main() {
	os.Exit(agentcli.Main(configPath, agentcli.Args(os.Args), os.Stdin, os.Stdout, os.Stderr))
}
