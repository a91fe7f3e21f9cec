package shard

import (
	"context"
	"log/slog"

	"shortring/internal/cluster"
	"shortring/internal/wire"
	"shortring/shard/internal/state"
)

// The commands in this file work on the folder of a shard that is not running. They need no raft and no network.

type (
	// CheckOptions says what a check may do, and where its results go.
	CheckOptions = state.CheckOptions
	// Finding is one thing that is wrong with a data folder.
	Finding = state.Finding
	// Part is the part of a data folder that a finding is about.
	Part = state.Part
	// OldRecords is a prefix's data in a backup, from which a check can repair a replica that has no peer.
	OldRecords = state.OldRecords
	// Survivor describes a replica that is about to become a group of its own.
	Survivor = state.Survivor
)

// The parts of a data folder.
const (
	PartRecord = state.PartRecord
	PartRow    = state.PartRow
	PartPack   = state.PartPack
	PartLog    = state.PartLog
	PartClicks = state.PartClicks
	PartPath   = state.PartPath
	PartIndex  = state.PartIndex
	PartCount  = state.PartCount
)

// offlineConfig returns the settings for the stores of a stopped shard.
func offlineConfig(folder *cluster.Folder, logger *slog.Logger) state.Config {
	config := Config{Folder: folder, Catalog: cluster.OpenCopy(folder, logger), Logger: logger}
	return config.stateConfig(loadClock(config))
}

// Check verifies every checksum, path, count, index and row in the folder, and returns how many keys have an intact
// record.
func Check(ctx context.Context, folder *cluster.Folder, options CheckOptions) (records int64, err error) {
	// The stores' log messages are discarded, since the findings say all that they would.
	return state.Check(ctx, offlineConfig(folder, slog.New(slog.DiscardHandler)), options)
}

// Recover makes a stopped replica the only member of a new group, which takes the
// old group's place when it starts. It does so only if agree returns nil.
func Recover(ctx context.Context, folder *cluster.Folder, logger *slog.Logger, agree func(Survivor) error) error {
	return state.Recover(ctx, offlineConfig(folder, logger), agree)
}

// PackFolder moves the folder's files to its pack, and returns how many are left.
func PackFolder(ctx context.Context, folder *cluster.Folder, logger *slog.Logger, progress func(moved int64)) (left int64, err error) {
	return state.PackFolder(ctx, Config{Folder: folder, Logger: logger}.stateConfig(nil), progress)
}

// Restore fills a new folder from the dumps that read gives it. The replica takes its prefix's place when it starts.
// Of the config, only Folder, Logger and LooseLimit count.
func Restore(ctx context.Context, config Config, read func(wire.DumpSink) error) error {
	config.Catalog = cluster.OpenCopy(config.Folder, config.Logger)
	keeper := timekeeper{clock: loadClock(config), folder: config.Folder, logger: config.Logger}
	trusted, err := state.Restore(ctx, config.stateConfig(keeper.clock), read)
	if err != nil {
		return err
	}
	keeper.clock.AdvanceTo(trusted)
	keeper.save()
	return nil
}
