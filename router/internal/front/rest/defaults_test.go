package rest_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestSecurityPageGivesTheRealDefaults(t *testing.T) {
	page, err := os.ReadFile(testkit.RepoFile("docs/security.md"))
	testkit.Must(t, err)
	var documented, inForce []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\S+)` \\|[^|]+\\| (\\w+) \\| (\\S+) \\| (\\d+) \\|$").FindAllStringSubmatch(string(page), -1) {
		documented = append(documented, fmt.Sprintln(row[1], row[2], row[3], row[4]))
	}
	for _, limit := range decode[api.List[api.Limit]](start(t).call("GET /limits", ""), http.StatusOK).Items {
		inForce = append(inForce, fmt.Sprintln(limit.Name, limit.By, limit.Rate, limit.Burst))
	}
	sameSet(t, "documented rules", documented, inForce)
}
