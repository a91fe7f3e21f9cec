package api_test

import (
	"encoding/csv"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestCSVCellsStayText(t *testing.T) {
	for name, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "\t=1": "'\t=1", "'a": "''a", `a,"b"`: `a,"b"`, "": "",
	} {
		var table strings.Builder
		testkit.Must(t, api.Stats{Referrers: []api.Share{{Name: name, Clicks: 1}}}.WriteCSV(&table))
		rows, err := csv.NewReader(strings.NewReader(table.String())).ReadAll()
		testkit.Must(t, err)
		testkit.Equal(t, "the cell", rows[len(rows)-1][1], want)
	}
}

func TestCSVKeepsAPeriodThatOnlyThePreviousRangeHas(t *testing.T) {
	day := func(number int) time.Time { return time.Date(2030, time.March, number, 0, 0, 0, 0, time.UTC) }
	stats := api.Stats{
		From: day(3), To: day(4), Interval: "day", Series: []api.Period{{Start: day(3)}},
		Previous: &api.PreviousStats{Series: []api.Period{{Start: day(1), Clicks: 1}, {Start: day(2), Clicks: 2}}},
	}
	var table strings.Builder
	testkit.Must(t, stats.WriteCSV(&table))
	_, periods, _ := strings.Cut(table.String(), "\nday,")
	testkit.Equal(t, "the periods", periods, "2030-03-03,0,0,,2030-03-01,1,0,\nday,,,,,2030-03-02,2,0,\n")
}
