# The thresholds are starting points. A rate needs 20 answers behind it, so that a quiet agent raises no alert.
groups:
  - name: drift-otel
    rules:
      - record: agent:drift_answers:increase15m
        expr: sum by (gen_ai_agent_name, drift_mode) (increase(drift_decisions_total{drift_point="answer"}[15m]))

      - alert: DriftBlockRateHigh
        expr: |
          sum by (gen_ai_agent_name, drift_mode) (increase(drift_decisions_total{drift_point="answer", drift_decision="block"}[15m]))
            / (agent:drift_answers:increase15m >= 20) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the answers of {{ $labels.gen_ai_agent_name }} fail their audit."
          description: Read some of them. If they are good answers, set the mode to shadow.

      - alert: DriftUncheckedRateHigh
        expr: |
          sum by (gen_ai_agent_name, drift_mode) (increase(drift_decisions_total{drift_point="answer", drift_decision="unchecked", drift_action!="no_answer"}[15m]))
            / (agent:drift_answers:increase15m >= 20) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the answers of {{ $labels.gen_ai_agent_name }} are unchecked."
          description: A gate withholds these unless it allows them. The reason is on each run's span.

      - alert: DriftAuditsLost
        expr: sum by (gen_ai_agent_name, drift_cause) (increase(drift_audits_lost_total[15m])) >= 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Audits of {{ $labels.gen_ai_agent_name }} do not finish ({{ $labels.drift_cause }})."
          description: Add workers, lower the sample, or raise the timeout.

      - alert: DriftBacklogHigh
        expr: sum by (job, instance) (drift_audits_queued) > 256
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} audits are waiting in one process of {{ $labels.job }}."
          description: That is over half of the default backlog, past which audits are shed.

      - alert: DriftDelayHigh
        expr: histogram_quantile(0.95, sum by (gen_ai_agent_name, le) (rate(drift_caller_delay_seconds_bucket[15m]))) > 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Callers of {{ $labels.gen_ai_agent_name }} wait {{ $value | humanizeDuration }} for an audit, at the 95th percentile."
          description: Compare the waiting time with the audit time, to tell a queue from a slow judge.

      - alert: DriftTokensHigh
        expr: sum by (gen_ai_agent_name) (increase(drift_judge_tokens_total[1h])) > 5e6
        labels: {severity: warning}
        annotations:
          summary: "The judge spent {{ $value | humanize }} tokens on {{ $labels.gen_ai_agent_name }} in an hour."
          description: Lower the sample, or set tokens_per_hour.
