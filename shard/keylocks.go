package shard

import (
	"context"
	"sync"
)

// keyLocks lets one writer at a time decide on a key. A writer takes all of its
// keys at once or none, so writers cannot deadlock.
type keyLocks struct {
	mu sync.Mutex
	// held maps a key to a channel that is closed when it is released.
	held map[string]chan struct{}
}

func (l *keyLocks) lock(ctx context.Context, keys []string) (unlock func(), err error) {
	released := make(chan struct{})
	for {
		blocker := l.tryLock(keys, released)
		if blocker == nil {
			break
		}
		select {
		case <-blocker:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, key := range keys {
			delete(l.held, key)
		}
		close(released)
	}, nil
}

// tryLock takes all the keys, or returns the channel of one that is held.
func (l *keyLocks) tryLock(keys []string, released chan struct{}) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, key := range keys {
		if blocker, held := l.held[key]; held {
			return blocker
		}
	}
	if l.held == nil {
		l.held = map[string]chan struct{}{}
	}
	for _, key := range keys {
		l.held[key] = released
	}
	return nil
}
