package peers

import (
	"crypto/rand"
	"encoding/json"
	"net/http/httptrace"
	"sync/atomic"
	"testing"

	"shortring/internal/cluster"
	"shortring/internal/testkit"
)

func TestARootNodeCorrectsAPeersCopyOfTheSameVersion(t *testing.T) {
	t.Parallel()
	secret := secretOf(t, rand.Text())
	root := start(t, configOf(t, secret))
	wrong := *root.config.Catalog.Current()
	wrong.Allowlist = true
	config := configOf(t, secret, addressOf(root))
	unchecked, err := json.Marshal(&wrong)
	testkit.Must(t, err)
	testkit.Must(t, cluster.WriteFile(config.Folder.Path("catalog"), unchecked))
	config.Catalog = cluster.OpenCopy(config.Folder, testkit.Logger(t))
	start(t, config)
	testkit.Eventually(t, "the copy is corrected", func() bool { return !config.Catalog.Current().Allowlist })
}

// A start gathers the catalog before the node serves calls, so a call to itself would only time out.
func TestANodeDoesNotAskItselfForTheCatalog(t *testing.T) {
	t.Parallel()
	node := listen(t, configOf(t, secretOf(t, rand.Text())))
	var called atomic.Bool
	trace := &httptrace.ClientTrace{GetConn: func(string) { called.Store(true) }}
	testkit.Must(t, node.GatherCatalog(httptrace.WithClientTrace(t.Context(), trace)))
	testkit.Equal(t, "it made a call", called.Load(), false)
}
