package admission

import (
	"context"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/policy/limits"
)

// Cost says how much of the router's budget a call needs.
type Cost int

// These are the costs. A call that sets no cost is Heavy if it reads, and Light if it writes.
const (
	// Light calls concern one link, or one entry of the catalog.
	Light Cost = iota + 1
	// Heavy calls build a list, statistics, a page or an image. Only a few run at a time, so each waits for a turn.
	Heavy
)

const (
	// maxWait is the longest that a call waits for memory and turns. The other half of CallTimeout is left for its
	// work.
	maxWait = CallTimeout / 2

	// coveredBytes is the memory that the overhead charged to every request already includes. A call that needs no more
	// than this asks the budget for nothing extra.
	coveredBytes = 8 << 10

	// heavyBytes is the memory for a full page of links, both as records and as a reply. A bulk call needs the same
	// amount for its items.
	heavyBytes = 4 << 20

	// jsonCopies and formCopies count the further copies that are made of a body. JSON is copied into the decoder, the
	// decoded values, the records and the reply. A form is copied into its fields and into strings.
	jsonCopies = 4
	formCopies = 2

	// objectBytes and elementBytes are the memory that each JSON object and each array element takes once it is
	// decoded, however short its text is.
	objectBytes  = 224
	elementBytes = 96
)

// need returns the memory and the kind of turn that the budget must grant before the call runs.
func (r Request) need() budget.Need {
	body := r.HTTP.PostBody()
	need := budget.Need{Bytes: formCopies * len(body)}
	if shape := api.ShapeOf(body); shape.Objects > 0 {
		need.Bytes = jsonCopies*len(body) + objectBytes*shape.Objects + elementBytes*shape.Elements
	}
	switch {
	case r.Bulk:
		need.Lane = budget.Bulk
	case r.Cost == Heavy, r.Cost != Light && r.Work&limits.Read != 0:
		need.Lane = budget.Heavy
	default:
		return need
	}
	need.Bytes += heavyBytes
	return need
}

// wait blocks until a call has its memory and its turns. The function that it returns ends the turns. The memory stays
// charged until the reply has been sent.
func (g *Gate) wait(ctx context.Context, request Request, user access.User) (release func(), err error) {
	lease := g.Budget.Of(request.HTTP)
	err = lease.Assign(user, budget.Overhead(&request.HTTP.Request.Header))
	need := request.need()
	if err == nil && need.Bytes > coveredBytes {
		// The wait for a turn then gets what is left of this time. A call that needs no memory is spared the timer.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, maxWait)
		defer cancel()
		err = lease.Take(ctx, need)
	}
	if err != nil {
		time.Sleep(shedPause)
		return nil, err
	}
	// An admin's single edits do not wait for a turn among the writes, because a takedown must get through the flood
	// that it is meant to stop.
	takesWriteTurn := request.Bulk || request.Work == Creating ||
		request.Work == Writing && !access.May(user, access.UseReserve, access.Shared)
	if !takesWriteTurn {
		return lease.EndTurn, nil
	}
	endWrite, err := g.turns.take(ctx, user.ID, request.Bulk)
	if err != nil {
		lease.EndTurn()
		return nil, err
	}
	return func() {
		endWrite()
		lease.EndTurn()
	}, nil
}

// KeepRunning prepares a call to run for a long time, as a download or an import does. It drops the request's body and
// gives up the call's turn and memory. It then waits until the budget grants the given number of bytes, which the call
// may keep until it ends.
func (c Call) KeepRunning(bytes int) error {
	c.HTTP.Request.ResetBody()
	lease := budget.LeaseOf(c.Ctx)
	// Memory up to the size of the body is already in use, so it is charged at once. The call waits only for the rest.
	kept := min(bytes, c.HTTP.Request.Header.ContentLength())
	kept = max(kept, 0)
	if err := lease.Keep(budget.Overhead(&c.HTTP.Request.Header) + kept); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.Ctx, maxWait)
	defer cancel()
	return lease.Take(ctx, budget.Need{Bytes: bytes - kept, LongLived: true})
}
