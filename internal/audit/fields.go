package audit

import "strings"

// An event on a host has one of these marks as the last of its Fields. The stored form has no other place for the fact,
// and a release of format 1 shows the mark as one more field.
const (
	allowedMark = "host=allowed"
	blockedMark = "host=blocked"
)

// WithAllow returns the act with a mark that says whether its subjects are allowed hosts or blocked ones.
func (a Act) WithAllow(allow bool) Act {
	mark := blockedMark
	if allow {
		mark = allowedMark
	}
	a.Fields = strings.TrimPrefix(a.Fields+","+mark, ",")
	return a
}

// SplitFields returns the names of the fields that the act changed, and what WithAllow was given.
// Allow is nil if the act has no such mark, which is also so for every act that a release of format 1 recorded.
func (a Act) SplitFields() (names []string, allow *bool) {
	names = []string{}
	for name := range strings.SplitSeq(a.Fields, ",") {
		switch name {
		case "":
		case allowedMark, blockedMark:
			allow = new(name == allowedMark)
		default:
			names = append(names, name)
		}
	}
	return names, allow
}
