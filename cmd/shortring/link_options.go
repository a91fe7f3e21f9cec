package main

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"shortring/internal/api"
)

// optionFlags holds the flags that "link add" and "link edit" share. A flag that is left out is nil, and "" or 0 clears
// its option. A field with the same name as a field of api.LinkOptions sets that option, with no further code.
type optionFlags struct {
	Analytics    *string    `placeholder:"LEVEL" help:"What is kept of this link's visits: off, counts or full."`
	Password     *string    `placeholder:"TEXT" help:"Ask visitors for this password first, or with \"\" no longer."`
	RedirectCode *int       `placeholder:"CODE" help:"301, 302 (the default), 307 or 308."`
	CacheSeconds *int       `placeholder:"N" help:"Let browsers and CDNs keep the redirect this long. They then miss edits, and stats miss them."`
	ForwardQuery *bool      `negatable:"" help:"Add the visitor's query to the destination's."`
	ForwardPath  *bool      `negatable:"" help:"Open KEY/a/b as a/b under the destination."`
	Template     *bool      `negatable:"" help:"Fill {path}, {1} to {9} and {query} in the destination from KEY/a/b?c."`
	BareURL      *string    `placeholder:"URL" help:"With --template or --forward-path, where KEY leads if no path follows it."`
	UTMSource    *string    `name:"utm-source" placeholder:"TEXT" help:"Set utm_source in the destination."`
	UTMMedium    *string    `name:"utm-medium" placeholder:"TEXT" help:"Set utm_medium."`
	UTMCampaign  *string    `name:"utm-campaign" placeholder:"TEXT" help:"Set utm_campaign."`
	UTMTerm      *string    `name:"utm-term" placeholder:"TEXT" help:"Set utm_term."`
	UTMContent   *string    `name:"utm-content" placeholder:"TEXT" help:"Set utm_content."`
	StartsAt     *string    `name:"starts" aliases:"starts-at" placeholder:"TIME" help:"When the link opens: 2030-06-01 (that day's start, in UTC) or a time."`
	ExpiredURL   *string    `placeholder:"URL" help:"Where the link leads once it has expired, or has no clicks left."`
	MaxClicks    *int64     `placeholder:"N" help:"How many visits the link takes, or 0 for any number."`
	Confirm      *bool      `negatable:"" help:"Show a button first, so that mail scanners stop there. On for a new link with --max-clicks 1."`
	Rule         []ruleFlag `sep:"none" placeholder:"'CONDITION… URL'" help:"Another destination, as in 'device=ios https://…', 'country=DE,AT language=de https://…' or 'weight=50 name=B https://…'. Repeat it: the first match wins. They replace all old rules, and \"\" leaves none."`
}

// checkForNewLink refuses flags that make sense only in an edit.
func (f optionFlags) checkForNewLink() error {
	if f.Password != nil && *f.Password == "" {
		// An unset variable in a script must not create a link that has no password.
		return errors.New("--password is empty; leave it out for a link that anyone may open")
	}
	return nil
}

// options returns the link options that the flags set. old holds the link's current UTM parameters. If any UTM flag is
// given, the parameters that no flag names keep their values from old.
func (f optionFlags) options(old api.UTM) api.LinkOptions {
	var options api.LinkOptions
	for _, option := range api.Options {
		flag := reflect.ValueOf(f).FieldByName(option.Field)
		if flag.IsValid() && !flag.IsNil() {
			option.Give(&options, reflect.Indirect(flag).Interface())
		}
	}
	for field, flag := range map[*string]*string{
		&old.Source:   f.UTMSource,
		&old.Medium:   f.UTMMedium,
		&old.Campaign: f.UTMCampaign,
		&old.Term:     f.UTMTerm,
		&old.Content:  f.UTMContent,
	} {
		if flag != nil {
			*field = *flag
			options.UTM = api.Some(old)
		}
	}
	for _, rule := range f.Rule {
		options.Rules.Given = true
		if rule != (ruleFlag{}) {
			options.Rules.Value = append(options.Rules.Value, api.Rule(rule))
		}
	}
	return options
}

// optional converts a flag to an optional field of a request. The field is not given if the flag was left out.
func optional[T any](flag *T) api.Optional[T] {
	if flag == nil {
		return api.Optional[T]{}
	}
	return api.Some(*flag)
}

// ruleFlag is the value of --rule: words of the form name=value, followed by a URL. The URL is all the rest of the
// text, so it may contain spaces and "=". It may also be written as url=URL.
type ruleFlag api.Rule

func (r *ruleFlag) UnmarshalText(text []byte) (err error) {
	var weight string
	fields := map[string]*string{
		"device": &r.Device, "country": &r.Country, "language": &r.Language, "name": &r.Name, "weight": &weight,
	}
	// r.URL holds the text that has not been parsed yet. Each turn of the loop takes one name=value off its front.
	r.URL = strings.TrimSpace(string(text))
	for r.URL != "" {
		word := strings.Fields(r.URL)[0]
		rest := r.URL[len(word):]
		name, value, isPair := strings.Cut(word, "=")
		name = strings.ToLower(name)
		if name == "url" {
			r.URL = r.URL[len("url="):]
		}
		if !isPair || name == "url" || strings.ContainsAny(name, ":./") {
			break
		}
		if fields[name] == nil {
			return fmt.Errorf("%q is none of device, country, language, weight and name", name)
		}
		// The values of a repeated name are joined with commas.
		*fields[name] = strings.Trim(*fields[name]+","+value, ",")
		r.URL = strings.TrimSpace(rest)
		if r.URL == "" {
			return errors.New("a rule ends with a space and its URL")
		}
	}
	if weight != "" {
		r.Weight, err = strconv.Atoi(strings.TrimSuffix(weight, "%"))
		if err != nil {
			return fmt.Errorf("the weight %q is no whole number", weight)
		}
	}
	return nil
}

func (r ruleFlag) String() string {
	words := []string{
		"device=" + r.Device,
		"country=" + r.Country,
		"language=" + r.Language,
		"weight=" + strconv.Itoa(r.Weight),
		"name=" + r.Name,
	}
	isUnset := func(word string) bool { return strings.HasSuffix(word, "=") || word == "weight=0" }
	words = slices.DeleteFunc(words, isUnset)
	return strings.Join(append(words, r.URL), " ")
}

// optionRows returns a row for each option that a link has.
func optionRows(link api.Link) (rows [][]string) {
	if link.Analytics != "full" {
		rows = append(rows, row("analytics", link.Analytics))
	}
	if link.PasswordProtected {
		rows = append(rows, row("password", "set"))
	}
	for _, option := range api.Options {
		label := optionLabels.Replace(option.Name)
		switch value := option.In(&link.ShownOptions).(type) {
		case nil:
		case bool:
			rows = append(rows, row(label, "yes"))
		case time.Time:
			rows = append(rows, row(label, formatTime(value)))
		case api.UTM:
			rows = append(rows, row(label, value.Query()))
		case []api.Rule:
			for _, rule := range value {
				rows = append(rows, row("rule", ruleFlag(rule).String()))
			}
		default:
			text := fmt.Sprint(value)
			if option.Name == "max_clicks" && link.ClicksLeft != nil {
				text += fmt.Sprintf(", with %d left", *link.ClicksLeft)
			}
			rows = append(rows, row(label, text))
		}
	}
	return rows
}

// optionLabels turns an option's JSON name into the label of its row.
var optionLabels = strings.NewReplacer("starts_at", "starts", "_url", " URL", "_", " ")
