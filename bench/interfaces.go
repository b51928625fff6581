package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"time"

	"encoding/json/v2"

	"github.com/laneq/laneq/bench/driver"
	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/redisq"
)

const chatSession = "chat"

// An exchange sends one message and returns the reply.
type exchange func(id, text string) (reply string, err error)

// A gateway is what each interface's client can reach. Its connections end with ctx.
type gateway struct {
	*programs
	q        *driver.Laneq
	webhooks <-chan string // the replies that have been posted
}

// interfaces times a whole exchange with the echo worker through each way in and out.
func (b *bench) interfaces(ctx context.Context) error {
	if err := b.tree.buildPrograms(); err != nil {
		return err
	}
	via := func(name string, connect func(gateway, context.Context) (exchange, error)) trial {
		return trial{name: name, run: func(ctx context.Context) (figures, error) { return b.interfaceTrial(ctx, connect) }}
	}
	results, err := b.interleave(ctx, []trial{
		via("Go: Send, Wait", gateway.viaGo),
		via("HTTP: POST with wait", gateway.viaWait),
		via("HTTP: POST, server-sent events", gateway.viaEvents),
		via("HTTP: POST, webhook", gateway.viaWebhook),
		via("WebSocket: chat.send", gateway.viaWebSocket),
		via("CLI: laneq send --wait", gateway.viaCLI),
	})
	if err != nil {
		return err
	}
	var columns []string
	for _, bytes := range b.interfaceSizes() {
		columns = append(columns, sized(bytes, p50), sized(bytes, p99))
	}
	b.report.addTable("Interfaces: from a send to its echoed reply", results, columns...)
	return nil
}

// interfaceSizes ends with the largest message that the default limit allows.
func (b *bench) interfaceSizes() []int { return []int{b.bytes, b.largeBytes, 1 << 20} }

// awkwardText has what JSON must escape and what takes several bytes, as pasted code and chat do.
func awkwardText(bytes int) string {
	const line = "if path == \"C:\\tmp\" {\n\tsay(\"<b>café</b> 東京 🚆\")\n}\n"
	lines := strings.Repeat(line, (bytes-1)/len(line))
	return lines + driver.Text(bytes-len(lines))
}

func sized(bytes int, figure string) string { return formatNumber(bytes) + " bytes, " + figure }

func (b *bench) interfaceTrial(ctx context.Context, connect func(gateway, context.Context) (exchange, error)) (figures, error) {
	webhooks := make(chan string, 1)
	receiver := httptest.NewServer(webhookHandler(webhooks))
	defer receiver.Close()
	secret := "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	p, err := b.startIngress(ctx, b.tree, fmt.Sprintf("destinations: { bot: { url: %q, secret: %q } }", receiver.URL, secret))
	if err != nil {
		return nil, err
	}
	defer p.stop()
	if err := p.startWorker(ctx); err != nil {
		return nil, err
	}
	q, err := b.open(ctx)
	if err != nil {
		return nil, err
	}
	defer q.Close()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	ask, err := connect(gateway{p, q, webhooks}, ctx)
	if err != nil {
		return nil, err
	}
	measured := figures{}
	for size, bytes := range b.interfaceSizes() {
		text := awkwardText(bytes)
		times, err := sample(max(b.samples/10, 1), func(i int) (time.Duration, error) {
			time.Sleep(driver.PickupGap)
			return timed(func() error {
				reply, err := ask(fmt.Sprintf("m%d-%d", size, i), text)
				if err == nil && reply != text {
					return fmt.Errorf("sent %d bytes, and %d came back", len(text), len(reply))
				}
				return err
			})
		})
		if err != nil {
			return nil, err
		}
		for figure, value := range latencyFigures(times) {
			measured[sized(bytes, figure)] = value
		}
	}
	return measured, nil
}

func (g gateway) viaGo(ctx context.Context) (exchange, error) {
	return func(id, text string) (string, error) {
		if _, err := g.q.Send(ctx, redisq.Message{Session: chatSession, ID: id, Text: text}); err != nil {
			return "", err
		}
		status, err := g.q.Wait(ctx, chatSession, id)
		if status.Reply == nil {
			return "", err
		}
		return status.Reply.Text, err
	}, nil
}

func (g gateway) viaWait(ctx context.Context) (exchange, error) {
	return func(id, text string) (string, error) {
		receipt, err := g.api.Send(ctx, chatSession, client.Input{ID: client.ID(id), Text: text}, time.Minute)
		return replyText(receipt.Reply), err
	}, nil
}

func (g gateway) viaEvents(ctx context.Context) (exchange, error) {
	replies := make(chan string, 1)
	ctx, fail := context.WithCancelCause(ctx)
	go func() { fail(forwardReplies(g.api.Events(ctx, chatSession, ""), replies)) }()
	return g.postAndReceive(ctx, "", replies), nil
}

func forwardReplies(events iter.Seq2[client.Event, error], replies chan<- string) error {
	for event, err := range events {
		if err != nil {
			return err
		}
		if event.Type == "finished" {
			replies <- replyText(event.Reply)
		}
	}
	return nil
}

func (g gateway) viaWebhook(ctx context.Context) (exchange, error) {
	return g.postAndReceive(ctx, "bot", g.webhooks), nil
}

func webhookHandler(replies chan<- string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var delivery client.Delivery
		if err := json.UnmarshalRead(r.Body, &delivery); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		replies <- replyText(delivery.Reply)
	}
}

func (g gateway) postAndReceive(ctx context.Context, deliver string, replies <-chan string) exchange {
	return func(id, text string) (string, error) {
		if _, err := g.api.Send(ctx, chatSession, client.Input{ID: client.ID(id), Text: text, Deliver: deliver}, 0); err != nil {
			return "", err
		}
		return receive(ctx, replies)
	}
}

func (g gateway) viaCLI(ctx context.Context) (exchange, error) {
	return func(id, text string) (string, error) {
		cmd := exec.CommandContext(ctx, g.build.path("laneq"), "send", chatSession, "-", "--wait", "--id", id)
		cmd.Env, cmd.Stdin, cmd.Stderr = []string{"LANEQ_URL=" + g.url}, strings.NewReader(text), os.Stderr
		output, err := cmd.Output()
		return strings.TrimSuffix(string(output), "\n"), err
	}, nil
}

func replyText(reply *client.Reply) string {
	if reply == nil {
		return ""
	}
	return reply.Text
}
