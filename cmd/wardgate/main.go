// Wardgate is the broker between AI agents and the shells and APIs that they use.
package main

import (
	"context"
	"os"

	"wardgate/conclave"
	"wardgate/internal/operator"
)

func main() {
	conclave.Main() // `wardgate dev` starts its sandbox's workers from this program
	os.Exit(operator.Main(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
