package rest_test

import (
	"net/http"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestStatusAndLocationOnOneNode(t *testing.T) {
	admin := start(t)
	admin.create(aliased("docs/api"))
	admin.delete(admin.create(aliased("")).Key)

	status := decode[api.Status](admin.call("GET /status", ""), http.StatusOK)
	testkit.Equal(t, "healthy", status.Healthy, true)
	testkit.Equal(t, "nodes", toJSON(status.Nodes), toJSON([]api.Node{{ID: testkit.NodeID, Alive: true, Router: true, Prefix: "a"}}))
	fill := status.Prefixes[0].Fill
	testkit.Equal(t, "links, records and links a day", [3]int64{fill.Links, fill.Records, fill.LinksPerDay}, [3]int64{1, 2, 2})

	at := decode[api.Location](admin.call("GET /links/docs!api/location", ""), http.StatusOK)
	testkit.Equal(t, "path", at.Path, "d/26/_/docs%2Fapi")
	testkit.Equal(t, "parked and active", at.Parked && at.State == "active", true)
	at = decode[api.Location](admin.call("GET /links/aK3x9Qz/location", ""), http.StatusOK)
	testkit.Equal(t, "at home and absent", !at.Parked && at.State == "absent", true)
}

func TestBadPrefixRequests(t *testing.T) {
	admin := startUnchanging(t)
	admin.call("POST /prefixes", `{"prefix": "_", "nodes": ["n"]}`).refused(http.StatusBadRequest, "prefix", "one character")
	admin.call("POST /prefixes", `{"prefix": "b", "nodes": []}`).refused(http.StatusBadRequest, "nodes", "1 to 9")
	admin.call("POST /prefixes", `{"prefix": "b", "nodes": ["n"]}`).refused(http.StatusConflict, "", "--cluster-listen")
	admin.call("POST /prefixes", `{"prefix": "a", "nodes": ["n"]}`).refused(http.StatusConflict, "prefix", "already on node")
	admin.call("POST /prefixes/b/open", "").refused(http.StatusNotFound, "prefix", "has no node")
	admin.call("POST /prefixes/ab/seal", "").refused(http.StatusBadRequest, "prefix", "one character")
	admin.call("GET /links/=catalog/location", "").refused(http.StatusBadRequest, "key", "holds")
}
