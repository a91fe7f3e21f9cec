package accounts

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/bell"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/shards"
)

const (
	// usePrecision is how far the stored time of a token's last use may lag. A later use is written no sooner.
	usePrecision = time.Hour

	// DefaultUseDelay is how long a router collects the uses of tokens before it writes them together.
	DefaultUseDelay = time.Minute

	// usesPerChange keeps each write small, since other changes to the accounts wait behind it.
	usesPerChange = 500

	// useWriteTimeout bounds one write, and lastUsesTimeout bounds all the writes of a router that is stopping.
	useWriteTimeout = 10 * time.Second
	lastUsesTimeout = time.Second
)

// UseLog remembers when each token was last used at this router, and stores that time on the root about once an hour.
// A call never waits for it, and it does nothing while no token is used. It is safe for concurrent use.
type UseLog struct {
	shards *shards.Set
	clock  link.Clock
	// uses holds a *use for each token's id. Only tokens that work are added, and each write drops those that are gone.
	uses sync.Map
	// due wakes the writer.
	due     bell.Bell
	stop    context.CancelFunc
	running sync.WaitGroup
}

// use holds two times, in seconds since 1970.
type use struct {
	// last is when the token was last used here, and stored is the time that the root is known to have.
	last, stored atomic.Int64
}

// isDue reports whether the root's time is too far off. It is ahead only if it came from a wrong clock.
func (u *use) isDue() bool {
	return (time.Duration(u.last.Load()-u.stored.Load()) * time.Second).Abs() >= usePrecision
}

// StartUseLog returns a log that runs until Close. It waits for the delay before each write.
func StartUseLog(set *shards.Set, clock link.Clock, delay time.Duration) *UseLog {
	ctx, stop := context.WithCancel(context.Background())
	l := &UseLog{shards: set, clock: clock, due: bell.New(), stop: stop}
	l.running.Go(func() { l.run(ctx, delay) })
	return l
}

// Close stops the log, and tries once to store the uses that are due.
func (l *UseLog) Close() {
	l.stop()
	l.running.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), lastUsesTimeout)
	defer cancel()
	_ = l.writeDue(ctx) // If the root is away, these times are lost, and the next use of each token makes up for that.
}

// note records that the token with this id is being used. It does nothing for an empty id.
func (l *UseLog) note(tokenID string) {
	if tokenID == "" {
		return
	}
	held, found := l.uses.Load(tokenID)
	if !found {
		held, _ = l.uses.LoadOrStore(tokenID, &use{})
	}
	noted := held.(*use)
	noted.last.Store(l.clock().Unix())
	if noted.isDue() {
		l.due.Ring()
	}
}

// lastUse returns when a token was last used as far as this router knows, or the zero time if it never was.
func (l *UseLog) lastUse(view accounts.View, token accounts.Token) time.Time {
	stored := view.LastUse(token)
	if held, found := l.uses.Load(token.ID); found && held.(*use).last.Load() > max(0, stored.Unix()) {
		return time.Unix(held.(*use).last.Load(), 0).UTC()
	}
	return stored
}

func (l *UseLog) run(ctx context.Context, delay time.Duration) {
	for {
		select {
		case <-l.due:
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return
		}
		if l.writeDue(ctx) != nil {
			l.due.Ring()
		}
	}
}

// writeDue stores the uses that are due. If a token is revoked meanwhile, the root refuses the change that names it,
// and the other uses in that change stay due.
func (l *UseLog) writeDue(ctx context.Context) error {
	var failures error
	for ids := range slices.Chunk(l.dueTokens(), usesPerChange) {
		err := l.write(ctx, ids)
		if err != nil && !errors.Is(err, wire.ErrConflict) {
			return err
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

// dueTokens returns the ids of the tokens whose last use must be stored, and forgets the tokens that are gone.
func (l *UseLog) dueTokens() (ids []string) {
	for id, held := range l.uses.Range {
		view := accounts.In(l.shards.Mirror())
		token, exists := view.Token(id.(string))
		if !exists {
			l.uses.Delete(id)
			continue
		}
		noted := held.(*use)
		stored := view.LastUse(token)
		noted.stored.Store(max(0, stored.Unix()))
		isOvertaken := stored.Unix() > noted.last.Load() && !stored.After(l.clock().Add(usePrecision))
		if noted.isDue() && !isOvertaken {
			ids = append(ids, token.ID)
		}
	}
	return ids
}

func (l *UseLog) write(ctx context.Context, tokenIDs []string) error {
	plan := accounts.NewPlan(accounts.In(l.shards.Mirror()), access.User{})
	for _, id := range tokenIDs {
		if token, exists := plan.Token(id); exists {
			held, _ := l.uses.Load(id)
			plan.NoteUse(token, time.Unix(held.(*use).last.Load(), 0).UTC())
		}
	}
	change, err := plan.Change()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, useWriteTimeout)
	defer cancel()
	return l.shards.ChangeRows(ctx, change)
}
