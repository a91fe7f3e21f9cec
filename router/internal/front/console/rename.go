package console

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/front/admission"
	"shortring/router/internal/policy/permit"
)

const (
	// maxRenameSteps and renameTime limit the work of one request. After either, a page shows how far the rename is.
	maxRenameSteps = 20
	renameTime     = 2 * time.Second
)

// renamingPage is the page of a rename that has begun and is not finished. Its form goes on from the cursor.
type renamingPage struct {
	Changed int64
	Cursor  string
}

// renameTags asks whether to rename or merge tags, and then does the next steps of that.
func (p tagPages) renameTags(c *call) error {
	if err := permit.Check(c.Caller.User, access.EditLink, access.OwnedBy(c.Caller.User.ID)); err != nil {
		return err
	}
	if c.form.checked("cancelled") {
		return p.showTags(c)
	}
	names := c.form.list("to")
	if len(names) > 1 {
		c.form.fail(api.FieldErrorf(http.StatusBadRequest, "to", "must be one tag; put it in double quotes if it holds a comma"))
		return p.showTags(c)
	}
	request := api.TagRename{Tags: c.form.list("tags"), Cursor: c.form.Get("cursor")}
	if len(names) == 1 {
		request.To = names[0]
	}
	// A form that lacks a name needs no question, since the first step refuses it.
	if !c.form.confirmed() && len(request.Tags) > 0 && link.FoldTag(request.To) != "" {
		return p.askToRename(c, request)
	}
	page := renamingPage{Changed: c.form.number("changed", c.form.Get("changed"))}
	changed, cursor, err := p.renameSome(c, request)
	page.Changed += changed
	page.Cursor = cursor
	switch {
	case cursor != "":
		c.form.fail(err)
		return render(c, "renaming", "tags", "Renaming tags", page)
	case page.Changed == 0:
		return finish(c, err, tagsPath, "renamed-none", p.showTags)
	}
	return finish(c, err, tagsPath, "renamed", p.showTags)
}

// renameSome does the next steps of a rename. Each is admitted as a write of its own, as it is in the API. The cursor
// is that of the first step that is still to be done. It is empty at the end, and if the very first step has failed.
func (p tagPages) renameSome(c *call, request api.TagRename) (changed int64, cursor string, err error) {
	ticket := p.Gate.Ticket(c.HTTP, p.Gate.Session(c.session.Secret))
	write := admission.Request{Work: admission.Writing}
	// The request itself only waits from here on, so it must not keep others from their turns.
	budget.LeaseOf(c.Ctx).EndTurn()
	deadline := time.Now().Add(renameTime)
	for done := 0; done < maxRenameSteps && time.Now().Before(deadline); done++ {
		progress, err := admission.Step(c.Ctx, ticket, write, func(one admission.Call) (api.Progress, error) {
			return p.Links.RenameTags(one.Ctx, one.Caller, request)
		})
		changed += int64(progress.Changed)
		if err != nil {
			return changed, request.Cursor, err
		}
		if progress.NextCursor == nil {
			return changed, "", nil
		}
		request.Cursor = *progress.NextCursor
	}
	return changed, request.Cursor, nil
}

// askToRename asks before a rename, and says so if the rename is a merge, which no other rename can undo.
func (p tagPages) askToRename(c *call, request api.TagRename) error {
	old, err := link.ParseTags(request.Tags)
	if c.form.fail(api.Invalid("tags", err)) {
		return p.showTags(c)
	}
	_, err = link.ParseLine(request.To, link.MaxTagBytes)
	if c.form.fail(api.Invalid("to", err)) {
		return p.showTags(c)
	}
	having, err := p.Links.List(c.Ctx, c.Caller, api.LinkQuery{Filter: api.LinkFilter{Tags: []string{request.To}}, Limit: 1})
	if c.form.fail(err) {
		return p.showTags(c)
	}
	q := question{
		Title: "Rename this tag?", Action: "Rename",
		Text: fmt.Sprintf("“%s” will become “%s” on every link that you may edit, deleted ones too.",
			strings.Join(old, "” and “"), request.To),
	}
	// A new name that only respells an old one finds the old one's links.
	isRespelling := slices.ContainsFunc(old, func(tag string) bool { return link.FoldTag(tag) == link.FoldTag(request.To) })
	isTaken := len(having.Items) > 0 && !isRespelling
	if isTaken {
		q.Text += fmt.Sprintf(" There are links with the tag “%s” already.", request.To)
	}
	if isTaken || len(old) > 1 {
		q.Title = "Merge these tags?"
		q.Action = "Merge"
		q.Text += " The tags will be merged, and cannot be told apart again."
	} else if !isRespelling {
		// The list above leaves out deleted links, so it cannot rule out a merge.
		q.Text += fmt.Sprintf(" If any link, even a deleted one, has “%s” already, the two tags are merged for good.", request.To)
	}
	return ask(c, "tags", q)
}
