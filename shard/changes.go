package shard

import (
	"context"
	"fmt"
	"sync"
	"time"

	"shortring/internal/bell"
	"shortring/internal/wire"
)

// maxPendingChanges bounds what waits for one watcher. Past it the stream ends,
// and the router starts a new one and treats all that it has cached from this shard as stale.
const maxPendingChanges = 1 << 16

// changeFeed hands each applied change to whoever is watching. It keeps no
// history, and never makes the log wait.
type changeFeed struct {
	mu       sync.Mutex
	watchers map[*watcher]struct{}
}

type watcher struct {
	pending []wire.Change
	behind  bool
	wake    bell.Bell
}

func (f *changeFeed) publish(changes []wire.Change) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for w := range f.watchers {
		w.behind = w.behind || len(w.pending)+len(changes) > maxPendingChanges
		if !w.behind {
			w.pending = append(w.pending, changes...)
		}
		w.wake.Ring()
	}
}

// beat makes every change stream send the replica's state now, without waiting for its next heartbeat.
func (f *changeFeed) beat() {
	f.publish(nil)
}

func (f *changeFeed) add() (w *watcher, remove func()) {
	w = &watcher{wake: bell.New()}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.watchers == nil {
		f.watchers = map[*watcher]struct{}{}
	}
	f.watchers[w] = struct{}{}
	return w, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.watchers, w)
	}
}

func (f *changeFeed) take(w *watcher) (changes []wire.Change, behind bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	changes = w.pending
	w.pending = nil
	return changes, w.behind
}

// Watch implements wire.Shard.
func (s *replica) Watch(ctx context.Context, send func(wire.News) error) error {
	w, remove := s.changes.add()
	defer remove()
	beat := time.NewTicker(wire.BeatInterval)
	defer beat.Stop()
	for {
		changes, behind := s.changes.take(w)
		if behind {
			return fmt.Errorf("%w: the watcher fell behind", wire.ErrUnavailable)
		}
		if err := send(wire.News{ReplicaState: s.replicaState(), Changes: changes}); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-w.wake:
		case <-beat.C:
		}
	}
}
