// Wardgate-cli is the one program that an agent needs: it asks a Wardgate broker to run
// commands, use tools and call APIs.
package main

import (
	"os"

	"wardgate/internal/cli"
)

// configPath is fixed at build time, with -ldflags "-X main.configPath=...".
var configPath = "/etc/wardgate-cli/config.yaml"

func main() {
	os.Exit(cli.Main(configPath, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
