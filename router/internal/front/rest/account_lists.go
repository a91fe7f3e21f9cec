package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/edge/reply"
)

// accountParameters are the parameters of the lists of users, tokens and sessions.
var accountParameters = []string{"user", "limit", "cursor"}

var errListTooLong = api.FieldErrorf(http.StatusRequestEntityTooLarge, "limit",
	"must be given, since the whole list is too long for one reply; then follow next_cursor")

// listAccounts answers with one page of a list if the request has a limit, and otherwise with all the rest of the list.
func listAccounts[T api.User | api.Token | api.Session](
	c call, list func(context.Context, access.User, api.AccountQuery) (api.AccountPage[T], error),
) (err error) {
	query := api.AccountQuery{User: c.parameter("user"), Cursor: c.parameter("cursor")}
	query.Limit, err = c.count("limit", api.MaxAccountsPerPage)
	if err != nil {
		return err
	}
	if query.Limit > 0 {
		page, err := list(c.Ctx, c.Caller.User, query)
		return respond(c, http.StatusOK, page, err)
	}

	// The list may have hundreds of thousands of items, so only their JSON is kept. That JSON is charged to the budget.
	pieces := [][]byte{[]byte(`{"items":[`)}
	for next := &query.Cursor; next != nil; {
		query.Cursor = *next
		page, err := list(c.Ctx, c.Caller.User, query)
		if err != nil {
			return err
		}
		next = page.NextCursor
		if len(page.Items) == 0 {
			continue
		}
		piece, err := encodeElements(c.Ctx, page.Items)
		if err != nil {
			return err
		}
		if len(pieces) > 1 {
			pieces = append(pieces, []byte(","))
		}
		pieces = append(pieces, piece)
	}
	pieces = append(pieces, []byte(`],"next_cursor":null}`+"\n"))
	reply.Bytes(c.HTTP, http.StatusOK, "application/json", bytes.Join(pieces, nil))
	return nil
}

// encodeElements returns the items as JSON with commas between them. It charges the call's budget with twice that size,
// since the text is held a second time in the reply.
func encodeElements[T api.User | api.Token | api.Session](ctx context.Context, items []T) ([]byte, error) {
	var array bytes.Buffer
	encoder := json.NewEncoder(&array)
	encoder.SetEscapeHTML(false) // Every other reply is written without these escapes too.
	if err := encoder.Encode(items); err != nil {
		return nil, err
	}
	err := budget.Grow(ctx, 2*array.Len())
	if errors.Is(err, budget.ErrTooLarge) {
		err = errListTooLong
	}
	return bytes.Trim(array.Bytes(), "[]\n"), err
}
