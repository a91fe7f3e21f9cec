package links

import (
	"slices"
	"unicode/utf8"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/service/cursor"
)

// These are the kinds of cursor. A cursor is accepted only by a list of the same kind. A takedown or an erasure appends
// its parameters to its kind, because a cursor from a different one would make it skip links silently.
const (
	newestFirst      = "links"
	mostClickedFirst = "links by clicks"
	exporting        = "export"
	takingDown       = "takedown"
	erasingUser      = "erase"
)

// lastRune is a character that no key contains, and that sorts after every character that a key can contain.
const lastRune = string(utf8.MaxRune)

// cursorState is the content of a cursor for a list of links.
type cursorState struct {
	// stage counts the link states that a stagedList has finished. It is 0 for an ordinary list.
	stage int
	// after is the position after which the next page begins. It is nil at the start of a stage.
	after *link.Position
}

func (s *Service) cursors(caller Caller, kind string) cursor.Scope {
	return cursor.Scope{Secret: s.catalog.Current().HashKey, User: caller.User.ID, Kind: kind}
}

// sealCursor encrypts the state into a cursor that only this caller can use, and only for this kind of list.
func (s *Service) sealCursor(caller Caller, kind string, at cursorState) string {
	var after link.Position
	if at.after != nil {
		after = *at.after
	}
	place := cursor.Place{Numbers: [3]int64{int64(at.stage), after.Clicks, after.Created}, Key: after.Key}
	return s.cursors(caller, kind).Seal(place)
}

// openCursor decrypts a cursor that sealCursor made. An empty cursor means the start of the list.
func (s *Service) openCursor(caller Caller, kind, text string) (cursorState, error) {
	if text == "" {
		return cursorState{}, nil
	}
	place, err := s.cursors(caller, kind).Open(text)
	if err != nil {
		return cursorState{}, err
	}
	at := cursorState{stage: int(place.Numbers[0])}
	if place.Key != "" {
		at.after = &link.Position{Clicks: place.Numbers[1], Created: place.Numbers[2], Key: place.Key}
	}
	return at, nil
}

func listKind(query wire.Query) string {
	if query.ByClicks {
		return mostClickedFirst
	}
	return newestFirst
}

// CursorAfter returns a cursor with which the caller can list the links that are older than the given link.
func (s *Service) CursorAfter(caller Caller, shown api.Link) string {
	after := link.Position{Created: shown.CreatedAt.UnixMicro(), Key: shown.Stored}
	return s.sealCursor(caller, newestFirst, cursorState{after: &after})
}

// maskPageEnd moves the end of a page back a little if the page stopped at a link that the caller may not be allowed to
// see.
//
// Encrypting the cursor is not enough to hide that link's key. The caller could import links of their own with the same
// creation time or clicks, see which of them come after the cursor, and so find the key by binary search.
func (c Caller) maskPageEnd(page wire.Page, began *link.Position) wire.Page {
	if access.CoversAll(c.User, access.ReadLink) || page.Next == nil {
		return page
	}
	count := len(page.Records)
	if count > 0 && page.Records[count-1].Position() == *page.Next {
		return page
	}
	stop := roundBack(*page.Next, began)
	page.Next = &stop
	page.Records = slices.DeleteFunc(page.Records, func(listed wire.Listed) bool {
		return listed.Position().Compare(stop) > 0
	})
	return page
}

// roundBack returns a position that comes after began and no later than stop, and that contains as little of stop's key
// as possible. It contains none of the key, unless began and stop have the same creation time and clicks.
func roundBack(stop link.Position, began *link.Position) link.Position {
	rounded := stop
	for length := range stop.Key {
		rounded.Key = stop.Key[:length] + lastRune
		if began == nil || rounded.Compare(*began) > 0 {
			return rounded
		}
	}
	return stop
}
