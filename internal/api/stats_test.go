package api_test

import (
	"encoding/csv"
	"strings"
	"testing"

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
