package transfer

import (
	"slices"
	"strings"
)

// product describes a program that exports links: the conventions of its files, and how its links behave.
type product struct {
	name string
	// signature lists the normalized names of the columns by which the product's files are recognized. If only is set,
	// a file must also have no columns but these and the ones in only.
	signature, only string
	// columns names the column of each field that the usual names would get wrong. An empty name leaves the field out.
	columns map[field]string
	// ignored lists the product's columns that have no use here, or is allOthers. Any other column that is not read
	// must have been added by somebody, so it is examined, and reported in a note.
	ignored string
	// utc is true if the product's times are in UTC when they have no zone.
	utc bool
	// tagSeparators are the characters that separate tags. If it is empty, the tags are parsed as a line of CSV.
	tagSeparators string
	// escapesFormulas is true if the product puts an apostrophe before a cell that a spreadsheet would run as a
	// formula.
	escapesFormulas bool

	// ignoresCase is true if the product finds a key in any letter case.
	ignoresCase bool
	// forwardsQuery is true if the product's links forward a visitor's query, unless a column says otherwise.
	forwardsQuery bool
	// passwordAdvice is set if the product's links can have passwords. It says how to get a file that shows which do.
	passwordAdvice string
	// lacks is a remark on what the product's table leaves out, unless somebody has added a column of expiries.
	lacks string
	// adapt, if set, reads what is particular to the product from a row, before the row's key is read.
	adapt func(*converter, *Outcome, *row)
}

// allOthers is the value of product.ignored for a file that only a program writes, and that has many useless columns.
const allOthers = "*"

const (
	dubColumns = "clicks leads conversions revenue sales createdat linkid updatedat tags archived"
	// dubHost shows that a table is Dub's, whatever columns it has.
	dubHost   = "dub.sh"
	dubAdvice = "its API's pages have passwords, expiries, archived links and folders"
	dubLacks  = "Dub's CSV leaves out archived links, other folders and expiries, which its API's pages have. These links never expire"

	shlinkLacks = "Shlink's CSV lacks expiry, limits and rules, which its API's pages have. These links arrive without them"

	yourlsColumns = "keyword url title timestamp ip clicks"
	polrColumns   = "id short_url long_url ip creator clicks secret_key is_disabled is_custom is_api " +
		"created_at updated_at long_url_hash"
	redirectionColumns = "source target regex code type hits title status"
	cloudflareColumns  = "short_url long_url redirect_code preserve_query_string include_subdomains subpath_matching preserve_path_suffix"
)

var (
	shortring = &product{
		name: "shortring", signature: "key domain longurl state", ignored: "line reason unreadrow ownername",
		utc: true, escapesFormulas: true,
	}
	unknown = &product{tagSeparators: ",;|", escapesFormulas: true}
	golink  = &product{name: "golink", signature: "short long lastedit", ignored: "lastedit owner", utc: true, adapt: adaptGolink}
	yourls  = &product{name: "yourls", signature: "keyword url timestamp ip", ignored: "ip", utc: true}
	// redirection is the WordPress plugin of that name.
	redirection = &product{
		name: "redirection", signature: "source target regex", columns: map[field]string{keyField: "source", codeField: "code"},
		ignored: "regex type match group", ignoresCase: true, adapt: adaptRedirection,
	}
	// redirectsFile is the file _redirects of Netlify and Cloudflare Pages, which has no columns.
	redirectsFile = &product{name: "_redirects", adapt: adaptRedirectsFile}

	// products lists the products in the order in which their signatures are tried.
	products = []*product{
		shortring, golink, yourls, redirection,
		{name: "yourls", signature: "source target hits", utc: true},
		{name: "yourls", signature: "shorturl url timestamp ip", ignored: "ip", utc: true, adapt: adaptYOURLSList},
		{
			name: "redirection", signature: "url actiondata actioncode matchtype", ignored: allOthers, ignoresCase: true,
			columns: map[field]string{urlField: "actiondata", keyField: "url", codeField: "actioncode"}, adapt: adaptRedirectionJSON,
		},
		{name: "bitly", signature: "customlink destinationurl", utc: true},
		{name: "bitly", signature: "bitlink", utc: true},
		{name: "bitly", signature: "link longurl custombitlinks archived", ignored: allOthers, utc: true},
		{
			name: "rebrandly", signature: "id createdat shorturl destination", ignored: "id", utc: true,
			passwordAdvice: "add a column named password, with a yes for each link that has one",
		},
		{
			name: "dub", signature: "key url shortlink archived rewrite", ignored: allOthers, utc: true, tagSeparators: ",",
			// The UTM parameters are in the URL already.
			columns: map[field]string{
				utmSourceField: "", utmMediumField: "", utmCampaignField: "", utmTermField: "", utmContentField: "",
			},
			ignoresCase: true, forwardsQuery: true, passwordAdvice: dubAdvice, adapt: adaptDubJSON,
		},
		dubCSV("shortlink destinationurl createdat", ""),
		dubCSV("shortlink destinationurl linkid", ""),
		dubCSV("shortlink destinationurl", dubColumns),
		{
			name: "shlink", signature: "shortcode shorturl longurl", tagSeparators: "|", forwardsQuery: true, lacks: shlinkLacks,
			ignored: "crawlable visitscount visitssummarybots visitssummarynonbots",
		},
		{name: "shlink", signature: "createdat shorturl longurl visits", tagSeparators: ",", forwardsQuery: true, lacks: shlinkLacks},
		{
			name: "kutt", signature: "address target visitcount", utc: true,
			columns:        map[field]string{keyField: "address", shortField: "link"},
			ignored:        "id uuid updatedat email userid domainid bannedbyid relativecreatedat relativeexpirein",
			passwordAdvice: "its API's pages show which do", adapt: adaptKutt,
		},
		polr("shorturl longurl isdisabled iscustom"),
		polr("shorturl longurl secretkey"),
		chhoto("shortlink longlink hits"),
		chhoto("shorturl longurl hits expirytime"),
		{
			name: "sink", signature: "id slug url createdat updatedat", utc: true, tagSeparators: ",;|", adapt: adaptSink,
			ignored: "id updatedat comment description image apple google geo cloaking unsafe",
		},
		{
			name: "cloudflare", signature: "shorturl longurl subpathmatching", adapt: adaptCloudflareList,
			ignored: "includesubdomains subpathmatching preservepathsuffix",
		},
	}
)

// dubCSV returns Dub's CSV under one signature. It needs several, because the user picks the columns of an export.
func dubCSV(signature, only string) *product {
	return &product{
		name: "dub", signature: signature, only: only, ignored: dubColumns, utc: true, tagSeparators: ",", escapesFormulas: true,
		ignoresCase: true, forwardsQuery: true, passwordAdvice: dubAdvice, lacks: dubLacks,
	}
}

// polr returns Polr under one signature. It needs several, because a query may select only some columns of its table.
func polr(signature string) *product {
	return &product{
		name: "polr", signature: signature, columns: map[field]string{passwordField: "secretkey"},
		ignored: "id ip creator iscustom isapi updatedat longurlhash", utc: true, ignoresCase: true,
		passwordAdvice: "the column secret_key of its table shows which do", adapt: adaptPolr,
	}
}

// chhoto returns Chhoto URL under the signature of its API or of its table.
func chhoto(signature string) *product {
	return &product{
		name: "chhoto", signature: signature, columns: map[field]string{titleField: "notes"}, ignored: "id", utc: true,
		adapt: func(_ *converter, _ *Outcome, r *row) { r.takeKeyFromShortLink() },
	}
}

// productOf returns the product that writes files with these normalized column names, or unknown.
func productOf(names []string) *product {
	for _, p := range products {
		if p.writes(names) {
			return p
		}
	}
	return unknown
}

func (p *product) writes(names []string) bool {
	for column := range strings.FieldsSeq(p.signature) {
		if !slices.Contains(names, column) {
			return false
		}
	}
	allowed := strings.Fields(p.signature + " " + p.only)
	return p.only == "" || !slices.ContainsFunc(names, func(name string) bool { return name != "" && !slices.Contains(allowed, name) })
}

// ignores reports whether a column, given by its normalized name, has no use here.
func (p *product) ignores(name string) bool {
	return p.ignored == allOthers || slices.Contains(strings.Fields(p.ignored), name)
}

// impliedHeader returns the names of the columns of a table with no header, if its rows have the shape of a product's
// table. Otherwise it returns nil.
func impliedHeader(rows []record) []string {
	for _, one := range rows {
		cells := one.cells
		isURL := func(i int) bool { return looksLikeURL.MatchString(cells[i]) }
		isFlag := func(i int) bool {
			_, err := parseFlag(strings.TrimSpace(cells[i]))
			return err == nil
		}
		switch {
		case len(cells) == 6 && isURL(1) && isIPAddress(cells[4]):
			return strings.Fields(yourlsColumns)
		case (len(cells) == 12 || len(cells) == 13) && isURL(2) && isIPAddress(cells[3]) && isFlag(7):
			return strings.Fields(polrColumns)[:len(cells)]
		case len(cells) == 4 && strings.HasPrefix(cells[0], "/") && isFlag(2) && isRedirectCode(cells[3]):
			return strings.Fields(redirectionColumns)[:4]
		case len(cells) >= 4 && len(cells) <= 7 && isURL(0) && isURL(1) && isFlag(3) && hasCloudflareParameters(cells[2:]):
			return strings.Fields(cloudflareColumns)
		}
	}
	return nil
}
