package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"golang.org/x/sync/errgroup"

	"wardgate/internal/testkit/rig"
)

// crowd is how many callers work at once, in the rows that have more than one.
const crowd = 8

const redaction = "filter: {patterns: [api_keys, passwords, private_keys], action: redact}"

// catConfig is read by both brokers. It takes more settings for the conclave.
const catConfig = agents + `
conclaves:
  code:
    key_env: CODE_KEY
    cwd: $WORKSPACE
    rules: [{match: {command: cat}, action: allow}]
    %s
`

const endpointConfig = `
endpoints:
  api:
    upstream: %s
    auth: {type: bearer, credential_env: UPSTREAM_KEY}
    rules: [{match: {method: GET}, action: allow}]
    ` + redaction + "\n"

// The contenders of a headline row, in the order of its columns.
const (
	ours = iota
	existing
	openSSH
	bare
	contenders
)

func contenderNames() []string { return []string{"Wardgate", "AGPL Wardgate", "OpenSSH", "Bare"} }

type unit int

const (
	latency unit = iota
	rate
	memory
)

// headline is a row that sets Wardgate beside the others.
type headline struct {
	name     string
	unit     unit
	settings string
	file     string // to cat; without one, the row calls the endpoint
	content  []byte
}

func (b *bench) headline() error {
	small, secret := lines(b.source, smallSize), planted(b.source)
	t := b.table("headline",
		append(append([]string{"Workload"}, contenderNames()...), "Against AGPL", "Against OpenSSH")...)
	var costs [][]string
	for _, h := range []headline{
		{"small cat, whole CLI process", latency, "", "small.txt", small},
		{"small cat, JSON API, 8 connections", rate, "", "small.txt", small},
		{"9 MB cat", latency, "", "large.txt", b.source},
		{"9 MB cat, redacting", latency, redaction, "secret.txt", secret},
		{"broker's peak memory, 8 of those at once", memory, redaction, "secret.txt", secret},
		{"gateway, 4 KiB of JSON, redacting, 8 connections", rate, "", "", todoList()},
	} {
		if !t.wants(h.name) {
			continue
		}
		cells, cost, err := b.contest(h)
		if err != nil {
			return fmt.Errorf("%s: %w", h.name, err)
		}
		b.cleanUp()
		t.add(cells...)
		costs = append(costs, cost...)
	}
	t = b.table("CPU time for each operation", "Workload", "Contender", "Client", "Broker", "Daemon", "Their children",
		"Load generator")
	for _, cost := range costs {
		t.add(cost...)
	}
	return nil
}

// entrant is a contender with the servers that work for it.
type entrant struct {
	contender
	*system
	absent string // why it has no op
}

// contest runs one row on fresh servers, and returns its cells and its rows of CPU time.
func (b *bench) contest(h headline) (cells []string, costs [][]string, err error) {
	entrants, err := b.enter(h)
	if err != nil {
		return nil, nil, err
	}
	var figures [contenders]float64
	if h.unit == memory {
		figures, err = b.peaks(entrants)
	} else {
		figures, costs, err = b.speeds(h, entrants)
	}
	cells = []string{h.name}
	for i, e := range entrants {
		cells = append(cells, h.unit.format(figures[i], e.absent))
	}
	return append(cells, h.unit.compare(figures[ours], figures[existing]),
		h.unit.compare(figures[ours], figures[openSSH])), costs, err
}

// enter starts the servers of each contender that can do the row.
func (b *bench) enter(h headline) (entrants [contenders]entrant, err error) {
	for i, name := range contenderNames() {
		entrants[i].name = name
	}
	config, workspace := fmt.Sprintf(catConfig, h.settings), files{h.file: h.content}
	if h.file == "" {
		upstream := b.upstream(h.content)
		config, workspace = config+fmt.Sprintf(endpointConfig, "http://"+upstream), nil
		entrants[bare].do = b.client(upstream, "").request("GET", "/todo", nil, exactly(h.content))
	}
	bins := []string{ours: b.bin()}
	if b.peer == "" {
		entrants[existing].absent = "skipped: no -peer"
	} else if bin, err := b.peerBin(); err != nil {
		return entrants, err
	} else {
		bins = append(bins, bin)
	}
	for i, bin := range bins {
		if entrants[i].system, err = b.launch(bin, config, workspace); err != nil {
			return entrants, fmt.Errorf("%s: %w", entrants[i].name, err)
		}
		entrants[i].do = h.through(entrants[i].system)
	}
	if h.file == "" || h.unit == memory {
		return entrants, nil
	}
	path := filepath.Join(entrants[ours].Workspace, h.file)
	entrants[bare].do = process(exec.Command("cat", path), nil, exactly(h.content))
	if s, err := b.startSSH(); err != nil {
		entrants[openSSH].absent = fmt.Sprintf("skipped: %q", err)
	} else {
		entrants[openSSH].system = s
		entrants[openSSH].do = process(s.ssh("host", "cat '"+path+"'"), nil, exactly(h.content))
	}
	return entrants, nil
}

// through is the row's op for either Wardgate.
func (h headline) through(s *system) op {
	switch {
	case h.file == "":
		return s.agent.request("GET", "/api/todo", nil, filtered(h.content))
	case h.unit == rate:
		return s.post("cat "+h.file, filtered(h.content))
	}
	return s.exec("cat "+h.file, filtered(h.content))
}

// upstream serves body as JSON, and returns its address.
func (b *bench) upstream(body []byte) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", fmt.Sprint(len(body)))
		_, _ = w.Write(body) // the caller checks what arrives
	}))
	b.later(server.Close)
	return server.Listener.Addr().String()
}

func (b *bench) speeds(
	h headline, entrants [contenders]entrant,
) (figures [contenders]float64, costs [][]string, err error) {
	callers := 1
	if h.unit == rate {
		callers = crowd
	}
	var field []contender
	var before [contenders]serverTime
	for i, e := range entrants {
		field, before[i] = append(field, e.contender), e.serverTime()
	}
	profiled := b.profile(entrants[ours].system, h.name)
	results, err := b.race(b.budget, callers, field...)
	for i, r := range results {
		if r.took == nil {
			continue
		}
		figures[i] = r.median().Seconds()
		if h.unit == rate {
			figures[i] = r.perSecond()
		}
		cost := []string{h.name, entrants[i].name, duration(r.clients / time.Duration(len(r.took)))}
		for j, used := range entrants[i].serverTime() {
			cost = append(cost, duration((used-before[i][j])/time.Duration(len(r.took)+r.warmUps)))
		}
		costs = append(costs, append(cost, duration(r.generator/time.Duration(len(r.took)))))
	}
	if err != nil {
		return figures, nil, err
	}
	return figures, costs, profiled()
}

// profile begins a CPU profile of the broker, if -profile asks for one, and returns what waits for it.
func (b *bench) profile(s *system, row string) (wait func() error) {
	var group errgroup.Group
	if b.profiles != "" {
		file := filepath.Join(b.profiles, regexp.MustCompile(`\W+`).ReplaceAllString(row, "-")+".pprof")
		path := fmt.Sprintf("/ui/api/debug/pprof/profile?seconds=%.0f", 1+contenders*b.budget.Seconds())
		group.Go(s.admin.request("GET", path, nil, whole(func(profile []byte) error {
			return errors.Join(os.MkdirAll(b.profiles, 0o755), os.WriteFile(file, profile, 0o644))
		})))
	}
	return group.Wait
}

// serverTime is the CPU time used by the broker, the daemon, and all that they started.
type serverTime [3]time.Duration

func (e entrant) serverTime() serverTime {
	if e.system == nil {
		return serverTime{}
	}
	broker, belowBroker := rig.CPUTime(e.Broker.Pid)
	daemon, belowDaemon := rig.CPUTime(e.Daemon.Pid)
	return serverTime{broker, daemon, belowBroker + belowDaemon}
}

// peaks has a crowd call each broker once.
func (b *bench) peaks(entrants [contenders]entrant) (figures [contenders]float64, err error) {
	for i, e := range entrants {
		if e.do == nil {
			continue
		}
		if err := b.turn(e.contender, 0, crowd, new(result)); err != nil {
			return figures, fmt.Errorf("%s: %w", e.name, err)
		}
		peak, err := rig.PeakMemory(e.Broker.Pid)
		if err != nil {
			return figures, err
		}
		figures[i] = float64(peak)
	}
	return figures, nil
}

func (u unit) format(x float64, absent string) string {
	switch {
	case x == 0:
		return absent
	case u == rate:
		return figure(x) + "/s"
	case u == memory:
		return mebibytes(x)
	}
	return duration(time.Duration(x * float64(time.Second)))
}

// compare tells how many times better our figure is than theirs.
func (u unit) compare(our, their float64) string {
	if their == 0 {
		return ""
	}
	if u == rate {
		return times(our / their)
	}
	return times(their / our)
}
