package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/redisq"
)

type laneInput struct {
	Lane string `path:"lane"`
}

type laneUpdateInput struct {
	Lane string `path:"lane"`
	Body client.LaneUpdate
}

type callerInput struct {
	Authorization string `header:"Authorization" hidden:"true"`
}

func (s *server) routeFleet() {
	route(s, RoleGateway, "GET /v1/lanes", huma.Operation{OperationID: "list-lanes", Summary: "List lanes"},
		func(ctx context.Context, _ *struct{}) (*output[client.Page[client.Lane]], error) {
			lanes, err := s.Queue.Lanes(ctx)
			return respond(redisq.Page[redisq.Lane]{Items: lanes}, err, wirePage(wireLane))
		})
	route(s, RoleGateway, "GET /v1/lanes/{lane}", huma.Operation{OperationID: "get-lane", Summary: "Get a lane"},
		func(ctx context.Context, in *laneInput) (*output[client.Lane], error) {
			lane, err := s.Queue.Lane(ctx, in.Lane)
			return respond(lane, err, wireLane)
		})
	route(s, RoleAdmin, "PATCH /v1/lanes/{lane}", huma.Operation{OperationID: "update-lane", Summary: "Change, pause, resume or reset a lane"},
		func(ctx context.Context, in *laneUpdateInput) (*output[client.Lane], error) {
			lane, err := s.Queue.UpdateLane(ctx, in.Lane, redisq.LaneUpdate(in.Body))
			return respond(lane, err, wireLane)
		})
	route(s, RoleGateway, "GET /v1/workers", huma.Operation{OperationID: "list-workers", Summary: "List live workers"},
		func(ctx context.Context, _ *struct{}) (*output[client.Page[client.Worker]], error) {
			workers, err := s.Queue.Workers(ctx)
			return respond(redisq.Page[redisq.Worker]{Items: workers}, err, wirePage(wireWorker))
		})
	route(s, RoleGateway, "GET /v1/totals", huma.Operation{OperationID: "get-totals", Summary: "Get the fleet's counters"},
		func(ctx context.Context, _ *struct{}) (*output[map[string]int64], error) {
			totals, err := s.Queue.Totals(ctx)
			return &output[map[string]int64]{totals}, err
		})
	route(s, RoleGateway, "GET /v1/server", huma.Operation{OperationID: "get-server", Summary: "Describe this ingress"},
		func(_ context.Context, in *callerInput) (*output[client.Server], error) {
			cfg := s.Queue.Config()
			admin := s.Access.roleOfHeader(in.Authorization) == RoleAdmin
			return &output[client.Server]{client.Server{Version: s.Version, Namespace: cfg.Namespace, Shards: cfg.Shards, Admin: admin}}, nil
		})
	route(s, RoleAdmin, "GET /v1/redis", huma.Operation{OperationID: "list-redis", Summary: "Describe the Redis masters"},
		func(ctx context.Context, _ *struct{}) (*output[client.Page[client.Redis]], error) {
			servers, err := s.Queue.Servers(ctx)
			return respond(redisq.Page[redisq.Server]{Items: servers}, err, wirePage(wireRedis))
		})
}
