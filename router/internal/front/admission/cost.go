package admission

import (
	"context"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/policy/limits"
)

// Cost is how much a call takes of the router's budget.
type Cost int

// The costs. A call that names none is Heavy if it reads, and Light if it writes.
const (
	// Light calls are about one link, or one entry of the catalog.
	Light Cost = iota + 1
	// Heavy calls build a list, a sum, a page or a picture. They take turns.
	Heavy
)

const (
	// maxWait is how long a call waits for memory and turns. The rest of its time is for the work.
	maxWait = CallTimeout / 2

	// coveredBytes is the need that the overhead of every request covers.
	coveredBytes = 8 << 10

	// heavyBytes covers a full page of links, as records and as a reply. A bulk call needs as much for its items.
	heavyBytes = 4 << 20

	// A JSON body is held again by the decoder, as values, as records and in the reply. A form is held as fields and as text.
	jsonCopies = 4
	formCopies = 2

	// Each object and each element of an array takes so much once it is decoded, however short its text is.
	objectBytes  = 224
	elementBytes = 96
)

// need returns what the call must be granted before it runs.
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

// wait holds a call until it has its memory and its turns. Release ends the turns, and the memory stays charged until the reply is sent.
func (g *Gate) wait(ctx context.Context, request Request, user access.User) (release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	lease := g.Budget.Of(request.HTTP)
	err = lease.Assign(user, budget.Overhead(&request.HTTP.Request.Header))
	need := request.need()
	if err == nil && need.Bytes > coveredBytes {
		err = lease.Take(ctx, need)
	}
	if err != nil {
		time.Sleep(shedPause)
		return nil, err
	}
	// An admin's takedown must get through the very flood that it is to end.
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

// Linger is for a call that goes on for long, as a download or an import does. It gives up the call's
// turn and its memory, and waits for so many bytes that it may keep. The request's body is dropped.
func (c Call) Linger(bytes int) error {
	c.HTTP.Request.ResetBody()
	lease := budget.LeaseOf(c.Ctx)
	// What the call keeps of its body is in use already, so only the rest waits.
	kept := min(bytes, c.HTTP.Request.Header.ContentLength())
	kept = max(kept, 0)
	if err := lease.Keep(budget.Overhead(&c.HTTP.Request.Header) + kept); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.Ctx, maxWait)
	defer cancel()
	return lease.Take(ctx, budget.Need{Bytes: bytes - kept, Lasting: true})
}
