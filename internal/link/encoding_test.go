package link

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"shortring/internal/testkit"
)

func TestOnlyActiveLinksWithNoExpiryOrOptionsSkipDecoding(t *testing.T) {
	const url = `https://example.com/?"expires"`
	now := Stamp(time.Now())
	described := Settings{Title: `"expires"`, Tags: []string{"t"}}
	for name, c := range map[string]struct {
		record Record
		plain  bool
	}{
		"bare":         {Record{Revision: 1, State: Active}, true},
		"full":         {Record{Revision: 120, State: Active, Owner: "o", Created: now, Settings: described}, true},
		"expiring":     {Record{Revision: 1, State: Active, Created: now, Settings: Settings{Expires: now}}, false},
		"with options": {Record{Revision: 1, State: Active, Settings: Settings{Options: Options{Analytics: NoAnalytics}}}, false},
		"disabled":     {Record{Revision: 2, State: Disabled, Settings: Settings{Title: `,"state":"active"`}}, false},
		"deleted":      {Record{Revision: 2, State: Deleted, StateBefore: Active}, false},
		"swept":        {Record{Revision: 2, State: Deleted, StateBefore: Active, Swept: true}, false},
		"erased":       {Record{Revision: 3, State: Erased}, false},
	} {
		t.Run(name, func(t *testing.T) {
			c.record.URL = url
			data, err := c.record.Encode()
			testkit.Must(t, err)
			_, plain := plainURL(data)
			testkit.Equal(t, "decoding is skipped", plain, c.plain)
			got, err := DecodeForVisit("k", data)
			testkit.Must(t, err)
			testkit.Equal(t, "what a visit needs", neededByVisit(got), neededByVisit(c.record))
		})
	}
	for _, fields := range []string{
		"", `{"rev":`, `{"rev":,"state":"active"}`, `{"rev":0,"state":"active"}`, `{"rev":1,"state":"active-later"}`,
	} {
		_, err := DecodeForVisit("k", []byte(url+"\n"+fields))
		testkit.Equal(t, fields+" is refused", err != nil, true)
	}
}

func neededByVisit(record Record) string {
	location, plan := record.Plan()
	return fmt.Sprint(record.StateForVisits(), record.Expires, location, *plan)
}

// If a new field changes what a visit gets, plainURL must look for it, or visits would ignore it.
func TestPlainURLKnowsEveryFieldOfARecord(t *testing.T) {
	var names []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Record]()) {
		names = append(names, field.Name)
	}
	const checked = "[Key URL Revision Lineage FurtherKeys State PointsTo TargetReclaimedAt StateBefore TakenDown Swept " +
		"Owner Team Editor Request Created Updated Settings Expires Title Tags Notes Options Clicks Spent Spends Spenders Content Unknown]"
	testkit.Equal(t, "the fields that plainURL has been checked against", fmt.Sprint(names), checked)
}
