package main

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"time"
)

// process is an op that runs a whole process, which must succeed with output that passes stdout.
func process(like *exec.Cmd, stdin []byte, stdout check) op {
	return func() error {
		var stderr strings.Builder
		cmd := &exec.Cmd{Path: like.Path, Args: like.Args, Dir: like.Dir, Env: like.Env, Stderr: &stderr}
		if stdin != nil {
			cmd.Stdin = bytes.NewReader(stdin)
		}
		pipe, err := cmd.StdoutPipe()
		if err != nil {
			return err
		}
		if err := cmd.Start(); err != nil {
			return err
		}
		if err = stdout(pipe); err != nil {
			pipe.Close()
		}
		if err := errors.Join(err, cmd.Wait()); err != nil {
			return fmt.Errorf("%.200q: %w\n%s", cmd.Args, err, &stderr)
		}
		return nil
	}
}

// client makes HTTP requests on lasting connections. It shares the cores with what it measures,
// so it encodes a request once, and does without the goroutines of an http.Transport.
type client struct {
	b         *bench
	addr, key string
	tls       *tls.Config // nil for none
	idle      chan *connection
}

func (b *bench) client(addr, key string) *client {
	return &client{b: b, addr: addr, key: key, idle: make(chan *connection, crowd)}
}

type connection struct {
	socket net.Conn
	reader *bufio.Reader
}

func (c *client) connection() (*connection, error) {
	select {
	case conn := <-c.idle:
		return conn, nil
	default:
	}
	conn, err := net.Dial("tcp", c.addr)
	if err != nil {
		return nil, err
	}
	if c.tls != nil {
		conn = tls.Client(conn, c.tls)
	}
	c.b.later(func() { conn.Close() })
	return &connection{conn, bufio.NewReaderSize(conn, 16<<10)}, nil
}

// request is an op whose response must be a success, with a body that passes want.
func (c *client) request(method, path string, body []byte, want check) op {
	var encoded bytes.Buffer
	req, err := http.NewRequest(method, "http://"+c.addr+path, bytes.NewReader(body))
	if err == nil {
		req.Header = http.Header{
			"Authorization": {"Bearer " + c.key},
			"Content-Type":  {"application/json"},
			"Accept":        {"application/json, text/event-stream"},
		}
		err = req.Write(&encoded)
	}
	if err != nil {
		return func() error { return err }
	}
	return func() error {
		if err := c.exchange(encoded.Bytes(), want); err != nil {
			return fmt.Errorf("%s %s: %w", method, path, err)
		}
		return nil
	}
}

func (c *client) exchange(request []byte, want check) error {
	conn, err := c.connection()
	if err != nil {
		return err
	}
	if err := conn.socket.SetDeadline(time.Now().Add(2 * time.Minute)); err != nil {
		return err
	}
	if _, err := conn.socket.Write(request); err != nil {
		return err
	}
	resp, err := http.ReadResponse(conn.reader, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		text, _ := io.ReadAll(resp.Body)
		return fmt.Errorf("%s: %.300s", resp.Status, text)
	}
	if err = want(resp.Body); err == nil && !resp.Close {
		c.idle <- conn
	}
	return err
}
