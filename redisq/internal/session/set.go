package session

import (
	"iter"
	"slices"
)

// A set holds seqs as pairs of a first and a last one, so that a backlog of any length takes a few bytes.
type set []uint64

// find returns the index of the pair that has seq, or of the one after it.
func (s set) find(seq uint64) (at int, found bool) {
	i, exact := slices.BinarySearch(s, seq)
	return i &^ 1, exact || i%2 == 1
}

func (s set) has(seq uint64) bool {
	_, found := s.find(seq)
	return found
}

func (s set) with(seq uint64) set {
	at, found := s.find(seq)
	joinsLast, joinsNext := at > 0 && s[at-1] == seq-1, at < len(s) && s[at] == seq+1
	switch {
	case found:
	case joinsLast && joinsNext:
		return slices.Delete(s, at-1, at+1)
	case joinsLast:
		s[at-1] = seq
	case joinsNext:
		s[at] = seq
	default:
		return slices.Insert(s, at, seq, seq)
	}
	return s
}

func (s set) without(seq uint64) set {
	at, found := s.find(seq)
	switch {
	case !found:
	case s[at] == s[at+1]:
		return slices.Delete(s, at, at+2)
	case s[at] == seq:
		s[at]++
	case s[at+1] == seq:
		s[at+1]--
	default:
		return slices.Insert(s, at+1, seq-1, seq+1)
	}
	return s
}

func (s set) len() (n int) {
	for i := 0; i < len(s); i += 2 {
		n += int(s[i+1]-s[i]) + 1
	}
	return n
}

func (s set) all() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for i := 0; i < len(s); i += 2 {
			for seq := s[i]; seq <= s[i+1]; seq++ {
				if !yield(seq) {
					return
				}
			}
		}
	}
}

func (s set) first(count int) (seqs []uint64) {
	for seq := range s.all() {
		if len(seqs) == count {
			break
		}
		seqs = append(seqs, seq)
	}
	return seqs
}

func without(list []uint64, seq uint64) []uint64 {
	return slices.DeleteFunc(list, func(other uint64) bool { return other == seq })
}
