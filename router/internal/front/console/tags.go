package console

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"

	"shortring/internal/api"
	"shortring/internal/transfer"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/front"
	"shortring/router/internal/service/stats"
	"shortring/router/internal/shards"
)

const (
	tagsPath    = "/admin/tags"
	tagsPerPage = 50
	// maxCompletions limits how many tags are offered for what someone has typed.
	maxCompletions = 10
)

// tagPages serves the routes that list, complete and rename tags.
type tagPages struct{ *front.Services }

func (p tagPages) showTags(c *call) error {
	q := c.query
	query := api.TagQuery{Prefix: q.Get("prefix"), Limit: tagsPerPage, Cursor: q.Get("cursor"), Patience: c.patience()}
	page, err := p.Stats.ListTags(c.Ctx, c.Caller, query)
	waiting, unfinished := c.unfinished(err)
	switch {
	case unfinished && c.HTTP.IsPost():
		// The page of a refused form must stay for its error to be read, so it goes without the list.
		return render[*api.TagPage](c, "tags", "tags", "Tags", nil)
	case unfinished:
		return showProgress(c, "tags", "Counting tags", waiting)
	}
	q.fail(err)
	return render(c, "tags", "tags", "Tags", &page)
}

// sendTags sends as many tags as one call gives, from the same place in the list as the page that offered them.
func (p tagPages) sendTags(c *call) error {
	q := c.query
	query := api.TagQuery{Prefix: q.Get("prefix"), Limit: stats.MaxTagsPerPage, Cursor: q.Get("cursor"), Patience: c.patience()}
	page, err := p.Stats.ListTags(c.Ctx, c.Caller, query)
	if waiting, unfinished := c.unfinished(err); unfinished {
		waiting.Back = q.With(tagsPath)
		return showProgress(c, "tags", "Counting tags", waiting)
	}
	// The file has no place to say that it lacks some links.
	if err := cmp.Or(err, shards.NoneMissing(page.MissingPrefixes)); err != nil {
		return err
	}
	var table bytes.Buffer
	if err := page.WriteCSV(&table); err != nil {
		return err
	}
	c.HTTP.Response.Header.Set("Content-Disposition", `attachment; filename="tags.csv"`)
	reply.Bytes(c.HTTP, http.StatusOK, "text/csv; charset=utf-8", table.Bytes())
	return nil
}

// completeTags sends the script a JSON array of the texts that may complete a control. The control's text is in the
// parameter "tag" if it is one tag, and in "tags" if it is a list, of which the last tag is completed.
func (p tagPages) completeTags(c *call) error {
	isList := c.query.Has("tags")
	before, prefix := "", c.query.Get("tag")
	if isList {
		before, prefix = cutLastTag(c.query.Get("tags"))
	}
	query := api.TagQuery{Prefix: prefix, Limit: maxCompletions, Patience: api.Patience{Wait: waitSeconds}}
	page, err := p.Stats.ListTags(c.Ctx, c.Caller, query)
	// Nobody waits long for a suggestion, so unfinished work gives none.
	if _, unfinished := c.unfinished(err); err != nil && !unfinished {
		return err
	}
	texts := []string{}
	for _, tag := range page.Items {
		if isList {
			texts = append(texts, before+transfer.JoinTags([]string{tag.Name}))
		} else {
			texts = append(texts, tag.Name)
		}
	}
	reply.JSON(c.HTTP, http.StatusOK, texts)
	return nil
}

// cutLastTag splits a list that is being typed into the text before its last tag, and the start of that tag. The tag
// may have an opening quote that is not closed yet.
func cutLastTag(typed string) (before, prefix string) {
	start := 0
	quoted := false
	for i, r := range typed {
		switch {
		case r == '"' && strings.HasPrefix(strings.TrimLeft(typed[start:], " "), `"`):
			quoted = !quoted
		case r == ',' && !quoted:
			start = i + 1
		}
	}
	last := strings.TrimLeft(typed[start:], " ")
	before = strings.TrimSuffix(typed, last)
	if quoted {
		last += `"`
	}
	return before, transfer.SplitTags(last)[0]
}
