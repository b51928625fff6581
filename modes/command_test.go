package modes_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/laneq/laneq/modes"
)

func store(s modes.Settings) modes.Command {
	return modes.Command{Action: modes.Store, Name: "queue", Settings: s}
}

func inline(s modes.Settings, text string) modes.Command {
	return modes.Command{Action: modes.SendInline, Name: "queue", Settings: s, Text: text}
}

func steer(name, text string) modes.Command {
	return modes.Command{Action: modes.SendSteer, Name: name, Settings: modes.Settings{Mode: modes.Steer}, Text: text}
}

var (
	show       = modes.Command{Action: modes.Show, Name: "queue"}
	reset      = modes.Command{Action: modes.Reset, Name: "queue"}
	stop       = modes.Command{Action: modes.Stop, Name: "stop"}
	collect    = modes.Settings{Mode: modes.Collect}
	everything = modes.Settings{Mode: modes.Collect, Debounce: new(500 * time.Millisecond), Cap: 25, Drop: modes.DropSummarize}
)

var commands = map[string]modes.Command{
	"": {}, "hello": {}, "/": {}, "queue": {}, "see /queue": {}, "/queued": {}, "/queue/collect": {}, "//stop": {},
	"/stop that": {}, "/stopwatch": {}, "/stop@": {}, "/help": {},

	"/queue": show, " \n/Queue:\u00a0": show, "/queue@SomeBot": show,
	"/queue default": reset, "/queue RESET\r\n": reset, "/queue: clear": reset,
	"/stop": stop, "/STOP@SomeBot\n": stop,

	"/queue collect":                store(collect),
	"/queue:collect":                store(collect),
	"/QUEUE@SomeBot:\u3000Coalesce": store(collect),
	"/queue queue":                  store(modes.Settings{Mode: modes.Queue}),
	"/queue debounce:0":             store(modes.Settings{Debounce: new(time.Duration(0))}),
	"/queue collect cap:0":          store(collect),
	"/queue cap:5 cap:-1":           store(modes.Settings{Cap: 5}),

	"/queue collect debounce:0.5s cap:25 drop:summarize":    store(everything),
	"/queue DROP=Summary Cap=25\ncollect\tdebounce=500":     store(everything),
	"/queue collect debounce: 0.5s cap: 25 drop: summarize": store(everything),

	"/queue collect  two\n\twords \xff ": inline(collect, "two\n\twords \xff "),
	"/queue collect interrupt me":        inline(collect, "interrupt me"),
	"/queue collect hello cap:3":         inline(collect, "hello cap:3"),
	"/queue collect reset":               inline(collect, "reset"),
	"/queue collect https://example.com": inline(collect, "https://example.com"),
	"/queue collect /stop":               inline(collect, "/stop"),
	"/queue cap:3 hello":                 inline(modes.Settings{Cap: 3}, "hello"),

	"/steer go  left ": steer("steer", "go  left "),
	"/Tell: 左へ":        steer("tell", "左へ"),
	"/steer :)":        steer("steer", ":)"),

	// Closing punctuation, and emoji.
	"/stop!": stop, "/Stop. ": stop, "/stop !": stop, "/stop?!": stop, "/stop…": stop, "/stop。": stop, "/stop！！": stop, "/stop～": stop,
	"/stop؟": stop, "/stop।": stop, "/stop))": stop, "/stop🙏🏽": stop, "/stop ✋\ufe0f": stop, "/stop@SomeBot!": stop,
	"/queue?": show, "/queue reset.": reset, "/queue reset !": reset, "/queue collect.": store(collect),
	"/queue collect, debounce:0.5s, cap:25; drop:summarize.":        store(everything),
	"/queue collect,debounce:0.5s,cap:25,drop:summarize":            store(everything),
	"/queue collect debounce : 0.5s cap\u202f: 25 drop = summarize": store(everything),
	"/queue collect: ¿Qué? Sí!":                                     inline(collect, "¿Qué? Sí!"),
	"/queue collect ???":                                            inline(collect, "???"),
	"/queue collect 👍":                                              inline(collect, "👍"),
	"/steer, go left!":                                              steer("steer", "go left!"),
	"/stop. Then go on":                                             {}, "/stop.txt": {}, "/stop-watch": {}, "/stop/": {}, "/steer.go is broken": {}, "`/stop`": {}, "“/stop”": {},

	// Mentions.
	"@MyBot /stop": stop, "@MyBot, /stop": stop, "@MyBot:/stop": stop, "/stop @MyBot": stop, "/stop! @MyBot.": stop,
	"<@U024BE7LH> /stop": stop, "<@!8035>/stop": stop, "<@U024|bot> /stop": stop, "/stop <@U024>": stop, "<users/123> /stop": stop,
	`<at id="0">My Bot</at>` + "\u00a0/stop": stop, "@**My Bot** /stop": stop, "@bot:example.org: /stop": stop,
	"@My Bot\u2005/stop": stop, "@\u2068My Bot\u2069 /stop": stop, "\ufffc /stop": stop, "＠MyBot\u3000／stop": stop,
	"@MyBot /queue collect": store(collect), "/queue @MyBot collect": store(collect), "/queue collect @MyBot": store(collect),
	"@MyBot /steer @Ana knows":      steer("steer", "@Ana knows"),
	"/queue collect @Ana knows":     inline(collect, "@Ana knows"),
	"/queue collect @小明请看一下":        inline(collect, "@小明请看一下"),
	"@Ana\u2005ask @Ben\u2005/stop": {},
	"@Ana try /stop":                {}, "@scope/queue": {}, "Ana: /stop": {}, "a@example.org /stop": {}, "@ /stop": {}, "/stop @Ana please": {},

	// Full-width forms, styled letters and invisible marks.
	"／stop": stop, "／ｓｔｏｐ＠ＳｏｍｅＢｏｔ": stop, "/𝐬𝐭𝐨𝐩": stop, "\ufeff/stop": stop, "\u200f/stop\u200e": stop, "/st\u00adop \u200b": stop,
	"/queue collect debounce：2s": store(modes.Settings{Mode: modes.Collect, Debounce: new(2 * time.Second)}),
	"／ｑｕｅｕｅ：ｃｏｌｌｅｃｔ，ｄｅｂｏｕｎｃｅ＝０．５ｓ、ｃａｐ：２５\u3000drop：summarize。": store(everything),
	"/queue steer–backlog":            store(modes.Settings{Mode: modes.SteerBacklog}),
	"/queue İnterrupt":                store(modes.Settings{Mode: modes.Interrupt}),
	"/queue \u200e collect \u200e":    store(collect),
	"／steer：ＡＢＣ ①！":                   steer("steer", "ＡＢＣ ①！"),
	"/steer，3点见":                      steer("steer", "3点见"),
	"/steer，往左":                       steer("steer", "往左"),
	"/steer \u200fשלום\u200f":         steer("steer", "\u200fשלום\u200f"),
	"/queue collect，算了：ｃａｐ：３ e\u0301": inline(collect, "算了：ｃａｐ：３ e\u0301"),
}

var mistakes = map[string][]string{
	"/steer":                           {"/steer"},
	"/tell: ":                          {"/tell"},
	"/queue colect":                    {`"colect"`, "collect", "steer-backlog"},
	"/queue hello there":               {`"hello"`},
	"/queue reset cap:3":               {"reset"},
	"/queue collect cap:":              {"cap", "whole number"},
	"/queue collect cap:2.5 hello":     {`"2.5"`},
	"/queue cap:1,000":                 {`"1,000"`},
	"/steer \u200b":                    {"/steer"},
	"/queue debounce:25h":              {"24h"},
	"/queue cap: drop:all":             {`cap ""`, `"all"`},
	"/queue \x1b[2J":                   {`"\x1b[2J"`},
	"/queue x debounce:y cap:z drop:w": {`"x"`, "interrupt", `"y"`, "500ms", `"z"`, `"w"`, "summarize"},
}

func TestParseCommand(t *testing.T) {
	for text, want := range commands {
		if got := modes.ParseCommand(text, nil, ""); !reflect.DeepEqual(got, want) {
			t.Errorf("%q\n got %+v\nwant %+v", text, got, want)
		}
	}
}

func TestAMistakeSetsNothingAndIsNamed(t *testing.T) {
	for text, mentions := range mistakes {
		got := modes.ParseCommand(text, nil, "")
		if got.Action != modes.Invalid || got.Settings != (modes.Settings{}) || got.Text != "" {
			t.Errorf("%q: got %+v", text, got)
		}
		wantMentions(t, got.Problem, mentions...)
	}
}

func TestAHugeMistakeGetsAShortAnswer(t *testing.T) {
	text := "/queue " + strings.Repeat("x", 1<<16) + strings.Repeat(" drop:all", 1<<13)
	if got := modes.ParseCommand(text, nil, ""); got.Action != modes.Invalid || len(got.Problem) > 1000 {
		t.Errorf("action %v, with an answer of %d bytes", got.Action, len(got.Problem))
	}
}

func TestOnlyAllowedCommandsForThisBotAct(t *testing.T) {
	for _, c := range []struct {
		text    string
		allowed []string
		bot     string
		want    modes.Action
	}{
		{"/stop", []string{}, "", modes.Plain},
		{"/stop", []string{"queue"}, "", modes.Plain},
		{"/queue nonsense", []string{"stop"}, "", modes.Plain},
		{"/tell x", []string{"steer"}, "", modes.Plain},
		{"/stop", []string{"queue", "/Stop"}, "", modes.Stop},
		{"/stop", nil, "OurBot", modes.Stop},
		{"/stop@ourbot", nil, "@OurBot", modes.Stop},
		{"/stop@OurBot2", nil, "OurBot", modes.Plain},
		{"@OurBot /stop!", []string{"queue"}, "", modes.Plain},
		{"@ourbot /stop", nil, "OurBot", modes.Stop},
		{"@OurBot/stop", nil, "OurBot", modes.Stop},
		{"@Our Bot /stop", nil, "OurBot", modes.Stop},
		{"OurBot: /stop", nil, "OurBot", modes.Stop},
		{"<at>Our Bot</at> /stop", nil, "OurBot", modes.Stop},
		{"<@U024> /stop", nil, "OurBot,U024", modes.Stop},
		{"<@U999> /stop", nil, "OurBot,U024", modes.Plain},
		{"@OtherBot /stop", nil, "OurBot", modes.Plain},
		{"/stop @OtherBot", nil, "OurBot", modes.Plain},
		{"@OurBot /stop@OtherBot", nil, "OurBot", modes.Plain},
		{"/queue collect @Ana", nil, "OurBot", modes.SendInline},
	} {
		if got := modes.ParseCommand(c.text, c.allowed, c.bot).Action; got != c.want {
			t.Errorf("%+v: got action %v", c, got)
		}
	}
}

func TestCheckCommands(t *testing.T) {
	if err := modes.CheckCommands([]string{"queue", "/steer", "Tell", "stop"}); err != nil {
		t.Error(err)
	}
	err := modes.CheckCommands([]string{"stop", "halt"})
	if err == nil {
		t.Fatal("an unknown command was accepted")
	}
	wantMentions(t, err.Error(), `"halt"`, "queue, steer, tell, stop")
}

func FuzzParseCommand(f *testing.F) {
	for text := range commands {
		f.Add(text)
	}
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := modes.ParseCommand(text, nil, "")
		sends := got.Action == modes.SendInline || got.Action == modes.SendSteer
		if sends != (got.Text != "") || !strings.HasSuffix(text, got.Text) {
			t.Errorf("the text is not the end of the message: %+v", got)
		}
		if (got.Action == modes.Invalid) != (got.Problem != "") {
			t.Errorf("exactly the invalid commands have a problem: %+v", got)
		}
		if canonical, err := got.Settings.Canonical(); err != nil || canonical != got.Settings {
			t.Errorf("the settings are not canonical: %+v, %v", got, err)
		}
		if padded := modes.ParseCommand("\u2003"+text, nil, ""); !reflect.DeepEqual(padded, got) {
			t.Errorf("leading space turns %+v into %+v", got, padded)
		}
		if denied := modes.ParseCommand(text, []string{}, ""); denied != (modes.Command{}) {
			t.Errorf("a sender with no commands got %+v", denied)
		}
	})
}

func TestStopSurvivesEmojiThatComeAsNames(t *testing.T) {
	for text, want := range map[string]modes.Action{
		"/stop :pray:": modes.Stop, "/stop :+1::skin-tone-2:!": modes.Stop, "/stop <a:halt:1234>": modes.Stop, "/stop :pray: the music": modes.Plain, "/stop 10:30:00": modes.Plain,
	} {
		if got := modes.ParseCommand(text, nil, "").Action; got != want {
			t.Errorf("%q gives %v, want %v", text, got, want)
		}
	}
}
