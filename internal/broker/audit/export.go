package audit

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"
	"time"

	"wardgate/internal/api"
)

// trailer is the last line of an export. It is sealed like a record, as number 0, so that no line
// can be dropped from either end, nor from an export that has gaps because it was filtered.
type trailer struct {
	Export  int       `json:"export"` // the format version
	Chain   string    `json:"chain"`
	Time    time.Time `json:"time"`
	Records int64     `json:"records"`
	Digest  string    `json:"digest"` // SHA-256 of the lines before, each with its newline
	Partial bool      `json:"partial,omitempty"`
}

const trailerOpens = `{"export":`

// Export writes the records that pass the filter as JSON Lines, oldest first and exactly as they
// are stored, and then a line that key signs.
func (r *Reader) Export(ctx context.Context, w io.Writer, f Filter, key *Signer, now time.Time) error {
	out, sum := bufio.NewWriter(w), sha256.New()
	both := io.MultiWriter(out, sum)
	end := trailer{Export: Version, Chain: key.chain, Time: now.UTC(), Partial: !reflect.ValueOf(f).IsZero()}
	for row, err := range r.store.AuditRows(ctx, math.MinInt64, math.MaxInt64) {
		if err != nil {
			return err
		}
		if end.Partial {
			record, err := decodeRow(row)
			if err != nil {
				return err
			} else if !f.Match(record) {
				continue
			}
		}
		if _, err := io.WriteString(both, row.Line+"\n"); err != nil {
			return err
		}
		end.Records++
	}
	end.Digest = hex.EncodeToString(sum.Sum(nil))
	line, _, err := key.seal(0, end)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, line)
	return out.Flush()
}

// VerifyExport is [Reader.Verify] for what Export wrote. Line endings, blank lines and a byte
// order mark do not matter.
func VerifyExport(export io.Reader, keys Keys, receipts ...api.Receipt) (Report, error) {
	v, err := newVerifier(keys, receipts)
	if err != nil {
		return Report{}, err
	}
	lines, sum := bufio.NewScanner(export), sha256.New()
	lines.Buffer(nil, MaxRecord+len("\uFEFF\r\n"))
	closed := false
	for n := 1; lines.Scan(); n++ {
		line := strings.TrimSpace(strings.TrimPrefix(lines.Text(), "\uFEFF"))
		switch {
		case line == "":
		case closed:
			err = errors.New("it comes after the export's closing line")
		case strings.HasPrefix(line, trailerOpens):
			closed, err = true, v.close(line, hex.EncodeToString(sum.Sum(nil)))
		default:
			fmt.Fprintln(sum, line)
			_, err = v.next(line)
		}
		if err != nil {
			return Report{}, &BrokenError{Line: n, Err: err}
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return Report{}, &BrokenError{Err: fmt.Errorf("a line is longer than any record, which is %d MiB", MaxRecord>>20)}
	} else if err != nil {
		return Report{}, err
	}
	if !closed {
		return Report{}, &BrokenError{Err: errors.New("the export has no closing line: it is empty or cut off")}
	}
	return v.finish()
}

func (v *verifier) close(line, digest string) error {
	var end trailer
	if err := json.Unmarshal([]byte(line), &end); err != nil {
		return fmt.Errorf("the closing line is damaged: %w", err)
	}
	if end.Export != Version {
		return fmt.Errorf("the export has format version %d, and this program reads version %d", end.Export, Version)
	}
	if _, err := v.keys.unseal(line, 0, end.Chain); err != nil {
		return err
	}
	if end.Records != v.report.Records {
		return fmt.Errorf("%d records were exported and %d are here: some are missing or were added", end.Records,
			v.report.Records)
	}
	if end.Digest != digest {
		return errors.New("the records are not the ones that were exported")
	}
	v.report.Partial = end.Partial
	return nil
}
