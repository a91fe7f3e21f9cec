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
)

// converter turns rows into links. The Domain of such a link is still the host that the file names.
type converter struct {
	timeParser
	remarks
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
		c.repair(&o)
		return []Outcome{o}
	}
	hasLateCells := false
	for f := range fieldCount {
		r.cells[f] = r.product.clean(f, r.cells[f])
		hasLateCells = hasLateCells || r.isLate(f) && r.cells[f] != ""
	}
	c.setFields(&o, r, false)
	if hasLateCells || r.product.adapt != nil || r.product.forwardsQuery {
		o.rememberEarlier()
	}
	c.setFields(&o, r, true)
	if r.isChosen(activeField) && r.cells[activeField] == "" {
		o.disable()
	}
	if r.product.forwardsQuery && r.cells[queryField] == "" {
		o.Link.ForwardQuery = true
	}
	if r.product.lacks != "" && r.object == nil && !r.layout.has(expiresField) {
		c.remark(r.line, r.product.lacks)
	}
	if r.product.adapt != nil {
		r.product.adapt(c, &o, r)
	}
	c.repair(&o)
	return o.withAddresses(r)
}

// setFields parses either the row's late cells or its other cells into the link.
func (c *converter) setFields(o *Outcome, r *row, late bool) {
	for f := range fieldCount {
		// Start with the options, so that the other cells are applied on top of them.
		f = (f + optionsField) % fieldCount
		if r.isLate(f) != late {
			continue
		}
		if f == tagsField && r.tags != nil {
			o.Link.Tags = r.product.cleanTags(r.tags)
		}
		if r.cells[f] == "" {
			continue
		}
		err := c.set(o, f, r)
		switch {
		case err == nil:
		case f == clicksField:
			c.remark(r.line, badClicksRemark)
		case f == tagsField:
			c.remark(r.line, badTagsRemark)
		default:
			o.reject(fmt.Sprintf("%s %.60q %v", f, r.cells[f], err))
			if o.unread == nil {
				o.unread = map[field]string{}
			}
			o.unread[f] = r.cells[f]
		}
	}
}

// rememberEarlier keeps the link as it has been read so far in its field Earlier, unless that is set. It is called
// before anything is added to the link that the first release did not read.
func (o *Outcome) rememberEarlier() {
	if o.Link.Earlier == nil {
		o.Link.Earlier = new(o.Link)
		o.Link.Earlier.Clicks = 0 // The server does not compare them, but would refuse a total that is out of range.
	}
}

func (o *Outcome) disable() {
	o.Link.State = string(link.Disabled)
}

// reject marks the link as rejected. If it is rejected more than once, the first reason is kept.
func (o *Outcome) reject(reason string) {
	o.Outcome = api.ImportRejected
	o.Reason = cmp.Or(o.Reason, reason)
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

// set parses the row's cell for field f, and stores the value in the link.
func (c *converter) set(o *Outcome, f field, r *row) (err error) {
	if isTooLongList(f, r.cells[f]) {
		return errLongList
	}
	cell := r.cells[f]
	to := &o.Link
	switch f {
	case urlField:
		to.LongURL = cell
	case titleField:
		if r.product != yourls || cell != "NULL" && cell != `\N` {
			to.Title = r.product.text(cell)
		}
	case tagsField:
		to.Tags = r.product.cleanTags(r.product.splitTags(cell))
	case notesField:
		to.Notes = r.product.notes(cell)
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
		// shown in an error. In a column named "protected", which holds no passwords, "public" is a no.
		protected, err := parseFlag(cell)
		isPublic := cell == "public" && r.other("protected") == cell
		to.PasswordProtected = protected || err != nil && !isPublic
	case disabledField, activeField:
		var disabled bool
		disabled, err = parseMark(cell, f == activeField)
		if disabled || err != nil {
			o.disable()
		}
		if f == disabledField && r.isChosen(f) {
			err = nil // The cell may give the reason for which the link is disabled.
		}
	case queryField:
		to.ForwardQuery, err = parseFlag(cell)
	case rulesField:
		if isYes(cell) {
			c.remark(r.line, "Links with redirect rules arrive with their main URL only, since the rules are not in the file")
		}
	case codeField:
		err = setRedirectCode(to, cell)
	case utmSourceField, utmMediumField, utmCampaignField, utmTermField, utmContentField:
		if !isNoValue(cell) {
			parameters := []*string{&to.UTM.Source, &to.UTM.Medium, &to.UTM.Campaign, &to.UTM.Term, &to.UTM.Content}
			*parameters[f-utmSourceField] = r.product.text(cell)
		}
	case ownerField:
		to.Owner = cell
	case teamField:
		to.Team = cell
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

// clean removes the blanks and NULs around a cell's text, and the apostrophe that escapes a formula. Only a title,
// tags or notes keep their invisible characters, which may set the direction of their text.
func (p *product) clean(f field, cell string) string {
	isText := f == titleField || f == tagsField || f == notesField || p == shortring
	cell = strings.TrimFunc(cell, func(r rune) bool { return r == 0 || unicode.IsSpace(r) || !isText && link.IsBlank(r) })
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

// notes is text for a cell of notes, which keep their lines.
func (p *product) notes(cell string) string {
	switch {
	case p == shortring:
		return cell
	case isNoValue(cell):
		return ""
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
		cells[i] = api.QuoteCell(tag)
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

// parseMark reports whether a cell in a column such as "disabled" or "active" says that the link is disabled. If yes
// does not mean active, the cell may also hold the time at which the link was disabled.
func parseMark(cell string, yesMeansActive bool) (disabled bool, err error) {
	word := strings.ToLower(cell)
	yes, err := parseFlag(word)
	switch {
	case isNoValue(word), slices.Contains(activeWords, word):
		return false, nil
	case slices.Contains(disabledWords, word):
		return true, nil
	case err == nil:
		return yes != yesMeansActive, nil
	}
	if _, notTime := new(timeParser).parse(occurrence{1, cell}, true, false); notTime == nil && !yesMeansActive {
		return true, nil
	}
	return false, err
}

// setRedirectCode sets the status of a link's redirect. A link cannot answer 303, and a browser follows 302 alike.
func setRedirectCode(to *api.LinkData, cell string) error {
	switch {
	case isNoValue(cell), wholeNumber(cell) == "303":
	case isRedirectCode(cell):
		to.RedirectCode = number(wholeNumber(cell))
	default:
		return errors.New("is no status that redirects")
	}
	return nil
}

// setState sets a link's state, or its redirect code, from a status cell. An active link from another product is given
// no state, so that importing it again does not undo a change of state that was made here.
func setState(to *api.LinkData, cell string, from *product) error {
	word := strings.ToLower(cell)
	switch {
	case from == shortring:
		to.State = word
	case isNoValue(word), slices.Contains(activeWords, word), slices.Contains(yesWords, word):
	case slices.Contains(disabledWords, word), slices.Contains(noWords, word):
		to.State = string(link.Disabled)
	case isRedirectCode(word):
		return setRedirectCode(to, word)
	default:
		return errors.New("is neither active nor disabled; write one of these words")
	}
	return nil
}
