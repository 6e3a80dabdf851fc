package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"wardgate/internal/api"
	"wardgate/internal/broker/audit"
	"wardgate/internal/broker/store"
	"wardgate/internal/testkit/rig"
)

// rareLine is in the oldest record and in no other, so a search for it must cover the whole log.
const rareLine = "git push --force"

// query is a row of the records table.
type query struct {
	name string
	op   func(*system) op
}

func queries() []query {
	get := func(path, want string) query {
		return query{"GET " + path, func(s *system) op { return s.admin.request("GET", path, nil, containing(want)) }}
	}
	list := func(want string, flags ...string) func(*system) op {
		return func(s *system) op {
			return process(s.Command("wardgate", append([]string{"audit", "list"}, flags...)...), nil, containing(want))
		}
	}
	return []query{
		get("/", "<title>"),
		get("/ui/api/overview", `"coder"`),
		get("/ui/api/stats?period=1h", `"outcomes":{"ok"`),
		get("/ui/api/stats?period=24h", `"outcomes":{"ok"`),
		get("/ui/api/audit", `"next"`),
		get("/ui/api/audit?before=10", rareLine),
		get("/ui/api/audit?q=git+diff", "git diff"),
		get("/ui/api/audit?q=push+--force", rareLine),
		get("/ui/api/audit?agent=coder&verdict=deny", rareLine),
		get("/ui/api/audit?current=true", `"next"`),
		get("/ui/api/audit?outcome=refused,error", rareLine),
		get("/ui/api/agents/agent7/timeline", `"began_at"`),
		get("/ui/api/audit/1", rareLine),
		get("/ui/api/logs", `"conclaves"`),
		get("/ui/api/logs/filters", `"coder"`),
		{"wardgate audit list", list("conclave:c")},
		{"wardgate audit list --search", list(rareLine, "--search", "push --force")},
		{"wardgate-cli history", func(s *system) op { return process(s.CLI("history"), nil, containing(rareLine)) }},
	}
}

func (b *bench) records() error {
	t := b.table("records", "Query", "100,000 records", "1,000,000 records")
	rows := picked(t, queries(), func(q query) string { return q.name })
	if len(rows) == 0 {
		return nil
	}
	small, err := b.withRecords(100_000 / b.shrink)
	if err != nil {
		return err
	}
	large, err := b.withRecords(1_000_000 / b.shrink)
	if err != nil {
		return err
	}
	for _, q := range rows {
		took, err := b.medians(q.name, contender{name: "small log", do: q.op(small)},
			contender{name: "large log", do: q.op(large)})
		if err != nil {
			return err
		}
		t.add("`"+q.name+"`", duration(took[0]), grown(took[1], took[0]))
	}
	return nil
}

// withRecords starts a system on a log of n records, and waits until it has indexed them.
func (b *bench) withRecords(n int) (*system, error) {
	s, err := b.prepare(b.bin(), nil)
	if err != nil {
		return nil, err
	}
	if err := b.fill(filepath.Join(s.Dir, "wardgate-state"), n); err != nil {
		return nil, err
	}
	if err := s.start(readOnlyConfig, ""); err != nil {
		return nil, err
	}
	return s, s.Broker.Await(func() bool {
		before, _ := rig.CPUTime(s.Broker.Pid)
		time.Sleep(100 * time.Millisecond)
		after, _ := rig.CPUTime(s.Broker.Pid)
		return after == before
	})
}

// fill writes n signed records, spread over the last day, as a broker would.
func (b *bench) fill(dir string, n int) (err error) {
	const writers = 500 // those that wait share a commit
	db, err := store.Open(b.ctx, store.Options{Dir: dir, Broker: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	clock := time.Now().Add(-24 * time.Hour)
	log, err := audit.Open(db, audit.Options{Dir: dir, Now: func() time.Time {
		clock = clock.Add(24 * time.Hour / time.Duration(n+1))
		return clock
	}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	rare := audit.Record{
		Phase:   audit.Refused,
		Agent:   "coder",
		Tool:    api.ToolExec,
		Scope:   "conclave:code",
		Line:    rareLine,
		Verdict: "deny",
	}
	if _, err := log.Append(b.ctx, &rare); err != nil {
		return err
	}
	var group errgroup.Group
	for writer := range writers {
		group.Go(func() (err error) {
			for i := writer; i < n/2 && err == nil; i += writers {
				start, end := command(i)
				_, started := log.Append(b.ctx, &start)
				_, ended := log.Append(b.ctx, &end)
				err = errors.Join(started, ended, b.ctx.Err())
			}
			return err
		})
	}
	return group.Wait()
}

// command makes the two records of the i-th command, by one of 20 agents on one of 50 conclaves.
func command(i int) (start, end audit.Record) {
	random := rand.New(rand.NewPCG(uint64(i), 0))
	lines := []string{"cat pkg%d/main.go", "git status && git diff HEAD~%d",
		"go test ./... -run TestCase%d 2>&1 | tail -20", "ls -la build/%d"}
	start = audit.Record{
		Phase:    audit.Start,
		ID:       fmt.Sprintf("%016x", i),
		Agent:    fmt.Sprint("agent", random.IntN(20)),
		Via:      "cli",
		SourceIP: "127.0.0.1",
		Tool:     api.ToolExec,
		Scope:    api.ConclaveScope(fmt.Sprint("c", i%50)),
		Dir:      "/srv/project",
		Line:     fmt.Sprintf(lines[i%len(lines)], random.IntN(1_000_000)),
		Verdict:  "allow",
		Rule:     "read-only (config.yaml:12)",
		Tier:     "balanced",
	}
	end = start
	end.Phase = audit.End
	end.ExitCode = new(0)
	end.OutputBytes = 1234
	end.Duration = time.Duration(1+random.IntN(100)) * time.Millisecond
	return start, end
}
