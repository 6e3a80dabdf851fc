package scan

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"
)

func TestActions(t *testing.T) {
	const mail = "jo@example.org"
	key := githubToken()
	text := "a " + mail + " b " + key + "\n"
	for name, c := range map[string]struct {
		spec *Spec
		opts PassOptions
		want string
	}{
		"defaults":                     {nil, PassOptions{}, "a " + mail + " b " + gone + "\n"},
		"defaults stay beside a block": {redacting(emails), PassOptions{}, "a " + gone + " b " + gone + "\n"},
		"the tier adds pii":            {nil, PassOptions{PII: true}, "a " + gone + " b " + gone + "\n"},
		"log cannot undo the tier": {&Spec{Action: Log, Patterns: []string{pii}}, PassOptions{PII: true},
			"a " + gone + " b " + gone + "\n"},
		"log keeps the defaults":         {&Spec{Action: Log}, PassOptions{}, "a " + mail + " b " + gone + "\n"},
		"log of a default that is named": {&Spec{Action: Log, Patterns: []string{apiKeys}}, PassOptions{}, text},
		"an empty block blocks keys":     {&Spec{}, PassOptions{}, ""},
		"block with no finding":          {&Spec{Patterns: []string{ssn}}, PassOptions{}, "a " + mail + " b " + gone + "\n"},
		"ask with nobody to ask": {&Spec{
			Action:      Ask,
			Patterns:    []string{pii},
			Replacement: "*",
		}, PassOptions{}, "a * b *\n"},
		"disabled": {&Spec{Enabled: new(false)}, PassOptions{}, text},
		"off":      {&Spec{}, PassOptions{Off: true, PII: true}, text},
		"passthrough keeps the defaults": {&Spec{
			Patterns: []string{emails},
			SSEMode:  "passthrough",
		}, PassOptions{Live: true}, "a " + mail + " b " + gone + "\n"},
	} {
		if got, _ := run(compile(t, c.spec), c.opts, text); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestBlockShowsNeitherStream(t *testing.T) {
	var stdout, stderr bytes.Buffer
	pass := compile(t, &Spec{}).Begin(PassOptions{})
	var writers sync.WaitGroup
	for w, text := range map[io.Writer]string{pass.Writer(&stdout): "harmless\n", pass.Writer(&stderr): githubToken()} {
		writers.Go(func() { _, _ = io.WriteString(w, text) })
	}
	writers.Wait()
	report := pass.End()
	if err := pass.Release(); err != nil || stdout.Len()+stderr.Len() > 0 ||
		report.Notices()[0] != "output blocked: it contains api_keys (1)" {
		t.Errorf("%q, %q, %+v, %v", &stdout, &stderr, report, err)
	}
}

func TestBlockHoldsUpToItsLimit(t *testing.T) {
	f, text := compile(t, &Spec{}), strings.Repeat("\n", MaxHeld)
	if got, report := run(f, PassOptions{}, text); got != text || report.Blocked {
		t.Errorf("at the limit: %d bytes, %+v", len(got), report)
	}
	if got, report := run(f, PassOptions{}, text+"\n"); got != "" || !report.Blocked ||
		!strings.Contains(report.Notices()[0], "10 MiB") {
		t.Errorf("past the limit: %d bytes, %+v", len(got), report)
	}
}

func TestAskWaitsForRelease(t *testing.T) {
	var out bytes.Buffer
	pass := compile(t, &Spec{Action: Ask, Patterns: []string{emails}}, testSecret).Begin(PassOptions{CanAsk: true})
	_, _ = io.WriteString(pass.Writer(&out), "jo@example.org "+testSecret+" "+githubToken())
	if report := pass.End(); !report.NeedsApproval || out.Len() > 0 {
		t.Fatalf("%q, %+v", &out, report)
	}
	if err := pass.Release(); err != nil || out.String() != "jo@example.org "+gone+" "+gone {
		t.Errorf("%q, %v", &out, err)
	}
}

func TestLiveStreamStopsAtTheFinding(t *testing.T) {
	const first = "data: one\n\n"
	for _, c := range []struct {
		spec       *Spec
		opts       PassOptions
		event, end string
	}{
		{&Spec{}, PassOptions{Live: true}, githubToken(), "data: "},
		{nil, PassOptions{Live: true, Screen: true, Threshold: 0.5, Withhold: true}, planted, ""},
	} {
		var out bytes.Buffer
		pass := compile(t, c.spec).Begin(c.opts)
		w := pass.Writer(&out)
		if _, err := io.WriteString(w, first); err != nil || out.String() != first {
			t.Errorf("the first event was held: %q, %v", &out, err)
		}
		_, err := io.WriteString(w, "data: "+c.event+"\n\ndata: three\n\n")
		if report := pass.End(); !errors.Is(err, ErrStopped) || out.String() != first+c.end ||
			report.Blocked == report.Withheld {
			t.Errorf("%q, %v, %+v", &out, err, report)
		}
	}
}

func TestARedactionKeepsTheLinesAndEventsOfAStream(t *testing.T) {
	const begin, end = "-----BEGIN " + "PRIVATE KEY-----", "-----END PRIVATE KEY-----"
	body := strings.Repeat("MIIEvQ0a", 8)
	for _, c := range []struct{ lineBreak, want string }{
		{"\ndata: ", "\ndata: \ndata: "},
		{"\r\ndata:", "\r\ndata: \r\ndata: "},
		{"\n", "\n:\n:"},
	} {
		var out bytes.Buffer
		pass := compile(t, nil).Begin(PassOptions{Live: true})
		_, err := io.WriteString(pass.Writer(&out), "data: "+begin+c.lineBreak+body+c.lineBreak+end+"\n\ndata: two\n\n")
		pass.End()
		if want := "data: " + gone + c.want + "\n\ndata: two\n\n"; err != nil || out.String() != want {
			t.Errorf("got %q, %v, want %q", &out, err, want)
		}
	}
}

func TestWithholdingProceedsInWindows(t *testing.T) {
	f, opts := compile(t, nil), PassOptions{Screen: true, Threshold: 0.5, Withhold: true}
	long := strings.Repeat("\n", MaxHeld+1000)
	for text, want := range map[string]int{"ok\n" + planted: 0, long: len(long), long + planted + long: MaxHeld} {
		if got, report := run(f, opts, text, 70_001); len(got) != want || report.Withheld != (want < len(text)) {
			t.Errorf("%d bytes of %d were shown, want %d", len(got), len(text), want)
		}
	}
}

func TestOnlyPossibleFindingsAreHeldBack(t *testing.T) {
	key := githubToken()
	for text, want := range map[string]string{
		"Downloading":                "Downloading",
		"\r 45% [=====>    ] 3MB/s ": "\r 45% [=====>    ] 3MB/s ",
		"working...":                 "working...",
		"Password: ":                 "Password: ",
		"caf\xc3":                    "caf\xc3",
		"key " + key[:2]:             "key ",
		"key " + key:                 "key ",
		"key " + key + " ":           "key " + gone + " ",
		"x " + testSecret[:9]:        "x ",
		// A wrong guess waits as a right one does, so that the delay tells nothing.
		"x " + testSecret[:8] + "Z": "x ",
	} {
		var out bytes.Buffer
		w := compile(t, nil, testSecret).Begin(PassOptions{Screen: true, Threshold: balanced}).Writer(&out)
		if _, err := io.WriteString(w, text); err != nil || out.String() != want {
			t.Errorf("after %q, shown %q, want %q", text, &out, want)
		}
	}
}

func TestEndlessLinesTakeBoundedMemory(t *testing.T) {
	const size = 16 * MaxMatch
	custom := &Spec{Action: Redact, CustomPatterns: []CustomPattern{{Pattern: `<.*>`}, {Pattern: `#(\w*)!`}}}
	for _, c := range []struct{ start, want string }{
		{githubToken(), gone},
		{"<", "<" + strings.Repeat("z", size)},
		{"<>", gone + strings.Repeat("z", size)},
		{"#", "#" + strings.Repeat("z", size)},
	} {
		var out bytes.Buffer
		pass := compile(t, custom).Begin(PassOptions{})
		w := pass.Writer(&out)
		_, _ = io.WriteString(w, c.start+strings.Repeat("z", size))
		if kept := cap(pass.streams[0].scanner.buf); kept > size*3/4 {
			t.Errorf("after %q, %d bytes are kept", c.start, kept)
		}
		pass.End()
		if out.String() != c.want {
			t.Errorf("after %q, got %d bytes, want %d", c.start, out.Len(), len(c.want))
		}
	}
}

var randomBytes = flag.Int64("random", 16<<20, "how many bytes TestRandomOutputPassesUnchanged passes")

func TestRandomOutputPassesUnchanged(t *testing.T) {
	want, got := sha256.New(), sha256.New()
	pass := compile(t, nil, manySecrets()[:10]...).Begin(PassOptions{Screen: true, Threshold: balanced})
	w, source := io.MultiWriter(want, pass.Writer(got)), rand.NewChaCha8([32]byte{})
	if _, err := io.CopyN(w, source, *randomBytes); err != nil {
		t.Fatal(err)
	}
	var text []byte
	for random := rand.New(source); len(text) < 1<<22; {
		text = utf8.AppendRune(text, random.Int32N([]int32{0x80, 0x800, 0xd000, 0x20000}[random.IntN(4)]))
	}
	_, _ = w.Write(text)
	if report := pass.End(); !bytes.Equal(got.Sum(nil), want.Sum(nil)) || len(report.Notices()) > 0 {
		t.Errorf("the output changed, or was flagged: %+v", report)
	}
}

func TestWriterErrorIsReported(t *testing.T) {
	r, w := io.Pipe()
	_ = r.Close()
	pass := compile(t, nil).Begin(PassOptions{})
	_, err := io.WriteString(pass.Writer(w), "text\n")
	if report := pass.End(); !errors.Is(err, io.ErrClosedPipe) || !errors.Is(report.Err, io.ErrClosedPipe) {
		t.Errorf("Write: %v; End: %v", err, report.Err)
	}
}

func TestTheDelayConfirmsNoGuess(t *testing.T) {
	for _, secret := range []string{testSecret, "Token 9f8e7d6c5b4a", "jo:correct horse battery", "p@ss.w0rd!9f8e7d"} {
		f := compile(t, nil, secret)
		holds := func(guess string) bool {
			var out bytes.Buffer
			_, _ = io.WriteString(f.Begin(PassOptions{}).Writer(&out), guess)
			return out.Len() == 0
		}
		for known := 2; known < len(secret)-1; known++ {
			for _, next := range []string{secret[known : known+1], "Z", "7", "_"} {
				if !holds(secret[:known] + next) {
					t.Errorf("%q: the guess %q is told from the right one", secret, secret[:known]+next)
				}
			}
		}
	}
}

func TestASecretWrappedOverDataLines(t *testing.T) {
	f := compile(t, nil, testSecret)
	for _, joint := range []string{"\ndata: ", "\r\ndata:", "\ndata:\ndata: "} {
		for cut := 1; cut < len(testSecret); cut++ {
			text := "data: a " + testSecret[:cut] + joint + testSecret[cut:] + " b\ndata: s3\n\n"
			lines := strings.ReplaceAll(strings.ReplaceAll(joint, " ", ""), "data:", "data: ")
			for _, size := range []int{1, 5, unbounded} {
				if got, _ := run(f, PassOptions{Live: true}, text, size); got != "data: a "+gone+lines+" b\ndata: s3\n\n" {
					t.Fatalf("%q in writes of %d became %q", text, size, got)
				}
			}
		}
	}
	var out bytes.Buffer
	const event = "data: s3\n\n"
	_, _ = io.WriteString(f.Begin(PassOptions{Live: true}).Writer(&out), event)
	if out.String() != event {
		t.Errorf("of a whole event, %q was shown", &out)
	}
}
