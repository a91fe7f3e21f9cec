// Package meter counts and times requests, by route and status.
//
// No label value is taken from a request, so the number of series is bounded. Recording allocates memory only the first
// time that a route answers with a given status.
package meter

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	dto "github.com/prometheus/client_model/go"
	"github.com/valyala/fasthttp"
)

// Meter holds the metrics of all routes.
type Meter struct {
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
}

// New returns a Meter, and registers its metrics.
func New(metrics prometheus.Registerer) *Meter {
	labels := []string{"route", "status"}
	return &Meter{
		requests: promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "shortring_http_requests_total", Help: "Requests answered.",
		}, labels),
		seconds: promauto.With(metrics).NewHistogramVec(prometheus.HistogramOpts{
			Name: "shortring_http_request_duration_seconds", Help: "Time from reading a request to having its answer.",
			Buckets: []float64{.0001, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5},
		}, labels),
	}
}

// Route records the requests of one route. It caches the series of each status, because finding a series by its labels
// is slow and allocates.
type Route struct {
	meter    *Meter
	name     string
	byStatus [600]atomic.Pointer[series]
}

type series struct {
	requests prometheus.Counter
	seconds  prometheus.Observer
}

// Route returns the recorder for one route. The name becomes a label, so it must not be taken from a request.
func (m *Meter) Route(name string) *Route {
	return &Route{meter: m, name: name}
}

// Observe records a request whose answer is ready.
func (r *Route) Observe(ctx *fasthttp.RequestCtx) {
	r.Record(ctx.Response.StatusCode(), time.Since(ctx.Time()))
}

// Record records a request by its status and the time that it took.
func (r *Route) Record(status int, took time.Duration) {
	series := r.series(status)
	series.requests.Inc()
	series.seconds.Observe(took.Seconds())
}

// Count returns how many requests have been recorded.
func (r *Route) Count() (count float64) {
	var metric dto.Metric
	for status := range r.byStatus {
		series := r.byStatus[status].Load()
		if series != nil && series.requests.Write(&metric) == nil {
			count += metric.GetCounter().GetValue()
		}
	}
	return count
}

func (r *Route) series(status int) *series {
	found := r.byStatus[status].Load()
	if found == nil {
		labels := []string{r.name, strconv.Itoa(status)}
		found = &series{r.meter.requests.WithLabelValues(labels...), r.meter.seconds.WithLabelValues(labels...)}
		r.byStatus[status].Store(found)
	}
	return found
}
