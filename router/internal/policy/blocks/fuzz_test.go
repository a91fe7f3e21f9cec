package blocks

import (
	"testing"

	"shortring/internal/link"
	"shortring/internal/testkit"
)

// FuzzHosts checks that a host gets the same canonical spelling in a catalog entry, in a blocklist file and in a visit.
func FuzzHosts(f *testing.F) {
	for _, seed := range []string{
		"a.example", "..example", "0..", "*.Bücher.example.", "https://u:p@A.example:8443/é", "0xcb.0.113.9", "::ffff:203.0.113.9", "[2001:DB8::1]",
		"0.0.0.0 a.example b.example#c\r\n||d.example^\n\ufeff# e", "::#\t#",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		list, invalid, firstInvalidLine := parseList(typed)
		testkit.Equal(t, "a stray has a line", firstInvalidLine > 0, invalid > 0)
		testkit.Equal(t, "the empty host is listed", list.has(""), false)

		if destination, err := link.ParseURL(typed); err == nil {
			testkit.Equal(t, "host at a visit", link.HostOf(link.Location(destination.URL)), destination.Host)
		}
		host, err := link.ParseHost(typed)
		if err != nil {
			return
		}
		again, err := link.ParseHost(host)
		testkit.Must(t, err)
		testkit.Equal(t, "host read again", again, host)
		testkit.Equal(t, "host of a link to it", link.SameHost(link.HostOf("https://"+host+"/")), host)
	})
}
