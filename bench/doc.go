// Bench times the real programs on loopback, with every default on (sandbox, filters, screen,
// signed audit), and prints Markdown tables. It needs Linux and Go, and runs inside this module.
//
//	go run ./bench [-peer DIR] [-only REGEXP] [-time 2s]
//
// A missed target is printed as such. A failed operation or a wrong answer, from any contender,
// fails the run. Figures from different runs or machines are not comparable; the ratios are.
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
// for the time of signing in, if it is missing.
//
// The existing Wardgate takes part when -peer names a folder with its wardgate, wardgate-exec and
// wardgate-cli. Its CLI must be built with -ldflags "-X main.configPath=cli.yaml".
//
// A second table gives the CPU time of one operation, by process. For OpenSSH the broker is the
// listening sshd, the daemon is the shared connection's ssh, and the session's sshd is among their
// children. The servers' times come in hundredths of a second, so they need a -time of seconds.
package main
