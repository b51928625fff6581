# One image holds all three programs: ingress, worker and laneq.
FROM golang:1.27-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -o /out/ \
      -ldflags "-s -w -X github.com/laneq/laneq/internal/app.version=${VERSION}" ./cmd/...

# Alpine brings root certificates, and wget for health checks.
FROM alpine:3.24
COPY --from=build /out/ /usr/local/bin/
USER 65532:65532
EXPOSE 8080
CMD ["ingress"]
