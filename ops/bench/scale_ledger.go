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

// knownLink is a link whose creation was acknowledged, with the URL that was sent for it. It is used to check
// redirects.
type knownLink struct{ key, url string }

// ledger records the links whose creation was acknowledged. Its methods are safe for concurrent use, but reading its
// fields is not.
type ledger struct {
	mu sync.Mutex
	// keys holds every key, concatenated, so that wrk can pick one at random without building a table.
	keys []byte
	// knownLinks holds a few links from each bulk call, oldest first.
	knownLinks []knownLink
}

func (l *ledger) add(keys []byte, knownLinks ...knownLink) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.keys = append(l.keys, keys...)
	l.knownLinks = append(l.knownLinks, knownLinks...)
}

func (l *ledger) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.keys) / keyBytes
}

// check fails unless the server redirects the link's key to its URL.
func (k knownLink) check(ctx context.Context, server string) error {
	got, err := get(ctx, server+"/"+k.key)
	if err == nil && (got.status != http.StatusFound || got.header.Get("Location") != k.url) {
		return fmt.Errorf("/%s got %d %q, not a 302 to %s", k.key, got.status, got.header.Get("Location"), k.url)
	}
	return err
}
