package console

import (
	"context"
	"net/http"
	"time"

	"shortring/internal/api"
	"shortring/router/internal/edge/budget"
)

const (
	// maxGrowthBytes bounds what an import or an export gathers as it goes. The rest of a user's share is for the file and its batches.
	maxGrowthBytes = 40 << 20

	// readingSlice is how long an import reads its file before others get a turn.
	readingSlice = 20 * time.Millisecond
)

var errTooMuchForConsole = api.Errorf(http.StatusRequestEntityTooLarge,
	"that needs more than the %d MiB of memory that the console has for it; the commands “shortring import” and “shortring export” have no such limit", maxGrowthBytes>>20)

// portion is what one import or export takes of the router's budget. It is for one goroutine.
type portion struct {
	lease     *budget.Lease
	grown     int
	turnBegan time.Time
	// turnEnds ends the turn of an import that has gone on to wait for its batches.
	turnEnds *time.Timer
}

func (p *portion) reserve(bytes int) error {
	if p.grown+bytes > maxGrowthBytes {
		return errTooMuchForConsole
	}
	if err := budget.Grow(budget.With(context.Background(), p.lease), bytes); err != nil {
		return err
	}
	p.grown += bytes
	return nil
}

// Reserve implements transfer.Host.
func (s store) Reserve(bytes int) error {
	return s.portion.reserve(bytes)
}

// Yield implements transfer.Host.
func (s store) Yield(ctx context.Context) error {
	p := s.portion
	if time.Since(p.turnBegan) < readingSlice {
		return nil
	}
	if p.turnEnds != nil {
		p.turnEnds.Stop()
	}
	p.lease.EndTurn()
	if err := p.lease.Take(ctx, budget.Need{Lane: budget.Heavy}); err != nil {
		return err
	}
	p.turnBegan = time.Now()
	p.turnEnds = time.AfterFunc(readingSlice, p.lease.EndTurn)
	return nil
}
