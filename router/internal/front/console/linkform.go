package console

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"shortring/internal/api"
	"shortring/internal/transfer"
	"shortring/router/internal/service/links"
)

var ruleFields = []string{"rule_device", "rule_country", "rule_language", "rule_weight", "rule_name", "rule_url"}

// linkFields lists what the edit form can change: the controls that its template places by hand, and the labelled
// options.
var linkFields = append([]editField{
	{name: "long_url", label: "Destination"}, {name: "title", label: "Title"}, {name: "tags", label: "Tags"},
	{name: "starts_at", label: "Start"}, {name: "expires_at", label: "Expiry"},
	{name: "max_clicks", label: "Click limit"}, {name: "expired_url", label: "Fallback URL"},
	{name: "utm_source", label: "Source"}, {name: "utm_medium", label: "Medium"}, {name: "utm_campaign", label: "Campaign"},
	{name: "utm_term", label: "Term"}, {name: "utm_content", label: "Content"},
	{name: "password", label: "Password", controls: []string{"password", "no_password"}, spell: passwordMark, empty: "(none)", secret: true},
	{name: "analytics", label: "Analytics", empty: "full"},
	{name: "rules", label: "Rules", controls: ruleFields, spell: spellRules, empty: "(none)"},
	{name: "redirect_code", label: "Redirect", empty: "302"},
}, labelledEditFields()...)

func passwordMark(values url.Values) string {
	return values.Get("password_mark")
}

// spellRules gives each rule a line, with the cells that are filled in.
func spellRules(values url.Values) string {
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

// linkValues returns a link as its form shows it.
func linkValues(link links.Editable, zone *time.Location) url.Values {
	values := url.Values{
		"password_mark": {link.PasswordMark}, "zone": {zone.String()},
		"long_url": {link.LongURL}, "title": {link.Title}, "tags": {transfer.JoinTags(link.Tags)},
		"utm_source": {link.UTM.Source}, "utm_medium": {link.UTM.Medium}, "utm_campaign": {link.UTM.Campaign},
		"utm_term": {link.UTM.Term}, "utm_content": {link.UTM.Content},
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

// HasOptions reports whether anything was given besides a destination and a domain, or was wrong with it.
func (f *form) HasOptions() bool {
	return f.Has("long_url") && f.filledBesides("long_url", "domain") || f.Wrong("domain")
}

// filledBesides reports whether a visible field other than these has a value, or the error.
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

// RuleRows returns those that are not empty.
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

// RuleRowsToShow has one more, for the next rule.
func (f *form) RuleRowsToShow() []ruleRow {
	return append(f.RuleRows(), ruleRow{})
}

func given[T any](changed bool, value T) api.Optional[T] {
	if !changed {
		return api.Optional[T]{}
	}
	return api.Some(value)
}

// linkEdit has only what differs from the stored values. So a title can be changed
// on a link that has expired, and an expiry keeps the seconds that its field cannot show.
func (f *form) linkEdit(stored url.Values) api.LinkEdit {
	changed := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return f.Get(name) != stored.Get(name) })
	}
	text := func(name string) api.Optional[string] { return given(changed(name), f.Get(name)) }
	var rules []api.Rule
	for _, row := range f.RuleRows() {
		rules = append(rules, api.Rule{
			Device: row.Device, Country: row.Country, Language: row.Language, Weight: int(f.number("rules", row.Weight)), Name: row.Name, URL: row.URL,
		})
	}
	options := f.changedOptions(stored)
	options.Password = given(f.checked("password") || f.checked("no_password"), f.Get("password"))
	options.Rules = given(!slices.Equal(f.RuleRows(), (&form{Values: stored}).RuleRows()), rules)
	options.UTM = given(changed("utm_source", "utm_medium", "utm_campaign", "utm_term", "utm_content"), api.UTM{
		Source: f.Get("utm_source"), Medium: f.Get("utm_medium"), Campaign: f.Get("utm_campaign"),
		Term: f.Get("utm_term"), Content: f.Get("utm_content"),
	})
	return api.LinkEdit{
		LongURL: text("long_url"), Title: text("title"), Tags: given(changed("tags"), f.list("tags")),
		ExpiresAt: given(changed("expires_at"), f.moment("expires_at")), LinkOptions: options,
	}
}

func (f *form) newLink() api.NewLink {
	fields := f.linkEdit(nil)
	return api.NewLink{
		LongURL: fields.LongURL.Value, Title: fields.Title.Value, Tags: fields.Tags.Value, ExpiresAt: fields.ExpiresAt.Value, LinkOptions: fields.LinkOptions,
		Domain: f.Get("domain"), CustomAlias: f.Get("custom_alias"), Unguessable: f.checked("unguessable"),
		// Back fills the bookmarklet's form in again, on a new page. Sending it again must find the link that it made.
		Reuse: f.checked("prefilled") && !f.filledBesides("long_url", "domain", "title"),
	}
}
