package testredis

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
)

// Proxy stands between clients and a server, and breaks their connections on demand.
type Proxy struct {
	Addr string

	t     testing.TB
	proxy *toxiproxy.Proxy
}

// NewProxy starts a proxy to the server at addr.
func NewProxy(t testing.TB, addr string) *Proxy {
	t.Helper()
	p := &Proxy{Addr: "127.0.0.1:" + FreePort(t), t: t}
	p.proxy = toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), addr, p.Addr, addr)
	p.Restore()
	t.Cleanup(p.Cut)
	return p
}

// Cut closes every connection and refuses new ones.
func (p *Proxy) Cut() { p.proxy.Stop() }

// Restore accepts connections again after Cut.
func (p *Proxy) Restore() {
	p.t.Helper()
	succeed(p.t, p.proxy.Start())
}

// LoseReplies lets commands through for a while but none of their replies, then closes the connections.
func (p *Proxy) LoseReplies(duration time.Duration) {
	p.t.Helper()
	toxic, err := p.proxy.Toxics.AddToxicJson(strings.NewReader(`{"type": "timeout", "stream": "downstream"}`))
	succeed(p.t, err)
	time.Sleep(duration)
	succeed(p.t, p.proxy.Toxics.RemoveToxic(context.Background(), toxic.Name))
}
