package main

import (
	"slices"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestAListForASpreadsheetKeepsFractionsOfSeconds(t *testing.T) {
	at := time.Date(2030, 3, 1, 12, 0, 0, 123456789, time.UTC)
	rows := linkCells([]api.Link{{CreatedAt: at, ExpiresAt: &at}})
	for _, column := range []string{"created_at", "expires_at"} {
		testkit.Equal(t, column, rows[1][slices.Index(rows[0], column)], "2030-03-01T12:00:00.123456789Z")
	}
}
