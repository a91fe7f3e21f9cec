package domains

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/router/internal/policy/hosts"
)

func TestPagesTogetherHaveALimit(t *testing.T) {
	t.Parallel()
	catalog := &cluster.Catalog{Domains: map[string]cluster.Domain{}}
	page := strings.Repeat("x", 32<<10)
	for i := range 16 {
		catalog.Domains[fmt.Sprint(i)] = cluster.Domain{NotFoundPage: page, ExpiredPage: page}
	}
	table := hosts.NewTable(catalog)
	testkit.Must(t, validateAllDomains(table, catalog))

	catalog.Domains["last"] = cluster.Domain{RootURL: "https://example.com/"}
	problem, refused := errors.AsType[*api.Problem](validateAllDomains(table, catalog))
	if !refused || problem.Status != http.StatusConflict || !strings.Contains(problem.Detail, "1 MiB") {
		t.Errorf("got %v, want a 409 that names the limit", problem)
	}
}
