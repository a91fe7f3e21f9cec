package backup

import (
	"bytes"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/audit"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/shard"
)

func TestRestoreKeepsTheAuditLog(t *testing.T) {
	file := writeBackup(t, []string{"a"}, dump{prefix: "a", created: []string{"about", "blog"}})
	for prefix, c := range map[string]struct{ prefixes, want string }{"a": {"ab", "blog about"}, "b": {"b", "blog"}} {
		dir := testkit.Dir(t)
		logger := testkit.Logger(t)
		options := RestoreOptions{Dir: dir, Prefix: prefix, FromParked: prefix != root, Logger: logger}
		_, err := Restore(t.Context(), bytes.NewReader(file), options)
		testkit.Must(t, err)
		folder, err := cluster.OpenShardFolder(dir)
		testkit.Must(t, err)
		folder.Identity.Founder = true // A founder's shard answers even though it has no catalog.
		config := shard.Config{Folder: folder, Catalog: &cluster.Copy{}, Logger: logger, Metrics: prometheus.NewRegistry()}
		s, err := shard.Open(t.Context(), config)
		testkit.Must(t, err)
		t.Cleanup(func() {
			testkit.Must(t, s.Close())
			testkit.Must(t, folder.Close())
		})
		page, err := s.Audit(t.Context(), audit.Query{Limit: 10, Prefixes: c.prefixes})
		testkit.Must(t, err)
		var subjects []string
		for _, entry := range page.Entries {
			subjects = append(subjects, entry.Subject)
		}
		testkit.Equal(t, "the audit log of "+prefix, strings.Join(subjects, " "), c.want)
	}
}
