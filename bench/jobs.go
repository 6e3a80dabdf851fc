package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"wardgate/internal/api"
	"wardgate/internal/testkit/rig"
)

const jobsConfig = agents + `
conclaves:
  code: {key_env: CODE_KEY, cwd: $WORKSPACE, jobs: true, rules: [{match: {command: "*"}, action: allow}]}
`

// idleJobs is how many jobs the row on memory starts.
const idleJobs = 200

// jobs times the tools for jobs through the JSON API, and weighs idle jobs.
func (b *bench) jobs() error {
	t := b.table("jobs", "Through the JSON API", "Time, or memory")
	type row struct {
		name    string
		prepare func(*system) (op, error)
	}
	rows := picked(t, []row{
		{"a keystroke and its echo", (*system).keystroke},
		{"a terminal's screen", func(s *system) (op, error) { return s.reading("cat small.txt; cat", true) }},
		{"a terminal's screen, after 1 MB", func(s *system) (op, error) { return s.reading("cat large.txt; cat", true) }},
		{"a job's output, 200 bytes", func(s *system) (op, error) { return s.reading("cat small.txt; cat", false) }},
		{"a job's output, 1 MB", func(s *system) (op, error) { return s.reading("cat large.txt; cat", false) }},
		{"start a job and wait for it", (*system).shortJob},
		{"a small cat in a session", func(s *system) (op, error) {
			return s.tool(api.ToolExec, object{"command": "cat small.txt", "session": "s"}, nil, containing(lastLine))[1], nil
		}},
	}, func(r row) string { return r.name })
	memory := fmt.Sprintf("%d idle jobs", max(1, idleJobs/b.shrink))
	if len(rows) == 0 && !t.wants(memory) {
		return nil
	}
	text := func(lines int) []byte {
		return []byte(repeat("line %d of what a job prints\n", lines) + lastLine + "\n")
	}
	s, err := b.launch(b.bin(), jobsConfig, files{"small.txt": text(7), "large.txt": text(31_000 / b.shrink)})
	if err != nil {
		return err
	}
	if t.wants(memory) {
		added, err := s.weighIdleJobs(max(1, idleJobs/b.shrink))
		if err != nil {
			return err
		}
		t.add(memory, mebibytes(float64(added)))
	}
	for _, row := range rows {
		do, err := row.prepare(s)
		if err != nil {
			return fmt.Errorf("%s: %w", row.name, err)
		}
		took, err := b.medians(row.name, contender{name: "JSON API", do: do})
		if err != nil {
			return err
		}
		t.add(row.name, duration(took[0]))
	}
	return nil
}

const lastLine = "The end."

// act calls a tool, which must succeed, and returns its reply.
func (s *system) act(tool string, args object) (reply api.Reply, err error) {
	read := whole(func(answer []byte) error { return json.Unmarshal(answer, &reply) })
	err = s.agent.request("POST", "/conclaves/code/tools/"+tool, encode(args), read)()
	if err == nil && reply.ExitCode != 0 {
		err = fmt.Errorf("%s exited with %d: %s", tool, reply.ExitCode, reply.Message)
	}
	return reply, err
}

func (s *system) startJob(line string, tty bool) (id string, _ error) {
	reply, err := s.act(api.ToolExec, object{"command": line, "background": true, "tty": tty, "input": true})
	return reply.ID, err
}

// keystroke is an op that types a key into a terminal with one call, and reads its echo with another.
func (s *system) keystroke() (op, error) {
	id, err := s.startJob("cat > /dev/null", true)
	var typed int
	var offset int64
	return func() error {
		const keys = "print(some + g, 1)\n"
		key := keys[typed%len(keys):][:1]
		typed++
		if _, err := s.act(api.ToolJobInput, object{"job": id, "content": key}); err != nil {
			return err
		}
		echo, err := s.act(api.ToolJobOutput, object{"job": id, "offset": offset, "wait": "10s"})
		if err != nil {
			return err
		}
		if strings.TrimPrefix(echo.Stdout, "\r") != key {
			return fmt.Errorf("the echo of %q is %q", key, echo.Stdout)
		}
		offset = echo.Next.Stdout
		return nil
	}, err
}

// reading is an op that reads all that a job has printed, or its screen.
func (s *system) reading(line string, screen bool) (op, error) {
	id, err := s.startJob(line, screen)
	if err != nil {
		return nil, err
	}
	args := encode(object{"job": id, "screen": screen})
	read := s.agent.request("POST", "/conclaves/code/tools/"+api.ToolJobOutput, args, replying(containing(lastLine)))
	return read, rig.Await(func() bool { return read() == nil })
}

func (s *system) shortJob() (op, error) {
	return func() error {
		id, err := s.startJob("cat small.txt", false)
		if err == nil {
			_, err = s.act(api.ToolJobWait, object{"job": id})
		}
		return err
	}, nil
}

// weighIdleJobs returns by how much that many sleeping jobs make our own processes grow.
func (s *system) weighIdleJobs(count int) (int64, error) {
	const line = "sleep 3600"
	weigh := func() (total int64, sleeping int) {
		ours := []int{s.Broker.Pid, s.Daemon.Pid}
		for _, p := range rig.Descendants(s.Daemon.Pid) {
			if p.Line() == line {
				sleeping++
			} else {
				ours = append(ours, p.Pid)
			}
		}
		total, _ = rig.Footprint(ours...)
		return total, sleeping
	}
	before, _ := weigh()
	for range count {
		if _, err := s.startJob(line, false); err != nil {
			return 0, err
		}
	}
	var after int64
	err := rig.Await(func() bool {
		var sleeping int
		after, sleeping = weigh()
		return sleeping == count
	})
	return after - before, err
}
