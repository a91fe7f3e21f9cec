package prefixes

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/wire"
)

// AcceptLoss records that an admin gives up on the clicks that every replica of a prefix has lost. It refuses while any
// replica may still have those clicks, and does nothing if no clicks are lost.
func (s *Service) AcceptLoss(ctx context.Context, caller access.User, name string) (api.Prefix, error) {
	prefix, catalog, err := s.lookUp(ctx, name)
	if err != nil {
		return api.Prefix{}, err
	}
	if catalog.Prefix(prefix).State == "" {
		return api.Prefix{}, api.FieldErrorf(http.StatusNotFound, "prefix",
			"%c is parked, so its clicks are on the root, %c", prefix, cluster.Root)
	}
	survey := s.Nodes.Survey(ctx, catalog.Prefix(prefix))
	if err := checkLossIsFinal(survey); err != nil {
		return api.Prefix{}, err
	}
	if slices.ContainsFunc(survey.Replicas, hasLoss) {
		err = s.recordAcceptedLoss(ctx, caller, survey)
	}
	return s.report(ctx, catalog, prefix)[0], err
}

func hasLoss(replica wire.Report) bool {
	return replica.TalliesPartial
}

// checkLossIsFinal returns an error if the lost clicks might still be copied from some replica.
func checkLossIsFinal(survey wire.Survey) error {
	for _, replica := range survey.Replicas {
		if replica.Err != nil || replica.Role < wire.Current {
			return api.Errorf(http.StatusConflict,
				"node %s is down or behind, and may still have the clicks; wait for it, or remove that replica", replica.Node)
		}
		if !hasLoss(replica) && slices.ContainsFunc(survey.Replicas, hasLoss) {
			return api.Errorf(http.StatusConflict,
				"node %s still has the clicks, and the other replicas copy them by themselves", replica.Node)
		}
	}
	return nil
}

// recordAcceptedLoss writes the audit event, and then accepts the loss on the replica whose loss ends earliest, which
// has the most clicks left. The other replicas then copy its tallies, so that all of them agree again.
func (s *Service) recordAcceptedLoss(ctx context.Context, caller access.User, survey wire.Survey) error {
	act := caller.Act("prefix", "edit")
	act.Fields = "accepted_loss"
	if err := s.Nodes.Shard(survey.Node).NoteLoss(ctx, wire.LossNote{Audit: &act}); err != nil {
		return err
	}
	earliest := slices.MinFunc(survey.Replicas, func(a, b wire.Report) int {
		return cmp.Or(a.TalliesLostAt.Compare(b.TalliesLostAt), a.Rank(b.ReplicaState))
	})
	return s.Nodes.Shard(earliest.Node).NoteLoss(ctx, wire.LossNote{At: earliest.TalliesLostAt, Accepted: true})
}

// lossProblem returns the status text for a replica that has lost clicks. The text says what is lost, and whether the
// replica will repair itself or an admin has to act.
func lossProblem(survey wire.Survey, report wire.Report, prefix string) string {
	lost := "it has lost clicks"
	if !report.TalliesLostAt.IsZero() {
		lost = "it has lost clicks from before " + report.TalliesLostAt.Format(time.RFC3339)
	}
	if slices.ContainsFunc(survey.Replicas, func(other wire.Report) bool { return !hasLoss(other) }) {
		return lost + "; it copies them from a replica that has them, once all replicas are up"
	}
	return fmt.Sprintf("%s, and no replica has them; to go on without them, run: shortring prefix accept-loss %s", lost, prefix)
}
