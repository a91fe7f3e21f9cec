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

// Reports asks nodes, all at once, and answers in their order.
func (d *Directory) Reports(ctx context.Context, nodes []string) []Report {
	reports := make([]Report, len(nodes))
	var calls sync.WaitGroup
	for i, node := range nodes {
		calls.Go(func() { reports[i] = d.Status(ctx, node) })
	}
	calls.Wait()
	return reports
}

// Survey is the status of a prefix: that of its best replica, but as full as its fullest.
type Survey struct {
	Report
	// Replicas is in the catalog's order.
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
		survey.Capacity, survey.BelowReserve = min(survey.Capacity, replica.Capacity), survey.BelowReserve || replica.BelowReserve
		survey.Disk, survey.Inodes = max(survey.Disk, replica.Disk), max(survey.Inodes, replica.Inodes)
		survey.Loose, survey.Packing = max(survey.Loose, replica.Loose), survey.Packing || replica.Packing
		if days := replica.DaysUntilFull; days != nil && (survey.DaysUntilFull == nil || *days < *survey.DaysUntilFull) {
			survey.DaysUntilFull = days
		}
	}
	return survey
}

// Surveys asks about the prefixes, all at once, and answers in their order.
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
		if report := <-reports; report.Err == nil && report.Role == Leader {
			return d.Shard(report.Node), nil
		} else if report.Err != nil && len(prefix.Nodes) == 1 {
			err = report.Err
		}
	}
	return nil, err
}
