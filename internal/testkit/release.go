package testkit

import (
	"errors"
	"testing"

	"shortring/internal/testkit/release"
)

// ReleasedBinary returns the path of shortring as it was at an earlier commit of this repository. It calls Missing if
// this machine cannot build it.
func ReleasedBinary(tb testing.TB, commit string) string {
	tb.Helper()
	binary, err := release.Binary(RepoFile("."), commit, release.NoProfile)
	if errors.Is(err, release.ErrUnavailable) {
		Missing(tb, err.Error())
	}
	Must(tb, err)
	return binary
}
