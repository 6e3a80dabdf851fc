package sandbox

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

const (
	maxGitConfig     = 1 << 20 // bytes that are kept of a listing of settings or submodules
	maxGitSubmodules = 1000    // whose settings are read for one call
)

// readGitSettings asks git for the settings that the call would see, and for those of each submodule
// that is checked out, since even git status enters them.
func (s gitGuard) readGitSettings(call gitCall) (settings []gitSetting, hasSubmodules bool, err error) {
	// GIT_CONFIG would make git config, alone, read another file.
	call.env = withoutVariables(call.env, "GIT_CONFIG")
	repositories := []gitCall{call}
	for i := 0; i < len(repositories); i++ {
		fields, err := s.askGit(repositories[i], "", "config", "--list", "--null", "--show-scope")
		if err != nil {
			return nil, false, fmt.Errorf("reading git's settings, which needs git 2.26 or later: %w", err)
		}
		for ; len(fields) >= 2; fields = fields[2:] {
			key, value, hasValue := strings.Cut(fields[1], "\n")
			if !hasValue {
				value = "true"
			}
			settings = append(settings, gitSetting{key, value, isOneOf(fields[0], "system command"), i > 0})
		}
		submodules, err := s.findSubmodules(repositories[i])
		if err != nil {
			return nil, false, fmt.Errorf("listing git's submodules: %w", err)
		}
		repositories = append(repositories, submodules...)
		if len(repositories) > 1+maxGitSubmodules {
			return nil, false, fmt.Errorf("the repository has over %d submodules", maxGitSubmodules)
		}
	}
	return settings, len(repositories) > 1, nil
}

// findSubmodules returns a call for each submodule in the index that is checked out.
func (s gitGuard) findSubmodules(call gitCall) ([]gitCall, error) {
	const gitlink = "160000 " // the mode of a submodule
	call.env = withGitSettings(call.env, noMonitor)
	// A sparse index may be filled in by a fetch, which would start the repository's programs.
	call.env = mergeEnv(call.env, []string{"GIT_ALLOW_PROTOCOL="})
	said, err := s.askGit(call, "", "rev-parse", "--show-toplevel")
	if _, noWorkTree := errors.AsType[gitFailure](err); noWorkTree || err == nil && len(said) == 0 {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	top := strings.TrimSuffix(said[0], "\n")
	call.env = withoutVariables(call.env, "GIT_LITERAL_PATHSPECS")
	entries, err := s.askGit(call, gitlink, "--no-literal-pathspecs", "ls-files", "--stage", "--full-name", "-z", ":/")
	env := withoutVariables(call.env, "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR")
	var submodules []gitCall
	for _, entry := range entries {
		_, path, _ := strings.Cut(entry, "\t")
		if dir := top + "/" + path; holdsAny(dir, ".git") {
			submodules = append(submodules, gitCall{options: []string{"--git-dir=.git"}, dir: dir, env: env})
		}
	}
	return submodules, err
}

func withoutVariables(env []string, names string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return isOneOf(name, names)
	})
}

// gitFailure is the stderr of a git that exited with an error.
type gitFailure string

func (f gitFailure) Error() string { return string(f) }

// askGit runs git with the call's options, and returns those NUL-separated fields of its output that start with prefix.
func (s gitGuard) askGit(call gitCall, prefix string, args ...string) ([]string, error) {
	path, _, err := s.setup.Programs.locate("git", call.dir)
	if err != nil {
		return nil, err
	}
	stdout, stdoutEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	stderr, stderrEnd, err := os.Pipe()
	if err != nil {
		stdoutEnd.Close()
		return nil, err
	}
	defer stderr.Close()
	cmd := command{
		Path:        path,
		Argv:        slices.Concat([]string{"git"}, call.options, args),
		Dir:         call.dir,
		Env:         call.env,
		Descriptors: []int{1, 2},
	}
	exit := make(chan int, 1)
	id := -s.helpers.Add(1) // counted down from the top, away from the daemon's requests
	c := s.reaper.expect(s.lease, id, func(_, code int, _ bool, _ error) { exit <- code })
	err = s.reaper.fork(c, func() (int, error) { return cmd.spawn([]*os.File{stdoutEnd, stderrEnd}) })
	closeAll([]*os.File{stdoutEnd, stderrEnd})
	if err != nil {
		return nil, err
	}
	complaint := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(stderr, maxGitConfig)) // it only words the error
		stderr.Close()
		complaint <- text
	}()
	fields, err := readFields(stdout, prefix)
	if err != nil {
		return nil, err
	}
	if <-exit != 0 {
		return nil, gitFailure(bytes.TrimSpace(<-complaint))
	}
	return fields, nil
}

func readFields(r io.Reader, prefix string) ([]string, error) {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, maxGitConfig)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if field, _, ended := bytes.Cut(data, []byte{0}); ended || atEOF && len(data) > 0 {
			return min(len(field)+1, len(data)), field, nil
		}
		return 0, nil, nil
	})
	var fields []string
	size := 0
	for scanner.Scan() {
		if field := scanner.Text(); strings.HasPrefix(field, prefix) {
			fields = append(fields, field)
			size += len(field) + 1
		}
		if size > maxGitConfig {
			return nil, fmt.Errorf("they are over %d bytes", maxGitConfig)
		}
	}
	return fields, scanner.Err()
}
