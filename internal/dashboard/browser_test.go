//go:build browser

package dashboard_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/laneq/laneq/internal/ingresstest"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

const (
	chatInput = `#chat [name="text"]`
	mainLane  = `#lanes tbody tr:first-child`
)

func (p *page) visit(session string) {
	p.t.Helper()
	evaluate[string](p, "location.hash = new URLSearchParams({session: "+strconv.Quote(session)+"}).toString()")
	p.expect("h1", session)
}

func (p *page) visitOverview() { p.click(".brand") }

func TestASteerShowsWhereItEntered(t *testing.T) {
	p := openAsAdmin(t)
	p.enter(chatInput, "hold on")
	p.expect("#chat .agent", "hold on")
	p.enter(chatInput, "done")
	p.expect("#chat .user", "steered")
	p.expect("#chat .agent", "heard done")

	p.click("#sessions a")
	p.expect(".run", "completed")
	p.expect(".run", "1 steer")
	p.expect(".run .row:has(.link)", "done")
	p.expect(".run .reply p + .entered + p", "heard done")
	inside := evaluate[bool](p, `{
		const [run, entry] = [".track .ran", ".track .entry"].map((s) => document.querySelector(s).getBoundingClientRect());
		const x = entry.left + entry.width / 2;
		x > run.left && x <= run.right + 1
	}`)
	if !inside {
		t.Error("the steer is not drawn within its run")
	}
}

func TestTheChatPanelSendsInTheChosenMode(t *testing.T) {
	p := openAsAdmin(t)
	p.enter(chatInput, "hold on")
	p.expect("#chat .agent", "hold on")
	p.click(`#chat [value="interrupt"]`)
	p.enter(chatInput, "hold this")
	p.expect("#chat .user:first-child", "aborted")
	p.expect("#chat .agent", "hold this")
	p.click(`#chat [name="Stop"]`)
	p.expect("#chat .user:not(:first-child)", "aborted")
	p.enter(chatInput, "/queue collect")
	p.expect("#chat .queue", "collect")
}

func TestAbortingAndCancelling(t *testing.T) {
	p := openAsAdmin(t)
	// A browser would resolve this key if it were part of a path.
	p.send(redisq.Message{Session: "..", ID: "run", Text: "hold", Owner: "ana"})
	p.send(redisq.Message{Session: "..", ID: "next", Text: "later", Queue: modes.Settings{Mode: modes.Followup}})
	p.click("#sessions a")
	p.expect("#waiting li", "Behind a run. In followup mode")
	p.click(`#waiting [name="Cancel"]`)
	p.expectState("..", "next", redisq.Cancelled)
	p.expect(".removed", "later")

	p.click(`.heading [name="Abort"]`)
	p.expectState("..", "run", redisq.Aborted)
	p.expect(".run", "aborted")
}

func TestChangingALaneAndSeeingWhyMessagesWait(t *testing.T) {
	p := openAsAdmin(t)
	p.enter(mainLane+" input", "1")
	p.expect(mainLane, "0 of 1")
	p.send(redisq.Message{Session: "first", Text: "hold"})
	p.expect(mainLane, "1 of 1")
	p.send(redisq.Message{Session: "second", ID: "m", Text: "hello"})
	p.expect(mainLane+" .plot:has(polyline)", "Longest wait")
	p.visit("second")
	p.expect(".why", "No slot. Lane main has 1 of 1 slot in use")

	p.visitOverview()
	p.click(mainLane + ` [name="Pause"]`)
	p.expect(mainLane, "paused")
	p.enter(mainLane+" input", "2")
	p.expect(mainLane, "1 of 2")
	p.visit("second")
	p.expect(".why", "Paused.")
	p.visitOverview()
	p.click(mainLane + ` [name="Resume"]`)
	p.expectState("second", "m", redisq.Completed)

	p.send(redisq.Message{Session: "job", Text: "tick", Lane: "cron"})
	p.visit("job")
	p.expect(".why", "No worker.")

	p.send(redisq.Message{Session: "first", Text: "done"})
	p.send(redisq.Message{Session: "first", Text: "much later", Queue: modes.Settings{Mode: modes.Collect, Debounce: new(time.Hour)}})
	p.visit("first")
	p.expect(".why", "Debounce. It starts in 60 min")
}

func TestTheOverviewMarksALaneThatWaitsForAWorker(t *testing.T) {
	p := openAsAdmin(t)
	p.send(redisq.Message{Session: "job", Text: "tick", Lane: "cron"})
	p.expect("#lanes .badge", "no worker")
	marked := evaluate[string](p, `[...document.querySelectorAll("#lanes tr:has(.badge) strong")].map((e) => e.textContent).join()`)
	if marked != "cron" {
		t.Errorf("the marked lanes are %q", marked)
	}
}

func TestAMessageFullOfHTMLStaysText(t *testing.T) {
	const html = `<img id=planted src=x onerror="window.ran=1"><script>window.ran=1</script></td>&amp;`
	p := openAsAdmin(t)
	expectText := func(selectors ...string) {
		t.Helper()
		for _, selector := range selectors {
			p.expect(selector, html)
		}
		if evaluate[bool](p, `"ran" in window || document.getElementById("planted") !== null`) {
			t.Fatalf("markup came alive beside %v", selectors)
		}
	}
	p.enter(chatInput, html)
	expectText("#chat .user", "#chat .agent")

	p.send(redisq.Message{Session: html, ID: "failing", Text: "fail " + html, Lane: "subagent"})
	expectText("#sessions", "#tasks", "#dead td:nth-child(2)", "#dead td:nth-child(3)")

	p.send(redisq.Message{Session: html, ID: html, Text: "hold " + html})
	p.send(redisq.Message{Session: html, Text: html, Sender: html, Queue: modes.Settings{Mode: modes.Followup}})
	p.click("#dead a")
	expectText("h1", "#waiting li strong", ".reply", ".row")
}

func TestResendingADeadLetter(t *testing.T) {
	p := openAsAdmin(t)
	p.send(redisq.Message{Session: "s", Text: "fail once"})
	p.click(`#dead [name="Resend"]`)
	p.expect("#dead", "No failed messages")
	p.visit("s")
	p.expect(".run:first-child", "completed")
	p.expect(".run:last-child", "told to fail once")
}

func TestTokens(t *testing.T) {
	p := open(t)
	p.enter("#sign-in input", "wrong")
	p.expect("#sign-in", "refused that token")
	p.enter("#sign-in input", " "+ingresstest.Token+" ")
	p.expect(mainLane+" button:disabled", "Pause")

	// A gateway cannot abort what has an owner, and is told so.
	p.send(redisq.Message{Session: "s", Text: "hold", Owner: "ana"})
	p.click(`#sessions [name="Abort"]`)
	p.expect(".toast", "someone else")

	p.visit("s")
	p.expect(".reply", "hold")
	p.visitOverview() // ends the event stream, which only then has an entry
	p.waitFor("waiting for the stream's entry", `() => performance.getEntriesByType("resource").some((r) => r.name.includes("/events"))`)
	stray := evaluate[[]string](p, `performance.getEntriesByType("resource").map((r) => r.name)
		.filter((url) => url.includes("token") || !url.startsWith(location.origin))`)
	if len(stray) > 0 {
		t.Errorf("requests with a token in the URL, or to another origin: %v", stray)
	}
}
