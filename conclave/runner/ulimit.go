package runner

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"wardgate/shell"
)

// resource is one that ulimit knows, in bash's words.
type resource struct {
	flag       byte
	number     int
	name, unit string
	bytes      uint64 // in one unit
}

var resources = []resource{
	{'c', unix.RLIMIT_CORE, "core file size", "blocks, ", 1024},
	{'d', unix.RLIMIT_DATA, "data seg size", "kbytes, ", 1024},
	{'f', unix.RLIMIT_FSIZE, "file size", "blocks, ", 1024},
	{'l', unix.RLIMIT_MEMLOCK, "max locked memory", "kbytes, ", 1024},
	{'n', unix.RLIMIT_NOFILE, "open files", "", 1},
	{'s', unix.RLIMIT_STACK, "stack size", "kbytes, ", 1024},
	{'t', unix.RLIMIT_CPU, "cpu time", "seconds, ", 1},
	{'u', unix.RLIMIT_NPROC, "max user processes", "", 1},
	{'v', unix.RLIMIT_AS, "virtual memory", "kbytes, ", 1024},
}

// unlimited is RLIM_INFINITY.
func unlimited() uint64 {
	if runtime.GOOS == "darwin" {
		return math.MaxInt64
	}
	return math.MaxUint64
}

// limitRequest is one resource in the arguments of ulimit. Without a value it is printed.
type limitRequest struct {
	resource
	value string
}

func parseLimitRequests(args []string) (requests []limitRequest, soft, hard bool, err error) {
	add := func(flag byte) bool {
		at := slices.IndexFunc(resources, func(r resource) bool { return r.flag == flag })
		if at >= 0 {
			requests = append(requests, limitRequest{resource: resources[at]})
		}
		return at >= 0
	}
	for _, arg := range args {
		letters, isFlag := strings.CutPrefix(arg, "-")
		if !isFlag {
			if len(requests) == 0 {
				add('f')
			}
			requests[len(requests)-1].value = arg
			continue
		}
		for letters != "" {
			letter := letters[0]
			letters = letters[1:]
			switch {
			case letter == 'S':
				soft = true
			case letter == 'H':
				hard = true
			case letter == 'a':
				for _, r := range resources {
					add(r.flag)
				}
			case letter == '-':
			case add(letter):
				requests[len(requests)-1].value, letters = letters, ""
			default:
				return nil, false, false, shell.Unsupported("ulimit -"+string(letter), "use prlimit")
			}
		}
	}
	if len(requests) == 0 {
		add('f')
	}
	return requests, soft, hard, nil
}

// ulimit shows and sets the limits of the programs that the shell starts.
func (s *interpreter) ulimit(args []string) (int, error) {
	requests, soft, hard, err := parseLimitRequests(args)
	if err != nil {
		return 0, err
	}
	w, err := s.reader()
	if err != nil {
		return 0, err
	}
	inherited, err := w.Limits()
	if err != nil {
		return 0, fmt.Errorf("reading the limits of commands: %w", err)
	}
	var lines []string
	for _, r := range requests {
		old, set := s.limits[r.number]
		if !set {
			old = inherited[r.number]
		}
		if r.value == "" {
			lines = append(lines, r.describe(old, hard && !soft, len(requests) > 1))
			continue
		}
		limit, problem := r.apply(old, soft || !hard, hard || !soft)
		if problem != "" {
			return s.fail(codeFailed, "ulimit: %s", problem)
		}
		s.limits = with(s.limits, r.number, limit)
	}
	return s.printLines(0, lines)
}

func (r limitRequest) describe(limit syscall.Rlimit, hard, named bool) string {
	value, text := limit.Cur, "unlimited"
	if hard {
		value = limit.Max
	}
	if value != unlimited() {
		text = strconv.FormatUint(value/r.bytes, 10)
	}
	if !named {
		return text
	}
	return fmt.Sprintf("%-20s %19s %s", r.name, "("+r.unit+"-"+string(r.flag)+")", text)
}

// apply returns the new limit, or why setrlimit(2) would refuse it to a process without privileges.
func (r limitRequest) apply(old syscall.Rlimit, soft, hard bool) (limit syscall.Rlimit, problem string) {
	value, named := map[string]uint64{"unlimited": unlimited(), "soft": old.Cur, "hard": old.Max}[r.value]
	if !named {
		units, err := strconv.ParseUint(r.value, 10, 64)
		if err != nil {
			return old, r.value + ": invalid number"
		} else if units > unlimited()/r.bytes {
			return old, r.value + ": limit out of range"
		}
		value = units * r.bytes
	}
	limit = old
	if soft {
		limit.Cur = value
	}
	if hard {
		limit.Max = value
	}
	switch {
	case limit.Cur > limit.Max:
		problem = r.name + ": cannot modify limit: " + strerror(syscall.EINVAL)
	case limit.Max > old.Max:
		problem = r.name + ": cannot modify limit: " + strerror(syscall.EPERM)
	}
	return limit, problem
}
