package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// mayImport says, for each part of the tree, which other parts its programs' code may import.
// A package belongs to the first part whose folder holds it.
var mayImport = []struct {
	part  string
	parts []string
}{
	{"cmd/wardgate-cli", []string{"internal/agentcli"}},
	{"cmd/wardgate", []string{"internal/brokercli", "conclave", "internal/agentcli"}},
	{"cmd/conclave", []string{"conclave", "internal"}},
	// `wardgate dev` runs a daemon, and `wardgate schema` describes the configs of all three programs.
	{"internal/brokercli", []string{"internal/broker", "conclave", "internal/agentcli", "policy", "shell", "internal/wire", "internal/scan", "internal"}},
	{"internal/agentcli", []string{"internal"}},
	{"internal/broker", []string{"templates", "policy", "shell", "internal/wire", "internal/scan", "internal"}},
	{"conclave", []string{"policy", "shell", "internal/wire", "internal/scan", "internal"}},
	{"internal/wire", []string{"policy", "shell", "internal"}},
	{"internal/scan", []string{"internal"}},
	{"templates", []string{"policy", "shell", "internal"}},
	{"policy", []string{"shell", "internal"}},
	{"shell", nil},
	{"internal", nil}, // api, conffile, term, version and testkit
}

func partOf(pkg string) (part string, allowed []string) {
	for _, row := range mayImport {
		if strings.HasPrefix(pkg+"/", "wardgate/"+row.part+"/") {
			return row.part, row.parts
		}
	}
	return "", nil
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	output, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	must(t, err)
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

func TestImportsRunOneWay(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	for _, line := range goList(t, "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "wardgate/cmd/...") {
		pkg, imports, _ := strings.Cut(line, " ")
		if !strings.HasPrefix(pkg, "wardgate/") {
			continue
		}
		part, allowed := partOf(pkg)
		if part == "" || strings.HasPrefix(pkg, "wardgate/internal/testkit") {
			t.Errorf("a program links %s", pkg)
		}
		seen[part] = true
		for imported := range strings.FieldsSeq(imports) {
			other, _ := partOf(imported)
			if other != "" && other != part && !slices.Contains(allowed, other) {
				t.Errorf("%s imports %s", pkg, imported)
			}
		}
	}
	if len(seen) != len(mayImport) {
		t.Errorf("found only the parts %v", seen)
	}
}

func TestTheCLILinksNoParserOrExec(t *testing.T) {
	t.Parallel()
	deps := goList(t, "-deps", "wardgate/cmd/wardgate-cli")
	if !slices.Contains(deps, "net/http") {
		t.Fatalf("go list printed %s", deps)
	}
	for _, pkg := range deps {
		if pkg == "os/exec" || strings.HasPrefix(pkg, "mvdan.cc/") {
			t.Errorf("wardgate-cli links %s", pkg)
		}
	}
}
