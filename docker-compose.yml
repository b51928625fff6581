# Two ingresses and three workers on one durable Redis. docs/cli.md says how to start it.
name: laneq

x-laneq: &laneq
  build: .
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Longer than LANEQ_SHUTDOWN_GRACE, so that a worker hands its runs back before it is killed.
  stop_grace_period: 40s
  depends_on:
    redis:
      condition: service_healthy
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/readyz"]
    interval: 5s
    timeout: 3s
    start_period: 10s

x-environment: &environment
  LANEQ_REDIS_URL: redis://redis:6379
  LANEQ_LISTEN: 0.0.0.0:8080
  LANEQ_METRICS_TOKEN: ${LANEQ_METRICS_TOKEN:-}

x-ingress: &ingress
  <<: *laneq
  command: [ingress]
  environment:
    <<: *environment
    LANEQ_TOKEN: ${LANEQ_TOKEN:?set it to a secret for gateways, here or in .env}
    LANEQ_ADMIN_TOKEN: ${LANEQ_ADMIN_TOKEN:?set it to a secret for operators, here or in .env}

services:
  redis:
    image: redis:8-alpine
    restart: unless-stopped
    # Every write is on disk before it is acknowledged, and nothing is evicted.
    command: [redis-server, --dir, /data, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      timeout: 3s
      start_period: 60s

  ingress-1:
    <<: *ingress
    ports: ["127.0.0.1:8080:8080"]

  ingress-2:
    <<: *ingress
    ports: ["127.0.0.1:8081:8080"]

  worker:
    <<: *laneq
    command: [worker]
    deploy:
      replicas: 3
    environment:
      <<: *environment
      LANEQ_SHUTDOWN_GRACE: 25s
      LANEQ_RUNTIME: ${LANEQ_RUNTIME:-echo}
      LANEQ_MODEL: ${LANEQ_MODEL:-}
      OPENAI_BASE_URL: ${OPENAI_BASE_URL:-}
      OPENAI_API_KEY: ${OPENAI_API_KEY:-}

volumes:
  redis:
