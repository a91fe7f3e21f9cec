package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"shortring/internal/api"
)

// optionFlags are those that adding and editing a link share. One that is left out is nil, and "" or 0 takes its option off.
type optionFlags struct {
	Analytics    *string    `placeholder:"LEVEL" help:"What is kept of this link's visits: off, counts or full."`
	Password     *string    `placeholder:"TEXT" help:"Ask visitors for this password first, or with \"\" no longer."`
	RedirectCode *int       `placeholder:"CODE" help:"301, 302 (the default), 307 or 308."`
	CacheSeconds *int       `placeholder:"N" help:"Let browsers and CDNs keep the redirect this long. They then miss edits, and stats miss them."`
	ForwardQuery *bool      `negatable:"" help:"Add the visitor's query to the destination's."`
	ForwardPath  *bool      `negatable:"" help:"Open KEY/a/b as a/b under the destination."`
	UTMSource    *string    `name:"utm-source" placeholder:"TEXT" help:"Set utm_source in the destination."`
	UTMMedium    *string    `name:"utm-medium" placeholder:"TEXT" help:"Set utm_medium."`
	UTMCampaign  *string    `name:"utm-campaign" placeholder:"TEXT" help:"Set utm_campaign."`
	UTMTerm      *string    `name:"utm-term" placeholder:"TEXT" help:"Set utm_term."`
	UTMContent   *string    `name:"utm-content" placeholder:"TEXT" help:"Set utm_content."`
	Starts       *string    `aliases:"starts-at" placeholder:"TIME" help:"When the link opens: 2030-06-01 (that day's start, in UTC) or a time."`
	ExpiredURL   *string    `placeholder:"URL" help:"Where the link leads once it has expired, or has no clicks left."`
	MaxClicks    *int64     `placeholder:"N" help:"How many visits the link takes, or 0 for any number."`
	Rule         []ruleFlag `sep:"none" placeholder:"'CONDITION… URL'" help:"Another destination, as in 'device=ios https://…', 'country=DE,AT language=de https://…' or 'weight=50 name=B https://…'. Repeat it: the first match wins. They replace all old rules, and \"\" leaves none."`
}

// options keeps those of the old campaign's parameters that no flag names.
func (f optionFlags) options(old api.UTM) api.LinkOptions {
	options := api.LinkOptions{
		Analytics: optional(f.Analytics), Password: optional(f.Password), RedirectCode: optional(f.RedirectCode), CacheSeconds: optional(f.CacheSeconds),
		ForwardQuery: optional(f.ForwardQuery), ForwardPath: optional(f.ForwardPath),
		StartsAt: optional(f.Starts), ExpiredURL: optional(f.ExpiredURL), MaxClicks: optional(f.MaxClicks),
	}
	for field, flag := range map[*string]*string{
		&old.Source: f.UTMSource, &old.Medium: f.UTMMedium, &old.Campaign: f.UTMCampaign, &old.Term: f.UTMTerm, &old.Content: f.UTMContent,
	} {
		if flag != nil {
			*field = *flag
			options.UTM = api.Some(old)
		}
	}
	for _, rule := range f.Rule {
		if options.Rules.Given = true; rule != (ruleFlag{}) {
			options.Rules.Value = append(options.Rules.Value, api.Rule(rule))
		}
	}
	return options
}

func optional[T any](flag *T) api.Optional[T] {
	if flag == nil {
		return api.Optional[T]{}
	}
	return api.Some(*flag)
}

// ruleFlag is words of the form name=value, and then a URL, which may hold anything.
type ruleFlag api.Rule

func (r *ruleFlag) UnmarshalText(text []byte) (err error) {
	var weight string
	fields := map[string]*string{"device": &r.Device, "country": &r.Country, "language": &r.Language, "name": &r.Name, "weight": &weight}
	for r.URL = strings.TrimSpace(string(text)); r.URL != ""; {
		word := strings.Fields(r.URL)[0]
		rest := r.URL[len(word):]
		name, value, isPair := strings.Cut(word, "=")
		if name = strings.ToLower(name); name == "url" {
			r.URL = r.URL[len("url="):]
		}
		if !isPair || name == "url" || strings.ContainsAny(name, ":./") {
			break
		}
		if fields[name] == nil {
			return fmt.Errorf("%q is none of device, country, language, weight and name", name)
		}
		if *fields[name], r.URL = strings.Trim(*fields[name]+","+value, ","), strings.TrimSpace(rest); r.URL == "" {
			return errors.New("a rule ends with a space and its URL")
		}
	}
	if weight != "" {
		if r.Weight, err = strconv.Atoi(strings.TrimSuffix(weight, "%")); err != nil {
			return fmt.Errorf("the weight %q is no whole number", weight)
		}
	}
	return nil
}

func (r ruleFlag) String() string {
	words := []string{"device=" + r.Device, "country=" + r.Country, "language=" + r.Language, "weight=" + strconv.Itoa(r.Weight), "name=" + r.Name}
	return strings.Join(append(slices.DeleteFunc(words, func(word string) bool { return strings.HasSuffix(word, "=") || word == "weight=0" }), r.URL), " ")
}

// optionRows shows the options that are not the usual.
func optionRows(link api.Link) (rows [][]string) {
	add := func(has bool, name, value string) {
		if has {
			rows = append(rows, row(name, value))
		}
	}
	add(link.Analytics != "full", "analytics", link.Analytics)
	add(link.PasswordProtected, "password", "set")
	add(link.RedirectCode != 0, "redirect code", strconv.Itoa(link.RedirectCode))
	add(link.CacheSeconds != 0, "cache seconds", strconv.Itoa(link.CacheSeconds))
	add(link.ForwardQuery, "forward query", "yes")
	add(link.ForwardPath, "forward path", "yes")
	add(link.UTM != api.UTM{}, "utm", link.UTM.Query())
	add(!link.StartsAt.IsZero(), "starts", formatTime(link.StartsAt))
	add(link.ExpiredURL != "", "expired URL", link.ExpiredURL)
	if link.ClicksLeft != nil {
		add(true, "max clicks", fmt.Sprintf("%d, with %d left", link.MaxClicks, *link.ClicksLeft))
	}
	for _, rule := range link.Rules {
		add(true, "rule", ruleFlag(rule).String())
	}
	return rows
}
