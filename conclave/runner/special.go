package runner

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"wardgate/shell"
	"wardgate/shell/expand"
)

func integer[N int | int64 | uint32](n N) *expand.Variable {
	return expand.Scalar(strconv.FormatInt(int64(n), 10), expand.Integer)
}

// Special implements [expand.Host].
func (s *interpreter) Special(name string) *expand.Variable {
	switch name {
	case "?":
		return integer(s.last.code)
	case "$":
		return integer(s.main.idNow())
	case "BASHPID":
		return integer(s.task.idNow())
	case "!":
		if s.lastChild == nil {
			return nil
		}
		return integer(s.lastChild.id())
	case "-":
		return expand.Scalar(s.optionLetters(), 0)
	case "0":
		return expand.Scalar(s.scriptName, 0)
	case "_":
		return expand.Scalar(s.lastArg, 0)
	case "BASH_COMMAND":
		if s.inTrap != "" {
			return expand.Scalar(s.trapped.Text, 0)
		}
		return expand.Scalar(s.current.Text, 0)
	case "BASH_SUBSHELL":
		return integer(s.level)
	case "LINENO":
		return integer(s.lineNumber())
	case "PIPESTATUS":
		codes := make([]string, len(s.pipeStatus))
		for i, code := range s.pipeStatus {
			codes[i] = strconv.Itoa(code)
		}
		return expand.List(codes...)
	case "DIRSTACK":
		return expand.List(s.dir.all()...)
	case "FUNCNAME", "BASH_SOURCE", "BASH_LINENO":
		return s.callStack(name)
	case "SHELLOPTS":
		return expand.Scalar(s.optionsOn(setOptions), expand.ReadOnly)
	case "BASHOPTS":
		return expand.Scalar(s.optionsOn(shoptOptions), expand.ReadOnly)
	}
	return s.fromSystem(name)
}

func (s *interpreter) fromSystem(name string) *expand.Variable {
	switch name {
	case "RANDOM":
		return integer(s.random.next())
	case "SRANDOM":
		return integer(rand.Uint32())
	case "SECONDS":
		return integer(int64(time.Since(s.started) / time.Second))
	case "EPOCHSECONDS":
		return integer(time.Now().Unix())
	case "EPOCHREALTIME":
		now := time.Now()
		return expand.Scalar(fmt.Sprintf("%d.%06d", now.Unix(), now.Nanosecond()/int(time.Microsecond)), 0)
	case "UID", "EUID":
		uid, _ := s.user()
		return integer(uid)
	case "GROUPS":
		_, gid := s.user()
		return expand.List(strconv.Itoa(int(gid)))
	}
	return nil
}

func (l *line) user() (uid, gid uint32) {
	if user := l.Pool.User(); user != nil {
		return user.Uid, user.Gid
	}
	return uint32(os.Geteuid()), uint32(os.Getegid())
}

// Undeclared implements [expand.Host].
func (s *interpreter) Undeclared(name string) *expand.Variable {
	if s.Proxy == nil {
		return nil
	}
	if value, set := s.Proxy.Lookup(name); set {
		return expand.Scalar(value, 0)
	}
	return nil
}

// Assigned implements [expand.Host].
func (s *interpreter) Assigned(name, value string) {
	n, _ := strconv.ParseInt(value, 10, 32) // anything else counts as 0
	switch name {
	case "OPTIND":
		s.optionOffset = 0
	case "RANDOM":
		s.random = randomSource{seed: n, seeded: true}
	case "SECONDS":
		s.started = time.Now().Add(-time.Duration(n) * time.Second)
	}
}

// Home implements [expand.Host].
func (s *interpreter) Home(user string) (home string, err error) {
	switch user {
	case "":
		return s.Context.Home, nil
	case "+":
		home, _ = s.Lookup("PWD")
		return home, nil
	case "-":
		home, _ = s.Lookup("OLDPWD")
		return home, nil
	}
	if at, ok := s.dir.position(user); ok {
		return s.dir.all()[at], nil
	}
	accounts, err := s.readFile(&redirect{Redirect: shell.Redirect{Op: shell.ReadFile}, path: "/etc/passwd"})
	if _, unreadable := fileProblem(err); unreadable {
		return "", nil
	}
	for account := range strings.Lines(accounts) {
		const homeField = 5
		if fields := strings.Split(account, ":"); fields[0] == user && len(fields) > homeField {
			return fields[homeField], nil
		}
	}
	return "", err
}

func (s *interpreter) lineNumber() int { return s.script.firstLine + s.current.Line }

// randomSource gives the numbers of $RANDOM. After a seed they are bash's: Park and Miller's minimal standard.
type randomSource struct {
	seed, last int64
	seeded     bool
}

func (g *randomSource) next() int64 {
	const multiplier, modulus, zeroSeed = 16807, 1<<31 - 1, 123459876
	if !g.seeded {
		g.seed, g.seeded = rand.Int64N(modulus), true
	}
	for {
		if g.seed <= 0 {
			g.seed = zeroSeed
		}
		g.seed = g.seed * multiplier % modulus
		if n := (g.seed>>16 ^ g.seed&0xffff) & 0x7fff; n != g.last {
			g.last = n
			return n
		}
	}
}

var timeField = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`%(%|\d?l?[RUSP])`) })

// formatTime applies TIMEFORMAT. Only the real time is known.
func formatTime(format string, took time.Duration) string {
	if format == "" {
		return ""
	}
	return timeField().ReplaceAllStringFunc(format, func(field string) string {
		digits := 3
		if n, err := strconv.Atoi(field[1:2]); err == nil {
			digits = min(n, digits)
		}
		switch {
		case field == "%%":
			return "%"
		case !strings.HasSuffix(field, "R"):
			return "?"
		case strings.Contains(field, "l"):
			return fmt.Sprintf("%dm%.*fs", took/time.Minute, digits, (took % time.Minute).Seconds())
		}
		return fmt.Sprintf("%.*f", digits, took.Seconds())
	}) + "\n"
}
