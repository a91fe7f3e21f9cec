package console

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/front/admission"
	"shortring/router/internal/policy/permit"
)

// renameTags asks whether to rename or merge tags, and then does the next steps of that.
func (p tagPages) renameTags(c *call) error {
	if err := permit.CheckAny(c.Caller.User, access.EditLink); err != nil {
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
	request := api.TagRename{Tags: c.form.list("tags")}
	if len(names) == 1 {
		request.To = names[0]
	}
	// A form that lacks a name needs no question, since the first step refuses it.
	if !c.form.confirmed() && len(request.Tags) > 0 && link.FoldTag(request.To) != "" {
		return p.askToRename(c, request)
	}
	page, err := doSteps(c, p.Gate, func(one admission.Call, cursor string) (api.Progress, error) {
		request.Cursor = cursor
		return p.Steps.RenameTags(one.Ctx, one.Caller, request)
	})
	switch {
	case page.Cursor != "":
		c.form.fail(err)
		page.Path = "/admin/tags/rename"
		page.IfLeft = "If you leave now, the other links keep the old name. The same rename finishes the job later."
		return render(c, "steps", "tags", "Renaming tags", page)
	case page.Changed == 0:
		return finish(c, err, tagsPath, "renamed-none", p.showTags)
	}
	return finish(c, err, tagsPath, "renamed", p.showTags)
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
