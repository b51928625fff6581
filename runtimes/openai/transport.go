package openai

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The SDK gives the same errors for a session that ended before a call and for one that ended
// during it. Only the first may be repeated, so these transports note whether a call got through.

type deliveryKey struct{}

// trackDelivery returns a context for one call, and a flag that is set once its server may have received it.
func trackDelivery(ctx context.Context) (context.Context, *atomic.Bool) {
	delivered := new(atomic.Bool)
	return context.WithValue(ctx, deliveryKey{}, delivered), delivered
}

func noteDelivery(ctx context.Context) {
	if delivered, tracked := ctx.Value(deliveryKey{}).(*atomic.Bool); tracked {
		delivered.Store(true)
	}
}

type stdioTransport struct{ mcp.Transport }

func (t stdioTransport) Connect(ctx context.Context) (mcp.Connection, error) {
	connection, err := t.Transport.Connect(ctx)
	return stdioConnection{connection}, err
}

type stdioConnection struct{ mcp.Connection }

func (c stdioConnection) Write(ctx context.Context, message jsonrpc.Message) error {
	err := c.Connection.Write(ctx, message)
	if err == nil {
		noteDelivery(ctx)
	}
	return err
}

// httpTransport also adds headers to requests for one origin, so that a redirect cannot take them elsewhere.
type httpTransport struct {
	origin  *url.URL
	headers map[string]string
}

func (t httpTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme == t.origin.Scheme && request.URL.Host == t.origin.Host {
		request = request.Clone(request.Context())
		for name, value := range t.headers {
			request.Header.Set(name, value)
		}
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if !turnedAway(request, response, err) {
		noteDelivery(request.Context())
	}
	return response, err
}

// turnedAway reports whether it is certain that the server has not acted on a request.
func turnedAway(request *http.Request, response *http.Response, err error) bool {
	if err != nil {
		failed, isNetwork := errors.AsType[*net.OpError](err)
		return isNetwork && failed.Op == "dial"
	}
	switch response.StatusCode {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	case http.StatusNotFound:
		return request.Header.Get("Mcp-Session-Id") != ""
	}
	return false
}
