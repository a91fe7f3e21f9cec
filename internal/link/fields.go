package link

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// These limit the text that describes a link, and with it the size of a record.
const (
	MaxTitleBytes = 2048
	MaxNotesBytes = 4096
	MaxTagBytes   = 255
	MaxTags       = 64
)

// ParseLine trims a user's text, and refuses it if it is too long or is not one line of valid text.
func ParseLine(typed string, maxBytes int) (string, error) {
	line := strings.TrimSpace(typed)
	if len(line) > maxBytes {
		return "", fmt.Errorf("is %d bytes long, and the limit is %d", len(line), maxBytes)
	}
	return line, checkText(line)
}

// ParseTitle trims and checks a title.
func ParseTitle(typed string) (string, error) {
	return ParseLine(typed, MaxTitleBytes)
}

// lineEnds turns the line breaks of Windows and of browsers' forms, and those of old Macs, into line feeds.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// ParseNotes trims and checks notes, and spells each line break as a line feed. Line breaks and tabs are the only
// control characters that notes may have.
func ParseNotes(typed string) (string, error) {
	notes := strings.TrimSpace(typed)
	if strings.Contains(notes, "\r") {
		notes = lineEnds.Replace(notes)
	}
	if len(notes) > MaxNotesBytes {
		return "", fmt.Errorf("is %d bytes long, and the limit is %d", len(notes), MaxNotesBytes)
	}
	for part := range strings.FieldsFuncSeq(notes, func(r rune) bool { return r == '\n' || r == '\t' }) {
		if err := checkText(part); err != nil {
			return "", err
		}
	}
	return notes, nil
}

// ParseTags trims and checks tags. It drops empty ones, and keeps the first
// spelling of a tag that is given twice.
func ParseTags(typed []string) ([]string, error) {
	var tags []string
	for _, one := range typed {
		tag, err := ParseLine(one, MaxTagBytes)
		if err != nil {
			return nil, fmt.Errorf("has a tag that %w", err)
		}
		if tag != "" && !hasTag(tags, tag) {
			tags = append(tags, tag)
		}
		if len(tags) > MaxTags {
			return nil, fmt.Errorf("has more than %d tags", MaxTags)
		}
	}
	return tags, nil
}

// SameTags reports whether two parsed lists hold the same tags, in any order.
func SameTags(a, b []string) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(tag string) bool { return !hasTag(b, tag) })
}

// WithoutTags returns the tags that are not among the unwanted, in any letter case.
func WithoutTags(tags, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return hasTag(unwanted, tag) })
}

// RenameTags returns the tags with the new one in place of the old ones. If the new tag is there already, or several
// old ones are, it takes the place of the first of them. It is spelled as it is given here. Tags that have none of the
// old ones are returned as they are.
func RenameTags(tags, old []string, to string) []string {
	if !slices.ContainsFunc(tags, func(tag string) bool { return hasTag(old, tag) }) {
		return tags
	}
	merged := append(slices.Clip(old), to)
	first := slices.IndexFunc(tags, func(tag string) bool { return hasTag(merged, tag) })
	return slices.Insert(WithoutTags(tags, merged), first, to)
}

func hasTag(tags []string, wanted string) bool {
	wanted = FoldTag(wanted)
	return slices.ContainsFunc(tags, func(tag string) bool { return FoldTag(tag) == wanted })
}

// FoldTag returns the form in which tags are compared. It is FoldText, without the spaces at either end.
func FoldTag(tag string) string {
	return strings.TrimSpace(FoldText(tag))
}

// FoldText returns the form in which a search is compared with a link's text. It is Fold, and also ignores what a
// reader cannot see and would not type: every run of white space, such as a spreadsheet's no-break space, becomes one
// plain space, and invisible characters are dropped.
func FoldText(text string) string {
	if !strings.Contains(text, "  ") && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return Fold(text)
	}
	afterSpace := false
	return Fold(strings.Map(func(r rune) rune {
		isSpace := unicode.IsSpace(r)
		if isSpace && afterSpace || !isSpace && IsBlank(r) {
			return -1
		}
		afterSpace = isSpace
		if isSpace {
			return ' '
		}
		return r
	}, text))
}

// Fold returns the form in which names are compared: letter case and the way that accents are encoded make no
// difference.
func Fold(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r > '~' }) {
		return norm.NFC.String(cases.Fold().String(text))
	}
	return strings.ToLower(text)
}

// TimeOfDay is the time, in UTC, that ParseTime gives to a date which has none.
type TimeOfDay string

// The first and the last second of a day.
const (
	StartOfDay TimeOfDay = "T00:00:00Z"
	EndOfDay   TimeOfDay = "T23:59:59Z"
)

// ParseTime reads an RFC 3339 time, or a date.
func ParseTime(typed string, ofDay TimeOfDay) (time.Time, error) {
	// RFC 3339 allows lower case, and a space for the T.
	text := strings.Replace(strings.ToUpper(strings.TrimSpace(typed)), " ", "T", 1)
	if len(text) == len(time.DateOnly) {
		text += string(ofDay)
	}
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		if _, err := time.Parse(time.RFC3339, text+"Z"); err == nil {
			return time.Time{}, fmt.Errorf("%.40q has no time zone; end it with Z or an offset such as +02:00", typed)
		}
		return time.Time{}, fmt.Errorf("%.40q is neither a date such as 2030-06-01 nor a time such as 2030-06-01T12:00:00Z", typed)
	}
	parsed = Stamp(parsed)
	if parsed.Year() > 9999 || parsed.Year() < 0 {
		return time.Time{}, fmt.Errorf("%.40q is after the year 9999, or before the year 0", typed)
	}
	return parsed, nil
}

// ParseExpiry reads an expiry, which must be later than now. A date means the last second of that day.
func ParseExpiry(typed string, now time.Time) (time.Time, error) {
	expiry, err := ParseTime(typed, EndOfDay)
	if err == nil && !expiry.After(now) {
		return time.Time{}, fmt.Errorf("%s is in the past", expiry.Format(time.RFC3339))
	}
	return expiry, err
}
