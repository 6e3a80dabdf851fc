package secretfiles

import (
	"path/filepath"
	"slices"
	"strings"
)

// kind says how a file is read.
type kind int

const (
	ordinary     kind = iota // not read
	settings                 // names and values: dotenv, INI, TOML, YAML or JSON
	template                 // settings that are meant to hold examples
	privateKey               // only PEM blocks count
	publicKey                // not read, but ssh-keygen puts the private key beside it, under the same name without .pub
	netrc                    // words, of which those after "password" count
	passwordList             // lines whose last field, after a colon, counts
	bareValues               // each line is a secret or a URL
)

// kindOf tells a secret file by its name and that of its folder.
func kindOf(folder, name string) kind {
	name = strings.ToLower(name)
	ext := filepath.Ext(name)
	stem := strings.TrimSuffix(name, ext)
	switch name {
	case ".netrc", "_netrc", ".authinfo":
		return netrc
	case ".pgpass", "pgpass.conf":
		return passwordList
	case ".git-credentials", ".vault-token", ".vault_pass", ".token":
		return bareValues
	case ".dev.vars", ".flaskenv", ".npmrc", ".yarnrc", ".yarnrc.yml", ".pypirc", ".my.cnf", ".s3cfg", ".boto",
		".terraformrc", ".dockercfg", ".secrets", "auth.json", "kubeconfig":
		return settings
	case "config", "config.json":
		if parent := filepath.Base(folder); parent == ".docker" || parent == ".kube" {
			return settings
		}
	}
	switch {
	case strings.HasPrefix(name, ".env") || ext == ".env":
		if containsAny(name, "example", "sample", "template", ".dist") {
			return template
		}
		return settings
	case ext == ".pub":
		return publicKey
	case ext == ".key":
		return bareValues
	case ext == ".pem" || ext == ".p8" || filepath.Base(folder) == ".ssh":
		return privateKey
	case ext == "" && (strings.HasPrefix(name, "id_") || containsAny(name, "_rsa", "_ecdsa", "_ed25519")):
		return privateKey
	case slices.Contains([]string{"", ".txt", ".asc", ".priv"}, ext) && containsAny(name, "key", "priv"):
		return privateKey
	case ext == ".tfvars":
		return settings
	case !slices.Contains([]string{"", ".json", ".yaml", ".yml", ".toml", ".ini", ".properties"}, ext):
		return ordinary
	case stem == "credentials" || stem == "secrets" ||
		containsAny(stem, "service-account", "service_account", "client_secret"):
		return settings
	}
	return ordinary
}

// skipped tells whether a folder holds only what others have published, or no files at all.
func skipped(path string) bool {
	switch filepath.Base(path) {
	case ".git", "node_modules", "site-packages", "__pycache__":
		return true
	}
	return path == "/proc" || path == "/sys" || path == "/dev"
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
