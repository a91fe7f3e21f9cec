package links

import (
	"slices"
	"unicode/utf8"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/service/cursor"
	"shortring/router/internal/service/jobs"
)

// These are the kinds of cursor. A cursor is accepted only by a list of the same kind. A change in steps appends its
// parameters to its kind, because a cursor from a different one would make it skip links silently.
const (
	newestFirst      = "links"
	mostClickedFirst = "links by clicks"
	exporting        = "export"
	takingDown       = "takedown"
	erasingUser      = "erase"
	passingOn        = "pass on"
	loosening        = "loosen"
	lookingForAny    = "any"
	renamingTags     = "rename tags"
)

// lastRune is a character that no key contains, and that sorts after every character that a key can contain.
const lastRune = string(utf8.MaxRune)

// cursorState is the content of a cursor for a list of links.
type cursorState struct {
	// stage counts the link states that a stagedList has finished. It is 0 for an ordinary list.
	stage int
	// after is the position after which the next page begins. It is nil at the start of a stage.
	after *link.Position
	// backward says that the page is the one before that position.
	backward bool
	firstPage
	// ticket is that of an unfinished search for the page, or 0.
	ticket jobs.Ticket
}

// firstPage holds what the first page of a list said, which holds for the later pages too.
type firstPage struct {
	// count is nil if the links were not counted.
	count *wire.Count
	// firstTicket names that page to the shards, which keep a list by clicks in its order.
	firstTicket jobs.Ticket
}

// These are the places of a cursor's numbers.
const (
	stageNumber = iota
	clicksNumber
	createdNumber
	flagsNumber
	countNumber
	firstTicketNumber
	ticketNumber
)

// These are the bits of a cursor's flags.
const (
	hasPosition = 1 << iota
	goesBackward
	hasCount
	countIsOver
)

func (s *Service) cursors(caller Caller, kind string) cursor.Scope {
	return cursor.Scope{Secret: s.catalog.Current().HashKey, User: caller.User.ID, Kind: kind}
}

// sealCursor encrypts the state into a cursor that only this caller can use, and only for this kind of list.
func (s *Service) sealCursor(caller Caller, kind string, at cursorState) string {
	place := cursor.Place{
		Numbers: cursor.Numbers{stageNumber: int64(at.stage), firstTicketNumber: int64(at.firstTicket), ticketNumber: int64(at.ticket)},
	}
	flags := &place.Numbers[flagsNumber]
	if at.after != nil {
		*flags |= hasPosition
		place.Numbers[clicksNumber] = at.after.Clicks
		place.Numbers[createdNumber] = at.after.Created
		place.Key = at.after.Key
	}
	if at.backward {
		*flags |= goesBackward
	}
	if at.count != nil {
		*flags |= hasCount
		place.Numbers[countNumber] = at.count.Links
	}
	if at.count != nil && at.count.Over {
		*flags |= countIsOver
	}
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
	numbers := place.Numbers
	flags := numbers[flagsNumber]
	at := cursorState{stage: int(numbers[stageNumber]), backward: flags&goesBackward != 0, ticket: jobs.Ticket(numbers[ticketNumber])}
	at.firstTicket = jobs.Ticket(numbers[firstTicketNumber])
	if flags&hasPosition != 0 {
		at.after = &link.Position{Clicks: numbers[clicksNumber], Created: numbers[createdNumber], Key: place.Key}
	}
	if flags&hasCount != 0 {
		at.count = &wire.Count{Links: numbers[countNumber], Over: flags&countIsOver != 0}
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
func (c Caller) maskPageEnd(page wire.Page, query wire.Query) wire.Page {
	if access.CoversAll(c.User, access.ReadLink) || page.Next == nil {
		return page
	}
	count := len(page.Records)
	if count > 0 && page.Records[count-1].Position() == *page.Next {
		return page
	}
	stop := roundBack(*page.Next, query)
	page.Next = &stop
	page.Records = slices.DeleteFunc(page.Records, func(listed wire.Listed) bool {
		return query.Compare(listed.Position(), stop) > 0
	})
	return page
}

// roundBack returns a position that comes after the query's start and no later than stop, and that contains as little
// of stop's key as possible. It contains none of the key, unless the two have the same creation time and clicks.
func roundBack(stop link.Position, query wire.Query) link.Position {
	rounded := stop
	for length := range stop.Key {
		rounded.Key = stop.Key[:length]
		if !query.Backward {
			rounded.Key += lastRune
		}
		if query.After == nil || query.Compare(rounded, *query.After) > 0 {
			return rounded
		}
	}
	return stop
}
