package transfer

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/idna"

	"shortring/internal/api"
)

// This file has the adapt function of each link shortener. Those of the products whose rows are rules for a web server
// are in redirects.go, and golink's is in golink.go.

// adaptYOURLSList takes the key from the end of the short link, which also names the folder that YOURLS is in.
func adaptYOURLSList(_ *converter, _ *Outcome, r *row) {
	if _, key := splitAddress(r.cells[shortField]); strings.Contains(key, "/") && r.cells[keyField] == "" {
		r.cells[keyField] = path.Base(key)
	}
}

// takeKeyFromShortLink is for the products whose column of short links holds only keys. A key with a dot would
// otherwise be read as a host.
func (r *row) takeKeyFromShortLink() {
	if r.cells[keyField] == "" && !strings.Contains(r.cells[shortField], "/") {
		r.cells[keyField] = r.cells[shortField]
		r.cells[shortField] = ""
	}
}

// adaptPolr gives a secret link the key under which Polr serves it, which is KEY/SECRET. KEY alone then leads nowhere.
func adaptPolr(_ *converter, o *Outcome, r *row) {
	r.takeKeyFromShortLink()
	if o.Link.PasswordProtected && r.cells[keyField] != "" && r.cells[passwordField] == r.other("secretkey") {
		r.cells[keyField] += "/" + r.cells[passwordField]
		o.Link.PasswordProtected = false
	}
}

// adaptKutt rejects a row of Kutt's table whose link is on a domain that the row does not name.
func adaptKutt(_ *converter, o *Outcome, r *row) {
	if r.cells[domainField] == "" && r.cells[shortField] == "" && !isNoValue(r.other("domainid")) {
		o.reject("the link's domain is given only by its number; Kutt's API gives its host")
	}
}

// targets holds a link's destinations for some visitors, in the order in which Dub and Sink try them.
type targets struct {
	ios, android string
	countries    map[string]string
}

func (t targets) rules() (rules []api.Rule) {
	if t.ios != "" {
		rules = append(rules, api.Rule{Device: "ios", URL: t.ios})
	}
	if t.android != "" {
		rules = append(rules, api.Rule{Device: "android", URL: t.android})
	}
	for _, country := range slices.Sorted(maps.Keys(t.countries)) {
		rules = append(rules, api.Rule{Country: country, URL: t.countries[country]})
	}
	return rules
}

const cloakedRemark = "Links that showed their destination in a frame now redirect to it"

// adaptDubJSON reads the settings that only Dub's API gives, among them the password itself.
func adaptDubJSON(c *converter, o *Outcome, r *row) {
	var dub struct {
		Password, ExpiredURL, IOS, Android string
		Geo                                map[string]string
		Rewrite                            bool
		TestCompletedAt                    time.Time
		TestVariants                       []struct {
			URL        string
			Percentage float64
		}
	}
	if !o.decode(r, &dub) {
		return
	}
	// The API gives a key outside ASCII in punycode, and visitors type it as text.
	if key, err := idna.Punycode.ToUnicode(r.cells[keyField]); err == nil && key != r.cells[keyField] {
		r.cells[keyField] = key
		r.cells[shortField] = ""
	}
	if dub.Password != "" && r.layout.has(passwordField) {
		o.Link.Password = dub.Password
		o.Link.PasswordProtected = true // A password such as "no", "0" or a space has been read as the absence of one.
	}
	o.Link.ExpiredURL = dub.ExpiredURL
	o.Link.Rules = targets{ios: dub.IOS, android: dub.Android, countries: dub.Geo}.rules()
	if len(dub.TestVariants) > 1 && dub.TestCompletedAt.After(time.Now()) {
		for _, variant := range dub.TestVariants {
			o.Link.Rules = append(o.Link.Rules, api.Rule{Weight: max(1, int(variant.Percentage)), URL: variant.URL})
		}
		c.remark(r.line, "A/B tests that are running go on until you remove their rules")
	}
	if dub.Rewrite {
		c.remark(r.line, cloakedRemark)
	}
}

// adaptSink reads a link's comment, and its destinations for devices and countries.
func adaptSink(c *converter, o *Outcome, r *row) {
	var sink struct {
		Apple, Google    string
		Geo              map[string]string
		Cloaking, Unsafe bool
	}
	o.Link.Title = cmp.Or(o.Link.Title, r.product.text(r.other("comment")))
	if !o.decode(r, &sink) {
		return
	}
	o.Link.Rules = targets{ios: sink.Apple, android: sink.Google, countries: sink.Geo}.rules()
	if sink.Cloaking {
		c.remark(r.line, cloakedRemark)
	}
	if sink.Unsafe {
		o.disable()
		c.remark(r.line, "Links that Sink marks as unsafe arrive disabled, because no page here would warn their visitors")
	}
}

// decode reads the JSON object of a row into a product's own type, and reports whether it did. It rejects a row whose
// object does not fit the type. A row of a table has no object.
func (o *Outcome) decode(r *row, into any) bool {
	if r.object == nil {
		return false
	}
	err := json.Unmarshal(r.object, into)
	if err != nil {
		o.reject("the row is not as " + r.product.name + " writes a link: " + err.Error())
	}
	return err == nil
}
