package https

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"shortring/internal/wire"
)

const (
	// The router that holds a lock rewrites it every lockHeartbeat. A lock that has not changed for lockTimeout counts
	// as abandoned, and another router may take it.
	lockHeartbeat = 5 * time.Second
	lockTimeout   = 30 * time.Second

	lockPollInterval = time.Second
)

func lockName(name string) string {
	return "locks/" + name
}

// Lock waits until the named lock is free or abandoned, and takes it. It measures how long a lock has been unchanged by
// this router's clock alone, so the routers' clocks need not agree.
func (s *storage) Lock(ctx context.Context, name string) error {
	ownerID := []byte(rand.Text())
	var seenRevision uint64
	for seenAt := time.Now(); ; {
		lock, err := s.read(ctx, lockName(name))
		if lock.revision != seenRevision {
			seenRevision = lock.revision
			seenAt = time.Now()
		}
		if err == nil && (lock.Value == nil || bytes.Equal(lock.Value, ownerID) || time.Since(seenAt) > lockTimeout) {
			err = s.replace(ctx, lock, ownerID)
			if err == nil {
				s.hold(name, ownerID)
				return nil
			}
		}
		if err != nil && !errors.Is(err, wire.ErrConflict) {
			return fmt.Errorf("lock %s: %w", name, err)
		}
		select {
		case <-time.After(lockPollInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// hold starts a goroutine that rewrites the lock at every heartbeat, and frees it when Unlock is called.
func (s *storage) hold(name string, ownerID []byte) {
	released := make(chan struct{})
	done := make(chan error)
	go func() {
		for {
			select {
			case <-time.After(lockHeartbeat):
				// If heartbeats fail, the worst outcome is that two routers order the same certificate.
				_ = s.replaceIfOurs(name, ownerID, ownerID)
			case <-released:
				done <- s.replaceIfOurs(name, ownerID, nil)
				return
			}
		}
	}()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.releases[name] = func() error {
		close(released)
		return <-done
	}
}

// replaceIfOurs writes value to the lock, but only if the lock still holds this router's ownerID.
func (s *storage) replaceIfOurs(name string, ownerID, value []byte) error {
	lock, err := s.read(context.Background(), lockName(name))
	if err != nil || !bytes.Equal(lock.Value, ownerID) {
		return err
	}
	return s.replace(context.Background(), lock, value)
}

func (s *storage) Unlock(_ context.Context, name string) error {
	s.mu.Lock()
	release := s.releases[name]
	delete(s.releases, name)
	s.mu.Unlock()
	if release == nil {
		return fmt.Errorf("unlock %s: this router does not hold it", name)
	}
	return release()
}
