// Package dotenv forwards to conffile.
package dotenv

import "wardgate/internal/conffile"

// Open is [conffile.OpenEnv].
func Open(path string) (conffile.Lookup, error) { return conffile.OpenEnv(path) }
