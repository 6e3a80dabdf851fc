package policy_test

import (
	"testing"

	"wardgate/policy"
)

func TestCodeSafety(t *testing.T) {
	p := compile(t, anything)
	for harmful, harmless := range map[string]string{
		"rm -rf /":                       "echo rm -rf /",
		"rm -r -f //.":                   "rm -f /",
		"rm / --recur":                   "rm -- -r /",
		"/bin/rm -fR /*":                 "rm -rf /tmp/*",
		"sudo env timeout 5 rm -rf /usr": "rm -rf /usr/share/mine",
		"rm -rf ~":                       "rm -rf ~/cache",
		`rm -rf "$HOME"/*`:               "rm -rf $TMPDIR",
		"rm -rf /home/ann":               "rm -rf x",
		"rm -rf .":                       "cd src && rm -rf .",
		"rm -rf *":                       "rm -rf *.o",
		`rm -rf "$PWD"`:                  "rm -rf */",
		"cd src; rm -rf ../../ws/":       "rm -rf ./src/*",
		"D=/; rm -rf $D":                 "rm -rf '*'",
		"find / -delete":                 "find . -name '*.o' -delete",
		"find -type f -exec rm {} +":     "find build -type f -exec rm {} +",
		"chmod -R 777 /":                 "chmod -R u+w .",
		"mkfs.ext4 a":                    "cat mkfs.ext4",
		"format c:":                      "scripts/format; git log --format=%H",
		"dd if=a of=/dev/sda":            "dd if=/dev/zero of=/dev/null",
		"cat a > /dev/../dev/nvme0n1":    "cat /dev/sda > a",
		"cp a /dev/sda":                  "cp /dev/null a",
		"/sbin/shutdown -h now":          "grep shutdown log",
		"systemctl --force reboot":       "systemctl status",
		"init 0":                         "git init",
		"kill -9 -1":                     "kill -1 42",
	} {
		veto := func(line string, ctx policy.Context) error {
			d := p.Decide(parse(t, line), ctx)
			return policy.CodeSafety(&d)
		}
		if veto(harmful, inWorkspace) == nil {
			t.Errorf("%s is not stopped", harmful)
		}
		if err := veto(harmless, inWorkspace); err != nil {
			t.Errorf("%s: %v", harmless, err)
		}
		if veto(harmful, policy.Context{Tier: policy.Dangerous}) != nil || veto(harmful, policy.Context{SkipGuardrails: true}) != nil {
			t.Errorf("%s is stopped with guardrails off", harmful)
		}
	}
}
