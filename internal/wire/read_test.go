package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"
)

func encoded(kind Kind, stream uint64, payload string) []byte {
	return append(header{kind, stream, len(payload)}.append(nil), payload...)
}

// readAll gives one message to a link that has stream 1 open, and whose consumer takes nothing.
func readAll(peer side, message []byte) (*Stream, error) {
	c := newConn(nil, peer, new(Memory))
	s, err := c.open(context.Background(), 1)
	if err != nil {
		return nil, err
	}
	r := &reader{
		conn: c, message: bytes.NewReader(message),
		control:  func(_ header, payload []byte) error { return decode(payload, new(Start)) },
		extended: time.Now().Add(time.Hour), // there is no socket to set a deadline on
	}
	return s, r.readFrames()
}

func TestWhatADaemonMayNotSend(t *testing.T) {
	exit := encoded(KindExit, 1, "{}")
	for name, message := range map[string][]byte{
		"an unknown kind":          encoded(99, 1, ""),
		"a frame of the broker's":  encoded(KindStart, 2, "{}"),
		"empty data":               encoded(KindStdout, 1, ""),
		"a length past the limit":  header{KindStdout, 1, MaxData + 1}.append(nil),
		"a huge exit":              header{KindExit, 1, 1 << 30}.append(nil),
		"a short credit":           encoded(KindCredit, 1, "x"),
		"two exits":                bytes.Repeat(exit, 2),
		"output after the exit":    append(exit, encoded(KindStdout, 1, "x")...),
		"large frames past window": bytes.Repeat(encoded(KindStdout, 1, strings.Repeat("x", MaxData)), baseWindow/MaxData+1),
		"single bytes past window": bytes.Repeat(encoded(KindStdout, 1, "x"), baseWindow/cost(1)+1),
		"a hello that is not JSON": encoded(KindHello, 0, "{"),
	} {
		if _, err := readAll(daemon, message); !errors.Is(err, ErrProtocol) {
			t.Errorf("%s: got %v, want a protocol violation", name, err)
		}
	}
}

func TestACutFrameIsNotDelivered(t *testing.T) {
	whole := encoded(KindStdout, 1, "hello")
	for n := 1; n < len(whole); n++ {
		if s, err := readAll(daemon, whole[:n]); err == nil || len(s.inbox) > 0 {
			t.Errorf("cut at %d: error %v, %d frames", n, err, len(s.inbox))
		}
	}
}

func TestAStartWhoseMessageBreaksOffStartsNothing(t *testing.T) {
	r := &reader{
		conn:     newConn(nil, broker, new(Memory)),
		message:  io.MultiReader(bytes.NewReader(encoded(KindStart, 1, "{}")), iotest.ErrReader(ErrClosed)),
		control:  func(header, []byte) error { return errors.New("it started") },
		extended: time.Now().Add(time.Hour),
	}
	if err := r.readFrames(); !errors.Is(err, ErrClosed) {
		t.Error(err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(true, append(encoded(KindStdout, 1, "out"), encoded(KindExit, 1, `{"code":256,"spans":[{}]}`)...))
	f.Add(true, append(encoded(KindCredit, 1, "\xff\xff\xff\xff"), encoded(KindStderr, 7, "late")...))
	f.Add(false, append(encoded(KindStart, 2, `{"tool":"file_read"}`), encoded(KindCancel, 1, "")...))
	f.Add(false, append(encoded(KindStdin, 1, "in"), encoded(KindEndInput, 1, "")...))
	f.Fuzz(func(t *testing.T, fromDaemon bool, message []byte) {
		peer := broker
		if fromDaemon {
			peer = daemon
		}
		s, _ := readAll(peer, message)
		held := 0
		for _, frame := range s.inbox {
			held += cap(frame.Data)
			if exit, err := DecodeExit(frame.Data); err == nil && exit.Cause != "" && byte(exit.Code) == 0 {
				t.Fatalf("a failure has code %d", exit.Code)
			}
		}
		if held > baseWindow+maxReport {
			t.Fatalf("one stream holds %d bytes", held)
		}
	})
}

func TestAnyExitFitsItsFrame(t *testing.T) {
	costly := strings.Repeat("\x01", 1<<20)
	exit := Exit{Message: costly, Path: costly[:4096], Digest: strings.Repeat("a", 64), Spans: make([]Span, 1000)}
	for i := range exit.Spans {
		exit.Spans[i] = Span{Name: costly, Start: time.Now(), Duration: time.Hour}
	}
	if _, err := encode(KindExit, exit.trimmed()); err != nil {
		t.Fatal(err)
	}
}

func TestDecodeExitNeverHidesAFailure(t *testing.T) {
	for payload, want := range map[string]int{
		`{"code":3}`: 3, `{"code":256}`: 125, `{"code":-1}`: 125,
		`{"code":0,"cause":"timeout"}`: 124, `{"code":0,"cause":"unheard of"}`: 125, `{"cause":"pending"}`: 125,
	} {
		if exit, err := DecodeExit([]byte(payload)); err != nil || exit.Code != want {
			t.Errorf("%s: code %d, error %v; want %d", payload, exit.Code, err, want)
		}
	}
}

func TestAgentsGetFoldersOfTheirOwn(t *testing.T) {
	id := rapid.StringOf(rapid.SampledFrom([]rune("./%2Ea\x00{}é")))
	rapid.Check(t, func(t *rapid.T) {
		a, b := id.Draw(t, "a"), id.Draw(t, "b")
		dir := ForAgent("/ws/{agent}", a)
		if filepath.Clean(dir) != dir || filepath.Dir(dir) != "/ws" {
			t.Fatalf("%q is not one folder below /ws", dir)
		}
		if a != b && dir == ForAgent("/ws/{agent}", b) {
			t.Fatalf("both get %q", dir)
		}
	})
}

func TestOnlyAConsumerThatKeepsUpGetsALargerWindow(t *testing.T) {
	for frames, grows := range map[int]bool{1: true, baseWindow / MaxData: false} {
		s, _ := readAll(broker, bytes.Repeat(encoded(KindStdin, 1, strings.Repeat("x", MaxData)), frames))
		s.conn.observeRTT(50 * time.Millisecond)
		if credit := s.widen(MaxData); (credit > MaxData) != grows {
			t.Errorf("with %d frames received, the first earned %d", frames, credit)
		}
		if s.Close(); s.conn.mem.lent != 0 {
			t.Errorf("a closed stream still holds %d", s.conn.mem.lent)
		}
	}
}

func TestWindowsGrowWithDelayWithinABudget(t *testing.T) {
	var m Memory
	if more := m.borrow(baseWindow, 0, 200*time.Microsecond); more != 0 {
		t.Errorf("a near link borrowed %d", more)
	}
	total := 0
	for stream := range 8 {
		held := 0
		for range 20 {
			held += m.borrow(baseWindow, held, 50*time.Millisecond)
		}
		if held == 0 || stream == 0 && held < 8<<20 {
			t.Errorf("stream %d borrowed only %d", stream, held)
		}
		total += held
	}
	if total > sharedWindow {
		t.Errorf("lent %d of %d", total, sharedWindow)
	}
}
