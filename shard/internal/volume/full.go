package volume

import (
	"os"
	"path/filepath"
	"time"

	"shortring/internal/disk"
)

const (
	ballastFile = "ballast"

	// maxBallastBytes is enough for a checkpoint.
	maxBallastBytes = 32 << 20

	// inodesToOpen is what opening the stores for writing needs, with plenty to spare.
	inodesToOpen = 32
)

// Full reports whether the last Check found too little room for raft to run.
func (v *Volume) Full() bool {
	return v.full.Load()
}

// Check measures the volume. It becomes full at half of the reserve, or if a write is stalled for want of room, and
// stops being full at the whole reserve. While it is full the ballast is freed.
// Check reports whether there is too little room even to open the stores for writing.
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

// KeepBallast makes the ballast if it is missing and there is plenty of room.
// After a failure it does not try again until the volume has been full.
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

// FreeBallast removes the ballast, and returns how many bytes that freed.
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
