# docs/runbook.md has an entry for each alert. `critical` should page someone; `warning` can wait
# for working hours. A rule with a long `for` reads its gauge through last_over_time, so that a
# restart does not reset the timer.
groups:
  - name: regulars-service
    rules:
      - alert: RegularsAbsent
        expr: absent(regulars_build_info)
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Prometheus sees no instance at all.

      - alert: RegularsInstanceDown
        expr: |
          group by (app_id, job, instance) (last_over_time(regulars_build_info[1d]))
            and on (job, instance) up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.app_id }} does not respond."

      - alert: RegularsPartitionsUnserved
        expr: |
          group by (app_id) (last_over_time(regulars_build_info[1d]))
            unless sum by (app_id) (regulars_ownership_ratio) > 0.9999
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: No running instance serves some customers of {{ $labels.app_id }}.

      - alert: RegularsLoopStuck
        expr: max by (app_id, instance) (regulars_heartbeat_age_seconds) > 120
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.app_id }} has stopped working."

      - alert: RegularsInterrupted
        expr: sum by (app_id) (increase(regulars_interruptions_total[15m])) > 5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.app_id }} repeatedly rolls back to its last commit."

      - alert: RegularsFallingBehind
        expr: |
          sum by (app_id) (regulars_lag_records) > 1000
            > 300 * sum by (app_id) (rate(regulars_input_records_total[5m]))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.app_id }} is over five minutes' work behind its input."

  - name: regulars-input
    rules:
      # Usually found at start-up, before the first scrape, where `increase` would miss it.
      - alert: RegularsInputExpired
        expr: |
          sum by (app_id) (
            regulars_expired_records_total > 0
              unless regulars_expired_records_total == regulars_expired_records_total offset 1h
          )
        labels: { severity: critical }
        annotations:
          summary: Kafka deleted input before {{ $labels.app_id }} had read it.

      - alert: RegularsDeadLetters
        expr: |
          sum by (app_id) (increase(regulars_events_total{outcome="dead_letter"}[1h]))
            / sum by (app_id) (increase(regulars_input_records_total[1h])) > 0.01
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.app_id }} rejects {{ $value | humanizePercentage }} of its input."

      - alert: RegularsFeedQuiet
        expr: |
          sum by (app_id) (increase(regulars_input_records_total[3h])) == 0
            and sum by (app_id) (increase(regulars_input_records_total[2h] offset 1w)) > 100
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.app_id }} has read nothing at a time that was busy last week."

      # Does not fire for a business that closes for the weekend and has a visit by noon on Monday.
      - alert: RegularsFeedStopped
        expr: max by (app_id) (last_over_time(regulars_clock_delay_seconds[15m])) >= 3 * 86400
        for: 12h
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.app_id }} has seen no recent visit, so its event time has stopped."

      - alert: RegularsInputSilent
        expr: max by (app_id) (regulars_silent_sources{kind="input"}) > 0
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: A silent input partition holds all alerts of {{ $labels.app_id }}.

      - alert: RegularsLocationSilent
        expr: max by (app_id) (regulars_silent_sources{kind="location"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.app_id }} holds the alerts of {{ $value }} silent location(s)."

  - name: regulars-output
    rules:
      - alert: RegularsBreakerTripped
        expr: max by (app_id) (regulars_breaker_tripped) == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.app_id }} holds an unusual number of alerts or demotions for review."

      - alert: RegularsAlertsPaused
        expr: max by (app_id) (last_over_time(regulars_alerts_paused[15m])) == 1
        for: 1d
        labels: { severity: warning }
        annotations:
          summary: The alerts of {{ $labels.app_id }} have been paused for a day.

      # The default alerts.settle_hours accounts for up to three days.
      - alert: RegularsJudgementLate
        expr: max by (app_id) (regulars_judgement_delay_seconds - regulars_clock_delay_seconds) > 4 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.app_id }} reads visits, but has not evaluated alerts for days."

      - alert: RegularsNoModel
        expr: max by (app_id) (regulars_model_available) == 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.app_id }} has no model, so it publishes no scores."

      - alert: RegularsModelStale
        expr: max by (app_id) (regulars_model_age_seconds) > 8 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: The model of {{ $labels.app_id }} is over eight days old.
