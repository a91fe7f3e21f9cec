package volume

import (
	"os"
	"path/filepath"
	"time"

	"shortring/internal/disk"
)

const (
	ballastFile = "ballast"

	// maxBallastBytes limits the size of the ballast, the file that holds space back for a last checkpoint on a full
	// disk. It is enough for one checkpoint.
	maxBallastBytes = 32 << 20

	// inodesToOpen is what opening the stores for writing needs, with plenty to spare.
	inodesToOpen = 32
)

// Full reports whether the last Check found too little room for raft to run.
func (v *Volume) Full() bool {
	return v.full.Load()
}

// Check measures the volume, and reports whether there is too little room even to open the stores for writing. The
// volume becomes full when its free space falls below half of the reserve, or a write is stalled for want of room. It
// stops being full when all of the reserve is free again. While it is full, Check removes the ballast, the file that
// holds space back.
func (v *Volume) Check(writeIsStalled bool) (noRoomToOpen bool) {
	latest, _, err := v.Read(time.Now())
	switch {
	case err != nil:
		return false
	case latest.Margin < 0.5 || writeIsStalled:
		v.full.Store(true)
	case latest.Margin >= 1:
		v.full.Store(false)
	}
	if !v.Full() {
		return false
	}
	return latest.FreeBytes+v.FreeBallast() < v.ballastBytes()/2 || latest.FreeInodes < inodesToOpen
}

// KeepBallast creates the ballast, the file that holds space back for a last checkpoint, if it is missing and there is
// plenty of room. After a failure it does not try again until the volume has been full.
func (v *Volume) KeepBallast() error {
	if v.Full() {
		v.hasBallast = false
		return nil
	}
	if v.hasBallast || v.Latest().Margin < 1.5 {
		return nil
	}
	v.hasBallast = true
	return disk.Reserve(filepath.Join(v.dir, ballastFile), v.ballastBytes())
}

// FreeBallast removes the file that holds space back for a last checkpoint, and returns how many bytes that freed.
func (v *Volume) FreeBallast() int64 {
	path := filepath.Join(v.dir, ballastFile)
	ballast, err := os.Stat(path)
	if err != nil || os.Remove(path) != nil {
		return 0
	}
	return ballast.Size()
}

func (v *Volume) ballastBytes() int64 {
	return min(maxBallastBytes, v.Latest().ReserveBytes/4)
}
