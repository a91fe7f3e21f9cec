package rest_test

import (
	"net/http"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestARemovedDomainWithNoLinksKeepsItsPagesAndItsHosts(t *testing.T) {
	t.Parallel()
	const host, other = "empty.example", "www.empty.example"
	admin := startBranded(t)
	admin.addDomain(host)
	before := admin.editDomain(host, `{"add_hosts": ["`+other+`"], "root_url": "example.com/home", "not_found_page": "<p>lost"}`)

	admin.call("DELETE /domains/"+host, "").is(http.StatusNoContent)
	admin.at(host, "/sale").gone("no longer served")
	admin.at(other, "/sale").gone("no longer served")

	testkit.Equal(t, "the domain once it is added again", toJSON(admin.addDomain(host)), toJSON(before))
	admin.at(other, "/sale").says(http.StatusNotFound, "<p>lost")
}

func TestAHostThatIsTakenOffADomainServesNoOtherLinks(t *testing.T) {
	t.Parallel()
	const host = "www.brand.example"
	const add, remove = `{"add_hosts": ["` + host + `"]}`, `{"remove_hosts": ["` + host + `"]}`
	admin := startBranded(t)
	admin.editDomain(brand, add)
	admin.editDomain(brand, remove)
	admin.at(host, "/sale").gone("no longer served")
	admin.at(host, "/api/v1/openapi.json").is(http.StatusGone)
	admin.at(brand, "/sale").leadsTo(placeOf(brand))
	sameList(t, "an admin's list", admin.domainNames(), "default", brand, shop, host)

	for name, place := range map[string]string{brand: brand, shop: shop, "default": unlisted} {
		admin.editDomain(name, add)
		admin.at(host, "/sale").leadsTo(placeOf(place))
		sameList(t, "the list while "+name+" has the host", admin.domainNames(), "default", brand, shop)
		admin.editDomain(name, remove)
	}

	admin.editDomain(brand, add)
	admin.editDomain(brand, remove)
	testkit.Equal(t, "its label as a domain of its own", admin.addDomain(host).Label, host)
	admin.at(host, "/sale").is(http.StatusNotFound)
}

func TestALabelStillNamesItsDomainOnceThatHostIsTakenOff(t *testing.T) {
	t.Parallel()
	admin := startBranded(t)
	admin.editDomain(brand, toJSON(api.DomainFields{BaseURL: "new.example", RemoveHosts: []string{brand}}))
	admin.at(brand, "/sale").gone("no longer served")
	testkit.Equal(t, "short link", admin.call("GET /links/sale?domain="+brand, "").link(http.StatusOK).ShortURL, "https://new.example/sale")
}
