package https

import (
	"strings"
	"testing"

	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
)

func TestStoreKeepsUnknownMembers(t *testing.T) {
	root := shardtest.Start(t)
	record, err := link.Decode(keyOf("n"), []byte("\n"+`{"rev":1,"state":"active","content":{"name":"n","inner":1},"outer":2}`))
	testkit.Must(t, err)
	_, err = wire.Put(t.Context(), root, record)
	testkit.Must(t, err)

	testkit.Must(t, newStorage(root).Store(t.Context(), "n", []byte("new")))
	results, err := root.Get(t.Context(), []string{keyOf("n")})
	testkit.Must(t, err)
	for _, member := range []string{`"value":"bmV3"`, `"inner":1`, `"outer":2`} {
		testkit.Equal(t, member+" is stored", strings.Contains(string(results[0].Data), member), true)
	}
}
