package console

import (
	"time"

	"shortring/internal/api"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/front/admission"
)

const (
	// maxSteps and stepsTime limit the work of one request. After either, a page shows how far the change is.
	maxSteps  = 20
	stepsTime = 2 * time.Second
)

// stepsPage is the page of a change to many links that has begun and is not finished. Its form goes on from the cursor.
type stepsPage struct {
	Changed int64
	// Cursor is that of the first step that is still to be done. It is empty at the end, and if the very first step has
	// failed.
	Cursor string
	// Path is where the form posts to, and IfLeft says what happens if the person leaves now.
	Path, IfLeft string
}

// doSteps does the next steps of a change to many links, from where the posted form says that it stands. Each step is
// admitted as a write of its own, as it is in the API.
func doSteps(c *call, gate *admission.Gate, step func(one admission.Call, cursor string) (api.Progress, error)) (stepsPage, error) {
	page := stepsPage{Changed: c.form.number("changed", c.form.Get("changed")), Cursor: c.form.Get("cursor")}
	ticket := gate.Ticket(c.HTTP, gate.Session(c.session.Secret))
	write := admission.Request{Work: admission.Writing}
	// The request itself only waits from here on, so it must not keep others from their turns.
	budget.LeaseOf(c.Ctx).EndTurn()
	deadline := time.Now().Add(stepsTime)
	for done := 0; done < maxSteps && time.Now().Before(deadline); done++ {
		progress, err := admission.Step(c.Ctx, ticket, write, func(one admission.Call) (api.Progress, error) {
			return step(one, page.Cursor)
		})
		page.Changed += int64(progress.Changed)
		if err != nil {
			return page, err
		}
		if progress.NextCursor == nil {
			page.Cursor = ""
			break
		}
		page.Cursor = *progress.NextCursor
	}
	return page, nil
}
