package runner

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"wardgate/conclave/sandbox"
	"wardgate/policy/paths"
	"wardgate/shell"
	"wardgate/shell/expand"
)

// physical reads the flags of cd and pwd, and reports whether they ask for the real path.
func (s *interpreter) physical(args []string, spec string) (physical bool, rest []string, err error) {
	_, rest, err = parseFlags(args, spec)
	letters := strings.Join(args[:len(args)-len(rest)], "")
	if last := strings.LastIndexAny(letters, "LP"); last >= 0 {
		return letters[last] == 'P', rest, err
	}
	return s.Options.Has(expand.Physical), rest, err
}

func (s *interpreter) pwd(args []string) (int, error) {
	physical, _, err := s.physical(args, "LP")
	if err != nil {
		return 0, err
	} else if physical {
		return s.print(s.dir.real + "\n")
	}
	return s.print(s.dir.logical + "\n")
}

func (s *interpreter) cd(args []string) (int, error) {
	physical, args, err := s.physical(args, "LPe")
	if err != nil {
		return 0, err
	}
	target, set := s.Lookup("HOME")
	tells := false
	switch {
	case len(args) > 1:
		return s.fail(codeFailed, "cd: too many arguments")
	case len(args) == 0 && !set:
		return s.fail(codeFailed, "cd: HOME not set")
	case len(args) == 0:
	case args[0] == "-":
		if target, tells = s.Lookup("OLDPWD"); !tells {
			return s.fail(codeFailed, "cd: OLDPWD not set")
		}
	default:
		if target, tells, err = s.searchCDPath(args[0]); err != nil {
			return 0, err
		}
	}
	if err := s.changeDir(target, physical); err != nil || !tells {
		return 0, err
	}
	return s.print(s.dir.logical + "\n")
}

// searchCDPath returns where cd goes, and whether CDPATH has led there.
func (s *interpreter) searchCDPath(name string) (target string, found bool, err error) {
	dirs, _ := s.Lookup("CDPATH")
	if first, _, _ := strings.Cut(name, "/"); dirs == "" || first == "" || first == "." || first == ".." {
		return name, false, nil
	}
	for _, dir := range strings.SplitN(dirs, ":", maxPathFolders) {
		target = cmp.Or(dir, ".") + "/" + name
		if info, err := s.stat(target, (*sandbox.Worker).Stat); err != nil || info != nil && info.IsDir() {
			return target, dir != "", err
		}
	}
	return name, false, nil
}

// changeDir moves, and sets PWD and OLDPWD.
func (s *interpreter) changeDir(target string, physical bool) error {
	err := s.move(target, physical)
	if errno, ok := fileProblem(err); ok {
		return &expand.Error{Message: shell.Shorten(target, maxNotedBytes) + ": " + strerror(errno)}
	} else if err != nil {
		return err
	}
	return cmp.Or(s.Set("OLDPWD", s.dir.previous), s.Set("PWD", s.dir.logical))
}

func (s *interpreter) move(target string, physical bool) error {
	if physical {
		err := s.enter(s.dir.join(target))
		if err == nil {
			s.dir.logical = s.dir.real
		}
		return err
	}
	// ".." undoes the step before it, even through a symlink, but that step must exist.
	typed := paths.From(s.dir.logical, target)
	if last := strings.LastIndex(typed+"/", "/../"); last > 0 {
		w, err := s.reader()
		if err != nil {
			return err
		}
		if _, err := w.Stat(path.Clean(typed[:last]) + "/."); err != nil {
			return err
		}
	}
	return s.enter(path.Clean(typed))
}

// all returns the stack of pushd, with the current directory first.
func (d directory) all() []string { return slices.Concat([]string{d.logical}, d.stack) }

// position reads +N or -N, which count from either end of the stack.
func (d directory) position(arg string) (at int, ok bool) {
	at, err := strconv.Atoi(arg)
	if strings.HasPrefix(arg, "-") {
		at += len(d.stack)
	}
	return at, err == nil && 0 <= at && at <= len(d.stack)
}

func isPosition(arg string) bool {
	return len(arg) > 1 && (arg[0] == '+' || arg[0] == '-') && arg != "--"
}

// stackArguments reads those of pushd and popd. at is -1 without a position.
func (s *interpreter) stackArguments(args []string) (stays bool, at int, rest []string, err error) {
	for at = -1; len(args) > 0 && isPosition(args[0]); args = args[1:] {
		var ok bool
		if args[0] == "-n" {
			stays = true
		} else if _, isNumber := parseNumber(args[0]); !isNumber {
			return false, 0, nil, usageError(args[0] + ": invalid number")
		} else if at, ok = s.dir.position(args[0]); !ok {
			return false, 0, nil, &expand.Error{Message: args[0] + ": directory stack index out of range"}
		}
	}
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	return stays, at, args, nil
}

func (s *interpreter) pushd(args []string) (int, error) {
	stays, at, args, err := s.stackArguments(args)
	all := s.dir.all()
	switch {
	case err != nil:
		return 0, err
	case len(args) > 1:
		return s.fail(codeFailed, "pushd: too many arguments")
	case len(all) > MaxDepth:
		return 0, &shell.LimitError{What: "directories on the stack of pushd", Max: MaxDepth}
	case at >= 0:
		all = slices.Concat(all[at:], all[:at])
	case len(args) == 1 && args[0] == "-":
		all = slices.Insert(all, 0, s.dir.previous)
	case len(args) == 1 && stays:
		all = slices.Insert(all, 1, shell.Shorten(args[0], maxPathBytes))
	case len(args) == 1:
		all = slices.Insert(all, 0, args[0])
	case stays:
		return 0, nil
	case len(all) == 1:
		return s.fail(codeFailed, "pushd: no other directory")
	default:
		all[0], all[1] = all[1], all[0]
	}
	return s.restack(all, stays)
}

func (s *interpreter) popd(args []string) (int, error) {
	stays, at, args, err := s.stackArguments(args)
	switch {
	case err != nil:
		return 0, err
	case len(args) > 0:
		return 0, usageError(args[0] + ": invalid argument")
	case len(s.dir.stack) == 0:
		return s.fail(codeFailed, "popd: directory stack empty")
	case at <= 0 && stays:
		at = 1
	}
	at = max(at, 0)
	return s.restack(slices.Delete(s.dir.all(), at, at+1), at > 0)
}

// restack moves to the first of all, unless the shell stays, keeps the others, and prints them.
func (s *interpreter) restack(all []string, stays bool) (int, error) {
	if !stays {
		if err := s.changeDir(all[0], s.Options.Has(expand.Physical)); err != nil {
			return 0, err
		}
	}
	s.dir.stack = all[1:]
	return s.dirs(nil)
}

func (s *interpreter) dirs(args []string) (int, error) {
	all := s.dir.all()
	home, _ := s.Lookup("HOME")
	for i, dir := range all {
		if len(home) > 1 && paths.Within(dir, home) && !slices.Contains(args, "-l") {
			all[i] = "~" + strings.TrimPrefix(dir, home)
		}
	}
	for _, arg := range args {
		at, inRange := s.dir.position(arg)
		switch _, isNumber := parseNumber(arg); {
		case arg == "-c":
			s.dir.stack = nil
			return 0, nil
		case arg == "-l", arg == "-p", arg == "-v":
		case !isPosition(arg) || !isNumber:
			return 0, usageError(arg + ": invalid option")
		case !inRange:
			return s.fail(codeFailed, "dirs: %s: directory stack index out of range", arg)
		default:
			return s.print(all[at] + "\n")
		}
	}
	if slices.Contains(args, "-v") {
		for i, dir := range all {
			all[i] = fmt.Sprintf("%2d  %s", i, dir)
		}
	} else if !slices.Contains(args, "-p") {
		all = []string{strings.Join(all, " ")}
	}
	return s.printLines(0, all)
}
