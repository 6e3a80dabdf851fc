package store

import "context"

// AuditSummary is what a search needs to know of one block of audit rows. Package audit defines its format.
type AuditSummary struct {
	Earliest, Latest int64 // in microseconds
	Entries, Texts   string
}

// AuditSummary returns the summary of a block, or ErrNotFound. Entries and Texts are read only if the
// block has records between since and until, and Texts only if it is asked for.
func (s *Store) AuditSummary(ctx context.Context, block, since, until int64, texts bool) (AuditSummary, error) {
	const query = `SELECT earliest, latest,
		CASE WHEN latest >= $2 AND earliest <= $3 THEN entries ELSE '' END,
		CASE WHEN latest >= $2 AND earliest <= $3 AND $4 THEN texts ELSE '' END
		FROM audit_summaries WHERE block = $1`
	var sum AuditSummary
	err := s.get(ctx, query, []any{block, since, until, texts}, &sum.Earliest, &sum.Latest, &sum.Entries, &sum.Texts)
	return sum, err
}

// SaveAuditSummary saves the summary of a block, unless it has one.
func (s *Store) SaveAuditSummary(ctx context.Context, block int64, sum AuditSummary) error {
	return s.write(ctx, areaAuditIndex, func(tx *transaction) error {
		return tx.exec("INSERT INTO audit_summaries VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
			block, sum.Earliest, sum.Latest, []byte(sum.Entries), []byte(sum.Texts))
	})
}
