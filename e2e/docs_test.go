package e2e

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"wardgate/conclave"
	"wardgate/internal/agentcli/client"
	"wardgate/internal/testkit"
)

// page is what the tests need of a Markdown file.
type page struct {
	links, anchors []string
	blocks         map[string][]string // the fenced ones, by language
}

func readPage(t *testing.T, path string) page {
	t.Helper()
	source, err := os.ReadFile(path)
	must(t, err)
	p := page{blocks: map[string][]string{}}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	must(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.Heading:
			title := strings.ReplaceAll(strings.ToLower(string(node.Lines().Value(source))), " ", "-")
			p.anchors = append(p.anchors, regexp.MustCompile(`[^\w-]`).ReplaceAllString(title, ""))
		case *ast.FencedCodeBlock:
			language := string(node.Language(source))
			p.blocks[language] = append(p.blocks[language], string(node.Lines().Value(source)))
		}
		return ast.WalkContinue, nil
	}))
	return p
}

// manual lists its pages. The skill has a test of its own.
func manual(t *testing.T) []string {
	t.Helper()
	docs, err := filepath.Glob("../docs/*.md")
	must(t, err)
	return append(docs, "../README.md", "../CHANGELOG.md", "../examples/README.md")
}

func TestDocsLinksLeadSomewhere(t *testing.T) {
	for _, path := range manual(t) {
		for _, link := range readPage(t, path).links {
			u, err := url.Parse(link)
			must(t, err)
			if u.IsAbs() {
				continue
			}
			target := filepath.Join(filepath.Dir(path), cmp.Or(u.Path, filepath.Base(path)))
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if u.Fragment != "" && !slices.Contains(readPage(t, target).anchors, u.Fragment) {
				t.Errorf("%s: no heading answers to %s", path, link)
			}
		}
	}
	listed := readPage(t, "../README.md").links
	for _, path := range manual(t) {
		if link := strings.TrimPrefix(path, "../"); link != "README.md" && !slices.Contains(listed, link) {
			t.Errorf("the README does not link to %s", link)
		}
	}
}

func TestDocsConfigsLoad(t *testing.T) {
	// parents puts a part of a config where it belongs.
	parents := map[string]string{
		"filter": "conclaves:\n code:\n  key_env: CODE_KEY\n",
	}
	s := prepare(t)
	must(t, s.Certify())
	t.Setenv("CODER_KEY", s.Key("CODER_KEY"))
	s.Keys["SEAL_KEY"] = strings.Repeat("0", 64)
	for _, path := range manual(t) {
		for i, config := range readPage(t, path).blocks["yaml"] {
			t.Run(fmt.Sprint(filepath.Base(path), i), func(t *testing.T) {
				s := system{s.Rig, t}
				has := func(pattern string) bool { return regexp.MustCompile("(?m)" + pattern).MatchString(config) }
				config = regexp.MustCompile(`/etc/[\w-]+/(\w+\.pem)`).ReplaceAllString(localize(config), "$$DIR/$1")
				must(t, s.Write("example.yaml", config))
				file := filepath.Join(s.Dir, "example.yaml")
				switch first, _, _ := strings.Cut(config, ":"); {
				case has(`^name:`):
					_, err := conclave.Load(file, func(variable string) (string, bool) { return s.Key(variable), true })
					must(t, err)
				case has(`^server: \S`):
					_, err := client.Open(file, "")
					must(t, err)
				default:
					if parent := parents[first]; parent != "" {
						indent := strings.Repeat(" ", strings.Count(parent, ":\n"))
						config = parent + regexp.MustCompile(`(?m)^`).ReplaceAllString(config, indent)
					}
					must(t, s.Configure(config))
					s.wardgate("check").expect(t, 0, "is valid")
				}
			})
		}
	}
}

// docsConfig has the names that the manual's commands use. Its endpoints are on loopback.
const docsConfig = `
server: {listen: "$ADDR", admin_key_env: ADMIN_KEY, seal: {key_env: SEAL_KEY}}
agents: [{id: agent, key_env: AGENT_KEY}]
conclaves:
  code:
    key_env: CODE_KEY
    cwd: $WORKSPACE
    approvals: {mode: workspace}
    rules: [{match: {command: mkdir}, action: ask}]
  obsidian:
    key_env: OBSIDIAN_KEY
    cwd: $WORKSPACE
    use: [notes]
endpoints:
  todoist:
    preset: todoist
    upstream: %s
    auth: {credential_env: TODOIST_TOKEN}
    capabilities: {read_data: allow, create_tasks: allow}
  github:
    preset: github
    upstream: %[1]s
    auth: {sealed: true}
    capabilities: {read_data: allow}
`

// isBuildStep matches the commands that build or test the project, which no test can run in its turn.
var isBuildStep = regexp.MustCompile(`^(make|go test)\b`).MatchString

// TestDocsCommandsRun runs each page's commands in order, on one broker, with an operator who approves
// what is asked. ID and CODE stand for the last that was printed. Each must exit 0.
func TestDocsCommandsRun(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "bash", "curl", "git")
	s := prepare(t)
	s.Keys["SEAL_KEY"] = strings.Repeat("0", 64)
	must(t, s.Configure(fmt.Sprintf(docsConfig, newUpstream(t).URL)))
	must(t, s.StartBroker())
	must(t, s.StartDaemon("code", ""))
	must(t, s.StartDaemon("obsidian", ""))
	s.put("main.go", "// TODO: i <= n\n")
	s.put(".env", "GITHUB_TOKEN="+token+"\n")
	must(t, s.Write("sales.csv", "id,sum\n007,12\n"))
	must(t, s.Write("report.md", "# Report\n"))
	must(t, s.Write("grants.json", "[]"))
	must(t, s.Write("result.json", s.approveUntil(s.launch(s.CLI("exec", "--json", "code", "git init"))).expect(t, 0).stdout))

	ran := 0
	for _, path := range manual(t) {
		// Its commands are those of the examples' own tests.
		if path == "../examples/README.md" {
			continue
		}
		p := readPage(t, path)
		p.blocks["sh"] = slices.DeleteFunc(p.blocks["sh"], isHostSetup)
		if len(p.blocks["text"]) > 0 {
			t.Errorf("%s has a text block, whose commands no test would run", path)
		}
		printed := ""
		for _, command := range p.commands() {
			if isBuildStep(command) {
				continue
			}
			if strings.HasPrefix(command, "wardgate dev") {
				runDev(t, command)
				continue
			}
			t.Log(path, command)
			wait := s.launch(s.typed(s.fillIn(command, printed)))
			if strings.HasPrefix(command, "wardgate-cli") {
				printed += s.approveUntil(wait).expect(t, 0).stdout
			} else {
				printed += wait().expect(t, 0).stdout
			}
			ran++
		}
	}
	if ran < 30 || !s.exists("out/report.pdf") || s.get("main.go") != "// TODO: i < n\n" {
		t.Errorf("%d commands ran, and did not do what they say", ran)
	}
}

// runDev runs a line that starts wardgate dev with Claude Code, whose stand-in exits at once.
func runDev(t *testing.T, command string) {
	t.Helper()
	s := prepare(t)
	must(t, os.Mkdir(filepath.Join(s.Dir, "project"), 0o755))
	must(t, os.WriteFile(filepath.Join(s.Dir, "claude"), []byte(standIn), 0o755))
	cmd := s.typed(strings.Replace(command, "dev", "dev --listen "+s.Addr, 1))
	cmd.Env = []string{"HOME=" + s.Dir, "PATH=" + bin + ":" + s.Dir + ":/usr/bin:/bin"}
	s.launch(cmd)().expect(t, 0, " args=")
}

func isHostSetup(block string) bool { return strings.HasPrefix(block, "systemd-sysusers") }

// withoutRoot stands in for the commands of the host's set-up that need root or systemd.
const withoutRoot = `set -e
AGENT_GROUP=agents
systemd-sysusers() { :; }
systemctl() { :; }
runuser() { shift 3; "$@"; }
install() { command install $(echo "$@" | sed -E 's/-[og] [a-z-]+//g'); }
`

// TestDocsHostSetupWorks runs the set-up of one host below a folder of its own, and starts what it configured.
func TestDocsHostSetupWorks(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "bash", "install", "sed")
	s := prepare(t)
	blocks := readPage(t, "../docs/deployment.md").blocks["sh"]
	script := blocks[slices.IndexFunc(blocks, isHostSetup)]
	script = regexp.MustCompile(`/(etc|srv|var)/`).ReplaceAllString(script, s.Dir+"$0")
	s.launch(s.typed(withoutRoot+script))().expect(t, 0)
	s.launch(s.typed("sed -i s/127.0.0.1:8080/"+s.Addr+"/ etc/*/config.yaml"))().expect(t, 0)

	serve := s.Command("wardgate")
	serve.Dir = filepath.Join(s.Dir, "etc/wardgate")
	broker, err := s.Start("broker", serve)
	must(t, err)
	must(t, broker.AwaitLog("listening"))
	run := s.Command("conclave", "-config", "etc/wardgate-exec/config.yaml")
	run.Env = append(os.Environ(), "XDG_STATE_HOME="+filepath.Join(s.Dir, "var/lib"))
	daemon, err := s.Start("daemon", run)
	must(t, err)
	must(t, daemon.AwaitLog("connected"))
	s.launch(s.typed(`cp etc/wardgate-cli/config.yaml cli.yaml && wardgate-cli exec code "touch made" &&
		test -f srv/project/made -a -f var/lib/wardgate/wardgate.db`))().expect(t, 0)
}

// commands returns those of a page's sh blocks, then those after a prompt in its console blocks.
func (p page) commands() (commands []string) {
	// A command is a line, with its continuations and its heredoc.
	command := regexp.MustCompile(`.*<<'END'\n(?s:.*?)\nEND\n|.*<<'EOF'\n(?s:.*?)\nEOF\n.*\n|(.*\\\n)*.+\n`)
	commands = command.FindAllString(strings.Join(p.blocks["sh"], ""), -1)
	for _, match := range regexp.MustCompile(`(?m)^\$ (.*)`).FindAllStringSubmatch(strings.Join(p.blocks["console"], ""), -1) {
		commands = append(commands, match[1])
	}
	return commands
}

// fillIn points a command at this broker, and replaces its placeholders.
func (s system) fillIn(command, printed string) string {
	last := func(pattern string) string {
		found := append([]string{""}, regexp.MustCompile(pattern).FindAllString(printed, -1)...)
		return found[len(found)-1]
	}
	if strings.Contains(command, "approve ID") {
		return strings.Replace(command, "ID", s.askFor("mkdir build"), 1)
	}
	if strings.HasPrefix(command, "wardgate-cli job ") {
		return strings.Replace(command, "ID", strings.Fields(printed)[0], 1)
	}
	return strings.NewReplacer(
		"http://127.0.0.1:8080", s.URL,
		"--server https://wardgate.example", "--config paired.yaml --server "+s.URL,
		">> .env", ">> paired.env",
		"curl ", "curl --fail ",
		" CODE", " "+last(`\b\w{4}(-\w{4}){3}\b`),
		"code ID", "code "+strings.TrimPrefix(last(`"id": "\w+`), `"id": "`),
		"revoke ID", "revoke "+last(`grant_\w+`),
	).Replace(command)
}
