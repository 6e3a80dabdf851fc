package jobs

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"wardgate/internal/api"
	"wardgate/internal/wire"
)

func TestASpoolKeepsItsEndAndCountsItsMemory(t *testing.T) {
	all := make([]byte, 8*chunkSize)
	_, _ = io.ReadFull(rand.NewChaCha8([32]byte{}), all) // it never ends
	var pool chunkPool
	defer pool.trim()
	for seed := range uint64(50) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var held atomic.Int64
		s := spool{pool: &pool, keep: 3 * chunkSize, accounts: []*atomic.Int64{&held}}
		for written := 0; written < len(all); {
			n := min(len(all)-written, 1+rng.IntN(1<<rng.IntN(19)))
			s.write(all[written : written+n])
			written += n
			start, end := s.bounds()
			if end != int64(written) || end-start < min(end, s.keep) || held.Load() > s.keep+chunkSize {
				t.Fatalf("seed %d: after %d bytes it keeps %d to %d in %d", seed, written, start, end, held.Load())
			}
			at, got := rng.Int64N(end), make([]byte, 1000)
			n, err := s.readAt(got, at)
			if dropped := at < start; dropped != errors.Is(err, errDropped) || !dropped && n == 0 ||
				!bytes.Equal(got[:n], all[at:at+int64(n)]) {
				t.Fatalf("seed %d: at %d of %d to %d it read %d bytes, %v", seed, at, start, end, n, err)
			}
		}
		s.close()
		if held.Load() != 0 {
			t.Fatalf("seed %d: %d bytes are still counted", seed, held.Load())
		}
	}
}

func TestFloodsTakeFromTheLargestSpools(t *testing.T) {
	table := NewTable(t.Context(), new(wire.Memory))
	printing := func(agent string, size int) *Job {
		job, err := table.Start(Spec{Job: wire.Job{Job: api.Job{ID: api.NewID()}, Agent: agent}})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(job.outputs[stdout].close)
		chunk := make([]byte, chunkSize)
		for range size / chunkSize {
			_ = job.Send(wire.KindStdout, chunk) // a job takes all
		}
		return job
	}
	small, others := printing("flooder", 1<<20), printing("other", MaxJobSpool)
	for range MaxAgentJobSpools/MaxJobSpool + 1 {
		printing("flooder", MaxJobSpool)
	}
	if held := small.owner.bytes.Load(); held > MaxAgentJobSpools {
		t.Errorf("the agent's jobs hold %d bytes", held)
	}
	for _, job := range []*Job{small, others} {
		if start, _ := job.outputs[stdout].bounds(); start != 0 {
			t.Errorf("a job of %s has lost %d bytes", job.report.Agent, start)
		}
	}
}
