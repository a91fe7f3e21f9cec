package volume

import "golang.org/x/sys/unix"

const (
	// BytesPerFile and inodesPerFile are what a link costs as a file on ext4, with its directories.
	BytesPerFile  = 20_000
	inodesPerFile = 5

	// By default up to 100,000 links are files, but they may take only a tenth of a small volume.
	maxFilesByDefault = 100_000
	filesShare        = 10
)

// FileLimit returns how many links may be files on this volume, unless the operator says otherwise.
func (v *Volume) FileLimit() (int64, error) {
	stat, err := v.statfs()
	if err != nil {
		return 0, err
	}
	return fileLimitFor(stat), nil
}

func fileLimitFor(stat *unix.Statfs_t) int64 {
	limit := min(maxFilesByDefault, stat.Blocks*uint64(stat.Bsize)/filesShare/BytesPerFile)
	if stat.Files > 0 {
		limit = min(limit, stat.Files/filesShare/inodesPerFile)
	}
	return int64(limit)
}
