package transfer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"shortring/internal/api"
	"shortring/internal/link"
)

const (
	// maxTagsBytes limits a cell of tags. It is twice what a link with the most tags allowed needs.
	maxTagsBytes = 32 << 10
	// maxCustomBytes limits a cell of custom links. It leaves room for hundreds of them in one row.
	maxCustomBytes = 8 << 10
)

var errLongList = errors.New("is too long a list")

var (
	groupedDigits = regexp.MustCompile(`^[1-9]\d{0,2}((?:[,.' ’]\d{3})+)(?:[.,]00?)?$`)
	lineBreaks    = regexp.MustCompile(`\s*[\t\n\r]\s*`)
	// noValueWords are what people and programs write in a cell to say that it has no value.
	noValueWords = []string{"", "-", "–", "—", "n/a", "na", "null", "none", "never", `\n`, "0000-00-00", "0000-00-00 00:00:00"}
	// activeWords and disabledWords are the statuses that other products give to links that do and do not redirect.
	activeWords   = []string{"active", "enabled", "live", "published", "ok", "archived", "hidden"}
	disabledWords = []string{
		"disabled", "inactive", "deactivated", "paused", "draft", "blocked", "banned", "expired", "deleted", "trashed",
	}
)

// converter turns rows into links. The Domain of such a link is still the host that the file names.
type converter struct {
	timeParser
	// withRules counts the links that had redirect rules, which the file does not include.
	withRules int
}

// convert returns the links of a row: its own, and one for each custom link that it lists. A link that is invalid is
// returned already marked as rejected.
func (c *converter) convert(r *row) []Outcome {
	o := Outcome{Line: r.line}
	switch {
	case r.err != nil:
		o.raw = r.raw
		o.reject("the row " + r.err.Error())
		return []Outcome{o}
	case r.exported != nil:
		o.Link = *r.exported
		o.complete = true
		return []Outcome{o}
	}
	for f, cell := range r.cells {
		r.cells[f] = r.product.clean(cell)
	}
	for f := range fieldCount {
		// Start with the options, so that the other cells are applied on top of them.
		f = (f + optionsField) % fieldCount
		if r.cells[f] == "" {
			continue
		}
		if err := c.set(&o.Link, f, r); err != nil {
			o.reject(fmt.Sprintf("%s %.60q %v", f, r.cells[f], err))
			if o.unread == nil {
				o.unread = map[field]string{}
			}
			o.unread[f] = r.cells[f]
		}
	}
	if o.Link.Tags == nil {
		o.Link.Tags = r.product.cleanTags(r.tags)
	}
	if r.product == golink {
		o.asGolink(r)
	}
	return o.withAddresses(r)
}

// reject marks the link as rejected. If it is rejected more than once, the first reason is kept.
func (o *Outcome) reject(reason string) {
	o.Outcome = api.ImportRejected
	o.Reason = cmp.Or(o.Reason, reason)
}

// asGolink makes a link behave as it did in golink. It forwards the path and the query, and its key is put in lower
// case, because a key in lower case matches visits in any case.
func (o *Outcome) asGolink(r *row) {
	r.cells[keyField] = strings.ToLower(r.cells[keyField])
	o.Link.ForwardPath, o.Link.ForwardQuery = true, true
	if strings.Contains(o.Link.LongURL, "{{") {
		o.reject("the URL is a golink template, which cannot be run here; give a plain URL, to which the rest of a path is added")
	}
}

// isTooLongList reports whether a cell that holds a list is too long to split. Each item takes far more memory than its
// text.
func isTooLongList(f field, cell string) bool {
	switch f {
	case tagsField:
		return len(cell) > maxTagsBytes
	case customField:
		return len(cell) > maxCustomBytes
	case optionsField:
		return len(cell) > maxRowItems && hasTooManyItems([]byte(cell))
	default:
		return false
	}
}

// set parses the row's cell for field f, and stores the value in to.
func (c *converter) set(to *api.LinkData, f field, r *row) (err error) {
	if isTooLongList(f, r.cells[f]) {
		return errLongList
	}
	cell := r.cells[f]
	switch f {
	case urlField:
		to.LongURL = cell
	case titleField:
		if r.product != yourls || cell != "NULL" && cell != `\N` {
			to.Title = r.product.text(cell)
		}
	case tagsField:
		to.Tags = r.product.cleanTags(r.product.splitTags(cell))
	case createdField:
		to.CreatedAt, err = c.timeOf(r, f)
	case expiresField:
		to.ExpiresAt, err = c.timeOf(r, f)
	case startsField:
		to.StartsAt, err = c.timeOf(r, f)
	case updatedField:
		to.UpdatedAt, err = c.timeOf(r, f)
	case clicksField:
		to.Clicks, err = parseCount(cell)
	case maxClicksField:
		to.MaxClicks, err = parseCount(cell)
	case stateField:
		err = setState(to, cell, r.product)
	case passwordField:
		// Any value other than a "no" may be the password itself. It marks the link as protected, and is not kept or
		// shown in an error.
		protected, err := parseFlag(cell)
		to.PasswordProtected = protected || err != nil
	case bannedField:
		var banned bool
		banned, err = parseFlag(cell)
		if banned || err != nil {
			to.State = string(link.Disabled)
		}
	case queryField:
		to.ForwardQuery, err = parseFlag(cell)
	case rulesField:
		if has, _ := parseFlag(cell); has {
			c.withRules++
		}
	case ownerField:
		to.Owner = cell
	case optionsField:
		if json.Unmarshal([]byte(cell), to) != nil {
			err = errors.New("is not the JSON that a rejects file has")
		}
	default: // The key, domain, short link and custom links are read together, by withAddresses.
	}
	return err
}

func (c *converter) timeOf(r *row, f field) (time.Time, error) {
	if isNoValue(r.cells[f]) || r.cells[f] == "0" {
		return time.Time{}, nil
	}
	at, err := c.parse(occurrence{r.line, r.cells[f]}, r.product.utc, f == expiresField)
	// The date 9999-12-31 can stand for "never". A spreadsheet shows it as 12/31/99, which would be read as 1999.
	if err == nil && f == expiresField && at.Year() < 2000 && r.product != shortring {
		return time.Time{}, fmt.Errorf("would be in %d; write a year in full, or leave the cell empty for no expiry", at.Year())
	}
	return at, err
}

func isNoValue(cell string) bool {
	return slices.ContainsFunc(noValueWords, func(word string) bool { return strings.EqualFold(cell, word) })
}

// clean removes the blanks and NULs around a cell's text, and the apostrophe that escapes a formula.
func (p *product) clean(cell string) string {
	cell = strings.TrimFunc(cell, func(r rune) bool { return r == 0 || unicode.IsSpace(r) })
	if p.escapesFormulas && len(cell) > 1 && cell[0] == '\'' &&
		(strings.ContainsAny(cell[1:2], "=+-@\t\n") || p == shortring && cell[1] == '\'') {
		return strings.TrimSpace(cell[1:])
	}
	return cell
}

// text turns a title or a tag into one trimmed line. It also normalizes the Unicode, except in shortring's own files,
// whose text must come back byte for byte.
func (p *product) text(cell string) string {
	if strings.ContainsAny(cell, "\t\n\r") {
		cell = lineBreaks.ReplaceAllString(cell, " ")
	}
	cell = strings.TrimSpace(cell)
	if p == shortring {
		return cell
	}
	return norm.NFC.String(cell)
}

func (p *product) splitTags(cell string) []string {
	var listed []string
	if p == unknown && cell[0] == '[' && json.Unmarshal([]byte(cell), &listed) == nil {
		return listed
	}
	if p.tagSeparators != "" {
		return strings.FieldsFunc(cell, func(r rune) bool { return strings.ContainsRune(p.tagSeparators, r) })
	}
	return SplitTags(cell)
}

// SplitTags splits a list of tags at its commas. A tag in double quotes may contain any text, including commas. The
// tags are not trimmed.
func SplitTags(text string) []string {
	if tags, open, _ := splitCells(text, ','); !open {
		return tags
	}
	return strings.Split(text, ",")
}

// JoinTags is the inverse of SplitTags.
func JoinTags(tags []string) string {
	cells := make([]string, len(tags))
	for i, tag := range tags {
		cells[i] = quoteCell(tag)
	}
	return strings.Join(cells, ", ")
}

func (p *product) cleanTags(typed []string) (tags []string) {
	for _, tag := range typed {
		tag = p.text(tag)
		if tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags
}

// parseCount parses a non-negative integer, which may have thousands separators. A count has no fraction, so 1.234 is
// read as 1234.
func parseCount(cell string) (int64, error) {
	if n, err := strconv.ParseInt(cell, 10, 64); err == nil && n >= 0 {
		return n, nil
	}
	if isNoValue(cell) {
		return 0, nil
	}
	text := norm.NFKC.String(cell)
	if parts := groupedDigits.FindStringSubmatchIndex(text); parts != nil {
		text = normalizeName(text[:parts[3]]) // This keeps only the digits.
	}
	n, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if err == nil && n >= 0 && n < 1<<53 && n == math.Trunc(n) {
		return int64(n), nil
	}
	return 0, errors.New("is not a whole number from 0 up")
}

func parseFlag(cell string) (bool, error) {
	switch strings.ToLower(cell) {
	case "true", "yes", "y", "t", "1":
		return true, nil
	case "false", "no", "n", "f", "0":
		return false, nil
	}
	if isNoValue(cell) {
		return false, nil
	}
	return false, errors.New("is neither true nor false")
}

// setState sets a link's state, or its redirect code, from a status cell. An active link from another product is given
// no state, so that importing it again does not undo a change of state that was made here.
func setState(to *api.LinkData, cell string, from *product) error {
	word := strings.ToLower(cell)
	switch {
	case from == shortring:
		to.State = word
	case isNoValue(word), slices.Contains(activeWords, word):
	case slices.Contains(disabledWords, word):
		to.State = string(link.Disabled)
	case slices.Contains([]string{"301", "302", "307", "308"}, word):
		to.RedirectCode = number(word)
	default:
		return errors.New("is neither active nor disabled; --column state= leaves the column out")
	}
	return nil
}
