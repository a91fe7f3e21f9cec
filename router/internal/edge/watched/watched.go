// Package watched keeps the parsed content of a file in memory, and reloads it when the file changes.
//
// If a new version of the file cannot be read or parsed, the previous content stays in use.
package watched

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync/atomic"
	"time"
)

// pollInterval is how often the file is checked for changes. A new version is loaded only after it has stayed unchanged
// for one interval, so that a file is not read while it is being written.
const pollInterval = 250 * time.Millisecond

// File holds the parsed content of a watched file. It is safe for concurrent use.
type File[T any] struct {
	path     string
	maxBytes int64
	parse    func(content []byte) (*T, error)

	current atomic.Pointer[T]
	// tried describes the last version that was read, whether or not the read succeeded.
	tried os.FileInfo
}

// Open reads and parses a file for the first time. It fails if the file is larger than maxBytes.
func Open[T any](path string, maxBytes int64, parse func(content []byte) (*T, error)) (*File[T], error) {
	f := &File[T]{path: path, maxBytes: maxBytes, parse: parse}
	return f, f.read()
}

// Current returns the content of the last version that was read and parsed successfully.
func (f *File[T]) Current() *T {
	return f.current.Load()
}

func (f *File[T]) read() error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // The file is only read.
	f.tried, err = file.Stat()
	if err != nil {
		return err
	}
	if f.tried.Size() > f.maxBytes {
		return fmt.Errorf("%s is over the limit of %d MiB", f.path, f.maxBytes>>20)
	}
	content := make([]byte, f.tried.Size())
	if _, err := io.ReadFull(file, content); err != nil {
		return err
	}
	parsed, err := f.parse(content)
	if err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	f.current.Store(parsed)
	return nil
}

// Watch reloads the file whenever it changes, until the context ends. Only one call of Watch may run at a time.
func (f *File[T]) Watch(ctx context.Context, logger *slog.Logger) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for seen := f.tried; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		now, err := os.Stat(f.path)
		if err != nil {
			continue // The file may be missing briefly while it is replaced.
		}
		stable := sameVersion(now, seen)
		seen = now
		if !stable || sameVersion(now, f.tried) {
			continue
		}
		f.tried = now
		if err := f.read(); err != nil {
			logger.Warn("a file has changed but cannot be read, so its old content stays in force", "cause", err)
		} else {
			logger.Info("a file has changed, and was read again", "file", f.path)
		}
	}
}

func sameVersion(a, b os.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}
