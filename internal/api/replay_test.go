package api

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
)

func TestAReplayGoesOnFromAnyOffsetThatItKeeps(t *testing.T) {
	const kept = 3 * smallReplay
	all := make([]byte, 10*kept)
	_, _ = io.ReadFull(rand.NewChaCha8([32]byte{}), all) // it never ends
	for seed := range uint64(50) {
		rng, replay := rand.New(rand.NewPCG(seed, 0)), NewReplay(bytes.NewReader(all), kept)
		for furthest := 0; furthest < len(all); {
			from := furthest - rng.IntN(min(furthest, kept)+1)
			got := make([]byte, min(len(all)-from, rng.IntN(1<<rng.IntN(20))))
			if _, err := io.ReadFull(replay.From(int64(from)), got); err != nil || !bytes.HasPrefix(all[from:], got) {
				t.Fatalf("seed %d: %d bytes from %d differ: %v", seed, len(got), from, err)
			}
			furthest = max(furthest, from+len(got))
		}
		if rest, err := io.ReadAll(replay.From(int64(len(all) - kept))); err != nil || len(rest) != kept {
			t.Fatalf("seed %d: the end has %d bytes: %v", seed, len(rest), err)
		}
		if _, err := io.ReadAll(replay.From(int64(len(all) - kept - 1))); !errors.Is(err, ErrNotKept) {
			t.Fatalf("seed %d: from too far back: %v", seed, err)
		}
	}
}
