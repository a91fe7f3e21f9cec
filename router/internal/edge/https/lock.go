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
	// A holder writes its lock again at each beat. One that has missed several is taken for dead.
	lockBeat, lockPatience = 5 * time.Second, 30 * time.Second

	lockPollInterval = time.Second
)

func lockName(name string) string {
	return "locks/" + name
}

// Lock waits until the lock is free or abandoned. It judges that by its own clock alone.
func (s *storage) Lock(ctx context.Context, name string) error {
	mark := []byte(rand.Text())
	var seenRevision uint64
	for seenAt := time.Now(); ; {
		lock, err := s.read(ctx, lockName(name))
		if lock.revision != seenRevision {
			seenRevision, seenAt = lock.revision, time.Now()
		}
		if err == nil && (lock.Value == nil || bytes.Equal(lock.Value, mark) || time.Since(seenAt) > lockPatience) {
			if err = s.replace(ctx, lock, mark); err == nil {
				s.hold(name, mark)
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

// hold beats until Unlock.
func (s *storage) hold(name string, mark []byte) {
	released, done := make(chan struct{}), make(chan error)
	go func() {
		for {
			select {
			case <-time.After(lockBeat):
				_ = s.replaceIfOurs(name, mark, mark) // at worst, two routers order the same certificate
			case <-released:
				done <- s.replaceIfOurs(name, mark, nil)
				return
			}
		}
	}()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.releases[name] = func() error { close(released); return <-done }
}

func (s *storage) replaceIfOurs(name string, mark, value []byte) error {
	lock, err := s.read(context.Background(), lockName(name))
	if err != nil || !bytes.Equal(lock.Value, mark) {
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
