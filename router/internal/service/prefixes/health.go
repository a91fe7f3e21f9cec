package prefixes

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/wire"
)

// maxHealthyLag is the lag above which a replica is reported as a problem. It is well above the lag of a replica that
// is merely busy.
const maxHealthyLag = 5 * time.Second

var roleNames = map[wire.Role]string{
	wire.Idle:    api.RoleCopying,
	wire.Lagging: api.RoleBehind,
	wire.Current: api.RoleFollower,
	wire.Leader:  api.RoleLeader,
}

// showReplica converts a replica's report to the form that the API returns, with the most serious of its problems.
func showReplica(node api.Node, entry cluster.Prefix, survey wire.Survey, report wire.Report) api.Replica {
	shown := api.Replica{
		Node: node, ReadOnly: slices.Contains(entry.ReadOnly, node.ID), Votes: slices.Contains(survey.Voters, node.ID),
		Role: roleNames[report.Role], Applied: report.Applied,
	}
	if report.Lag != nil {
		shown.LagSeconds = new(report.Lag.Seconds())
	}
	if report.ClockDoubted {
		shown.Warning = "its clock is far from the time that it trusts, " + report.TrustedTime.Format(time.RFC3339) +
			"; it deletes nothing by that clock for a week, so put the clock right if it is wrong"
	}
	if report.Migration != nil {
		shown.Migration = &api.Migration{Step: report.Migration.Step, Percent: report.Migration.Percent()}
	}
	if !report.Whole {
		shown.Copied = report.Copied
		shown.ToCopy = report.ToCopy
	}
	switch {
	case report.Err != nil:
		shown.Role = api.RoleDown
		shown.Problem = report.Err.Error()
	case report.Group == "" && !report.BelowReserve:
		shown.Problem = "it has yet to hear that it is added"
	case report.Trouble != "" && report.Role == wire.Idle:
		shown.Problem = "it serves nothing: " + report.Trouble
	case report.Trouble != "":
		shown.Problem = "its writes have stopped: " + report.Trouble
	case report.PackDamaged:
		shown.Problem = "its pack is damaged"
	case report.Damaged > 0:
		shown.Problem = fmt.Sprintf("%d of its records are damaged; its log names them", report.Damaged)
	case report.TalliesPartial:
		shown.Problem = lossProblem(survey, report, node.Prefix)
	case report.PackError != "":
		shown.Problem = "the last pack failed: " + report.PackError
	case report.BelowReserve:
		shown.Problem = "its disk is down to the reserve, so it refuses new links"
	case report.Role == wire.Idle:
		shown.Problem = "it has no whole copy yet"
	case report.Role == wire.Lagging && (report.Lag == nil || *report.Lag > maxHealthyLag):
		shown.Problem = "it is behind"
	}
	return shown
}

// problemOf returns the worst thing that is wrong with a prefix, or "".
func problemOf(survey wire.Survey, replicas []api.Replica) (problem string) {
	if survey.JoinError != "" {
		return "the handover is held up: " + survey.JoinError
	}
	if len(replicas) > 1 && survey.Role != wire.Leader {
		problem = "it has no leader, so it takes no writes; bring a majority of its replicas back, or see: shortring recover --help"
	}
	for _, replica := range replicas {
		if len(replicas) > 1 && replica.Problem != "" {
			replica.Problem = "on node " + replica.ID + ", " + replica.Problem
		}
		problem = cmp.Or(problem, replica.Problem)
	}
	if problem == "" && survey.Role != wire.Leader {
		return "it takes no writes yet"
	}
	return problem
}
