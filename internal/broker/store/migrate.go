package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
)

// A store's format is the number of these files that it has been through, in order of name.
//
//go:embed migrations/*.sql
var migrations embed.FS

func migrationFiles() []string {
	files, _ := fs.Glob(migrations, "migrations/*.sql") // fails only on a bad pattern
	return files
}

// FormatError means that the store was written by another version of the program.
type FormatError struct{ Found, Known int }

func (e *FormatError) Error() string {
	advice := "start the broker to upgrade the store"
	if e.Found > e.Known {
		advice = "it was written by a newer wardgate, so upgrade this one"
	}
	return fmt.Sprintf("the store has format %d and this program uses format %d: %s", e.Found, e.Known, advice)
}

func (q session) format() (n int, err error) {
	err = q.get("SELECT COALESCE(MAX(n), 0) FROM migrations", nil, &n)
	return n, err
}

func (s *Store) checkFormat(ctx context.Context) error {
	return s.read(ctx, func(q session) error {
		found, err := q.format()
		if known := len(migrationFiles()); err == nil && found != known {
			return &FormatError{found, known}
		}
		return err
	})
}

func (s *Store) migrate(ctx context.Context) error {
	return s.write(ctx, areaState, func(tx *transaction) error {
		if err := tx.exec("CREATE TABLE IF NOT EXISTS migrations (n INTEGER PRIMARY KEY)"); err != nil {
			return err
		}
		found, err := tx.format()
		if err != nil {
			return err
		}
		files := migrationFiles()
		if found > len(files) {
			return &FormatError{found, len(files)}
		}
		for n := found; n < len(files); n++ {
			text, err := migrations.ReadFile(files[n])
			if err != nil {
				return err
			}
			if err := tx.exec(s.engine.columnTypes(string(text))); err != nil {
				return fmt.Errorf("%s: %w", files[n], err)
			}
			if err := tx.exec("INSERT INTO migrations VALUES ($1)", n+1); err != nil {
				return err
			}
		}
		return nil
	})
}
