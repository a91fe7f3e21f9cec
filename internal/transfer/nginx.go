package transfer

import (
	"fmt"
	"hash/maphash"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"shortring/internal/api"
	"shortring/internal/link"
)

const (
	// maxNginxString limits a quoted value in the exported file. It is just under the longest token that nginx reads
	// from its configuration.
	maxNginxString = 4090
	// maxCaseCollisions limits the keys that differ only in letter case from a key that was written earlier. Those with
	// capitals become regular expressions, which nginx has to try one by one.
	maxCaseCollisions = 10_000
	// keyHashBytes is the memory that one entry of nginxWriter.keyHashes takes.
	keyHashBytes = 16
)

// nginxHead is the start of the exported file, up to the entries of the main map. Its %s takes the entries that map
// each host to its domain.
const nginxHead = `# Short links, exported by shortring. Include this file in nginx's http block,
# before any other map, and put this in the server block of the short hosts:
#
#     location / {
#         if ($shortring_url = "") { return 404; }
#         return 302 $shortring_url;
#     }
#
# A comment below names each link that is left out or simplified.

map_hash_bucket_size 2048;
map_hash_max_size 262144;

# A map has no escape for this sign.
geo $shortring_dollar { default "$"; }

map $host $shortring_domain {
	default "";
%s}

# nginx compares these without regard to case. So each gives the spelling that it
# needs, or * for a key in lower case, which answers in any; and then its URL.
map $shortring_domain$uri $shortring_entry {
	default "";
`

// nginxTail is the rest of the file after the entries of the main map. Its two %s take lowerCaseEntries and
// mixedCaseEntries.
const nginxTail = `}

map "$shortring_entry $uri" $shortring_spelled {
	default $shortring_lower;
	"~^\\* (?<shortring_any>[^ ]+) " $shortring_any;
	"~^([^ ]+) (?<shortring_exact>[^ ]+) \\1\\z" $shortring_exact;
}

# The last two have the keys that differ only in case from one above.
map $shortring_domain$uri $shortring_lower {
	default "";
%s}

map $shortring_domain$uri $shortring_url {
	default $shortring_spelled;
%s}
`

var nginxEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", "${shortring_dollar}")

// nginxWriter writes nginx map blocks that set $shortring_url to the destination of the requested link.
//
// nginx ignores letter case when it looks up a string in a map, but our keys are case-sensitive. Of several keys that
// differ only in case, the main map can therefore hold only the first. The others go into two further maps.
type nginxWriter struct {
	to   io.Writer
	now  time.Time
	host Host
	// rootURLs has an entry for each domain that is served, by name. The default domain's name is "". The value is the
	// domain's root_url, which is written before the domain's first link and then set to "".
	rootURLs map[string]string

	seed maphash.Seed
	// keyHashes holds the hash of the domain and the lower-cased path of every entry in the main map.
	keyHashes map[uint64]struct{}
	// lowerCaseEntries and mixedCaseEntries collect the entries of the two further maps: for colliding keys that are
	// all in lower case, and for colliding keys with capitals. caseCollisions counts the entries of both.
	lowerCaseEntries, mixedCaseEntries strings.Builder
	caseCollisions                     int

	// leftOut counts the links that were not exported, and simplified those that were exported without some setting.
	leftOut, simplified int
}

func newNginxWriter(to io.Writer, domains []api.Domain, now time.Time, host Host) (*nginxWriter, error) {
	w := &nginxWriter{
		to:        to,
		now:       now,
		host:      host,
		rootURLs:  map[string]string{"": ""},
		seed:      maphash.MakeSeed(),
		keyHashes: map[uint64]struct{}{},
	}
	var hosts strings.Builder
	for _, domain := range domains {
		if domain.Default {
			w.rootURLs[""] = domain.RootURL
			continue
		}
		if !domain.Removed {
			w.rootURLs[domain.Name] = domain.RootURL
		}
		// The hosts of a removed domain are listed too, or they would serve the links of the default domain.
		for _, host := range domain.Hosts {
			fmt.Fprintf(&hosts, "\t%s %s;\n", nginxQuote(host), nginxQuote(domain.Name))
		}
	}
	_, err := fmt.Fprintf(to, nginxHead, hosts.String())
	return w, err
}

// nginxQuote returns text as a quoted string for nginx's configuration, escaped so that nginx expands no variable in
// it.
func nginxQuote(text string) string {
	return `"` + nginxEscapes.Replace(text) + `"`
}

// write writes a map entry for each of a link's keys.
func (w *nginxWriter) write(l api.LinkData) error {
	for _, key := range append([]string{l.Key}, l.FurtherKeys...) {
		l.Key = key
		if err := w.writeKey(l); err != nil {
			return err
		}
	}
	return nil
}

// writeKey writes the map entry for a link's Key. If that is left out or loses a setting, it writes a comment that says so.
func (w *nginxWriter) writeKey(l api.LinkData) error {
	root := w.rootURLs[l.Domain]
	if root != "" {
		w.rootURLs[l.Domain] = ""
		if _, err := w.writeEntry(l.Domain, "/", link.Location(root)); err != nil {
			return err
		}
	}
	var err error
	why := w.reasonToOmit(l)
	if why == "" {
		record := link.Record{URL: l.LongURL, Settings: link.Settings{Options: link.Options{UTM: l.UTM}}}
		location, _ := record.Plan()
		why, err = w.writeEntry(l.Domain, "/"+l.Key, location)
	}
	dropped := droppedSettings(l)
	switch {
	case err != nil:
	case why != "":
		w.leftOut++
		_, err = fmt.Fprintf(w.to, "\t# left out: %s/%s %s\n", l.Domain, l.Key, why)
	case dropped != "":
		w.simplified++
		_, err = fmt.Fprintf(w.to, "\t# simplified: %s/%s is without its %s\n", l.Domain, l.Key, dropped)
	}
	return err
}

// writeEntry adds the redirect from a path on a domain to location. If the maps cannot hold that redirect, it adds
// nothing and returns the reason.
func (w *nginxWriter) writeEntry(domain, path, location string) (why string, err error) {
	lower := strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' { // nginx ignores the case of ASCII letters only.
			return r + 'a' - 'A'
		}
		return r
	}, path)
	hash := maphash.String(w.seed, domain+lower)
	spelling := path
	if path == lower {
		spelling = "*"
	}
	value := nginxQuote(spelling + " " + location)
	_, collides := w.keyHashes[hash]
	switch {
	case len(value) > maxNginxString:
		return "has a URL that is too long for nginx", nil
	case !collides:
		if len(w.keyHashes)%keysPerReserve == 0 {
			if err := w.host.Reserve(keysPerReserve * keyHashBytes); err != nil {
				return "", err
			}
		}
		w.keyHashes[hash] = struct{}{}
		_, err = fmt.Fprintf(w.to, "\t%s %s;\n", nginxQuote(domain+path), value)
		return "", err
	case w.caseCollisions >= maxCaseCollisions:
		return "is one of too many keys that differ only in case", nil
	case path == lower:
		fmt.Fprintf(&w.lowerCaseEntries, "\t%s %s;\n", nginxQuote(domain+path), nginxQuote(location))
	default:
		pattern := "~^" + regexp.QuoteMeta(domain+path) + `\z`
		fmt.Fprintf(&w.mixedCaseEntries, "\t%s %s;\n", nginxQuote(pattern), nginxQuote(location))
	}
	w.caseCollisions++
	// Reserve twice the size of the entry, because a strings.Builder may have allocated twice what it holds.
	return "", w.host.Reserve(2 * (len(path) + len(value)))
}

// reasonToOmit returns why a link must be left out of the export, or "" if it can be exported. nginx would redirect
// every visitor, so a link is left out if shortring would refuse some or all of its visits.
func (w *nginxWriter) reasonToOmit(l api.LinkData) string {
	_, served := w.rootURLs[l.Domain]
	switch {
	case l.PasswordProtected || l.PasswordHash != "":
		return "has a password"
	case l.State != string(link.Active):
		return "is " + l.State
	case l.Blocked:
		return "is blocked"
	case !served:
		return "is on a domain that is not served"
	case !l.ExpiresAt.IsZero() && !l.ExpiresAt.After(w.now):
		return "has expired"
	case l.StartsAt.After(w.now):
		return "has not started"
	case l.MaxClicks > 0:
		return "has a limit of clicks"
	}
	for _, name := range optionsSet(&l.ShownOptions) {
		if !slices.Contains(harmlessInNginx, name) && !slices.Contains(droppedInNginx, name) {
			return "has " + name
		}
	}
	return ""
}

// A link with an option that is in neither of these lists is left out, because that option may restrict who can open
// the link.
var (
	// harmlessInNginx lists the options that the map honours, or that do nothing while a link is open.
	harmlessInNginx = []string{"utm", "starts_at", "expired_url"}
	// droppedInNginx lists the options without which a link still works as a plain redirect.
	droppedInNginx = []string{"rules", "redirect_code", "cache_seconds", "forward_path", "forward_query"}
)

// optionsSet returns the names of the options that a link has.
func optionsSet(shown *api.ShownOptions) (names []string) {
	for _, option := range api.Options {
		if option.In(shown) != nil {
			names = append(names, option.Name)
		}
	}
	return names
}

// droppedSettings returns the names of the link's settings that its redirect in nginx lacks, joined with commas.
func droppedSettings(l api.LinkData) string {
	var dropped []string
	if !l.ExpiresAt.IsZero() {
		dropped = append(dropped, "expiry")
	}
	set := optionsSet(&l.ShownOptions)
	for _, name := range droppedInNginx {
		if slices.Contains(set, name) {
			dropped = append(dropped, name)
		}
	}
	return strings.Join(dropped, ", ")
}

// end writes the rest of the file, and adds to summary how many links were left out or simplified.
func (w *nginxWriter) end(summary *Exported) error {
	summary.Links -= w.leftOut
	summary.note(w.leftOut,
		`Links that nginx could not guard or hold were left out (%d). Each has a comment "left out" in the file.`)
	summary.note(w.simplified,
		`Links with options became plain redirects (%d). Each has a comment "simplified" in the file.`)
	_, err := fmt.Fprintf(w.to, nginxTail, w.lowerCaseEntries.String(), w.mixedCaseEntries.String())
	return err
}
