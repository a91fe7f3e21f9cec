package jobs

import (
	"testing"
	"time"

	"shortring/internal/testkit"
)

func TestTicketKeepsItsTimeOnlyWhileItsJobMayRun(t *testing.T) {
	now := time.Date(2030, 6, 1, 12, 0, 0, 0, time.UTC)
	recent := NewTicket(now.Add(-time.Hour))
	testkit.Equal(t, "a recent ticket", recent.OrNew(now), recent)
	testkit.Equal(t, "its time", recent.Began(), now.Add(-time.Hour))
	for _, ticket := range []Ticket{0, -5, NewTicket(now.AddDate(0, 0, -1)), NewTicket(now.Add(time.Hour))} {
		testkit.Equal(t, "the time of the ticket that replaces a bad one", ticket.OrNew(now).Began(), now)
	}
}
