package links

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
)

// RenameTags does one step of replacing some tags with another, on all the links that the caller may edit. It returns
// the cursor for the next step. Deleted links are changed too, so that a restore does not bring an old tag back.
func (s Stepper) RenameTags(ctx context.Context, caller Caller, request api.TagRename) (api.Progress, error) {
	if err := caller.checkAny(access.EditLink); err != nil {
		return api.Progress{}, err
	}
	old, to, err := parseRename(request)
	if err != nil {
		return api.Progress{}, err
	}
	filters := make([]link.Filter, len(old))
	for i, tag := range old {
		filters[i], err = s.Filter(caller, access.EditLink, api.LinkFilter{Tags: []string{tag}})
		if err != nil {
			return api.Progress{}, err
		}
	}
	kind := fmt.Sprintf("%s %q %q %q", renamingTags, old, to, filters[0].Domains)
	return s.changeMatching(ctx, caller, kind, filters, request.Cursor, func(record *link.Record) error {
		record.Tags = link.RenameTags(record.Tags, old, to)
		return nil
	})
}

// parseRename returns the old tags of a rename, of which there is at least one, and the new tag.
func parseRename(request api.TagRename) (old []string, to string, err error) {
	old, oldErr := link.ParseTags(request.Tags)
	to, toErr := link.ParseLine(request.To, link.MaxTagBytes)
	err = cmp.Or(api.Invalid("tags", oldErr), api.Invalid("to", toErr))
	switch {
	case err != nil:
		return nil, "", err
	case len(old) == 0:
		return nil, "", api.FieldErrorf(http.StatusBadRequest, "tags", "must name at least one tag to rename")
	case link.FoldTag(to) == "":
		return nil, "", api.FieldErrorf(http.StatusBadRequest, "to", "must be the new name, which cannot be blank")
	}
	return old, to, nil
}
