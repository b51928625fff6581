//go:build browser

package dashboard_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/laneq/laneq/internal/ingresstest"
	"github.com/laneq/laneq/redisq"
)

// page is the dashboard of a new fleet, open in a browser.
type page struct {
	t     *testing.T
	ctx   context.Context
	queue *redisq.Queue
}

// open also fails the test on any script error or breach of the content policy.
func open(t *testing.T) *page {
	url, queue := ingresstest.Start(t)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1400, 1000), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	if path := os.Getenv("CHROMIUM"); path != "" {
		options = append(options, chromedp.ExecPath(path))
	}
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)

	console, read := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for message, err := range console {
			// A refused request is logged too, and some tests want one.
			if err == nil && !strings.HasPrefix(message.Text, "Failed to load resource") && message.Type != "debug" {
				t.Errorf("console %s: %s", message.Type, message.Text)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		closeBrowser()
		<-read
	})

	p := &page{t: t, ctx: ctx, queue: queue}
	p.do("opening the page", chromedp.Navigate(url))
	return p
}

func openAsAdmin(t *testing.T) *page {
	p := open(t)
	p.enter("#sign-in input", ingresstest.AdminToken)
	p.expect("#workers", "worker-1")
	return p
}

func (p *page) do(what string, actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, 30*time.Second)
	defer cancel()
	if err := chromedp.Do(ctx, actions...); err != nil {
		p.t.Fatalf("%s: %v; the page says:\n%s", what, err, evaluate[string](p, "document.body.innerText"))
	}
}

func evaluate[T any](p *page, expression string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		p.t.Fatal(err)
	}
	return value
}

func (p *page) click(selector string) {
	p.t.Helper()
	p.do("clicking "+selector, chromedp.Click(chromedp.CSS(selector)))
}

// enter types over what an input holds, and presses Enter.
func (p *page) enter(selector, text string) {
	p.t.Helper()
	p.waitFor("selecting "+selector, `(selector) => { const e = document.querySelector(selector); e?.focus(); e?.select(); return !!e }`, selector)
	p.do("typing in "+selector, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		// chromedp.KeyEvent would type a character even if the page had cancelled its keydown.
		for _, r := range text + "\r" {
			key := input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Text: string(r)}
			if _, err := chromedp.Call(ctx, input.DispatchKeyEvent, key); err != nil {
				return err
			}
		}
		return nil
	}))
}

// expect waits until an element that matches the selector shows the text.
func (p *page) expect(selector, text string) {
	p.t.Helper()
	p.waitFor("waiting for "+text+" in "+selector,
		`(selector, text) => [...document.querySelectorAll(selector)].some((e) => e.textContent.includes(text))`, selector, text)
}

func (p *page) waitFor(what, condition string, args ...any) {
	p.t.Helper()
	p.do(what, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Run(ctx, chromedp.PollFunction[bool](condition, chromedp.WithPollingArgs(args...), chromedp.WithPollingInterval(25*time.Millisecond)))
		return err
	}))
}

func (p *page) send(m redisq.Message) {
	p.t.Helper()
	if _, err := p.queue.Send(p.t.Context(), m); err != nil {
		p.t.Fatal(err)
	}
}

func (p *page) expectState(session, id string, want redisq.State) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), 30*time.Second)
	defer cancel()
	if status, err := p.queue.Wait(ctx, session, id); err != nil || status.State != want {
		p.t.Fatalf("message %s is %s (%v), want %s", id, status.State, err, want)
	}
}
