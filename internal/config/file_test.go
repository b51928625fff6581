package config_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/laneq/laneq/internal/config"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/codingagent"
)

// files maps relative paths to contents.
type files map[string]string

func (f files) write(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for name, content := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func (f files) load(t *testing.T) config.File {
	t.Helper()
	file, err := config.Load(filepath.Join(f.write(t), "main.json"))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func wantError(t *testing.T, err error, mentions ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", mentions)
	}
	for _, part := range mentions {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q does not mention %q", err, part)
		}
	}
}

func TestAnOpenClawFileWorksHoweverItWasSaved(t *testing.T) {
	want := config.File{
		Queue: redisq.Config{
			Policy: modes.Policy{
				Global:            modes.Settings{Mode: modes.Followup, Debounce: new(time.Duration(0)), Cap: 30, Drop: modes.DropOld},
				ByChannel:         map[string]modes.Mode{"discord": modes.Collect, "irc": modes.Queue},
				DebounceByChannel: map[string]time.Duration{"slack": 1500 * time.Millisecond},
			},
			Lanes:      map[string]redisq.LaneConfig{"main": {Limit: 6}, "subagent": {Limit: 12}, "cron": {Limit: 2}, "cron-nested": {Limit: 2}},
			Retention:  redisq.DefaultRetention(),
			RunTimeout: 10 * time.Minute,
		},
		Diagnostics: config.Diagnostics{WarnAfter: time.Minute, AbortAfter: 4 * time.Minute},
	}
	for name, save := range map[string]func(string) string{
		"plain":   strings.Clone,
		"Windows": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"PowerShell": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantEqual(t, files{
				"main.json":  save(read(t, "testdata/openclaw.json")),
				"base.json5": save(read(t, "testdata/base.json5")),
			}.load(t), want)
		})
	}
}

func TestOnlyAFileConfiguresLanesAndRetention(t *testing.T) {
	without, err := config.QueueEnv{Namespace: "n"}.Load()
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, without.Queue, redisq.Config{Namespace: "n"})
	wantEqual(t, files{"main.json": "{}"}.load(t).Queue,
		redisq.Config{Lanes: map[string]redisq.LaneConfig{}, Retention: redisq.DefaultRetention()})
}

func TestOwnKeys(t *testing.T) {
	t.Setenv("SECRET", "whsec_new")
	t.Setenv("SHARDS", "3")
	got := files{"main.json": `{
		agents: { defaults: { maxConcurrent: 6, subagents: { maxConcurrent: 3 } } },
		diagnostics: { enabled: false },
		laneq: {
			lanes: { main: { rate: { starts: 60, per: "1m" } }, subagent: { limit: 5 }, gpu: { limit: 2 } },
			pluginDebounceMs: { sms: "2s" }, botName: "OurBot", shards: "${SHARDS}",
			limits: { messageBytes: 1, sessionMessages: 2, sessionBytes: 3, replyBytes: 4, storeBytes: 5 },
			retention: { messages: "2d", events: "2h", deltas: "2m", conversations: "30d", eventBytes: 9 },
			worker: { lease: "30s", abortGrace: "1s", retryBackoff: "2s", maxFailures: 5, deltaInterval: "3ms" },
			destinations: {
				chat: { url: "https://gateway.example/in", secret: ["${SECRET}", "whsec_old"], queued: true, previews: "1s" },
				log: { url: "http://log.example", secret: "s", started: true, concurrency: 2, timeout: "4s", backoff: "5s", giveUpAfter: "6h" },
			},
		},
	}`}.load(t)

	wantEqual(t, got, config.File{
		Queue: redisq.Config{
			Lanes: map[string]redisq.LaneConfig{
				"main": {Limit: 6, Rate: redisq.Rate{Starts: 60, Per: time.Minute}}, "subagent": {Limit: 5}, "gpu": {Limit: 2},
			},
			Policy:    modes.Policy{PluginDebounce: map[string]time.Duration{"sms": 2 * time.Second}},
			BotName:   "OurBot",
			Shards:    3,
			Limits:    redisq.Limits{MessageBytes: 1, SessionMessages: 2, SessionBytes: 3, ReplyBytes: 4, StoreBytes: 5},
			Retention: redisq.Retention{Messages: 48 * time.Hour, Events: 2 * time.Hour, Deltas: 2 * time.Minute, Conversations: 720 * time.Hour, EventBytes: 9},
		},
		Worker:      redisq.WorkerConfig{Lease: 30 * time.Second, AbortGrace: time.Second, RetryBackoff: 2 * time.Second, MaxFailures: 5, DeltaInterval: 3 * time.Millisecond},
		Diagnostics: config.Diagnostics{Disabled: true},
		Destinations: map[string]config.Destination{
			"chat": {URL: "https://gateway.example/in", Secrets: []string{"whsec_new", "whsec_old"}, Delivery: redisq.DeliveryConfig{Queued: true, Previews: time.Second}},
			"log": {URL: "http://log.example", Secrets: []string{"s"}, Delivery: redisq.DeliveryConfig{
				Started: true, Concurrency: 2, Timeout: 4 * time.Second, Backoff: 5 * time.Second, GiveUpAfter: 6 * time.Hour,
			}},
		},
	})
}

func TestRuntimeKeys(t *testing.T) {
	got := files{"main.json": `{ laneq: { runtimes: {
		openai: { systemPrompt: "Be brief.", historyBytes: 1000, mcpServers: {
			local: { command: "tools", args: ["--port", 1], env: { A: "b" } },
			remote: { url: "https://tools.example/mcp", headers: { Authorization: "Bearer t" } },
		} },
		http: { url: "http://agent.example/turn" },
		codex: { command: ["/opt/codex"], maxProcesses: 2, access: "read-only", approve: true },
		pi: { tools: ["read"], model: "a/b" },
	} } }`}.load(t)

	wantEqual(t, got.Runtimes, config.Runtimes{
		OpenAI: config.OpenAI{SystemPrompt: "Be brief.", HistoryBytes: 1000, MCPServers: map[string]config.MCPServer{
			"local":  {Command: "tools", Args: []string{"--port", "1"}, Env: map[string]string{"A": "b"}},
			"remote": {URL: "https://tools.example/mcp", Headers: map[string]string{"Authorization": "Bearer t"}},
		}},
		HTTP:  config.HTTPAgent{URL: "http://agent.example/turn"},
		Codex: config.Codex{Settings: codingagent.Settings{Command: []string{"/opt/codex"}, MaxProcesses: 2}, Access: "read-only", Approve: true},
		Pi:    config.Pi{Settings: codingagent.Settings{Model: "a/b"}, Tools: []string{"read"}},
	})
}

func TestRunTimeouts(t *testing.T) {
	const never = math.MaxInt32 * time.Second
	for text, want := range map[string][2]time.Duration{
		`agents: { defaults: { timeoutSeconds: 60, subagents: { runTimeoutSeconds: 900 } } }`: {time.Minute, 15 * time.Minute},
		`agents: { defaults: { timeoutSeconds: 0, subagents: { runTimeoutSeconds: 0 } } }`:    {never, never},

		`agent: { subagents: { runTimeoutSeconds: 900 } }, laneq: { lanes: { subagent: { limit: 2 } } }`:      {0, 15 * time.Minute},
		`agent: { subagents: { runTimeoutSeconds: 900 } }, laneq: { lanes: { subagent: { timeout: "1h" } } }`: {0, time.Hour},
	} {
		queue := files{"main.json": "{" + text + "}"}.load(t).Queue
		wantEqual(t, [2]time.Duration{queue.RunTimeout, queue.Lanes["subagent"].Timeout}, want)
	}
}

func TestOlderSpellingsMeanTheSame(t *testing.T) {
	const agent = `{ maxConcurrent: 6, timeoutSeconds: 60, subagents: { maxConcurrent: 2 }, blockStreamingChunk: { maxChars: 1200 } }`
	want := files{"main.json": `{ messages: { queue: { cap: 3, byChannel: { irc: "collect" } } }, agents: { defaults: ` + agent + ` } }`}.load(t)
	wantEqual(t, want.Worker.BlockSize, 1200)
	for _, key := range []string{"byProvider", "bySurface"} {
		wantEqual(t, files{"main.json": `{ routing: { queue: { cap: 3, ` + key + `: { irc: "collect" } } }, agent: ` + agent + ` }`}.load(t), want)
	}
}

func TestKeysThatBearOnQueueingAndAreNotFollowedAreNamed(t *testing.T) {
	file := files{"channels.json": `{ whatsapp: { debounceMs: 500, textChunkLimit: 4000, token: "${UNSET}" } }`, "main.json": `{
		acp: { maxConcurrentSessions: 4 },
		agent: { maxConcurrent: 1, workspace: "~" },
		agents: {
			defaults: { maxConcurrent: 2, compaction: { timeoutSeconds: 9 }, subagents: { maxChildrenPerAgent: 5 } },
			entries: { ops: { heartbeat: { timeoutSeconds: 30 } } },
			list: [{ id: "main", subagents: { runTimeoutSeconds: 5 } }],
		},
		channels: { $include: "channels.json" },
		commands: { allowFrom: { telegram: ["1", "2"] }, native: "auto" },
		messages: { inbound: { debounceMs: 2000 }, queue: { cap: 3 } },
		routing: { queue: { cap: 4 } },
		tools: { media: { concurrency: 2 } },
		laneq: { lanes: { gpu: { limit: 1 } } },
	}`}.load(t)
	var keys []string
	for _, key := range file.Unfollowed {
		keys = append(keys, key.Key)
	}
	wantEqual(t, keys, []string{
		"acp.maxConcurrentSessions", "agent.maxConcurrent", "agents.defaults.subagents.maxChildrenPerAgent",
		"agents.entries.ops.heartbeat.timeoutSeconds", "agents.list[0].subagents.runTimeoutSeconds",
		"channels.whatsapp.debounceMs", "channels.whatsapp.textChunkLimit", "commands.allowFrom.telegram",
		"messages.inbound.debounceMs", "routing.queue.cap",
	})
	wantEqual(t, []int{file.Queue.Lanes["main"].Limit, file.Queue.Policy.Global.Cap}, []int{2, 3})
}

func TestWhatASectionLacksMattersOnlyToItsUser(t *testing.T) {
	file := files{"main.json": `{ laneq: {
		runtimes: { openai: { mcpServers: { a: { url: "${UNSET_URL}" } } }, codex: { $include: "absent.json" }, pi: { model: "a/b" } },
		destinations: { chat: { url: "https://gateway.example", secret: "${UNSET_SECRET}" } },
	} }`}.load(t)
	wantEqual(t, file.Require("laneq.runtimes.pi"), nil)
	wantError(t, file.Require("laneq.runtimes.openai"), "mcpServers.a.url", "UNSET_URL is not set")
	wantError(t, file.Require("laneq.runtimes.codex"), "absent.json")
	wantError(t, file.Require("laneq.destinations"), "chat.secret", "UNSET_SECRET is not set")
}

func TestABotMayHaveSeveralNames(t *testing.T) {
	file := files{"main.json": `{ laneq: { botName: ["OurBot", 1180591620717411303424, "@bot:example.org"] } }`}.load(t)
	wantEqual(t, file.Queue.BotName, "OurBot,1180591620717411303424,@bot:example.org")
}

func TestReplyKeys(t *testing.T) {
	for keys, want := range map[string]redisq.WorkerConfig{
		`blockSize: 4096, silentWord: "SKIP"`: {BlockSize: 4096, SilentWord: "SKIP"},
		`silentWord: false`:                   {NoSilentWord: true},
		`silentWord: ""`:                      {NoSilentWord: true},
		`silentWord: true`:                    {},
	} {
		wantEqual(t, files{"main.json": "{ laneq: { worker: { " + keys + " } } }"}.load(t).Worker, want)
	}
}

func TestIncludesMergeInOrderRelativeToTheirFile(t *testing.T) {
	got := files{
		"main.json":      `{ messages: { queue: { $include: ["a.json", "sub/b.json"], cap: 3 } } }`,
		"a.json":         `{ mode: "queue", cap: 1, drop: "new", byChannel: { irc: "collect", sms: "collect" } }`,
		"sub/b.json":     `{ $include: "c.json", cap: 2, byChannel: { sms: null } }`,
		"sub/c.json":     `{ mode: { $include: "../mode.json5" } }`,
		"mode.json5":     `"followup"`,
		"sub/mode.json5": `"interrupt"`,
	}.load(t)
	wantEqual(t, got.Queue.Policy, modes.Policy{
		Global:    modes.Settings{Mode: modes.Followup, Cap: 3, Drop: modes.DropNew},
		ByChannel: map[string]modes.Mode{"irc": modes.Collect},
	})
}

func TestVariables(t *testing.T) {
	t.Setenv("BOTH", `"process" ${INLINE}`)
	got := files{"main.json": `{
		env: { INLINE: "inline", BOTH: "file" },
		laneq: { runtimes: { pi: { instructions: "${BOTH}/${INLINE}/$${BOTH}/${lower}/$BOTH" } } },
	}`}.load(t)
	wantEqual(t, got.Runtimes.Pi.Instructions, `"process" ${INLINE}/inline/${BOTH}/${lower}/$BOTH`)
}

func TestNumbersKeepTheirDigitsAsTextAndTheirValueAsQuantities(t *testing.T) {
	got := files{"main.json": `// first
	{
		messages: { queue: { cap: 0x10, debounceMs: 1.5e3 } },
		laneq: { runtimes: { pi: { command: [1.10, 123456789012345678901234] } } },
	} // last`}.load(t)
	wantEqual(t, got.Runtimes.Pi.Command, []string{"1.10", "123456789012345678901234"})
	wantEqual(t, got.Queue.Policy.Global, modes.Settings{Cap: 16, Debounce: new(1500 * time.Millisecond)})
}

func TestParamsBecomeJSONWithTheirVariablesFilledIn(t *testing.T) {
	t.Setenv("TEAM", "blue")
	params := files{"main.json": `{ laneq: { runtimes: { openai: { params: {
		seed: 9007199254740993, temperature: .5, metadata: { teams: ["${TEAM}", null, true], none: {} },
	} } } } }`}.load(t).Runtimes.OpenAI.Params
	sent, err := json.Marshal(params)
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, string(sent), `{"metadata":{"none":{},"teams":["blue",null,true]},"seed":9007199254740993,"temperature":0.5}`)
}

func TestATildeInADirectoryIsTheHome(t *testing.T) {
	t.Setenv("HOME", "/home/bot")
	got := files{"main.json": `{ laneq: { runtimes: { pi: { home: "~", dir: "~/turns", workspace: "~work" } } } }`}.load(t).Runtimes.Pi
	wantEqual(t, []string{got.Home, got.Dir, got.Workspace}, []string{"/home/bot", "/home/bot/turns", "~work"})
}

func TestACapBelowOneIsIgnored(t *testing.T) {
	wantEqual(t, files{"main.json": `{ messages: { queue: { cap: -1 } } }`}.load(t).Queue.Policy, modes.Policy{})
}

func TestAMistakeGivesItsFileKeyAndChoices(t *testing.T) {
	for text, mentions := range map[string][]string{
		"{\n a: 1,\n b: 2 c: 3\n}": {"main.json:3", "JSON5"},
		``:                         {"main.json:1", "JSON5"},
		"{\n\u00a0a: 1 }":          {"main.json:2", "U+00A0"},
		`{} {}`:                    {"main.json:1", "JSON5"},
		`[]`:                       {"main.json: top level: must be an object"},

		`{ messages: { queue: "collect" } }`:                       {"messages.queue: must be an object"},
		`{ messages: { queue: { mode: "colect", drop: "all" } } }`: {"main.json: messages.queue.mode", "steer-backlog", "messages.queue.drop", "summarize"},
		`{ messages: { queue: { debounce: 1 } } }`:                 {"messages.queue.debounce: unknown key", "debounceMs"},
		`{ messages: { queue: { debounceMs: 90000000 } } }`:        {"messages.queue.debounceMs", "24h"},
		`{ messages: { queue: { cap: 2.5 } } }`:                    {"messages.queue.cap", "whole number"},
		`{ messages: { queue: { mode: ["steer"] } } }`:             {"messages.queue.mode", "single value"},
		`{ messages: { queue: { mode: "${UNSET_MODE}" } } }`:       {"messages.queue.mode", "UNSET_MODE is not set"},
		`{ agents: { defaults: { maxConcurrent: 0 } } }`:           {"agents.defaults.maxConcurrent", "whole number"},
		`{ diagnostics: { enabled: "no" } }`:                       {"diagnostics.enabled", "true or false"},

		`{ laneq: { botName: "Our Bot" } }`:                              {"laneq.botName", "one word"},
		`{ laneq: { runtimes: { openai: { params: { a: [NaN] } } } } }`:  {"params.a[0]", "NaN"},
		`{ laneq: { lease: "10s" } }`:                                    {"laneq.lease: unknown key", "worker"},
		`{ laneq: { worker: { lease: 10 } } }`:                           {"laneq.worker.lease", "needs a unit"},
		`{ laneq: { retention: { events: 0 } } }`:                        {"laneq.retention.events", "at least 1ms"},
		`{ laneq: { lanes: { gpu: { rate: { starts: 1 } } } } }`:         {"laneq.lanes.gpu.rate: needs the key per"},
		`{ laneq: { destinations: { chat: { url: "example.com" } } } }`:  {"laneq.destinations.chat.url", "https://", "needs the key secret"},
		`{ laneq: { runtimes: { openai: { mcpServers: { a: {} } } } } }`: {"mcpServers.a: needs either command or url"},

		`{ $include: "bad.json", messages: { queue: { cap: 1 } } }`: {"bad.json: messages.queue.byChannel.irc", `"fast"`},
		`{ laneq: { $include: "absent.json" } }`:                    {"main.json: laneq: $include", "absent.json"},
		`{ $include: 7 }`:                                           {"main.json", "a path or a list"},
		`{ $include: "loop.json" }`:                                 {"include each other", "loop.json"},
	} {
		t.Run(text, func(t *testing.T) {
			dir := files{
				"main.json": text,
				"bad.json":  `{ messages: { queue: { byChannel: { irc: "fast" } } } }`,
				"loop.json": `{ $include: "./main.json" }`,
			}.write(t)
			_, err := config.Load(filepath.Join(dir, "main.json"))
			wantError(t, err, mentions...)
		})
	}
}

func TestTheManualsExamplesLoad(t *testing.T) {
	t.Setenv("CHAT_SECRET", "whsec_c2VjcmV0")
	examples := strings.Split(read(t, "../../docs/configuration.md"), "```json5\n")[1:]
	if len(examples) == 0 {
		t.Fatal("the manual has no example")
	}
	for _, example := range examples {
		text, _, _ := strings.Cut(example, "```")
		files{"main.json": text}.load(t)
	}
}
