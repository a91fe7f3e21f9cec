package format1

import (
	"strings"
	"testing"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/testkit"
)

// fullRecord and fullCatalog have every field that the release of format 1 writes. "@" stands for a time.
const (
	fullRecord = `{"url":"https://example.com/","rev":2,"state":"deleted","was":"active","taken_down":"deleted","swept":true,
"owner":"u1","editor":"u2","request":"0000000000000001","created":@,"updated":@,"expires":@,"title":"Title","tags":["tag"],
"options":{"analytics":"off","unguessable":true,"password":"hash","redirect_code":301,"cache_seconds":5,"forward_query":true,
"forward_path":true,"utm":{"source":"s","medium":"m","campaign":"c","term":"t","content":"c"},"starts_at":@,
"expired_url":"https://example.com/expired","max_clicks":9,
"rules":[{"name":"rule","device":"ios","country":"DE","language":"de","weight":1,"url":"https://example.com/rule"}]},
"clicks":3,"spent":1,"spends":1,"spenders":["0000000000000002"],"content":"text"}`

	fullCatalog = `{"epoch":1,"revision":2,"hash_key":"a2V5",
"prefixes":{"a":{"state":"sealed","group":"g","nodes":["n1"],"read_only":["n2"],"sealed":@,"keep_open":true}},
"users":{"u1":{"id":"u1","name":"admin","role":"admin","created":@,"domains":["go"],
"login":{"issuer":"https://example.com","subject":"1"},"signed_in":@}},
"tokens":{"hash":{"id":"t1","user":"u1","name":"token","created":@,"expires":@}},
"domains":{"go":{"hosts":["go.example.com"],"base_url":"https://go.example.com","root_url":"https://example.com/",
"not_found_url":"https://example.com/404","not_found_page":"page","expired_url":"https://example.com/410","expired_page":"page",
"removed":true,"created":@}},
"blocks":{"example.org":{"allow":true,"reason":"reason","created":@}},"allowlist":true,
"limits":{"limit":{"route":"create","by":"user","count":1,"per":1000,"burst":1,"user":"u1","off":true}},"last_backup":@}`
)

var fillIn = strings.NewReplacer("@", `"2030-01-02T03:04:05Z"`, "\n", "")

// recordOf decodes a record, which keeps the members that it does not know and so stands for one of a later release.
func recordOf(t *testing.T, object string) link.Record {
	t.Helper()
	record, err := link.Decode("k", []byte("\n"+fillIn.Replace(object)))
	testkit.Must(t, err)
	return record
}

func catalogOf(t *testing.T, object string) link.Record {
	t.Helper()
	catalog, err := cluster.CatalogIn(link.Record{Content: []byte(fillIn.Replace(object))})
	testkit.Must(t, err)
	record, err := catalog.Record()
	testkit.Must(t, err)
	return record
}

func TestEveryFieldOfFormat1Passes(t *testing.T) {
	testkit.Must(t, CheckFields(recordOf(t, fullRecord)))
	testkit.Must(t, CheckFields(catalogOf(t, fullCatalog)))
}

func TestAddedFieldIsRefusedAtAnyDepth(t *testing.T) {
	for _, c := range []struct {
		object  string
		decode  func(*testing.T, string) link.Record
		structs int
	}{{fullRecord, recordOf, 4}, {fullCatalog, catalogOf, 8}} {
		structs := 0
		for at, char := range c.object {
			if char != '{' {
				continue
			}
			_, afterName, _ := strings.Cut(c.object[at:], ":")
			if afterName[0] == '{' {
				// The object is a map, whose first value begins here.
				continue
			}
			structs++
			err := CheckFields(c.decode(t, c.object[:at+1]+`"added":1,`+c.object[at+1:]))
			if err == nil || !strings.Contains(err.Error(), `"added"`) {
				t.Errorf("with a field added to %.30s: %v", c.object[at:], err)
			}
		}
		testkit.Equal(t, "the structs that got a field", structs, c.structs)
	}
}
