package reply_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/reply"
)

// What readers got of a reply.
type seen struct {
	deltas, previews, segments []string
	silent                     bool
}

// play writes segments a few bytes at a time, and reads after each write.
func play(stream string, o reply.Options, piece int, ending reply.Ending, segments ...string) (s seen) {
	b := reply.NewBuilder(stream, o)
	for i, segment := range segments {
		if i > 0 {
			s.deltas = append(s.deltas, b.NextSegment()...)
		}
		for part := range slices.Chunk([]byte(segment), piece) {
			b.Write(string(part))
			s.previews = append(s.previews, b.Preview()...)
			s.deltas = append(s.deltas, b.Deltas()...)
		}
	}
	last, segments, silent := b.End(ending)
	s.deltas, s.segments, s.silent = append(s.deltas, last...), segments, silent
	return s
}

func eachWay(t *testing.T, f func(t *testing.T, stream string, piece int)) {
	for _, stream := range []string{"partial", "block", "off"} {
		t.Run(stream, func(t *testing.T) {
			for _, piece := range []int{1, 3, 1000} {
				f(t, stream, piece)
			}
		})
	}
}

func TestTheSilentWordAloneShowsNothing(t *testing.T) {
	eachWay(t, func(t *testing.T, stream string, piece int) {
		for _, text := range []string{
			"NO_REPLY", "\n\n NO_REPLY \n", "NO_REPLY\r\n\r\n", "no_reply", "NO_REPLY.", "**NO_REPLY**", "`NO_REPLY`",
			"“NO_REPLY”", "[NO_REPLY]", `NO\_REPLY`, "NO_REPLY\n\nNO_REPLY", "NO_REPLY NO_REPLY", "NO_REPLYNO_REPLY",
		} {
			s := play(stream, reply.Options{}, piece, reply.Ending{}, text)
			if !s.silent || s.deltas != nil || s.previews != nil || !slices.Equal(s.segments, []string{""}) {
				t.Errorf("%q in pieces of %d: %+v", text, piece, s)
			}
		}
	})
}

func TestTheSilentWordBesideTextIsRemoved(t *testing.T) {
	eachWay(t, func(t *testing.T, stream string, piece int) {
		for _, c := range []struct{ written, want []string }{
			{[]string{"Booked.", "NO_REPLY"}, []string{"Booked.", ""}},
			{[]string{"NO_REPLY", "Booked."}, []string{"", "Booked."}},
			{[]string{"Let me see.\n\nNO_REPLY"}, []string{"Let me see."}},
			{[]string{"Done. NO_REPLY"}, []string{"Done."}},
			{[]string{"Done.NO_REPLY\n"}, []string{"Done."}},
			{[]string{"**Done!** **NO_REPLY**"}, []string{"**Done!**"}},
			{[]string{"👍🏽 NO_REPLY"}, []string{"👍🏽"}},
			{[]string{"好的。NO_REPLY"}, []string{"好的。"}},
			{[]string{"Done. NO_REPLY\n\nBye."}, []string{"Done. \n\nBye."}},
			{[]string{"NO_REPLY\n\nBooked."}, []string{"Booked."}},
			{[]string{"```\na\n```\nNO_REPLY\n"}, []string{"```\na\n```"}},
		} {
			s := play(stream, reply.Options{}, piece, reply.Ending{}, c.written...)
			if s.silent || !slices.Equal(s.segments, c.want) || strings.Contains(strings.Join(append(s.deltas, s.previews...), ""), "N") {
				t.Errorf("%q in pieces of %d: %+v", c.written, piece, s)
			}
		}
	})
}

func TestTextThatOnlyResemblesTheSilentWordIsKept(t *testing.T) {
	eachWay(t, func(t *testing.T, stream string, piece int) {
		for _, text := range []string{
			"NO", "No.", "No\nway", "NO_REPLY means silence", "Write NO_REPLY", "NO_REPLYING", "* NO_REPLY", "> NO_REPLY",
			"```\nNO_REPLY\n\n```", "````\n```\nNO_REPLY\n````", "**Now**", "\n\nHello", "“né”", "...",
			"Sure? NO", "Yes. NO_REPLY means silence", "1. NO_REPLY", "Set `Flag.NO_REPLY`", "**Done.** ", "```\nf(). NO_REPLY\n```",
		} {
			s := play(stream, reply.Options{}, piece, reply.Ending{}, text)
			if s.silent || s.segments[0] != text || stream != "off" && strings.Join(s.deltas, "") != text {
				t.Errorf("%q in pieces of %d: %+v", text, piece, s)
			}
		}
	})
}

func TestAToolCallPartsTheSilentWordFromOtherText(t *testing.T) {
	for _, written := range [][2]string{{"Booked.", "NO_REPLY"}, {"NO_REPLY", "Booked."}} {
		b := reply.NewBuilder("partial", reply.Options{})
		b.Write(written[0])
		deltas := b.Flush()
		b.Write(written[1])
		last, segments, _ := b.End(reply.Ending{})
		if want := []string{"Booked."}; !slices.Equal(append(deltas, last...), want) || !slices.Equal(segments, want) {
			t.Errorf("%q gave %q, %q and %q", written, deltas, last, segments)
		}
	}
}

func TestEndings(t *testing.T) {
	for name, c := range map[string]struct {
		options reply.Options
		written string
		ending  reply.Ending
		want    string
		silent  bool
	}{
		"the word is returned":          {written: "draft", ending: reply.Ending{Text: "NO_REPLY"}, silent: true},
		"silence is returned":           {ending: reply.Ending{Silent: true}, silent: true},
		"text is returned for the word": {written: "NO_REPLY", ending: reply.Ending{Text: "Hello"}, want: "Hello"},
		"cut inside the word":           {written: "NO_RE", ending: reply.Ending{Cut: true}},
		"cut after the word":            {written: "NO_REPLY", ending: reply.Ending{Cut: true}},
		"nothing at all":                {},
		"another word":                  {options: reply.Options{SilentWord: "[不回复]"}, written: "[不回复]", silent: true},
		"the default beside another":    {options: reply.Options{SilentWord: "SKIP"}, written: "NO_REPLY", want: "NO_REPLY"},
		"a sentence like the word":      {options: reply.Options{SilentWord: "SKIP"}, written: "Dull. Skip.", want: "Dull. Skip."},
		"no word":                       {options: reply.Options{NoSilentWord: true}, written: "NO_REPLY", want: "NO_REPLY"},
	} {
		s := play("partial", c.options, 1, c.ending, c.written)
		if s.segments[0] != c.want || s.silent != c.silent || c.ending.Text == "" && strings.Join(s.deltas, "") != c.want {
			t.Errorf("%s: %+v", name, s)
		}
	}
}

func TestBlocksAreRepairedAndTheReplyIsNot(t *testing.T) {
	const text = "Here:\n\n```\nfirst(1)\nsecond(2)\nthird(3)\n```"
	s := play("block", reply.Options{BlockSize: 32}, 1, reply.Ending{}, text)
	if want := []string{"Here:\n\n", "```\nfirst(1)\nsecond(2)\n```\n", "```\nthird(3)\n```"}; !slices.Equal(s.deltas, want) {
		t.Errorf("deltas: got %q, want %q", s.deltas, want)
	}
	if !slices.Equal(s.previews, []string{"Here:\n\n"}) || s.segments[0] != text {
		t.Errorf("got %+v", s)
	}
}

func TestOptionsThatCannotWorkAreRefused(t *testing.T) {
	for _, o := range []reply.Options{{BlockSize: -1}, {BlockSize: 31}, {BlockSize: 100_001}, {SilentWord: "a\nb"}, {SilentWord: " "}} {
		if o.Validate() == nil {
			t.Errorf("%+v was accepted", o)
		}
	}
}
