// Wardgate is the broker between AI agents and the shells and APIs that they use.
package main

import (
	"context"
	"os"

	"wardgate/internal/operator"
)

func main() {
	os.Exit(operator.Main(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
