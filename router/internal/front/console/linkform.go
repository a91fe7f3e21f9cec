package console

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"shortring/internal/api"
	"shortring/internal/transfer"
	"shortring/router/internal/service/links"
)

// ruleFields are the names of the controls of one rule, in the order of the fields of ruleRow.
var ruleFields = []string{"rule_device", "rule_country", "rule_language", "rule_weight", "rule_name", "rule_url"}

// linkFields lists what the edit form can change: the controls that its template places by hand, and the labelled
// options.
var linkFields = append([]editField{
	{name: "long_url", label: "Destination"}, {name: "title", label: "Title"}, {name: "tags", label: "Tags"},
	{name: "further_keys", label: "Further keys"},
	{name: "notes", label: "Notes"}, {name: "starts_at", label: "Start"}, {name: "expires_at", label: "Expiry"},
	{name: "max_clicks", label: "Click limit"}, {name: "expired_url", label: "Fallback URL"},
	{name: "confirm", label: "Button before the redirect", empty: "off"},
	{name: "utm_source", label: "Source"}, {name: "utm_medium", label: "Medium"}, {name: "utm_campaign", label: "Campaign"},
	{name: "utm_term", label: "Term"}, {name: "utm_content", label: "Content"},
	{
		name: "password", label: "Password", controls: []string{"password", "no_password"},
		format: passwordMark, empty: "(none)", secret: true,
	},
	{name: "analytics", label: "Analytics", empty: "full"},
	{name: "rules", label: "Rules", controls: ruleFields, format: formatRules, empty: "(none)"},
	{name: "redirect_code", label: "Redirect", empty: "302"},
}, labelledEditFields()...)

// linkAndHolderFields adds the controls that the form has only for someone who may pass the link on.
var linkAndHolderFields = append(slices.Clip(linkFields),
	editField{name: "owner", label: "Owner"}, editField{name: "team", label: "Team", empty: "(none)"})

func passwordMark(values url.Values) string {
	return values.Get("password_mark")
}

// formatRules returns a form's rules as text. Each rule is one line that lists its non-empty cells.
func formatRules(values url.Values) string {
	var lines []string
	for _, row := range (&form{Values: values}).RuleRows() {
		var cells []string
		for i, cell := range []string{row.Device, row.Country, row.Language, row.Weight, row.Name, row.URL} {
			if cell != "" {
				cells = append(cells, strings.TrimPrefix(ruleFields[i], "rule_")+": "+cell)
			}
		}
		lines = append(lines, strings.Join(cells, "; "))
	}
	return strings.Join(lines, "\n")
}

// linkValues returns the values with which the edit form shows a link.
func linkValues(link links.Editable, zone *time.Location) url.Values {
	values := url.Values{
		"password_mark": {link.PasswordMark}, "zone": {zone.String()},
		"long_url": {link.LongURL}, "title": {link.Title}, "tags": {transfer.JoinTags(link.Tags)}, "notes": {link.Notes},
		"utm_source": {link.UTM.Source}, "utm_medium": {link.UTM.Medium}, "utm_campaign": {link.UTM.Campaign},
		"utm_term": {link.UTM.Term}, "utm_content": {link.UTM.Content},
		"further_keys": {strings.Join(link.FurtherKeys, ", ")},
		"owner":        {cmp.Or(link.OwnerName, link.Owner)}, "team": {cmp.Or(link.Team, link.TeamID)},
		"analytics": {strings.TrimPrefix(link.Analytics, "full")},
	}
	showOptions(values, &link.ShownOptions, zone)
	if link.ExpiresAt != nil {
		values.Set("expires_at", link.ExpiresAt.In(zone).Format(localTime))
	}
	for _, rule := range link.Rules {
		weight := strings.TrimPrefix(strconv.Itoa(rule.Weight), "0")
		for i, value := range []string{rule.Device, rule.Country, rule.Language, weight, rule.Name, rule.URL} {
			values.Add(ruleFields[i], value)
		}
	}
	return values
}

// HasOptions reports whether the form for a new link must show its options expanded. That is so if a field other than
// the destination, the domain and the team has a value or an error, or if the domain has an error.
func (f *form) HasOptions() bool {
	return f.Has("long_url") && f.filledBesides("long_url", "domain", "team") || f.Wrong("domain")
}

// filledBesides reports whether any visible field other than the named ones has a value or an error.
func (f *form) filledBesides(names ...string) bool {
	names = append(names, "guard", "once", "zone", "prefilled")
	for name := range f.Values {
		if !slices.Contains(names, name) && f.Filled(name) {
			return true
		}
	}
	return false
}

// ruleRow is a rule as it was typed.
type ruleRow struct{ Device, Country, Language, Weight, Name, URL string }

// RuleRows returns the form's rules, leaving out the rows that are empty.
func (f *form) RuleRows() (rows []ruleRow) {
	for n := range f.Values["rule_url"] {
		var row ruleRow
		for i, cell := range []*string{&row.Device, &row.Country, &row.Language, &row.Weight, &row.Name, &row.URL} {
			if column := f.Values[ruleFields[i]]; n < len(column) {
				*cell = strings.TrimSpace(column[n])
			}
		}
		if row != (ruleRow{}) {
			rows = append(rows, row)
		}
	}
	return rows
}

// RuleRowsToShow returns the form's rules and one empty row, in which the user can add a rule.
func (f *form) RuleRowsToShow() []ruleRow {
	return append(f.RuleRows(), ruleRow{})
}

// givenIf returns an Optional that holds the value if changed is true, and is unset otherwise.
func givenIf[T any](changed bool, value T) api.Optional[T] {
	if !changed {
		return api.Optional[T]{}
	}
	return api.Some(value)
}

// linkEdit returns an edit of only the fields that differ from the stored values. Leaving the others out lets a user
// change the title of an expired link, and preserves the seconds of an expiry, which its control cannot show.
func (f *form) linkEdit(stored url.Values) api.LinkEdit {
	changed := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return f.Get(name) != stored.Get(name) })
	}
	text := func(name string) api.Optional[string] { return givenIf(changed(name), f.Get(name)) }
	var rules []api.Rule
	for _, row := range f.RuleRows() {
		rules = append(rules, api.Rule{
			Device: row.Device, Country: row.Country, Language: row.Language,
			Weight: int(f.number("rules", row.Weight)), Name: row.Name, URL: row.URL,
		})
	}
	options := f.changedOptions(stored)
	options.Password = givenIf(f.checked("password") || f.checked("no_password"), f.Get("password"))
	options.Rules = givenIf(!slices.Equal(f.RuleRows(), (&form{Values: stored}).RuleRows()), rules)
	options.UTM = givenIf(changed("utm_source", "utm_medium", "utm_campaign", "utm_term", "utm_content"), api.UTM{
		Source: f.Get("utm_source"), Medium: f.Get("utm_medium"), Campaign: f.Get("utm_campaign"),
		Term: f.Get("utm_term"), Content: f.Get("utm_content"),
	})
	return api.LinkEdit{
		LongURL: text("long_url"), Title: text("title"), Tags: givenIf(changed("tags"), f.list("tags")), Notes: text("notes"),
		ExpiresAt: givenIf(changed("expires_at"), f.timestamp("expires_at")), LinkOptions: options,
		Owner: text("owner"), Team: text("team"), FurtherKeys: givenIf(changed("further_keys"), f.list("further_keys")),
	}
}

func (f *form) newLink() api.NewLink {
	fields := f.linkEdit(nil)
	return api.NewLink{
		LongURL: fields.LongURL.Value, Title: fields.Title.Value, Tags: fields.Tags.Value, Notes: fields.Notes.Value,
		ExpiresAt: fields.ExpiresAt.Value, LinkOptions: fields.LinkOptions,
		Domain: f.Get("domain"), Team: f.Get("team"), CustomAlias: f.Get("custom_alias"), Unguessable: f.checked("unguessable"),
		KeyLength: f.keyLength(), Readable: f.readable(),
		// The Back button loads the bookmarklet's prefilled form as a new page, with a new idempotency key. Sending
		// that form again must return the link that was already created.
		Reuse: f.checked("prefilled") && !f.filledBesides("long_url", "domain", "team", "title"),
	}
}
