package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"wardgate/internal/api"
)

const chunkSize = 256 << 10

// Errors about bodies.
var (
	ErrBodyTooLarge = fmt.Errorf("a request that needs approval can carry at most %d MiB", api.MaxBody>>20)
	ErrBodyGone     = errors.New("the request's body is no longer kept")
)

// saveBody commits each chunk by itself, so that a slow sender holds up no other writer.
func (s *Store) saveBody(ctx context.Context, name string, body io.Reader) (size int64, err error) {
	defer func() {
		if err != nil { // Expire removes what this cannot
			_ = s.write(ctx, areaBodies, func(tx *transaction) error { return tx.dropBody(name) })
		}
	}()
	var chunk bytes.Buffer
	for {
		chunk.Reset()
		n, err := chunk.ReadFrom(io.LimitReader(body, chunkSize))
		if n == 0 || err != nil {
			return size, err
		}
		if size+n > api.MaxBody {
			return 0, ErrBodyTooLarge
		}
		err = s.write(ctx, areaBodies, func(tx *transaction) error {
			return tx.exec("INSERT INTO chunks VALUES ($1, $2, $3, $4)", name, size, s.now(), chunk.Bytes())
		})
		if err != nil {
			return 0, err
		}
		size += n
	}
}

func (t *transaction) dropBody(name string) error {
	return t.exec("DELETE FROM chunks WHERE body = $1", name)
}

// Body streams the body of an approval that this store returned. It yields all BodySize bytes or
// an error, which is ErrBodyGone if the approval is over.
func (s *Store) Body(ctx context.Context, a *Approval) io.Reader {
	return &bodyReader{size: a.BodySize, fetch: func(start int64) (chunk []byte, err error) {
		err = s.get(ctx, "SELECT data FROM chunks WHERE body = $1 AND start = $2", []any{a.body, start}, &chunk)
		if errors.Is(err, ErrNotFound) {
			err = ErrBodyGone
		}
		return chunk, err
	}}
}

type bodyReader struct {
	fetch      func(start int64) ([]byte, error)
	chunk      []byte
	read, size int64
}

func (r *bodyReader) Read(p []byte) (n int, err error) {
	if r.read == r.size {
		return 0, io.EOF
	}
	if len(r.chunk) == 0 {
		if r.chunk, err = r.fetch(r.read); err != nil {
			return 0, err
		}
	}
	n = copy(p, r.chunk)
	r.chunk, r.read = r.chunk[n:], r.read+int64(n)
	return n, nil
}
