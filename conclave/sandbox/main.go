package sandbox

import (
	"bytes"
	"context"
	"encoding/gob"
	"os"
	"syscall"
)

// The names under which the binary starts itself, as ps shows them.
const (
	keeperName  = "wardgate-keeper"
	workerName  = "wardgate-worker"
	guestName   = "wardgate-guest"   // a worker inside gVisor
	starterName = "wardgate-starter" // becomes a worker
	limiterName = "wardgate-limiter" // becomes a command
)

// daemonFD is the socket to the daemon that a keeper or a worker inherits.
const daemonFD = 3

// Main must be the first call in main, or in TestMain, of a program that makes a Pool. If the
// process was started by a Pool, Main serves it and exits. ops are what [Worker.Call] can call.
func Main(ops map[string]Op) {
	var err error
	switch os.Args[0] {
	case keeperName:
		err = runKeeper()
	case workerName:
		err = runWorker(daemonFD, ops)
	case guestName:
		err = runGuest(ops)
	case starterName:
		err = runStarter()
	case limiterName:
		syscall.Exit(runLimiter(os.Args[1:]))
	case probeName:
		syscall.Exit(runProbe(os.Args[1], os.Args[2]))
	default:
		return
	}
	if err != nil {
		syscall.Exit(1)
	}
	syscall.Exit(0) // os.Exit would wait for a second under the race detector
}

// An Op is a function that runs inside a worker. [NewOp] makes one.
type Op func(ctx context.Context, args []byte, files []*os.File) ([]byte, error)

// NewOp makes an Op of f, whose argument and result travel as gob. The files are closed when f
// returns. ctx ends when the worker must, and f then has tidyTime to clean up.
func NewOp[Args, Result any](f func(ctx context.Context, args Args, files []*os.File) (Result, error)) Op {
	return func(ctx context.Context, encoded []byte, files []*os.File) ([]byte, error) {
		var args Args
		if err := decode(encoded, &args); err != nil {
			return nil, err
		}
		result, err := f(ctx, args, files)
		if err != nil {
			return nil, err
		}
		return encode(result)
	}
}

func encode(value any) ([]byte, error) {
	var buffer bytes.Buffer
	err := gob.NewEncoder(&buffer).Encode(value)
	return buffer.Bytes(), err
}

func decode(data []byte, value any) error { return gob.NewDecoder(bytes.NewReader(data)).Decode(value) }
