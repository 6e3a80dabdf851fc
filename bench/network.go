package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// route is how the agent and the daemon reach the broker.
type route struct {
	name                     string
	tls, farAgent, farDaemon bool
}

// transfer is a row of the network table.
type transfer struct {
	name string
	size int // if its rate matters
	op   func(*system) op
}

func (b *bench) network() error {
	routes := []route{{name: "Loopback"}, {name: "TLS", tls: true}, {name: "Daemon 50 ms away", farDaemon: true},
		{name: "Agent 50 ms away", farAgent: true}, {name: "Agent 50 ms away, TLS", farAgent: true, tls: true}}
	t := b.table("network", "Workload")
	small, tenfold := lines(b.source, smallSize), bytes.Repeat(b.source, 10)
	rows := picked(t, []transfer{
		{"small cat, CLI", 0, func(s *system) op { return s.exec("cat small.txt", exactly(small)) }},
		{"small cat, JSON API", 0, func(s *system) op { return s.post("cat small.txt", exactly(small)) }},
		{"small stdin, CLI", 0, func(s *system) op { return s.count(small) }},
		{"small cat, MCP", 0, func(s *system) op { return s.line("cat small.txt", nil, exactly(small))[2] }},
		{"small cat, in a running shell", 0, func(s *system) op { return b.inShell(s, "cat small.txt", small) }},
		{"9 MB out, CLI", len(b.source), func(s *system) op { return s.exec("cat large.txt", filtered(b.source)) }},
		{"90 MB out, CLI", len(tenfold), func(s *system) op {
			return s.exec("cat"+strings.Repeat(" large.txt", 10), filtered(tenfold))
		}},
		{"9 MB in, CLI", len(b.source), func(s *system) op { return s.count(b.source) }},
		{"90 MB in, CLI", len(tenfold), func(s *system) op { return s.count(tenfold) }},
	}, func(row transfer) string { return row.name })
	if len(rows) == 0 {
		return nil
	}
	var systems []*system
	for _, r := range routes {
		s, err := b.connect(r, files{"small.txt": small, "large.txt": b.source})
		if err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		systems = append(systems, s)
		t.columns = append(t.columns, r.name)
	}
	for _, row := range rows {
		var field []contender
		for i, s := range systems {
			field = append(field, contender{name: routes[i].name, do: row.op(s)})
		}
		took, err := b.medians(row.name, field...)
		if err != nil {
			return err
		}
		cells := []string{row.name}
		for i, r := range routes {
			cells = append(cells, row.cell(r, took[i], took[0], b.roundTrip()))
		}
		t.add(cells...)
	}
	return nil
}

func (row transfer) cell(r route, took, loopback, roundTrip time.Duration) string {
	cell := grown(took, loopback)
	if r.farAgent || r.farDaemon {
		cell = fmt.Sprintf("%s (%.1f round trips)", duration(took), (took-loopback).Seconds()/roundTrip.Seconds())
	} else if !r.tls {
		cell = duration(took)
	}
	if row.size > 0 {
		cell += ", " + figure(float64(row.size)/1e6/took.Seconds()) + " MB/s"
	}
	return cell
}

// count is an op that sends input to wc.
func (s *system) count(input []byte) op {
	return process(s.CLI("exec", "-i", "code", "wc -c"), input, exactly(fmt.Appendln(nil, len(input))))
}

// inShell is an op that gives a line to one wardgate-cli shell, which must answer with want.
func (b *bench) inShell(s *system, line string, want []byte) op {
	shell := s.CLI("shell", "code")
	stdin, stdinErr := shell.StdinPipe()
	stdout, stdoutErr := shell.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr, shell.Start()); err != nil {
		return func() error { return err }
	}
	b.later(func() {
		stdin.Close()
		_ = shell.Wait() // each answer has been checked
	})
	answer := exactly(want)
	return func() error {
		if _, err := fmt.Fprintln(stdin, line); err != nil {
			return err
		}
		return answer(io.LimitReader(stdout, int64(len(want))))
	}
}

// connect starts a system whose parts are joined by that route.
func (b *bench) connect(r route, workspace files) (*system, error) {
	s, err := b.prepare(b.bin(), workspace)
	if err != nil {
		return nil, err
	}
	far, err := b.relay(s.Addr)
	if err != nil {
		return nil, err
	}
	config := readOnlyConfig
	secure := ""
	trust := ""
	daemon := s.Addr
	if r.farAgent {
		s.agent.addr = far
	}
	if r.farDaemon {
		daemon = far
	}
	if r.tls {
		config += `server: {listen: "$ADDR", tls: {cert_file: cert.pem, key_file: key.pem}}`
		secure = "s"
		trust = "ca_file: $DIR/ca.pem\n"
		err = s.certify()
	}
	if err := errors.Join(err, s.Write("cli.yaml",
		fmt.Sprintf("server: http%s://%s\nkey_env: AGENT_KEY\n%s", secure, s.agent.addr, trust))); err != nil {
		return nil, err
	}
	return s, s.start(config, fmt.Sprintf("server: ws%s://%s/conclaves/ws\n%s", secure, daemon, trust))
}

// certify makes the broker's certificate, and has the agent's client trust it.
func (s *system) certify() error {
	if err := s.Certify(); err != nil {
		return err
	}
	ca, err := os.ReadFile(filepath.Join(s.Dir, "ca.pem"))
	s.agent.tls = &tls.Config{ServerName: "127.0.0.1", RootCAs: x509.NewCertPool()}
	s.agent.tls.RootCAs.AppendCertsFromPEM(ca)
	return err
}
