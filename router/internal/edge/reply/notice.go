package reply

import (
	"cmp"
	"net/http"
)

// Notice identifies one of the fixed answers that a visitor can get instead of a redirect.
type Notice int

// These are the notices. The table notices gives the status and the text of each.
const (
	NotFound Notice = iota
	NoSuchFile
	Expired
	Disabled
	Deleted
	Retired
	Blocked
	Early
	Unavailable
	WrongMethod
	DotDotInPath
	TooLong
	TooMany
	TooManyPasswords
	noticeCount
)

// notices holds the content of each notice. An entry without a Title uses the standard name of its status.
var notices = [noticeCount]page{
	NotFound: {
		Kind: "not-found", Status: http.StatusNotFound, Title: "Link not found",
		Text: "There is no such link. Check it for typing mistakes.",
	},
	NoSuchFile: {
		Kind: "no-file", Status: http.StatusNotFound,
		Text: "There is no such file.",
	},
	Expired: {
		Kind: "expired", Status: http.StatusGone, Title: "Link expired",
		Text: "This link has expired.",
	},
	Disabled: {
		Kind: "disabled", Status: http.StatusGone, Title: "Link disabled",
		Text: "This link has been disabled.",
	},
	Deleted: {
		Kind: "deleted", Status: http.StatusGone, Title: "Link deleted",
		Text: "This link has been deleted.",
	},
	Retired: {
		Kind: "retired", Status: http.StatusGone, Title: "Domain closed",
		Text: "Links on this domain are no longer served.",
	},
	Blocked: {
		Kind: "blocked", Status: http.StatusGone, Title: "Warning: link blocked",
		Text: "This link leads to a site that is blocked here, and may be harmful.",
	},
	Early: {
		Kind: "early", Status: http.StatusForbidden, Title: "Not open yet",
		Text: "This link is not open yet. Try again later.",
	},
	Unavailable: {
		Kind: "unavailable", Status: http.StatusServiceUnavailable,
		Text: "This link cannot be looked up just now. Try again in a moment.",
	},
	WrongMethod: {
		Kind: "bad-request", Status: http.StatusMethodNotAllowed,
		Text: "A short link takes GET and HEAD. The API is under /api/v1/.",
	},
	DotDotInPath: {
		Kind: "bad-request", Status: http.StatusBadRequest,
		Text: `The path after this link may not hold "..".`,
	},
	TooLong: {
		Kind: "bad-request", Status: http.StatusRequestURITooLong,
		Text: "The text after this link is too long for its destination.",
	},
	TooMany: {
		Kind: "too-many", Status: http.StatusTooManyRequests,
		Text: "There have been too many requests. Wait a little, and try again.",
	},
	TooManyPasswords: {
		Kind: "unavailable", Status: http.StatusServiceUnavailable,
		Text: "Too many passwords are being checked just now. Try again in a moment.",
	},
}

// page returns the data that a template gets for the notice.
func (n Notice) page() page {
	shown := notices[n]
	shown.Title = cmp.Or(shown.Title, http.StatusText(shown.Status))
	return shown
}
