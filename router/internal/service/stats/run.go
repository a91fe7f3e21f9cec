package stats

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"shortring/internal/api"
	"shortring/internal/wire"
	"shortring/router/internal/service/jobs"
	"shortring/router/internal/service/links"
	"shortring/router/internal/shards"
)

const (
	// longestWait limits a call that has not asked to be told of its progress. The router cannot tell if that call's
	// client has gone, so it is no longer than most clients and proxies wait.
	longestWait = time.Minute

	// ticketBase is the base in which a ticket is written as the parameter resume.
	ticketBase = 36
)

// run is the part of a report's job that one call follows.
type run struct {
	ticket   jobs.Ticket
	job      wire.Job
	deadline time.Time
	// tellsProgress says that the caller has asked for an unfinished answer in place of a long wait.
	tellsProgress bool
}

// begin returns a call's run, and the context in which its steps are to be made.
func (s *Service) begin(ctx context.Context, caller links.Caller, patience api.Patience) (context.Context, run, error) {
	r := run{ticket: jobs.NewTicket(s.Clock()), deadline: jobs.Deadline(ctx, patience.Wait), tellsProgress: patience.Wait > 0}
	if patience.Resume != "" {
		number, err := strconv.ParseInt(strings.TrimSpace(patience.Resume), ticketBase, 64)
		if err != nil {
			return ctx, r, api.FieldErrorf(http.StatusBadRequest, "resume",
				"is not one that an unfinished answer gave; begin again without it")
		}
		r.ticket = jobs.Ticket(number).OrNew(s.Clock())
	}
	r.job = r.ticket.Job(caller.User.ID)
	if r.tellsProgress {
		return ctx, r, nil
	}
	// The usual limit on a call's time would refuse a large report. Each step has a limit of its own.
	r.deadline = time.Now().Add(longestWait)
	return context.WithoutCancel(ctx), r, nil
}

// follow does the steps of one pass over the links, which is the share of the whole work between two marks. It returns
// *api.Unfinished if the call's time runs out first.
func (r run) follow(ctx context.Context, from, to float64, step func() (wire.Progress, error)) error {
	progress, err := jobs.Follow(ctx, r.deadline, step)
	switch {
	case err != nil || !progress.Unfinished:
		return err
	case r.tellsProgress:
		return &api.Unfinished{Progress: from + (to-from)*progress.Done, Resume: strconv.FormatInt(int64(r.ticket), ticketBase)}
	}
	return api.Errorf(http.StatusServiceUnavailable,
		"the answer needs more than %.0f s; give the parameter wait, and follow its progress to the end", longestWait.Seconds())
}

// addUp makes one pass over the clicks.
func (s *Service) addUp(ctx context.Context, r run, query wire.StatsQuery, from, to float64) (sum shards.Sum, err error) {
	query.Job = r.job
	query.Keep = query.Keep && r.tellsProgress
	err = r.follow(ctx, from, to, func() (wire.Progress, error) {
		sum, err = s.Shards.Stats(ctx, query)
		return sum.Progress, err
	})
	return sum, err
}
