package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"net/http"
	"sync"
	"time"

	"shortring/internal/api"
	"shortring/internal/link"
)

const (
	batchLinks = 1000
	// batchBytes leaves room, in the 8 MiB of a request, for the row that passes it.
	batchBytes = 1 << 20
	// maxTrackedKeys holds the table of a file's keys to about 75 MB.
	maxTrackedKeys = 3_000_000
	// Memory for that table is reserved for so many keys at a time.
	keysPerReserve = 10_000
	keyBytes       = 32
	// A rule and a tag take so much memory besides their text.
	ruleBytes = 96
	tagBytes  = 16
)

// sender has two batches under way while a third is filled, and gives their outcomes in order.
//
// The first row with a key wins, whatever the batches' timing, since a later one is
// held back until the first has its outcome. It is sent only if that was a rejection.
type sender struct {
	ctx   context.Context //nolint:containedctx // it lives for one call of Import
	stop  context.CancelFunc
	store Store
	mode  api.ImportMode
	hosts *hosts
	each  func(Outcome) error

	seed maphash.Seed
	keys map[uint64]claim
	// keysReserved is how many keys there is memory for. keysFull says that there will be no more.
	keysReserved int
	keysFull     bool
	filling      *batch
	underWay     []*batch
	calls        sync.WaitGroup
}

// claim is the row that has a key. Its line is 0 until one is accepted.
type claim struct {
	line, content uint32
}

type batch struct {
	rows  []pending
	bytes int
	whole bool
	done  chan error
}

type pending struct {
	Outcome
	// key is 0 for a row that is not tracked.
	key     uint64
	content uint32
	held    bool
}

func newSender(ctx context.Context, store Store, options Options, hosts *hosts, each func(Outcome) error) *sender {
	ctx, stop := context.WithCancel(ctx)
	return &sender{
		ctx: ctx, stop: stop, store: store, hosts: hosts, each: each, mode: api.ImportMode{Update: options.Update, DryRun: options.DryRun},
		seed: maphash.MakeSeed(), keys: map[uint64]claim{}, filling: &batch{},
	}
}

func (s *sender) close() {
	s.stop()
	s.calls.Wait()
}

func (s *sender) full() bool {
	return s.keysFull
}

// makeRoomForKey reports whether one more key can be tracked.
func (s *sender) makeRoomForKey() bool {
	if !s.keysFull && len(s.keys) >= s.keysReserved {
		s.keysFull = len(s.keys) >= maxTrackedKeys || hostOf(s.store).Reserve(keysPerReserve*keyBytes) != nil
		s.keysReserved += keysPerReserve
	}
	return !s.keysFull
}

func (s *sender) add(o Outcome) error {
	if b := s.filling; len(b.rows) >= batchLinks || b.bytes >= batchBytes || len(b.rows) > 0 && o.Outcome == "" && b.whole != o.whole {
		if err := s.launch(); err != nil {
			return err
		}
	}
	// What the server leaves out when it compares a row with a link.
	compared := o.Link
	compared.CreatedAt, compared.UpdatedAt, compared.Clicks, compared.Owner = time.Time{}, time.Time{}, 0, ""
	content, err := json.Marshal(compared)
	if err != nil || o.Link.CreatedAt.Year() > 9999 || o.Link.CreatedAt.Year() < 0 || o.Link.UpdatedAt.Year() > 9999 || o.Link.UpdatedAt.Year() < 0 {
		o.Link.CreatedAt, o.Link.UpdatedAt, o.Link.ExpiresAt, o.Link.StartsAt = time.Time{}, time.Time{}, time.Time{}, time.Time{}
		o.reject("a time is after the year 9999, or before the year 0")
	}
	p := pending{Outcome: o, held: o.Root, content: uint32(maphash.Bytes(s.seed, content))} //nolint:gosec // half a hash
	if name := s.nameOf(o, content); o.Outcome == "" && name != "" {
		key := maphash.String(s.seed, name) | 1
		if _, taken := s.keys[key]; taken {
			p.key, p.held = key, true
		} else if s.makeRoomForKey() {
			p.key, s.keys[key] = key, claim{}
		}
	}
	if len(s.filling.rows) == 0 {
		s.filling.whole = o.whole
	}
	s.filling.rows = append(s.filling.rows, p)
	s.filling.bytes += len(content) + len(o.raw) + len(o.Link.Owner) + ruleBytes*len(o.Link.Rules) + tagBytes*len(o.Link.Tags)
	for _, cell := range o.unread {
		s.filling.bytes += len(cell)
	}
	return nil
}

// nameOf is what two rows share if they are one link. The server finds a row with no key again by itself, but not in a dry run.
func (s *sender) nameOf(o Outcome, content []byte) string {
	switch {
	case o.Root && o.Link.LongURL == "":
		return ""
	case o.Root || o.Link.Key != "":
		return o.Link.Key + "=" + o.Link.Domain
	case s.mode.DryRun:
		return string(content) + o.Link.CreatedAt.String()
	}
	return ""
}

func (s *sender) launch() error {
	room := 1
	if s.full() { // keys that are not tracked keep their order only one batch at a time
		room = 0
	}
	if err := s.settleDownTo(room); err != nil {
		return err
	}
	b := s.filling
	b.done, s.filling, s.underWay = make(chan error, 1), &batch{}, append(s.underWay, b)
	var rows []*Outcome
	for i := range b.rows {
		if p := &b.rows[i]; !p.held && p.Outcome.Outcome == "" {
			rows = append(rows, &p.Outcome)
		}
	}
	s.calls.Go(func() { b.done <- s.deliver(rows) })
	return nil
}

func (s *sender) finish() error {
	if err := s.launch(); err != nil {
		return err
	}
	return s.settleDownTo(0)
}

func (s *sender) settleDownTo(left int) error {
	for ; len(s.underWay) > left; s.underWay = s.underWay[1:] {
		if err := <-s.underWay[0].done; err != nil {
			return err
		}
		for i := range s.underWay[0].rows {
			if err := s.settle(&s.underWay[0].rows[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sender) settle(p *pending) (err error) {
	o, first := &p.Outcome, s.keys[p.key]
	switch {
	case o.Outcome != "":
	case first.line > 0 && first.content == p.content:
		o.Outcome = api.ImportUnchanged
	case first.line > 0 && o.Root:
		o.reject(fmt.Sprintf("the domain's root is also on line %d, which came first", first.line))
	case first.line > 0 && int(first.line) == o.Line: // a page of an API is one line
		o.reject(fmt.Sprintf("key %q is also that of an earlier link on this line", o.Link.Key))
	case first.line > 0:
		o.reject(fmt.Sprintf("key %q is also on line %d, which came first", o.Link.Key, first.line))
	case o.Root:
		err = s.setRoot(o)
	default:
		err = s.deliver([]*Outcome{o})
	}
	if err != nil {
		return err
	}
	if p.key != 0 && first.line == 0 && o.Outcome != api.ImportRejected {
		s.keys[p.key] = claim{line: uint32(o.Line), content: p.content} //nolint:gosec // only shown
	}
	return s.each(*o)
}

// deliver gives each row its outcome, and sends again what may yet succeed.
func (s *sender) deliver(rows []*Outcome) error {
	var wait patience
	for size := len(rows); len(rows) > 0; {
		part, mode := rows[:min(size, len(rows))], s.mode
		links := make([]api.LinkData, len(part))
		for i, o := range part {
			links[i], mode.Whole = o.Link, o.whole
		}
		answer, err := s.store.Import(s.ctx, links, mode)
		if status := statusOf(err); len(part) > 1 && (status == http.StatusTooManyRequests || status == http.StatusRequestEntityTooLarge) {
			// A rate limit, or a proxy, may never allow so many at once.
			if size = (len(part) + 1) / 2; status == http.StatusRequestEntityTooLarge {
				continue
			}
		}
		if err == nil {
			var again []*Outcome
			if again, err = takeResults(part, answer.Results); len(again) < len(part) {
				wait = patience{}
			}
			rows = append(again, rows[len(part):]...)
		}
		if err != nil {
			if err := wait.after(s.ctx, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeResults returns the rows that are to be sent again, and why.
func takeResults(rows []*Outcome, results []api.ImportResult) (again []*Outcome, cause error) {
	for i, result := range results {
		switch o := rows[i]; {
		case result.Error == nil:
			o.Outcome, o.ShortURL = result.Outcome, result.ShortURL
		case passing(result.Error):
			again, cause = append(again, o), result.Error
		default:
			o.reject(result.Error.Detail)
		}
	}
	return again, cause
}

// setRoot makes a row's URL the root_url of its domain.
func (s *sender) setRoot(o *Outcome) error {
	domain := s.hosts.named(o.Link.Domain)
	destination, err := link.ParseURL(o.Link.LongURL)
	switch {
	case o.Link.LongURL == "", err == nil && destination.URL == domain.RootURL:
		o.Outcome = api.ImportUnchanged
	case err != nil:
		o.reject("root_url " + err.Error())
	case o.Link.PasswordProtected || o.Link.State == string(link.Disabled):
		o.reject("the root link is disabled or has a password, and a root_url can have neither")
	case domain.RootURL == "":
		o.Outcome = api.ImportCreated
	case s.mode.Update:
		o.Outcome = api.ImportUpdated
	default:
		o.reject(fmt.Sprintf("the domain %s has another root_url; update overwrites it", domain.Name))
	}
	if s.mode.DryRun || o.Outcome == api.ImportUnchanged || o.Outcome == api.ImportRejected {
		return nil
	}
	_, err = retry(s.ctx, func() (api.Domain, error) {
		return s.store.EditDomain(s.ctx, domain.Name, api.DomainFields{RootURL: api.Some(destination.URL)})
	})
	if problem, refused := errors.AsType[*api.Problem](err); refused && !passing(problem) {
		o.reject("the domain's root_url was not set: " + problem.Detail)
		return nil
	}
	return err
}
