// Package watched keeps what a file holds in memory, and reads it again when it changes.
//
// A new version that cannot be read or parsed leaves the old one in force.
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

// pollInterval is also how long a new version must stay unchanged, so that one is not read while it is being written.
const pollInterval = 250 * time.Millisecond

// File is safe for concurrent use.
type File[T any] struct {
	path     string
	maxBytes int64
	parse    func(content []byte) (*T, error)

	current atomic.Pointer[T]
	tried   os.FileInfo
}

// Open reads a file for the first time.
func Open[T any](path string, maxBytes int64, parse func(content []byte) (*T, error)) (*File[T], error) {
	f := &File[T]{path: path, maxBytes: maxBytes, parse: parse}
	return f, f.read()
}

// Current returns the last version that could be read.
func (f *File[T]) Current() *T {
	return f.current.Load()
}

func (f *File[T]) read() error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	if f.tried, err = file.Stat(); err != nil {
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

// Watch follows the file until the context ends. Only one may run.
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
			continue // it is being replaced
		}
		settled := same(now, seen)
		if seen = now; !settled || same(now, f.tried) {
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

func same(a, b os.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}
