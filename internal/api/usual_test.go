package api

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"shortring/internal/testkit"
)

const usualRequest = `{"long_url": "https://example.com/?a&b", "url": "u", "custom_alias": "c", "alias": "a", "domain": "d",
	"expires_at": "7d", "title": "Café", "tags": ["a", "b"]}`

// checkUsualRequest fails the test if ReadUsualNewLink takes a body that the general path refuses or reads otherwise.
// It reports whether ReadUsualNewLink took the body.
func checkUsualRequest(t *testing.T, body []byte) bool {
	t.Helper()
	got, usual := ReadUsualNewLink(body)
	if !usual {
		return false
	}
	var want NewLink
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if CheckBody(body) != nil || !json.Valid(body) || decoder.Decode(&want) != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%.200q is read as %+v, want %+v", body, got, want)
	}
	return true
}

func TestUsualRequestsAreReadAsAllOthers(t *testing.T) {
	testkit.Equal(t, "the request is usual", checkUsualRequest(t, []byte(usualRequest)), true)
	checkUsualRequest(t, []byte(`{"tags":[`+strings.Repeat(`"",`, maxElements)+`""]}`))
	random := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		checkUsualRequest(t, testkit.MangleJSON(random, []byte(usualRequest)))
	}
}

func FuzzUsualRequest(f *testing.F) {
	f.Add([]byte(usualRequest))
	f.Add([]byte(`{"tags":["a"],"tags":[],"title":"a","title":""}`))
	f.Fuzz(func(t *testing.T, body []byte) { checkUsualRequest(t, body) })
}

func TestUsualLinksAreWrittenAsAllOthers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	written := 0
	for range 20_000 {
		result := BulkResult{Link: &Link{}}
		testkit.FillAtRandom(random, &result, 5)
		testkit.FillAtRandom(random, result.Link, 8)
		got, usual := result.AppendUsual([]byte("before"))
		if usual {
			written++
			want := bytes.NewBufferString("before")
			encoder := json.NewEncoder(want)
			encoder.SetEscapeHTML(false)
			testkit.Must(t, encoder.Encode(result))
			testkit.Equal(t, "the JSON", string(got)+"\n", want.String())
		}
	}
	testkit.Equal(t, "many links were usual", written > 1000, true)
}
