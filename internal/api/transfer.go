package api

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// MaxImportedClicks limits the clicks of an imported row. It is far above any real total, and far too low for sums of
// totals to overflow.
const MaxImportedClicks = 1 << 40

// LinkData holds everything about a link, as an export gives it and an import takes it. Only LongURL is required.
type LinkData struct {
	Key     string   `json:"key,omitempty"`
	Domain  string   `json:"domain,omitempty"`
	LongURL string   `json:"long_url,omitempty"`
	Title   string   `json:"title,omitempty"`
	Tags    []string `json:"tags,omitempty"`
	Notes   string   `json:"notes,omitempty"`
	// FurtherKeys holds the other keys that lead to the link. It needs Key.
	FurtherKeys []string `json:"further_keys,omitempty"`
	// State is active, disabled, deleted or erased. StateBefore is the state that a deleted link goes back to when it
	// is restored. TakenDown is set while an admin has the link taken down, and holds the state that it had before.
	// Swept says that a shard deleted the link because it expired long ago.
	State       string `json:"state,omitempty"`
	StateBefore string `json:"state_before_delete,omitempty"`
	TakenDown   string `json:"state_before_takedown,omitempty"`
	Swept       bool   `json:"swept,omitempty"`
	// Owner and UpdatedBy are ids of users. Only an admin's import keeps them, and it also accepts users' names.
	Owner     string `json:"owner,omitempty"`
	UpdatedBy string `json:"updated_by,omitempty"`
	// Team is the name of the link's team. An import also accepts its id.
	Team      string    `json:"team,omitempty"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	UpdatedAt time.Time `json:"updated_at,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	Clicks    int64     `json:"clicks,omitempty"`

	Analytics   string `json:"analytics,omitempty"`
	Unguessable bool   `json:"unguessable,omitempty"`
	// If PasswordProtected is set, and neither PasswordHash nor Password is, the link is imported as disabled.
	PasswordProtected bool   `json:"password_protected,omitempty"`
	PasswordHash      string `json:"password_hash,omitempty"`
	// Blocked says that a block stops the link's visits. An import ignores it.
	Blocked bool `json:"blocked,omitempty"`
	ShownOptions

	// The fields from here on are only for an import. An export never has them.

	// Password is the link's password as a visitor types it.
	Password string `json:"password,omitempty"`
	// RowID gives a row with no key a link of its own. Such rows share a link only if they agree in their RowID, and in
	// all their content apart from clicks and notes.
	RowID string `json:"row_id,omitempty"`
	// Earlier is the row as an earlier import may have sent it, for instance with fewer fields. The link that such an
	// import made is taken for this row's link, so that the row does not make a second one.
	Earlier *LinkData `json:"earlier,omitempty"`
}

// ImportMode says what an import does with a key that is taken.
type ImportMode struct {
	// Update overwrites a link that differs from its row.
	Update bool `json:"update,omitempty"`
	// Whole says that each imported row is complete, so a field that a row leaves out is cleared in its link. Otherwise
	// such a field is neither compared nor overwritten.
	Whole bool `json:"whole,omitempty"`
	// DryRun makes the import report what it would do, and store nothing.
	DryRun bool `json:"dry_run,omitempty"`
}

// Import is a request to store many links with the data that they had in another system. Sending the same request again
// adds nothing.
type Import[T any] struct {
	Links []T `json:"links"`
	ImportMode
}

// What an import does with a row.
const (
	ImportCreated   = "created"
	ImportUpdated   = "updated"
	ImportUnchanged = "unchanged"
	ImportRejected  = "rejected"
)

// ImportResults answers an import, row by row and in order.
type ImportResults struct {
	Results []ImportResult `json:"results"`
}

// ImportResult is what became of one row. If its error's status is 500 or more, it may be sent again.
type ImportResult struct {
	Outcome string `json:"outcome"`
	// ShortURL is the link's short URL. It is set only for a row that came without a key, once that row has been given
	// a key.
	ShortURL string `json:"short_url,omitempty"`
	// Incomplete says that an unchanged link equals the row's Earlier, and lacks something that the row has. An update
	// would add it.
	Incomplete bool     `json:"incomplete,omitempty"`
	Error      *Problem `json:"error,omitempty"`
}

// ExportQuery asks for a page of an export. Its fields are sent as query parameters.
type ExportQuery struct {
	Tag, Owner, Team string
	// Tombstones adds the deleted links after the others, and then the erased links.
	Tombstones bool
	Cursor     string
}

// ExportPage is part of an export, which has ended when NextCursor is nil. An export fails rather than leave a link
// out.
type ExportPage struct {
	Items      []LinkData `json:"items"`
	NextCursor *string    `json:"next_cursor"`
}

// Import stores links with the data that they had in another system, and returns a result for each.
func (c *Client) Import(ctx context.Context, links []LinkData, mode ImportMode) (ImportResults, error) {
	body := Import[LinkData]{Links: links, ImportMode: mode}
	answer, err := call[ImportResults](ctx, c, request{method: http.MethodPost, path: "links/bulk-import", body: body})
	if err == nil && len(answer.Results) != len(links) {
		return ImportResults{}, fmt.Errorf("%s answered %d of %d rows, and not as shortring does",
			c.server, len(answer.Results), len(links))
	}
	return answer, err
}

// Export returns a page of links, with everything about each.
func (c *Client) Export(ctx context.Context, query ExportQuery) (ExportPage, error) {
	values := url.Values{"tag": {query.Tag}, "owner": {query.Owner}, "team": {query.Team}, "cursor": {query.Cursor}, "domain": {c.domain}}
	if query.Tombstones {
		values.Set("tombstones", "true")
	}
	return call[ExportPage](ctx, c, request{method: http.MethodGet, path: withQuery("export", values)})
}
