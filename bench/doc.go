// Bench times the real programs on loopback, with every default on (sandbox, filters, screen,
// signed audit), and prints Markdown tables. It needs Linux and Go, and runs inside this module.
//
//	go run ./bench [-peer DIR] [-srt PATH] [-codex PATH] [-only REGEXP] [-time 2s] [-profile DIR]
//
// -only is matched against TABLE/ROW, such as "headline/9 MB" or "^features/". -profile saves the
// broker's CPU profile of each timed headline row, which slows that broker a little.
//
// A failed operation or a wrong answer, from any contender, ends its table and fails the run; the
// other tables are still printed. Figures from different runs or machines are not comparable; the
// ratios are.
//
// # Method
//
// The contenders of a row take turns: one to warm up, then ten that count. A time is the median
// operation's, from the start of the process or request until its whole answer has been checked.
// A rate is all operations over all the turns' time. The load generator shares the cores.
//
// # headline
//
// Each row has fresh servers, and both brokers read the same config. The text is the standard
// library's hand-written ASCII Go source, from GOROOT.
//
//   - small cat: 200 bytes, by one wardgate-cli process at a time, and then by eight lasting
//     connections to the JSON API. OpenSSH and the bare command start a process each time in both.
//   - 9 MB cat: through wardgate-cli into a pipe. An answer may differ from the file only by
//     redaction markers, in place of at most 2% of it.
//   - redacting: with api_keys, passwords and private_keys set to redact, and a token in the text
//     that must not arrive. OpenSSH and the bare command redact nothing.
//   - peak memory: the broker's VmHWM after eight of those at once.
//   - gateway: a GET from an upstream inside the load generator, with the same filters and token.
//     Bare calls the upstream itself.
//
// OpenSSH is a throwaway sshd with keys of its own and default ciphers. Each ssh goes through one
// shared connection, and the login shell reads no start-up file. As root, bench makes /run/sshd
// if it is missing.
//
// The AGPL Wardgate takes part when -peer names a folder with its wardgate, wardgate-exec and
// wardgate-cli. Its CLI must be built with -ldflags "-X main.configPath=cli.yaml".
//
// A second table gives the CPU time of one operation, by process. For OpenSSH the broker is the
// listening sshd, the daemon is the shared connection's ssh, and the session's sshd is among their
// children. The servers' times come in hundredths of a second, so they need a -time of seconds.
//
// # sandboxes
//
// Each line goes through wardgate-cli in mode workspace, checkpoint included, in a repository of 100
// files. The others run it in bash, with that folder writable, no network and an empty home. The table
// runs in a network namespace of its own, and each contender gets half of -time.
//
// Codex takes part when -codex, or $CODEX, names its codex by an absolute path. Name the native program
// in its package's vendor folder: the one that npm links starts Node first. For sandbox-runtime see egress.
//
// # features
//
// Each feature goes through wardgate-cli, the JSON API and MCP, on two brokers. The first has the
// input that the row names, and the second ten times that: the larger spreadsheet has 100,000
// rows. The API and MCP keep their connection. A written file is checked and removed after each
// call, outside its time. The approver polls every millisecond and approves at once.
//
// # adapters
//
// Both brokers read one config, and call the same Dovecot (maildir, TLS), the same sshd, and an SMTP
// server (TLS) inside the load generator. The agent keeps its connection, and so do the brokers to
// Dovecot and sshd. Each row gets a quarter of -time. The AGPL Wardgate filters none of them.
// A repeated listing finds its folder selected and its envelopes known; one that changes folders does not.
//
// # network
//
// Each column is a system of its own. A distant link is a relay in the load generator that holds
// every byte for 25 ms each way, and a new connection for 50 ms more, as TCP's handshake would.
// It has no loss and no limit on its rate, so what caps the rate is our flow control. Round trips
// are the time above that on loopback, over 50 ms. The CLI connects each time; the API does not.
// Input goes through a pipe to wc -c.
//
// # egress
//
// The table runs in a network namespace of its own. curl, started by a script that times it from
// inside, fetches zeros from a server in the load generator, which ends each connection after one
// response. A figure is the median of three turns. The host is listed, and is found in /etc/hosts.
// Nothing speaks TLS, whose cost would be curl's and the server's. Bare is curl with no proxy.
//
// sandbox-runtime takes part when -srt names its srt by an absolute path (npm install
// @anthropic-ai/sandbox-runtime; it needs bubblewrap, socat and ripgrep). It runs the same script, with
// its default proxy. It keeps no record; Wardgate signs two for each connection.
//
// # records
//
// The console's routes and the commands that search the log, on signed records that are spread
// over one day, 20 agents and 50 conclaves. They are written through the audit package before the
// broker starts, and timing begins once it is idle. The rare line is in the oldest record alone.
//
// # checkpoints
//
// The tree has files of 2 KB, ten to a folder, in the page cache. Lines go through wardgate-cli, in mode
// workspace. The shadow git is `git add -A && git write-tree` with a repository outside the tree, and runs
// no line. A first checkpoint is timed once. Bubblewrap runs the same line in bash, and keeps no checkpoint.
//
// # jobs
//
// A keystroke is two calls: job_input to a terminal, and job_output until the echo. Memory is by how much
// the PSS of the broker, the daemon and its sandbox's processes grows, without the jobs' own.
//
// # fleet
//
// One broker has one conclave, and another has 10,000, each with its own key and policy. On both,
// the timed conclave has a real daemon. The other 9,999 are links held by the load generator, which
// speak the real protocol and run nothing; all must still be connected at the end. Memory is the
// broker's VmHWM, loading the config included. The hard limit on open files must be above 10,100.
//
// # pipelines
//
// Each pipeline is started by wardgate-cli, passes one line, and waits for more. Memory is PSS, without the
// pipelines' own programs.
//
// # gvisor
//
// Two daemons differ only in sandbox.backend. Their sandboxes are warm. Without runsc the table is left out.
//
// # components
//
// These rows run the packages' own Go benchmarks, named in components.go.
package main
