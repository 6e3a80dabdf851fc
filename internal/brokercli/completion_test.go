package brokercli

import (
	"os/exec"
	"testing"

	"wardgate/internal/testkit"
)

func TestShellsComplete(t *testing.T) {
	for shell, script := range map[string]string{
		"bash": `source <(wardgate completion bash); COMP_WORDS=(wardgate conclave rem) COMP_CWORD=2; _wardgate wardgate rem; echo "${COMPREPLY[@]}"`,
		// compadd works only inside the line editor, so a function stands in for it.
		"zsh":  `compdef() { :; }; compadd() { print -l ${(M)${(P)2}:#rem*}; }; source <(wardgate completion zsh); words=(wardgate conclave rem) CURRENT=3; _wardgate`,
		"fish": `wardgate completion fish | source; complete -C 'wardgate conclave rem'`,
	} {
		t.Run(shell, func(t *testing.T) {
			testkit.Need(t, shell)
			t.Setenv("HOME", t.TempDir())
			if out, err := exec.Command(shell, "-c", script).CombinedOutput(); err != nil || string(out) != "remove\n" {
				t.Errorf("got %q, %v", out, err)
			}
		})
	}
}
