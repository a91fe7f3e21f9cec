package compat_test

import (
	"testing"

	"shortring/internal/api"
)

func TestOtherProductsAPIsTakeNobodysVisits(t *testing.T) {
	admin := start(t)
	admin.seed(api.LinkData{Key: "sale"})
	admin.newUser("ann", "author").run(
		step{yourlsJSON + "shorturl&url=https://example.org/sale&keyword=SALE", 400, "error:keyword"},
		step{`POST /rest/v3/short-urls {"longUrl":"https://example.org/","customSlug":"sale+"}`, 400, "non-unique-slug"},
		step{`POST /v4/bitlinks {"long_url":"https://example.org/","keyword":"sale."}`, 409, "already_exists"},
	)
}
