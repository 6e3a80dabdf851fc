package main

import (
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"wardgate/internal/testkit/rig"
	"wardgate/internal/wire"
)

// fleet sets a broker with 10,000 connected conclaves beside a broker with one.
func (b *bench) fleet() error {
	t := b.table("fleet", "Workload", "One conclave", "10,000 conclaves")
	const memoryRow = "broker's peak memory"
	var rows []string
	for _, way := range wayNames() {
		rows = append(rows, "small cat, "+way)
	}
	if !slices.ContainsFunc(rows, t.wants) && !t.wants(memoryRow) {
		return nil
	}
	small, size := lines(b.source, smallSize), 10_000/b.shrink
	one, err := b.launchFleet(1, files{"small.txt": small})
	if err != nil {
		return err
	}
	many, err := b.launchFleet(size, files{"small.txt": small})
	if err != nil {
		return err
	}
	alone, among := one.line("cat small.txt", nil, exactly(small)), many.line("cat small.txt", nil, exactly(small))
	for way, row := range rows {
		if !t.wants(row) {
			continue
		}
		took, err := b.medians(row, contender{name: "one", do: alone[way]}, contender{name: "many", do: among[way]})
		if err != nil {
			return err
		}
		t.add(row, duration(took[0]), grown(took[1], took[0]))
	}
	var peaks [2]int64
	for i, s := range []*system{one, many} {
		if peaks[i], err = rig.PeakMemory(s.Broker.Pid); err != nil {
			return err
		}
	}
	if t.wants(memoryRow) {
		t.add(memoryRow, mebibytes(float64(peaks[0])), mebibytes(float64(peaks[1])))
	}
	return many.connected(size)()
}

// launchFleet starts a system with size connected conclaves. One has a daemon, and the rest only a link.
func (b *bench) launchFleet(size int, workspace files) (*system, error) {
	others := repeat("  c%d: {key_env: C%[1]d_KEY, cwd: /srv/%[1]d, use: [coding], "+
		"approvals: {mode: deny-side-effects}}\n", size-1)
	s, err := b.launch(b.bin(), readOnlyConfig+others, workspace)
	if err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.SetLimit(crowd)
	memory := new(wire.Memory)
	for i := 1; i < size; i++ {
		target := wire.Target{
			URL:  "ws://" + s.Addr + wire.Path,
			Name: fmt.Sprint("c", i),
			Key:  s.Key(fmt.Sprintf("C%d_KEY", i)),
		}
		group.Go(func() error { return b.link(target, memory) })
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("connecting %d conclaves: %w", size, err)
	}
	return s, s.Broker.Await(func() bool { return s.connected(size)() == nil })
}

// link holds a daemon's end of a link, pings included, and runs nothing.
func (b *bench) link(target wire.Target, memory *wire.Memory) error {
	conn, err := wire.Dial(b.ctx, target, memory)
	if err != nil {
		return err
	}
	b.later(conn.Close)
	refuse := func(s *wire.Stream, _ *wire.Start) { s.Close() }
	go conn.ServeDaemon(refuse, func() {}) //nolint:errcheck // the last count misses a link that ends
	return conn.Hello(&wire.Hello{Version: "bench", Workspace: "/srv"})
}

// connected is an op that fails unless the broker counts n connected conclaves.
func (s *system) connected(n int) op {
	return s.admin.request("GET", "/ui/api/overview", nil, containing(fmt.Sprintf(`"conclaves_connected":%d}`, n)))
}
