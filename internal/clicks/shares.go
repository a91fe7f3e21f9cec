package clicks

// Shares is some links whose tallies are being added to a sum, with the groups that each is in and the clicks that the
// sum has taken from it. Apart from its list of groups it holds no pointers, so it costs the collector nothing. Its
// zero value is empty.
type Shares struct {
	Links
	shares []share
	// groups holds the groups by their numbers. memberships holds the numbers of each link's groups in turn.
	groups      []*Group
	memberships []int32
}

// share is one link's part in a sum. Its groups are those in a range of the memberships.
type share struct {
	clicks   int64
	from, to int32
}

// SharesOf returns the links of some sorted keys, which are in no group.
func SharesOf(keys ...string) *Shares {
	shares := new(Shares)
	for _, key := range keys {
		shares.Add([]byte(key), nil)
	}
	return shares
}

// Number returns a number by which links can be put in a group, until the next Reset. Each call gives a new one.
func (s *Shares) Number(group *Group) int32 {
	s.groups = append(s.groups, group)
	return int32(len(s.groups) - 1)
}

// Add adds a link whose key comes after all the others, with the numbers of its groups.
func (s *Shares) Add(key []byte, groups []int32) {
	s.Links.Add(key)
	from := len(s.memberships)
	s.memberships = append(s.memberships, groups...)
	s.shares = append(s.shares, share{from: int32(from), to: int32(len(s.memberships))})
}

// Reset removes all links and groups, and keeps the memory for reuse.
func (s *Shares) Reset() {
	s.Links.Reset()
	s.shares = s.shares[:0]
	s.groups = s.groups[:0]
	s.memberships = s.memberships[:0]
}

// takenTally is what a sum has taken from one tally of a link.
type takenTally struct {
	link     int
	clicks   int64
	visitors []byte
}

// take gives the clicks and the visitors of some tallies to their links and to the links' groups, which are among the
// given ones. The links lie far apart in memory, so the first loop is kept short enough for its reads to overlap.
func (s *Shares) take(taken []takenTally, all *Groups) error {
	for i := range taken {
		s.shares[taken[i].link].clicks += taken[i].clicks
	}
	if len(s.memberships) == 0 {
		return nil
	}
	for i := range taken {
		share := s.shares[taken[i].link]
		for _, number := range s.memberships[share.from:share.to] {
			if err := all.Add(s.groups[number], taken[i].clicks, taken[i].visitors); err != nil {
				return err
			}
		}
	}
	return nil
}
