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
	// maxTagsBytes is twice what the most tags of a link take.
	maxTagsBytes = 32 << 10
	// maxCustomBytes is room for hundreds of custom links in one row.
	maxCustomBytes = 8 << 10
)

var errLongList = errors.New("is too long a list")

var (
	groupedDigits = regexp.MustCompile(`^[1-9]\d{0,2}((?:[,.' ’]\d{3})+)(?:[.,]00?)?$`)
	lineBreaks    = regexp.MustCompile(`\s*[\t\n\r]\s*`)
	// nothing is what people and programs put in a cell that has no number, time or flag.
	nothing = []string{"", "-", "–", "—", "n/a", "na", "null", "none", "never", `\n`, "0000-00-00", "0000-00-00 00:00:00"}
)

// converter turns rows into links. Their domains are still the file's hosts.
type converter struct {
	calendar
	// withRules counts links whose redirect rules are not in the file.
	withRules int
}

// convert returns a row's links: one, and one more for each custom link. A bad one is already rejected.
func (c *converter) convert(r *row) []Outcome {
	o := Outcome{Line: r.line}
	switch {
	case r.err != nil:
		o.raw = r.raw
		o.reject("the row " + r.err.Error())
		return []Outcome{o}
	case r.whole != nil:
		o.Link, o.whole = *r.whole, true
		return []Outcome{o}
	}
	for f, cell := range r.cells {
		r.cells[f] = r.product.clean(cell)
	}
	for f := range fieldCount {
		// Options come first, since the other cells are put into them.
		if f = (f + optionsField) % fieldCount; r.cells[f] == "" {
			continue
		}
		if err := c.set(&o.Link, f, r); err != nil {
			if o.reject(fmt.Sprintf("%s %.60q %v", f, r.cells[f], err)); o.unread == nil {
				o.unread = map[field]string{}
			}
			o.unread[f] = r.cells[f]
		}
	}
	if o.Link.Tags == nil {
		o.Link.Tags = r.product.tidy(r.tags)
	}
	if r.product == golink {
		o.asGolink(r)
	}
	return o.atAddresses(r)
}

func (o *Outcome) reject(reason string) {
	o.Outcome, o.Reason = api.ImportRejected, cmp.Or(o.Reason, reason)
}

// asGolink has a link answer as it did there. A key in lower case is found in any case.
func (o *Outcome) asGolink(r *row) {
	r.cells[keyField] = strings.ToLower(r.cells[keyField])
	o.Link.ForwardPath, o.Link.ForwardQuery = true, true
	if strings.Contains(o.Link.LongURL, "{{") {
		o.reject("the URL is a golink template, which cannot be run here; give a plain URL, to which the rest of a path is added")
	}
}

// isTooLongList reports whether a cell of several items must not be split, since each item takes far more memory than its text.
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

func (c *converter) set(to *api.LinkData, f field, r *row) (err error) {
	if isTooLongList(f, r.cells[f]) {
		return errLongList
	}
	switch cell := r.cells[f]; f {
	case urlField:
		to.LongURL = cell
	case titleField:
		if r.product != yourls || cell != "NULL" && cell != `\N` {
			to.Title = r.product.text(cell)
		}
	case tagsField:
		to.Tags = r.product.tidy(r.product.splitTags(cell))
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
		// Anything but a no may be the password itself, which goes no further.
		protected, err := parseFlag(cell)
		to.PasswordProtected = protected || err != nil
	case bannedField:
		var banned bool
		if banned, err = parseFlag(cell); banned || err != nil {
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
	default: // the parts of an address are read together
	}
	return err
}

func (c *converter) timeOf(r *row, f field) (time.Time, error) {
	if isNothing(r.cells[f]) || r.cells[f] == "0" {
		return time.Time{}, nil
	}
	at, err := c.parse(sighting{r.line, r.cells[f]}, r.product.utc, f == expiresField)
	// A spreadsheet shows the "never" of 9999-12-31 as 12/31/99.
	if err == nil && f == expiresField && at.Year() < 2000 && r.product != shortring {
		return time.Time{}, fmt.Errorf("would be in %d; write a year in full, or leave the cell empty for no expiry", at.Year())
	}
	return at, err
}

func isNothing(cell string) bool {
	return slices.ContainsFunc(nothing, func(word string) bool { return strings.EqualFold(cell, word) })
}

// clean takes off what a program put around a cell's text.
func (p *product) clean(cell string) string {
	cell = strings.TrimFunc(cell, func(r rune) bool { return r == 0 || unicode.IsSpace(r) })
	if p.guardsCells && len(cell) > 1 && cell[0] == '\'' && (strings.ContainsAny(cell[1:2], "=+-@\t\n") || p == shortring && cell[1] == '\'') {
		return strings.TrimSpace(cell[1:])
	}
	return cell
}

// text makes one line of a title or a tag. Our own stay byte for byte.
func (p *product) text(cell string) string {
	if strings.ContainsAny(cell, "\t\n\r") {
		cell = lineBreaks.ReplaceAllString(cell, " ")
	}
	if cell = strings.TrimSpace(cell); p == shortring {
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

// SplitTags reads tags with commas between, of which one in double quotes may hold any text. It does not trim them.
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

func (p *product) tidy(typed []string) (tags []string) {
	for _, tag := range typed {
		if tag = p.text(tag); tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags
}

// parseCount reads a whole number, so 1.234 can only be thousands.
func parseCount(cell string) (int64, error) {
	if n, err := strconv.ParseInt(cell, 10, 64); err == nil && n >= 0 {
		return n, nil
	}
	if isNothing(cell) {
		return 0, nil
	}
	text := norm.NFKC.String(cell)
	if parts := groupedDigits.FindStringSubmatchIndex(text); parts != nil {
		text = plain(text[:parts[3]])
	}
	if n, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64); err == nil && n >= 0 && n < 1<<53 && n == math.Trunc(n) {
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
	if isNothing(cell) {
		return false, nil
	}
	return false, errors.New("is neither true nor false")
}

// setState leaves a live link of another product with no state, so that importing it again does not undo what was done here.
func setState(to *api.LinkData, cell string, from *product) error {
	switch word := strings.ToLower(cell); {
	case from == shortring:
		to.State = word
	case isNothing(word), slices.Contains([]string{"active", "enabled", "live", "published", "ok", "archived", "hidden"}, word):
	case slices.Contains([]string{"disabled", "inactive", "deactivated", "paused", "draft", "blocked", "banned", "expired", "deleted", "trashed"}, word):
		to.State = string(link.Disabled)
	case slices.Contains([]string{"301", "302", "307", "308"}, word):
		to.RedirectCode = number(word)
	default:
		return errors.New("is neither active nor disabled; --column state= leaves the column out")
	}
	return nil
}
