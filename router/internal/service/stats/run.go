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

var errTooLong = api.Errorf(http.StatusServiceUnavailable,
	"the answer takes too long for one call; ask /api/v1/stats or /api/v1/tags with the parameter wait, and follow the progress")

// run is the part of a report's job that one call follows.
type run struct {
	user     string
	ticket   jobs.Ticket
	deadline time.Time
	// tellsProgress says that the caller has asked for an unfinished answer in place of a long wait.
	tellsProgress bool
}

// begin returns the run of a call that may have asked to be told of its progress, or to go on with an earlier call's
// work.
func (s *Service) begin(ctx context.Context, caller links.Caller, patience api.Patience) (run, error) {
	r := s.beginSilently(caller)
	if patience.Wait > 0 {
		r.tellsProgress = true
		r.deadline = jobs.Deadline(ctx, patience.Wait)
	}
	if patience.Resume == "" {
		return r, nil
	}
	number, err := strconv.ParseInt(strings.TrimSpace(patience.Resume), ticketBase, 64)
	if err != nil {
		return r, api.FieldErrorf(http.StatusBadRequest, "resume", "is not one that an unfinished answer gave; begin again without it")
	}
	r.ticket = jobs.Ticket(number).OrNew(s.Clock())
	return r, nil
}

// beginSilently returns the run of a call that waits for the whole answer.
func (s *Service) beginSilently(caller links.Caller) run {
	return run{user: caller.User.ID, ticket: jobs.NewTicket(s.Clock()), deadline: time.Now().Add(longestWait)}
}

func (r run) job() wire.Job {
	return r.ticket.Job(r.user)
}

// stretch is the part of a run's whole work that one pass over the links does. Its ends lie between 0 and 1.
type stretch struct{ from, to float64 }

var wholeWork = stretch{from: 0, to: 1}

// at returns how much of the whole work is done, once a share of this stretch is.
func (s stretch) at(share float64) float64 {
	return s.from + (s.to-s.from)*share
}

// split divides the stretch after a share of it.
func (s stretch) split(share float64) (first, second stretch) {
	return stretch{from: s.from, to: s.at(share)}, stretch{from: s.at(share), to: s.to}
}

// follow does the steps of one pass over the links. It returns *api.Unfinished if the call's time runs out first.
func (r run) follow(ctx context.Context, part stretch, step func(context.Context) (wire.Progress, error)) error {
	if !r.tellsProgress {
		// The usual limit on a call's time would refuse a large report. Each step has a limit of its own.
		ctx = context.WithoutCancel(ctx)
	}
	progress, err := jobs.Follow(ctx, r.deadline, func() (wire.Progress, error) { return step(ctx) })
	switch {
	case err != nil || !progress.Unfinished:
		return err
	case r.tellsProgress:
		return &api.Unfinished{Progress: part.at(progress.Done), Resume: strconv.FormatInt(int64(r.ticket), ticketBase)}
	}
	return errTooLong
}

// addUp makes one pass over the clicks.
func (s *Service) addUp(ctx context.Context, r run, query wire.StatsQuery, part stretch) (sum shards.Sum, err error) {
	query.Job = r.job()
	query.Keep = query.Keep && r.tellsProgress
	err = r.follow(ctx, part, func(ctx context.Context) (wire.Progress, error) {
		sum, err = s.Shards.Stats(ctx, query)
		return sum.Progress, err
	})
	return sum, err
}
