package main

import "shortring/internal/api"

// filterFlags holds the flags that pick the links of a list or of a report, apart from their state.
type filterFlags struct {
	Search string `short:"q" placeholder:"TEXT" help:"Only links with all these words, or \"phrases\", in their key, title, URLs, tags, notes or UTM values."`
	// A tag may have a comma, so commas do not separate tags here.
	Tag         []string `sep:"none" help:"Only links with this tag; a comma is part of the tag. Repeat it for links that have all of several tags."`
	Owner       string   `placeholder:"USER" help:"Only this user's links."`
	Team        string   `placeholder:"TEAM" help:"Only this team's links."`
	Host        string   `help:"Only links to this host."`
	CreatedFrom string   `placeholder:"TIME" help:"Only links made on this day or later, or from this time on."`
	CreatedTo   string   `placeholder:"TIME" help:"Only links made on this day or earlier, or before this time."`
	UTMSource   string   `placeholder:"TEXT" help:"Only links with this utm_source, as an option or in their URL."`
	UTMMedium   string   `placeholder:"TEXT" help:"Only links with this utm_medium."`
	UTMCampaign string   `placeholder:"TEXT" help:"Only links with this utm_campaign."`
	UTMTerm     string   `placeholder:"TEXT" help:"Only links with this utm_term."`
	UTMContent  string   `placeholder:"TEXT" help:"Only links with this utm_content."`
}

func (f filterFlags) filter(state string) api.LinkFilter {
	return api.LinkFilter{
		Text: f.Search, Tags: f.Tag, Owner: f.Owner, Team: f.Team, Host: f.Host, State: state,
		CreatedFrom: f.CreatedFrom, CreatedTo: f.CreatedTo,
		UTMSource: f.UTMSource, UTMMedium: f.UTMMedium, UTMCampaign: f.UTMCampaign, UTMTerm: f.UTMTerm, UTMContent: f.UTMContent,
	}
}
