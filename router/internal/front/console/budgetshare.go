package console

import (
	"context"
	"net/http"
	"time"

	"shortring/internal/api"
	"shortring/router/internal/edge/budget"
)

const (
	// maxGrowthBytes limits the memory that an import or export may reserve while it runs. The rest of a user's share
	// of the budget is left for the uploaded file and its batches.
	maxGrowthBytes = 40 << 20

	// importTimeSlice is how long an import may read its file before it lets other requests run.
	importTimeSlice = 20 * time.Millisecond
)

var errTooMuchForConsole = api.Errorf(http.StatusRequestEntityTooLarge,
	"that needs more than the %d MiB of memory that the console has for it; "+
		"the commands “shortring import” and “shortring export” have no such limit", maxGrowthBytes>>20)

// budgetShare tracks the memory and the turns to run that one import or export takes from the router's budget. It is
// not safe for concurrent use.
type budgetShare struct {
	lease     *budget.Lease
	grown     int
	turnBegan time.Time
	// turnEnds ends the turn when the time slice is over. That matters when the import is waiting for its batches, and
	// so does not call Yield.
	turnEnds *time.Timer
}

// reserve takes more memory from the budget. It fails if the total would exceed maxGrowthBytes.
func (p *budgetShare) reserve(bytes int) error {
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
	return s.budgetShare.reserve(bytes)
}

// Yield implements transfer.Host. If the import has used up its time slice, Yield ends its turn and waits for another.
func (s store) Yield(ctx context.Context) error {
	p := s.budgetShare
	if time.Since(p.turnBegan) < importTimeSlice {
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
	p.turnEnds = time.AfterFunc(importTimeSlice, p.lease.EndTurn)
	return nil
}
