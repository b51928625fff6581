package session

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestASetAgreesWithAMap(t *testing.T) {
	const highest = 12
	rapid.Check(t, func(t *rapid.T) {
		var s set
		model, seqs := map[uint64]bool{}, rapid.Uint64Range(1, highest)
		t.Repeat(map[string]func(*rapid.T){
			"with": func(t *rapid.T) {
				seq := seqs.Draw(t, "seq")
				s, model[seq] = s.with(seq), true
			},
			"without": func(t *rapid.T) {
				seq := seqs.Draw(t, "seq")
				s = s.without(seq)
				delete(model, seq)
			},
			"": func(t *rapid.T) {
				want, ranges := slices.Sorted(maps.Keys(model)), 0
				for seq := range uint64(highest + 2) {
					if s.has(seq) != model[seq] {
						t.Fatalf("%v is wrong about %d", s, seq)
					}
					if model[seq] && !model[seq-1] {
						ranges++
					}
				}
				if !slices.Equal(slices.Collect(s.all()), want) || s.len() != len(want) || !slices.Equal(s.first(3), want[:min(len(want), 3)]) {
					t.Fatalf("%v stands for %v", s, want)
				}
				if len(s) != 2*ranges {
					t.Fatalf("%v is not the shortest form of %v", s, want)
				}
			},
		})
	})
}
