package scan

import (
	"cmp"
	"slices"
)

// maxBlock is the most that a scanner should be fed at a time.
const maxBlock = 128 << 10

// scanner finds what a ruleset looks for in one stream. Its user feeds it a block, deals with
// the findings and the text up to settled, and feeds it the next.
type scanner struct {
	window
	set      *ruleset
	secrets  *secrets // those of set, unless a Masker has put others here
	more     *secrets // those of this pass alone
	matchers []matcher
	screen   screen
	events   bool // the stream is an event stream
	joined   joinedData

	settled    int    // every finding that starts before this is known
	secretFrom int    // where an unfinished secret may start
	found      []span // findings not yet taken, in order
	taken      int    // how many of found the last feed returned
	hits       []hit
}

func (set *ruleset) scanner() *scanner {
	s, _ := set.scanners.Get().(*scanner)
	if s == nil {
		s = &scanner{set: set, matchers: make([]matcher, len(set.rules))}
		for i := range s.matchers {
			s.matchers[i] = matcher{rule: &set.rules[i], w: &s.window, found: &s.found}
		}
	}
	s.reset()
	s.secrets, s.more = set.secrets, nil
	s.events = false
	s.settled, s.secretFrom = 0, 0
	s.found, s.taken = s.found[:0], 0
	for i := range s.matchers {
		s.matchers[i].reset()
	}
	if set.screen {
		s.screen.reset(&s.window, trainedModel())
	}
	return s
}

func (s *scanner) release() { s.set.scanners.Put(s) }

// feed scans block and returns the findings that are newly settled, valid until the next call.
func (s *scanner) feed(block []byte) []span {
	from := s.end()
	s.push(block, s.settled)
	s.found = slices.Delete(s.found, 0, s.taken)
	s.hits = s.set.index.find(s.hits[:0], &s.window, from)
	for _, h := range s.hits {
		if h.owner == screenOwner {
			s.screen.wake(h)
		} else {
			s.matchers[h.owner].advance(h.end)
		}
	}
	s.settled = s.end()
	for i := range s.matchers {
		s.matchers[i].catchUp(from)
		s.settled = min(s.settled, s.matchers[i].undecided())
	}
	if s.secrets != nil || s.more != nil {
		s.findSecrets()
	}
	if s.set.screen {
		s.screen.catchUp()
	}
	return s.take()
}

func (s *scanner) findSecrets() {
	// What was found at the end of the last block may have turned out to be within other base64.
	s.found = slices.DeleteFunc(s.found, func(f span) bool {
		return f.rule == &s.set.secret && s.secrets != nil && s.secrets.inPublicKey(&s.window, f.start, f.end)
	})
	from := s.secretFrom
	s.secretFrom = s.end()
	for _, secrets := range [...]*secrets{s.secrets, s.more} {
		if secrets == nil {
			continue
		}
		s.found = secrets.find(s.found, &s.window, from, &s.set.secret)
		s.secretFrom = min(s.secretFrom, secrets.undecided(&s.window, from))
		if s.events {
			var undecided int
			s.found, undecided = s.joined.find(s.found, &s.window, from, secrets, &s.set.secret)
			s.secretFrom = min(s.secretFrom, undecided)
		}
	}
	s.settled = min(s.settled, s.secretFrom)
}

// finish ends the stream and returns the remaining findings.
func (s *scanner) finish() []span {
	s.found = slices.Delete(s.found, 0, s.taken)
	for i := range s.matchers {
		s.matchers[i].finish()
	}
	if s.set.screen {
		s.screen.finish()
	}
	s.settled = s.end()
	return s.take()
}

func (s *scanner) take() []span {
	slices.SortFunc(s.found, func(a, b span) int {
		return cmp.Or(a.start-b.start, cmp.Compare(a.rule.name, b.rule.name), a.end-b.end)
	})
	s.found = slices.Compact(s.found) // a secret that is held back is found again
	s.taken, _ = slices.BinarySearchFunc(s.found, s.settled, func(f span, pos int) int { return f.start - pos })
	return s.found[:s.taken]
}
