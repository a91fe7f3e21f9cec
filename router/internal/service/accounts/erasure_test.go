package accounts_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/router/internal/routertest"
)

func TestErasingARemovedUserByANameThatLooksLikeAnIDIsRefused(t *testing.T) {
	t.Parallel()
	admin := routertest.Start(t, shardtest.Start(t)).Client
	erase := func(idOrName string) error {
		cursor := ""
		for {
			progress, err := admin.EraseUser(t.Context(), idOrName, cursor)
			if err != nil || progress.NextCursor == nil {
				return err
			}
			cursor = *progress.NextCursor
		}
	}
	removal := func() api.AuditEntry {
		log, err := admin.Audit(t.Context(), api.AuditQuery{Kind: "user", Action: "delete"})
		testkit.Must(t, err)
		return log.Items[0]
	}
	_, err := admin.AddUser(t.Context(), api.UserFields{Name: "alexandria"})
	testkit.Must(t, err)
	testkit.Must(t, admin.RemoveUser(t.Context(), "alexandria"))

	err = erase("alexandria")
	problem, refused := errors.AsType[*api.Problem](err)
	if !refused || problem.Status != http.StatusNotFound || !strings.Contains(problem.Detail, "audit --kind user") {
		t.Fatalf("the erasure by name returned %v, want a 404 that says how to find the id", err)
	}
	testkit.Equal(t, "the name after the refusal", removal().SubjectName, "alexandria")

	id := removal().Subject
	testkit.Must(t, erase(id))
	testkit.Equal(t, "the name after the erasure", removal().SubjectName, "")
	testkit.Must(t, erase(id)) // Only the audit log still knows the id.
}
