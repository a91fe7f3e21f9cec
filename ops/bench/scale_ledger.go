//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"sync"
)

// keyBytes is the length of a generated key.
const keyBytes = 7

// witness is an acknowledged link, with the URL that was sent for it.
type witness struct{ key, url string }

// ledger remembers acknowledged links. Only adding is safe for concurrent use.
type ledger struct {
	mu sync.Mutex
	// keys has them all, end to end, so that wrk can draw one without building a table.
	keys []byte
	// witnesses has a few from each bulk call, oldest first.
	witnesses []witness
}

func (l *ledger) add(keys []byte, witnesses ...witness) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.keys, l.witnesses = append(l.keys, keys...), append(l.witnesses, witnesses...)
}

func (l *ledger) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.keys) / keyBytes
}

func (w witness) check(ctx context.Context, server string) error {
	got, err := get(ctx, server+"/"+w.key)
	if err == nil && (got.status != http.StatusFound || got.header.Get("Location") != w.url) {
		return fmt.Errorf("/%s got %d %q, not a 302 to %s", w.key, got.status, got.header.Get("Location"), w.url)
	}
	return err
}
