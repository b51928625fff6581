// Command gateway is a complete chat gateway on laneq's Go API: a webhook takes messages, an agent
// answers them, and the replies are printed where a real gateway would post them to the chat.
//
// Start any number of copies on one Redis. Whichever takes a message, any may run it and any may reply.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/laneq/laneq/redisq"
)

func main() {
	redisAddr := flag.String("redis", "127.0.0.1:6379", "address of Redis")
	listen := flag.String("listen", "127.0.0.1:8090", "address of the webhook")
	flag.Parse()
	if err := serve(*redisAddr, *listen); err != nil {
		log.Fatal(err)
	}
}

func serve(redisAddr, listen string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	rdb := redis.NewClient(&redis.Options{Addr: redisAddr, ContextTimeoutEnabled: true})
	defer rdb.Close()
	queue, err := redisq.Open(ctx, rdb, redisq.Config{Namespace: "example"})
	if err != nil {
		return err
	}
	defer queue.Close()

	gateway := gateway{queue: queue, post: func(room, text string) error {
		_, err := fmt.Printf("%q: %q\n", room, text)
		return err
	}}
	server := &http.Server{Addr: listen, Handler: gateway.webhook(), ReadTimeout: 10 * time.Second}

	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { server.Close() })
	group.Go(func() error { return queue.Work(ctx, redisq.WorkerConfig{}, agent{think: slowModel}.handle) })
	group.Go(func() error { return gateway.deliver(ctx) })
	group.Go(func() error {
		if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return group.Wait()
}
