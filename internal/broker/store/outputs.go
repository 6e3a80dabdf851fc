package store

import (
	"context"
	"time"
)

// The outputs of failed actions are kept for KeepOutput, and of those, the newest up to these counts.
const (
	KeepOutput      = 72 * time.Hour
	MaxAgentOutputs = 1000
	MaxOutputs      = 20_000
)

// SaveOutput keeps the end of a failed action's output. The caller masks it and bounds its size.
func (s *Store) SaveOutput(ctx context.Context, action, agent string, data []byte) error {
	return s.write(ctx, areaBodies, func(tx *transaction) error {
		return tx.exec("INSERT INTO outputs VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
			action, agent, s.now().Add(KeepOutput), data)
	})
}

// Output returns what SaveOutput was given, or ErrNotFound.
func (s *Store) Output(ctx context.Context, action string) (data []byte, err error) {
	err = s.get(ctx, "SELECT data FROM outputs WHERE action = $1 AND expires > $2", []any{action, s.now()}, &data)
	return data, err
}

// expireOutputs removes what is too old or too many. Past the total, the agents that have most lose theirs first.
func (s *Store) expireOutputs(ctx context.Context, now time.Time) error {
	return s.write(ctx, areaBodies, func(tx *transaction) error {
		return tx.exec(`DELETE FROM outputs WHERE action IN (SELECT action FROM (
			SELECT action, expires, own, ROW_NUMBER() OVER (ORDER BY own, expires DESC) AS overall FROM (
				SELECT action, expires, ROW_NUMBER() OVER (PARTITION BY agent ORDER BY expires DESC) AS own FROM outputs
			) AS ranked) AS placed WHERE expires <= $1 OR own > $2 OR overall > $3)`, now, MaxAgentOutputs, MaxOutputs)
	})
}
