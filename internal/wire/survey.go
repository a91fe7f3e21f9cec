package wire

import (
	"context"
	"fmt"
	"sync"
	"time"

	"shortring/internal/cluster"
)

const statusTimeout = 2 * time.Second

// Report is a replica's status, or why there is none.
type Report struct {
	Node string
	Status
	Err error
}

// Status asks a node's shard for its status.
func (d *Directory) Status(ctx context.Context, node string) Report {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	status, err := d.Shard(node).Status(ctx)
	return Report{Node: node, Status: status, Err: err}
}

// Reports asks several nodes for their status at once, and returns the reports in the order of the nodes.
func (d *Directory) Reports(ctx context.Context, nodes []string) []Report {
	reports := make([]Report, len(nodes))
	var calls sync.WaitGroup
	for i, node := range nodes {
		calls.Go(func() { reports[i] = d.Status(ctx, node) })
	}
	calls.Wait()
	return reports
}

// Survey is the status of a prefix. It is the report of the best replica, except that the figures on how full it is are
// the worst of any replica.
type Survey struct {
	Report
	// Replicas holds the report of each replica, in the catalog's order.
	Replicas []Report
}

// Survey asks all replicas of a prefix.
func (d *Directory) Survey(ctx context.Context, prefix cluster.Prefix) Survey {
	survey := Survey{Replicas: d.Reports(ctx, prefix.Replicas())}
	survey.Err = fmt.Errorf("%w: the prefix has no node", ErrUnavailable)
	for i, replica := range survey.Replicas {
		if i == 0 || replica.Err == nil && (survey.Err != nil || replica.Rank(survey.ReplicaState) < 0) {
			survey.Report = replica
		}
	}
	for _, replica := range survey.Replicas {
		if replica.Err != nil {
			continue
		}
		survey.Capacity = min(survey.Capacity, replica.Capacity)
		survey.BelowReserve = survey.BelowReserve || replica.BelowReserve
		survey.Disk = max(survey.Disk, replica.Disk)
		survey.Inodes = max(survey.Inodes, replica.Inodes)
		survey.Loose = max(survey.Loose, replica.Loose)
		survey.Packing = survey.Packing || replica.Packing
		days := replica.DaysUntilFull
		if days != nil && (survey.DaysUntilFull == nil || *days < *survey.DaysUntilFull) {
			survey.DaysUntilFull = days
		}
	}
	return survey
}

// Surveys asks about several prefixes at once, and returns the surveys in the order of the prefixes.
func (d *Directory) Surveys(ctx context.Context, catalog *cluster.Catalog, prefixes []byte) []Survey {
	surveys := make([]Survey, len(prefixes))
	var calls sync.WaitGroup
	for i, prefix := range prefixes {
		calls.Go(func() { surveys[i] = d.Survey(ctx, catalog.Prefix(prefix)) })
	}
	calls.Wait()
	return surveys
}

// Leader returns the first replica of a prefix to say that it leads.
func (d *Directory) Leader(ctx context.Context, prefix cluster.Prefix) (Shard, error) {
	reports := make(chan Report, len(prefix.Nodes))
	for _, node := range prefix.Nodes {
		go func() { reports <- d.Status(ctx, node) }()
	}
	err := ErrNoLeader
	for range prefix.Nodes {
		report := <-reports
		if report.Err == nil && report.Role == Leader {
			return d.Shard(report.Node), nil
		}
		if report.Err != nil && len(prefix.Nodes) == 1 {
			err = report.Err
		}
	}
	return nil, err
}
