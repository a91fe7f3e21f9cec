package testkit

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestAFolderOutlastsANodeThatWasMadeBeforeIt(t *testing.T) {
	var first, later string
	t.Run("a node moves to another folder", func(t *testing.T) {
		first = Dir(t)
		t.Cleanup(func() { Must(t, os.WriteFile(filepath.Join(later, "last words"), nil, 0o600)) })
		later = Dir(t)
	})
	for _, dir := range []string{first, later} {
		_, err := os.Stat(dir)
		Equal(t, dir+" is removed", errors.Is(err, fs.ErrNotExist), true)
	}
}
