package sandbox

// Resource limits belong to a whole process, and Go runs no code between fork and exec. So a command with limits of
// its own starts as this binary, which sets them and then becomes the program.

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"
)

// Limits are resource limits, by the number that setrlimit(2) takes.
type Limits map[int]syscall.Rlimit

// limiterArgv returns the program and the arguments that start cmd under its limits.
func (cmd *command) limiterArgv() (path string, argv []string, err error) {
	if path, err = executable(); err != nil {
		return "", nil, err
	}
	limits, err := json.Marshal(cmd.Limits)
	return path, slices.Concat([]string{limiterName, string(limits), cmd.Path}, cmd.Argv), err
}

// runLimiter takes the limits, a program's file and its arguments. With no arguments it prints all limits instead.
// It returns an exit code unless it has become the program.
func runLimiter(args []string) int {
	if len(args) < 3 {
		return printLimits()
	}
	var limits Limits
	err := json.Unmarshal([]byte(args[0]), &limits)
	env := os.Environ()
	for resource, limit := range limits {
		err = errors.Join(err, syscall.Setrlimit(resource, &limit))
	}
	if err == nil {
		err = syscall.Exec(args[1], args[2:], env)
	}
	fmt.Fprintf(os.Stderr, "%s: cannot start after ulimit: %v\n", args[2], err)
	if errors.Is(err, fs.ErrNotExist) {
		return 127
	}
	return 126
}

func printLimits() int {
	// Go has raised its own limit on open files. An exec puts back the inherited one, even if it fails.
	_ = syscall.Exec("", nil, nil)
	limits := Limits{}
	for resource := 0; ; resource++ {
		var limit syscall.Rlimit
		if syscall.Getrlimit(resource, &limit) != nil {
			break
		}
		limits[resource] = limit
	}
	if json.NewEncoder(os.Stdout).Encode(limits) != nil {
		return 1
	}
	return 0
}

// Limits returns those with which the worker's commands start.
func (w *Worker) Limits() (limits Limits, err error) {
	r, out, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	process := w.start(&command{Argv: []string{limiterName}, Dir: "/", Self: true}, []*os.File{nil, out})
	_, err = process.Wait() // the pipe holds all that it prints
	out.Close()
	if err == nil {
		err = json.NewDecoder(r).Decode(&limits)
	}
	return limits, err
}
