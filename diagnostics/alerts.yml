# Example Prometheus alert rules. Every ingress reports the same fleet-wide figures, hence max.
# With several queues in one Prometheus, add the label that tells them apart to each "by".
groups:
  - name: laneq
    rules:
      - alert: LaneqRedisDown
        expr: max(laneq_redis_up) == 0 or absent(laneq_redis_up)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No ingress can reach Redis."}

      - alert: LaneqLaneHasNoWorker
        expr: max by (lane) (laneq_lane_depth) > 0 and max by (lane) (laneq_lane_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Lane {{ $labels.lane }} has messages and no worker."}

      - alert: LaneqTurnsWaitLong
        expr: max by (lane) (laneq_lane_oldest_wait_seconds) > 60 and max by (lane) (laneq_lane_paused) == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Turns wait over a minute in lane {{ $labels.lane }}. Raise its limit or add workers."}

      - alert: LaneqMessagesFail
        expr: >-
          sum(max by (state) (rate(laneq_outcomes_total{state=~"failed|timed_out"}[10m])))
          / sum(max by (state) (rate(laneq_outcomes_total[10m]))) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Over 5% of messages fail or time out. See the dead letters."}

      - alert: LaneqWorkersKeepDying
        expr: max(changes(laneq_recoveries_total[30m])) >= 3
        labels: {severity: warning}
        annotations: {summary: "Runs are repeatedly taken from workers that crash or lose their lease."}

      - alert: LaneqSessionsStalledOrStuck
        expr: max by (class) (increase(laneq_diagnostics_total{class!="session.long_running"}[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "The watchdog reported {{ $labels.class }}. The log names the sessions."}

      - alert: LaneqRedisNearlyFull
        expr: max by (server) (laneq_redis_memory_used_bytes / (laneq_redis_memory_max_bytes > 0)) > 0.75
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Redis {{ $labels.server }} is over 75% full. Sends are refused above 90%."}

      - alert: LaneqReplicaGone
        expr: max by (server) (laneq_redis_replicas) == 0 and on () max(max_over_time(laneq_redis_replicas[1d])) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Redis {{ $labels.server }} acknowledges writes that no replica has."}
