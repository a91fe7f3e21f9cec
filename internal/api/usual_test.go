package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"shortring/internal/testkit"
)

const (
	usualRequest = `{"long_url": "https://example.com/?a&b", "url": "u", "custom_alias": "c", "alias": "a", "domain": "d",
		"expires_at": "7d", "title": "Café", "tags": ["a", "b"]}`
	usualRow = `{"key":"k","domain":"d","long_url":"u","title":"t","tags":["a"],"state":"s","owner":"o","clicks":10,"row_id":"r",` +
		`"created_at":"2030-06-01T12:00:00.5+02:00","expires_at":"2031-01-01T00:00:00Z"}`
)

// checkUsualReading fails the test if a quick reader takes a body that the general path refuses or reads otherwise. It
// reports whether the reader took the body.
func checkUsualReading[T any](t *testing.T, body []byte, read func([]byte) (T, bool)) bool {
	t.Helper()
	got, usual := read(body)
	if !usual {
		return false
	}
	var want T
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if CheckBody(body) != nil || !json.Valid(body) || decoder.Decode(&want) != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%.200q is read as %.200q, want %.200q", body, fmt.Sprint(got), fmt.Sprint(want))
	}
	return true
}

func TestUsualRequestsAreReadAsAllOthers(t *testing.T) {
	testkit.Equal(t, "the request is usual", checkUsualReading(t, []byte(usualRequest), ReadUsualNewLink), true)
	testkit.Equal(t, "the row is usual", checkUsualReading(t, []byte(usualRow), ReadUsualLinkData), true)
	random := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		checkUsualReading(t, testkit.MangleJSON(random, []byte(usualRequest)), ReadUsualNewLink)
		checkUsualReading(t, testkit.MangleJSON(random, []byte(usualRow)), ReadUsualLinkData)
	}
}

func FuzzUsualRequest(f *testing.F) {
	f.Add([]byte(usualRequest))
	f.Add([]byte(usualRow))
	f.Add([]byte(`{"tags":["a"],"tags":[],"title":"a","title":""}`))
	f.Add([]byte(`{"tags":[` + strings.Repeat(`"",`, maxElements) + `""]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		checkUsualReading(t, body, ReadUsualNewLink)
		checkUsualReading(t, body, ReadUsualLinkData)
	})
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
