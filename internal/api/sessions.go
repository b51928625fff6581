package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/redisq"
)

type sessionInput struct {
	Session string `path:"session"`
}

type showSessionInput struct {
	Session string `path:"session"`
	client.TextLimit
}

func (s *server) routeSessions() {
	route(s, RoleGateway, "GET /v1/sessions", huma.Operation{OperationID: "list-sessions", Summary: "List sessions"},
		func(ctx context.Context, in *client.SessionQuery) (*output[client.Page[client.Session]], error) {
			filter := redisq.SessionFilter{Phase: redisq.Phase(in.Phase), Busy: in.Busy, Lane: in.Lane, Tenant: in.Tenant, Prefix: in.Prefix}
			page, err := s.Queue.Sessions(ctx, filter, queuePage(in.PageRequest))
			return respond(page, err, wirePage(wireSession))
		})
	route(s, RoleGateway, "GET /v1/sessions/{session}", huma.Operation{OperationID: "get-session", Summary: "Get a session's run, waiting messages and settings"},
		func(ctx context.Context, in *showSessionInput) (*output[client.Session], error) {
			session, err := s.Queue.Session(ctx, in.Session)
			for i := range session.Waiting {
				excerpt(in.Excerpt).cutMessage(&session.Waiting[i].Message)
			}
			return respond(session, err, wireSession)
		})
	route(s, RoleAdmin, "DELETE /v1/sessions/{session}", huma.Operation{OperationID: "delete-session", Summary: "Erase a session"},
		func(ctx context.Context, in *sessionInput) (*struct{}, error) {
			return nil, s.Queue.DeleteSession(ctx, in.Session)
		})
	route(s, RoleGateway, "GET /v1/tasks", huma.Operation{OperationID: "list-tasks", Summary: "List background tasks"},
		func(ctx context.Context, in *client.TaskQuery) (*output[client.Page[client.Task]], error) {
			filter := redisq.TaskFilter{State: redisq.State(in.State), Lane: in.Lane, Parent: in.Parent}
			page, err := s.Queue.Tasks(ctx, filter, queuePage(in.PageRequest))
			for _, task := range page.Items {
				excerpt(in.Excerpt).cutReply(task.Reply)
			}
			return respond(page, err, wirePage(wireTask))
		})
}
