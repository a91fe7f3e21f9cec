package disk

import (
	"testing"

	"shortring/internal/testkit"
)

func TestSyncfsIsTrustedOnlyFromLinux58(t *testing.T) {
	for release, want := range map[string]bool{
		"3.10.0-1160.el7.x86_64": false, "4.19.0": false, "5.4.0-150-generic": false, "5.7.19": false, "": false, "unknown": false,
		"5.8.0": true, "5.10.0-28-amd64": true, "6.1-rc1": true,
	} {
		testkit.Equal(t, release, syncfsReportsErrors(release), want)
	}
}
