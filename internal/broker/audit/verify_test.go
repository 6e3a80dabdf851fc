package audit

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"wardgate/internal/broker/store"
	"wardgate/internal/broker/store/storetest"
)

func TestVerifyFindsTamperingInTheStore(t *testing.T) {
	for _, c := range []struct{ name, statement, cause string }{
		{"edit", "UPDATE audit SET line = replace(line, 'cat small', 'cat other') WHERE seq = 2", "record 2: it does not match its hash"},
		{"edit the last", "UPDATE audit SET line = replace(line, 'allow', 'deny') WHERE seq = 4", "record 4: it does not match its hash"},
		{"remove the first", "DELETE FROM audit WHERE seq = 1", "record 1: it is missing"},
		{"remove one", "DELETE FROM audit WHERE seq = 3", "record 3: it is missing"},
		{"remove a whole chain", "DELETE FROM audit WHERE action = 'other'", "record 2: it is missing"},
		{"swap", "UPDATE audit SET line = (SELECT line FROM audit b WHERE b.seq = 7 - audit.seq) WHERE seq > 2", "record 3: its columns"},
		{"renumber", "UPDATE audit SET seq = -1 WHERE seq = 4", "record -1: its columns"},
		{"action column", "UPDATE audit SET action = 'x' WHERE seq = 1", "record 1: its columns"},
		{"started column", "UPDATE audit SET started = NULL WHERE seq = 1", "record 1: its columns"},
		{"chain column", "UPDATE audit SET chain = 'x' WHERE seq = 1", "record 1: its columns"},
		{"newer format", `UPDATE audit SET line = replace(line, '"v":1', '"v":2') WHERE seq = 4`, "format version 2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			storetest.Each(t, func(t *testing.T, o store.Options) {
				b := newBroker(t, o)
				other := b.peer()
				check(t, Trust(o.Dir, other.keys()))
				b.write(command(Start, "a"))
				other.write(command(Start, "other"))
				b.write(command(Refused, "b"))
				b.write(command(End, "a"))
				b.verifies(4)
				b.tamper(c.statement)
				_, err := b.Verify(t.Context(), b.keys())
				wantBroken(t, err, c.cause)
			})
		})
	}
}

func TestVerifyFindsAnIndexThatHidesRecords(t *testing.T) {
	storetest.Each(t, func(t *testing.T, o store.Options) {
		b := newBroker(t, o)
		b.fill(traffic(1, 2*blockSize))
		b.verifies(2 * blockSize)
		for _, column := range []string{"earliest", "latest", "entries", "texts"} {
			b.tamper(fmt.Sprintf(`UPDATE audit_summaries SET %s = (SELECT %[1]s FROM audit_summaries WHERE block = 1)
				WHERE block = 0`, column))
			_, err := b.Verify(t.Context(), b.keys())
			wantBroken(t, err, "search index of records 1 to 1024")
			b.tamper("DELETE FROM audit_summaries")
			b.fill(nil)
		}
	})
}

func TestASummaryOfABlockThatIsNotWholeHidesNothing(t *testing.T) {
	b := newBroker(t, storetest.SQLite(t))
	b.write(command(Start, "a"))
	check(t, b.store.SaveAuditSummary(t.Context(), 0, store.AuditSummary{}))
	if found, err := b.List(t.Context(), Filter{}); err != nil || len(found) != 1 {
		t.Errorf("listed %d records, %v", len(found), err)
	}
}

func TestVerifyTrustsNoKeyForBeingInTheLog(t *testing.T) {
	b := newBroker(t, storetest.SQLite(t))
	b.write(command(Start, "a"))
	stranger := b.peer()
	stranger.write(command(End, "a"))
	if _, err := b.Verify(t.Context(), b.keys()); !errors.Is(err, ErrUntrusted) {
		t.Fatal(err)
	}
	b.tamper("DELETE FROM audit WHERE seq = 2")
	stranger.committing.Lock()
	stranger.key.chain, stranger.tip = b.key.chain, b.tip
	stranger.committing.Unlock()
	stranger.write(command(End, "a"))
	_, err := b.Verify(t.Context(), b.keys())
	wantBroken(t, err, "record 2: its signature is wrong")
}

func TestAReceiptShowsACutOffTail(t *testing.T) {
	storetest.Each(t, func(t *testing.T, o store.Options) {
		b := newBroker(t, o)
		b.write(command(Start, "a"))
		receipt := b.write(command(End, "a"))
		b.tamper("DELETE FROM audit WHERE seq = 2")
		b.verifies(1)
		_, err := b.Verify(t.Context(), b.keys(), receipt)
		wantBroken(t, err, "tail is cut off")
		_, err = VerifyExport(strings.NewReader(b.export(Filter{})), b.keys(), receipt)
		wantBroken(t, err, "tail is cut off")

		newBroker(t, b.visitor()).write(command(Start, "b"))
		_, err = b.Verify(t.Context(), b.keys(), receipt)
		wantBroken(t, err, "cut and written again")
		b.write(command(Start, "c")) // from the broker that wrote the record that is gone
		_, err = b.Verify(t.Context(), b.keys())
		wantBroken(t, err, "record 3: it does not follow")

		receipt.Seq = 1
		if _, err := b.Verify(t.Context(), b.keys(), receipt); err == nil || !strings.Contains(err.Error(), "receipt for record 1: its signature") {
			t.Errorf("a forged receipt: %v", err)
		}
	})
}

func TestEveryChangeToAnExportFails(t *testing.T) {
	b := newBroker(t, storetest.SQLite(t))
	for _, id := range []string{"a", "b"} {
		b.write(command(Start, id))
		b.write(command(End, id))
	}
	keys := b.keys()
	for _, f := range []Filter{{}, {Phases: []Phase{End}}} {
		export := b.export(f)
		if report, err := VerifyExport(strings.NewReader(export), keys); err != nil || report.Partial != (f.Phases != nil) {
			t.Fatalf("untouched: %+v, %v", report, err)
		}
		fails := func(text string) {
			t.Helper()
			_, err := VerifyExport(strings.NewReader(text), keys)
			wantBroken(t, err, "")
		}
		lines := slices.Collect(strings.Lines(export))
		for i := range lines {
			fails(strings.Join(lines[:i], ""))
			fails(strings.Join(slices.Delete(slices.Clone(lines), i, i+1), ""))
			fails(strings.Join(slices.Insert(slices.Clone(lines), i, lines[i]), ""))
			for j := range i {
				swapped := slices.Clone(lines)
				swapped[i], swapped[j] = swapped[j], swapped[i]
				fails(strings.Join(swapped, ""))
			}
		}
		for i := range export {
			edited := []byte(export)
			edited[i] ^= 1
			if i != len(export)-1 { // that would make the last newline a vertical tab, which is blank too
				fails(string(edited))
			}
		}
	}
}

func TestAnExportVerifiesAsEditorsSaveIt(t *testing.T) {
	b := newBroker(t, storetest.SQLite(t))
	b.write(command(Start, "a"))
	export := b.export(Filter{})
	for _, text := range []string{
		"\uFEFF" + export, strings.ReplaceAll(export, "\n", "\r\n"), strings.ReplaceAll(export, "\n", " \n\n"), strings.TrimSpace(export),
	} {
		if report, err := VerifyExport(strings.NewReader(text), b.keys()); err != nil || report.Records != 1 {
			t.Errorf("%q: %+v, %v", text, report, err)
		}
	}
	keys, err := ParseKeys("\uFEFF# ours\r\n\r\n" + strings.ReplaceAll(b.keys().String(), "\n", "\r\n"))
	if err != nil || keys.String() != b.keys().String() {
		t.Errorf("keys: %v, %v", keys, err)
	}
}

// The line is checked here as docs/audit.md tells others to, without this package's code.
func TestTheDocumentedMethodVerifiesALine(t *testing.T) {
	b := newBroker(t, storetest.SQLite(t))
	b.write(command(Start, "a"))
	line, _, _ := strings.Cut(b.export(Filter{}), "\n")
	body, sig := line[:len(line)-172]+"}", line[len(line)-90:len(line)-2]
	signature, err := base64.StdEncoding.DecodeString(sig)
	check(t, err)
	if !ed25519.Verify(b.keys()[b.key.chain], []byte("wardgate-audit-1 1 "+digest([]byte(body))), signature) {
		t.Fatal("the signature does not verify")
	}
}

func FuzzVerifyExport(f *testing.F) {
	b := newBroker(f, storetest.SQLite(f))
	b.write(command(Start, "a"))
	export, keys := b.export(Filter{}), b.keys()
	f.Add(export)
	f.Add(`{"export":1}`)
	f.Fuzz(func(t *testing.T, text string) {
		record, _, _ := strings.Cut(export, "\n")
		if _, err := VerifyExport(strings.NewReader(text), keys); err == nil && !strings.Contains(text, record) {
			t.Fatalf("%q verified", text)
		}
	})
}
