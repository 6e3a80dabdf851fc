package gate

import (
	"encoding/hex"
	"hash"
	"io"
	"sync"

	"wardgate/internal/broker/audit"
)

// meter measures input on its way to a conclave.
type meter struct {
	io.Reader

	mu     sync.Mutex // a Read can outlast the action
	size   int64
	digest hash.Hash // nil if none is wanted
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.size += int64(n)
	if m.digest != nil {
		m.digest.Write(p[:n])
	}
	return n, err
}

// report puts what has been read so far into a record.
func (m *meter) report(r *audit.Record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r.InputBytes = m.size
	if m.digest != nil {
		r.InputDigest = hex.EncodeToString(m.digest.Sum(nil))
	}
}
