package main

import (
	"bufio"
	"fmt"
	"strings"

	"wardgate/internal/testkit/rig"
)

// pipelines measures what running pipelines cost in our own processes.
func (b *bench) pipelines() error {
	t := b.table("pipelines", "Running at once", "Daemon, keeper and workers", "Their threads", "Broker")
	row := func(count int) string { return fmt.Sprint(count, " five-stage pipelines") }
	counts := picked(t, []int{32, 64}, row)
	if len(counts) == 0 {
		return nil
	}
	s, err := b.launch(b.bin(), agents+`
conclaves:
  code: {key_env: CODE_KEY, cwd: $WORKSPACE, rules: [{match: {command: "*"}, action: allow}]}
`, nil)
	if err != nil {
		return err
	}
	running := 0
	for _, count := range counts {
		for ; running < max(1, count/b.shrink); running++ {
			if err := b.holdPipeline(s); err != nil {
				return err
			}
		}
		ours := []int{s.Daemon.Pid}
		for _, p := range rig.Descendants(s.Daemon.Pid) {
			if strings.HasPrefix(p.Line(), "wardgate-") {
				ours = append(ours, p.Pid)
			}
		}
		conclave, threads := rig.Footprint(ours...)
		broker, _ := rig.Footprint(s.Broker.Pid)
		if conclave == 0 || broker == 0 {
			return fmt.Errorf("%s: /proc gives no PSS", row(count))
		}
		t.add(row(count), mebibytes(float64(conclave)), fmt.Sprint(threads), mebibytes(float64(broker)))
	}
	return nil
}

// holdPipeline returns once a line has passed through a new pipeline, which then waits for more. Its stages
// differ in their rights.
func (b *bench) holdPipeline(s *system) error {
	cli := s.CLI("exec", "-i", "code", "cat | tee copy | cat | grep --line-buffered up | cat")
	stdin, err := cli.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := cli.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cli.Start(); err != nil {
		return err
	}
	b.later(func() {
		stdin.Close()
		_ = cli.Wait() // the broker may have gone first
	})
	fmt.Fprintln(stdin, "up")
	if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "up\n" {
		return fmt.Errorf("a pipeline gave %q: %w", line, err)
	}
	return nil
}
