package links

import (
	"testing"

	"shortring/internal/link"
	"shortring/internal/testkit"
)

func TestOnlyThePathOfABaseURLIsOurs(t *testing.T) {
	site, err := NewSite("https://example.com/s/", "127.0.0.1:8080")
	testkit.Must(t, err)
	site = site.ReachedAt("example.com", false)
	testkit.Equal(t, "short URL", site.ShortURL("k"), "https://example.com/s/k")
	for url, ours := range map[string]bool{
		"http://EXAMPLE.com./s/k": true, "https://example.com/x/../s/k": true,
		`https://example.com/s\k`: true, "http://localhost:8080/k": true,
		"https://example.com/shop": false, "https://example.com/s/../k": false,
		"https://example.com:8443/s/k": false, "http://localhost:3000/": false,
	} {
		destination, err := link.ParseURL(url)
		testkit.Must(t, err)
		testkit.Equal(t, url+" is ours", site.contains(destination), ours)
	}
}
