package transfer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"shortring/internal/api"
	"shortring/internal/link"
)

const (
	badTitleRemark  = "Titles with control characters or of over 2 KiB were cleaned or cut"
	badTagsRemark   = "Tags with control characters or past their limits were cleaned, cut or left out"
	badNotesRemark  = "Notes with control characters or of over 4 KiB were cleaned or cut"
	badClicksRemark = "Click totals that are no whole number from 0 up were read as 0"

	// maxRemarkLines limits the lines that a remark names.
	maxRemarkLines = 5
)

// repair makes a link's title, tags, notes and click total acceptable to the server, and remarks on what it changes.
// None of them affects where the link leads, so none is worth losing the link for.
func (c *converter) repair(o *Outcome) {
	to := &o.Link
	if _, err := link.ParseTitle(to.Title); err != nil {
		to.Title = validLine(to.Title, link.MaxTitleBytes)
		c.remark(o.Line, badTitleRemark)
	}
	if strings.ContainsRune(to.Title, utf8.RuneError) && !o.complete {
		c.remark(o.Line, "Titles hold U+FFFD, the mark of a character that was lost in a wrong encoding")
	}
	if _, err := link.ParseTags(to.Tags); err != nil {
		to.Tags = validTags(to.Tags)
		c.remark(o.Line, badTagsRemark)
	}
	if _, err := link.ParseNotes(to.Notes); err != nil {
		to.Notes = validNotes(to.Notes)
		c.remark(o.Line, badNotesRemark)
	}
	if to.Clicks < 0 || to.Clicks > api.MaxImportedClicks {
		to.Clicks = 0
		c.remark(o.Line, badClicksRemark)
	}
	// No earlier import can have stored what the server refuses, and an invalid title may be too large to send.
	if to.Earlier != nil {
		_, titleErr := link.ParseTitle(to.Earlier.Title)
		if _, tagsErr := link.ParseTags(to.Earlier.Tags); titleErr != nil || tagsErr != nil {
			to.Earlier.Title = to.Title
			to.Earlier.Tags = to.Tags
		}
		if to.Earlier.Notes != "" {
			to.Earlier.Notes = to.Notes
		}
	}
}

// validLine removes the control characters from a text, and cuts it at a character so that it fits the limit.
func validLine(text string, maxBytes int) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return -1
		}
		return r
	}, lineBreaks.ReplaceAllString(text, " "))
	return strings.TrimSpace(strings.ToValidUTF8(text[:min(len(text), maxBytes)], ""))
}

// validNotes is validLine for notes, which keep their line feeds and tabs.
func validNotes(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
	return strings.TrimSpace(strings.ToValidUTF8(text[:min(len(text), link.MaxNotesBytes)], ""))
}

// validTags returns the first tags that a link can have, each made a valid line.
func validTags(typed []string) (tags []string) {
	seen := map[string]bool{"": true}
	for _, tag := range typed {
		tag = validLine(tag, link.MaxTagBytes)
		if len(tags) < link.MaxTags && !seen[link.FoldTag(tag)] {
			seen[link.FoldTag(tag)] = true
			tags = append(tags, tag)
		}
	}
	return tags
}

// remarks collects the things that the user should know about single rows, so that each makes one note however many
// rows it concerns.
type remarks struct {
	all []remark
}

type remark struct {
	// text is a sentence without its full stop.
	text  string
	count int
	// lines holds the first lines that the remark concerns.
	lines []string
}

func (r *remarks) remark(line int, text string) {
	i := slices.IndexFunc(r.all, func(one remark) bool { return one.text == text })
	if i < 0 {
		i = len(r.all)
		r.all = append(r.all, remark{text: text})
	}
	one := &r.all[i]
	one.count++
	if len(one.lines) < maxRemarkLines && !slices.Contains(one.lines, strconv.Itoa(line)) {
		one.lines = append(one.lines, strconv.Itoa(line))
	}
}

// notes returns a sentence for each remark, with the number of its rows and their first lines.
func (r *remarks) notes() (notes []string) {
	for _, one := range r.all {
		where := "line "
		if len(one.lines) > 1 {
			where = "lines "
		}
		where += strings.Join(one.lines, ", ")
		if len(one.lines) == maxRemarkLines && one.count > maxRemarkLines {
			where += " and later"
		}
		notes = append(notes, fmt.Sprintf("%s (%d, on %s).", one.text, one.count, where))
	}
	return notes
}
