package rest_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"shortring/internal/testkit"
)

// An upload whose sender has disconnected must release its memory, so that later uploads are not refused.
func TestAnAbandonedUploadReleasesItsBudget(t *testing.T) {
	admin := start(t)
	body := `{"links": [{"url": "example.com"}]}` + strings.Repeat(" ", 200<<10)
	for range 10 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(admin.node.URL, "http://"))
		testkit.Must(t, err)
		fmt.Fprintf(conn, "POST /api/v1/links/bulk HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: 1000000\r\n\r\n{", admin.token)
		testkit.Must(t, conn.Close())
		admin.call("POST /links/bulk", body).is(http.StatusOK)
	}
}
