package console

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
)

// waitSeconds is how long a request works on a search or a report before it shows the progress instead.
const waitSeconds = 1

// progress is the share of some work that is done, from 0 to 1.
type progress float64

// String returns a percentage. Unfinished work never shows as 100%.
func (p progress) String() string {
	return fmt.Sprintf("%d%%", min(int(math.Round(100*float64(p))), 99))
}

// progressPage stands in for a page that is not ready. The browser loads Next at once, which goes on with the work.
type progressPage struct {
	Done progress
	// Next holds only a query, so it needs no base path.
	Next string
	// Named is the link whose key or short URL is the text of an unfinished search.
	Named *api.Link
	// Back is set if the work ends in a download, after which the browser still shows this page. It is the address of
	// the page that offered the download.
	Back string
}

// takeResume returns the parameter "resume", which names the work that a request goes on with. It takes the parameter
// out of the query, because the finished page's links and forms must begin new work and not get the old answer.
func (c *call) takeResume() string {
	resume := c.query.Get("resume")
	c.query.Del("resume")
	return resume
}

func (c *call) patience() api.Patience {
	return api.Patience{Wait: waitSeconds, Resume: c.takeResume()}
}

// unfinished reports whether the error only says that a report needs more time. If so, it returns the page to show.
func (c *call) unfinished(err error) (progressPage, bool) {
	work, isUnfinished := errors.AsType[*api.Unfinished](err)
	if !isUnfinished {
		return progressPage{}, false
	}
	return c.progressAt(work.Progress, work.Resume), true
}

// progressAt returns the page for work that goes on if the request is sent again with the parameter "resume".
func (c *call) progressAt(done float64, resume string) progressPage {
	next := formOf(c.HTTP.QueryArgs())
	next.Set("resume", resume)
	return progressPage{Done: progress(done), Next: "?" + next.Encode()}
}

// secondsToResume returns when a request that a rate limit has refused can go on with its work. It returns 0 if the
// request names no work, or if the shards might forget the work meanwhile.
func secondsToResume(ctx *fasthttp.RequestCtx) int {
	seconds, _ := strconv.Atoi(string(ctx.Response.Header.Peek("Retry-After"))) // Without the header it is 0.
	if !ctx.IsGet() || !ctx.QueryArgs().Has("resume") || float64(seconds) > api.MaxResumePause.Seconds() {
		return 0
	}
	return seconds
}

// showProgress sends the page with the status 202, as the API does, so that no program takes it for the answer.
func showProgress(c *call, section, title string, page progressPage) error {
	err := render(c, "progress", section, title, page)
	c.HTTP.SetStatusCode(http.StatusAccepted)
	return err
}
