package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// patience bounds every wait. It is far above any honest one, so that a slow machine fails nothing.
const patience = time.Minute

// Process is a program that runs beside a test, with its output in a file.
type Process struct {
	*os.Process
	LogFile string
	Exited  chan struct{}
}

// Start starts cmd, which Close will end.
func (r *Rig) Start(name string, cmd *exec.Cmd) (*Process, error) {
	log, err := os.Create(filepath.Join(r.Dir, fmt.Sprintf("%s-%d.log", name, len(r.processes))))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{Process: cmd.Process, LogFile: log.Name(), Exited: make(chan struct{})}
	go func() {
		defer close(p.Exited)
		_ = cmd.Wait() // its log tells how it ended
	}()
	r.processes = append(r.processes, p)
	return p, nil
}

// Kill ends the process with SIGKILL, and waits for that.
func (p *Process) Kill() {
	_ = p.Process.Kill() // it may have ended already
	<-p.Exited
}

// Await waits until ready holds. It fails, with the log, if the process ends first.
func (p *Process) Await(ready func() bool) error {
	exited := false
	err := Await(func() bool {
		select {
		case <-p.Exited:
			exited = true
			return true
		default:
			return ready()
		}
	})
	if err != nil || exited {
		return fmt.Errorf("%s never got ready:\n%s", filepath.Base(p.LogFile), p.log())
	}
	return nil
}

// AwaitLog waits until the process has logged text.
func (p *Process) AwaitLog(text string) error {
	return p.Await(func() bool { return strings.Contains(p.log(), text) })
}

func (p *Process) log() string {
	log, _ := os.ReadFile(p.LogFile)
	return string(log)
}

// Await polls until condition holds.
func Await(condition func() bool) error {
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("the condition never held")
		}
	}
	return nil
}

// PeakMemory is the most memory that the process has had resident, in bytes. It needs Linux.
func PeakMemory(pid int) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0, errors.New("the process has ended")
	}
	kB, err := strconv.ParseInt(string(match[1]), 10, 64)
	return kB << 10, err
}
