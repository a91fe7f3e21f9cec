package main

import (
	"context"

	"shortring/internal/cluster"
	"shortring/shard"
)

// partFile is the part that a finding names if it is about one of the small files of a data folder, such as FORMAT or
// catalog.
const partFile shard.Part = "file"

// checkFolder checks the folder's small files, and then its shard if it has one. It returns how many keys have an
// intact record.
func checkFolder(ctx context.Context, folder *cluster.Folder, options shard.CheckOptions) (int64, error) {
	var found []cluster.Damage
	if options.Repair {
		found = folder.Repair(options.Logger)
	} else {
		found = folder.FindDamage()
	}
	for _, damage := range found {
		options.Report(shard.Finding{
			Part: partFile, Name: damage.Path, Detail: damage.Detail, Repaired: damage.Repaired,
		})
	}
	if folder.Identity.Prefix == "" {
		return 0, nil
	}
	return shard.Check(ctx, folder, options)
}
