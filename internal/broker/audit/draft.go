package audit

import (
	"bytes"
	"fmt"
	"strconv"
	"sync"
	"time"

	"wardgate/internal/api"
)

// encodeRest returns a record's JSON from its phase on: all that does not depend on its place in the log.
func encodeRest(r *Record) ([]byte, error) {
	text, err := encode(r)
	if err != nil {
		return nil, err
	}
	const maxHead = 256 // the members before the phase
	rest := text[bytes.Index(text, []byte(`,"phase":`)):]
	if maxHead+len(rest)+sealLen > MaxRecord {
		return nil, fmt.Errorf("the audit record is larger than %d MiB", MaxRecord>>20)
	}
	return rest, nil
}

// draft is a record for one place in the log. The next record depends on its hash and not on its
// signature, so drafts are made in turn and signed side by side.
type draft struct {
	after   tip
	time    time.Time
	body    []byte
	receipt api.Receipt // its Sig is set by sign

	signing sync.Once
	line    string
}

func (l *Log) newDraft(after tip, rest []byte) *draft {
	d := &draft{after: after, time: l.now().UTC().Truncate(time.Microsecond)}
	body := make([]byte, 0, len(rest)+192)
	body = strconv.AppendInt(append(body, `{"v":`...), Version, 10)
	body = strconv.AppendInt(append(body, `,"seq":`...), after.seq+1, 10)
	body = append(append(body, `,"chain":"`...), l.key.chain...)
	body = strconv.AppendQuote(append(body, `","prev":`...), after.hash)
	body = d.time.AppendFormat(append(body, `,"time":"`...), time.RFC3339Nano)
	d.body = append(append(body, '"'), rest...)
	d.receipt = api.Receipt{Seq: after.seq + 1, Chain: l.key.chain, Hash: digest(d.body)}
	return d
}

func (d *draft) tip() tip { return tip{d.receipt.Seq, d.receipt.Hash} }

// sign returns once the draft has its line, whichever goroutine makes it.
func (d *draft) sign(key *Signer) {
	d.signing.Do(func() { d.line, d.receipt.Sig = key.sign(d.body, d.receipt) })
}
