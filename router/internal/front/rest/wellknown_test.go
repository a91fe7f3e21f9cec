package rest_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"shortring/internal/testkit"
	"shortring/router"
)

func TestRobotsHaveADefault(t *testing.T) {
	t.Parallel()
	admin := startBranded(t)
	admin.editDomain(brand, `{"not_found_url": "example.com"}`)
	admin.at(unlisted, "/robots.txt").says(http.StatusOK, "Disallow: /api/\n")
	admin.at(brand, "/robots.txt").says(http.StatusOK, "Disallow:\n")
	admin.at(brand, "/favicon.ico").is(http.StatusNotFound)
	admin.at(brand, "/.well-known/assetlinks.json").is(http.StatusNotFound)
}

func TestWellKnownFiles(t *testing.T) {
	t.Parallel()
	for layout, inner := range map[string]string{"flat": "", "a site's root": ".well-known/"} {
		t.Run(layout, func(t *testing.T) {
			outer := testkit.Dir(t)
			dir := filepath.Join(outer, "files")
			for name, content := range map[string]string{
				inner + "assetlinks.json": "\ufeff[1]", inner + "apple-app-site-association": "{}", inner + "acme-challenge/token": "proof",
				brand + "/" + inner + "assetlinks.json": "[2]", brand + "/robots.txt": "ours", "default/" + inner + "security.txt": "mail us",
				"favicon.ico": "icon", "index.html": "site", inner + ".env": "secret", "../outside": "secret",
			} {
				file := filepath.Join(dir, name)
				testkit.Must(t, os.MkdirAll(filepath.Dir(file), 0o700))
				testkit.Must(t, os.WriteFile(file, []byte(content), 0o600))
			}
			testkit.Must(t, os.Symlink(filepath.Join(outer, "outside"), filepath.Join(dir, inner, "link")))
			admin := startBranded(t, func(config *router.Config) { config.WellKnownDir = dir })
			for _, c := range [][3]string{
				{unlisted, "/.well-known/assetlinks.json", "[1]"}, {shop, "/.well-known/assetlinks.json", "[1]"}, {brand, "/.well-known/assetlinks.json", "[2]"},
				{brand, "/.well-known/acme-challenge/token", "proof"}, {unlisted, "/.well-known/security.txt", "mail us"},
				{brand, "/robots.txt", "ours"}, {shop, "/favicon.ico", "icon"},
			} {
				testkit.Equal(t, c[0]+c[1], admin.at(c[0], c[1]).Body, c[2])
			}
			for _, name := range []string{"assetlinks.json", "apple-app-site-association"} {
				testkit.Equal(t, "type of "+name, admin.at(brand, "/.well-known/"+name).Header.Get("Content-Type"), "application/json")
			}
			hidden := []string{"", "acme-challenge", ".env", "link", "../outside", "%2e%2e%2foutside", "../index.html", "security.txt", "default/security.txt", brand + "/robots.txt"}
			if inner != "" {
				hidden = append(hidden, "index.html")
			}
			for _, name := range hidden {
				admin.at(shop, "/.well-known/"+name).is(http.StatusNotFound)
			}
		})
	}
}
