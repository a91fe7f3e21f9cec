package journal

import (
	"slices"

	"github.com/hashicorp/raft"
)

// Members lists the node ids of a raft group.
type Members struct {
	Voters []string
	// NonVoters receive the log but have no vote.
	NonVoters []string
}

func membersOf(configuration raft.Configuration) (members Members) {
	for _, server := range configuration.Servers {
		if server.Suffrage == raft.Voter {
			members.Voters = append(members.Voters, string(server.ID))
		} else {
			members.NonVoters = append(members.NonVoters, string(server.ID))
		}
	}
	return members
}

// All returns the voters and the non-voters.
func (m Members) All() []string {
	return slices.Concat(m.Voters, m.NonVoters)
}

// IsOnlyVoter reports whether node is the only voter. If so, no entry can be committed without that node.
func (m Members) IsOnlyVoter(node string) bool {
	return len(m.Voters) == 1 && m.Voters[0] == node
}

// Members returns the latest membership that this node knows of.
func (j *Journal) Members() Members {
	return membersOf(j.raft.GetConfiguration().Configuration())
}

// AddNonVoter adds a node to the group as a non-voter. If the node is a voter, it loses its vote.
func (j *Journal) AddNonVoter(node string) error {
	if slices.Contains(j.Members().Voters, node) {
		return j.await(j.raft.DemoteVoter(raft.ServerID(node), 0, 0))
	}
	return j.await(j.raft.AddNonvoter(raft.ServerID(node), raft.ServerAddress(node), 0, 0))
}

// AddVoter gives a node a vote. From then on writes may have to wait for that node, so it must have caught up first.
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
