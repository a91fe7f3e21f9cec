package journal

import (
	"slices"

	"github.com/hashicorp/raft"
)

// Members is who is in a group.
type Members struct {
	Voters []string
	// Others get the log, and have no vote.
	Others []string
}

func membersOf(configuration raft.Configuration) (members Members) {
	for _, server := range configuration.Servers {
		if server.Suffrage == raft.Voter {
			members.Voters = append(members.Voters, string(server.ID))
		} else {
			members.Others = append(members.Others, string(server.ID))
		}
	}
	return members
}

// All returns the voters and the others.
func (m Members) All() []string {
	return slices.Concat(m.Voters, m.Others)
}

// Only reports whether the node is the one voter, so that nothing is ever committed without it.
func (m Members) Only(node string) bool {
	return len(m.Voters) == 1 && m.Voters[0] == node
}

// Members returns the group as this node last heard of it.
func (j *Journal) Members() Members {
	return membersOf(j.raft.GetConfiguration().Configuration())
}

// AddOther has the leader send its log to a node, which gets no vote, or loses the one that it had.
func (j *Journal) AddOther(node string) error {
	if slices.Contains(j.Members().Voters, node) {
		return j.await(j.raft.DemoteVoter(raft.ServerID(node), 0, 0))
	}
	return j.await(j.raft.AddNonvoter(raft.ServerID(node), raft.ServerAddress(node), 0, 0))
}

// AddVoter gives a node a vote. Writes may wait for it from then on, so it must have caught up.
func (j *Journal) AddVoter(node string) error {
	return j.await(j.raft.AddVoter(raft.ServerID(node), raft.ServerAddress(node), 0, 0))
}

// Remove takes a node out of the group.
func (j *Journal) Remove(node string) error {
	return j.await(j.raft.RemoveServer(raft.ServerID(node), 0, 0))
}

// TransferLeadership makes another voter the leader.
func (j *Journal) TransferLeadership(node string) error {
	return j.await(j.raft.LeadershipTransferToServer(raft.ServerID(node), raft.ServerAddress(node)))
}
