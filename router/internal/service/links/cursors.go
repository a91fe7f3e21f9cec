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

// The kinds of cursor. A change in steps adds to its kind what it changes, since the
// cursor of another change would make it skip links without a word.
const (
	newestFirst      = "links"
	mostClickedFirst = "links by clicks"
	exporting        = "export"
	takingDown       = "takedown"
	erasingUser      = "erase"
)

// lastRune is in no key, and sorts after every character that is.
const lastRune = string(utf8.MaxRune)

// bookmark is what a cursor of links holds.
type bookmark struct {
	// stage counts the states that a walk has finished. It is 0 in a list.
	stage int
	// after is nil at the start of a stage.
	after *link.Position
}

func (s *Service) cursors(caller Caller, kind string) cursor.Scope {
	return cursor.Scope{Secret: s.catalog.Current().HashKey, User: caller.User.ID, Kind: kind}
}

func (s *Service) sealCursor(caller Caller, kind string, at bookmark) string {
	var after link.Position
	if at.after != nil {
		after = *at.after
	}
	return s.cursors(caller, kind).Seal(cursor.Place{Numbers: [3]int64{int64(at.stage), after.Clicks, after.Created}, Key: after.Key})
}

// openCursor returns the start of the list if there is no cursor.
func (s *Service) openCursor(caller Caller, kind, text string) (bookmark, error) {
	if text == "" {
		return bookmark{}, nil
	}
	place, err := s.cursors(caller, kind).Open(text)
	if err != nil {
		return bookmark{}, err
	}
	at := bookmark{stage: int(place.Numbers[0])}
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

// CursorAfter returns the caller's cursor for the links that are older than this one.
func (s *Service) CursorAfter(caller Caller, shown api.Link) string {
	after := link.Position{Created: shown.CreatedAt.UnixMicro(), Key: shown.Stored}
	return s.sealCursor(caller, newestFirst, bookmark{after: &after})
}

// hideStop moves the end of a page back a little if it stopped at a link that may be someone else's.
//
// Encryption alone would not hide that link's key. The caller could import links of their own with
// the same time or clicks, see which of them come after the cursor, and so find the key by halving.
func (c Caller) hideStop(page wire.Page, began *link.Position) wire.Page {
	if access.CoversAll(c.User, access.ReadLink) || page.Next == nil {
		return page
	}
	if count := len(page.Records); count > 0 && page.Records[count-1].Position() == *page.Next {
		return page
	}
	stop := roundBack(*page.Next, began)
	page.Next = &stop
	page.Records = slices.DeleteFunc(page.Records, func(listed wire.Listed) bool { return listed.Position().Compare(stop) > 0 })
	return page
}

// roundBack returns a position that comes after began and no later than stop, and that holds as
// little of stop's key as it can. That is none of it, unless the two have the same time and clicks.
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
