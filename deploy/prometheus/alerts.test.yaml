# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: nothing is scraped any more
    interval: 1m
    input_series:
      - { series: 'regulars_build_info{app_id="shop"}', values: 1x10 stale }
    alert_rule_test:
      - { alertname: RegularsAbsent, eval_time: 15m }
      - alertname: RegularsAbsent
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Prometheus sees no instance at all.

  - name: one instance of two stops answering; another program's target is not ours
    interval: 1m
    input_series:
      - { series: 'regulars_build_info{app_id="shop", job="j", instance="a"}', values: 1x10 stale }
      - { series: 'up{job="j", instance="a"}', values: 1x10 0x20 }
      - { series: 'regulars_build_info{app_id="shop", job="j", instance="b"}', values: 1x30 }
      - { series: 'up{job="j", instance="b"}', values: 1x30 }
      - { series: 'up{job="other", instance="c"}', values: 0x30 }
    alert_rule_test:
      - { alertname: RegularsInstanceDown, eval_time: 14m }
      - alertname: RegularsInstanceDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, app_id: shop, job: j, instance: a }
            exp_annotations:
              summary: a of shop does not respond.

  - name: a share goes unserved; thirds that round below 1 are whole
    interval: 1m
    input_series:
      - { series: 'regulars_build_info{app_id="shop"}', values: 1x40 }
      - { series: 'regulars_ownership_ratio{app_id="shop", instance="a"}', values: 0.5x40 }
      - { series: 'regulars_ownership_ratio{app_id="shop", instance="b"}', values: 0.5x10 0x30 }
      - { series: 'regulars_build_info{app_id="fine"}', values: 1x40 }
      - { series: 'regulars_ownership_ratio{app_id="fine", instance="a"}', values: 0.3333333x40 }
      - { series: 'regulars_ownership_ratio{app_id="fine", instance="b"}', values: 0.6666666x40 }
    alert_rule_test:
      - { alertname: RegularsPartitionsUnserved, eval_time: 18m }
      - alertname: RegularsPartitionsUnserved
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: critical, app_id: shop }
            exp_annotations:
              summary: No running instance serves some customers of shop.

  - name: every instance of one app vanishes
    interval: 1m
    input_series:
      - { series: 'regulars_build_info{app_id="shop"}', values: 1x10 stale }
      - { series: 'regulars_ownership_ratio{app_id="shop"}', values: 1x10 stale }
    alert_rule_test:
      - { alertname: RegularsPartitionsUnserved, eval_time: 18m }
      - alertname: RegularsPartitionsUnserved
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: critical, app_id: shop }
            exp_annotations:
              summary: No running instance serves some customers of shop.

  - name: the loop stops reporting
    interval: 1m
    input_series:
      - { series: 'regulars_heartbeat_age_seconds{app_id="shop", instance="a"}', values: 0+60x10 }
      - { series: 'regulars_heartbeat_age_seconds{app_id="shop", instance="b"}', values: 10x10 }
    alert_rule_test:
      - { alertname: RegularsLoopStuck, eval_time: 3m }
      - alertname: RegularsLoopStuck
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, app_id: shop, instance: a }
            exp_annotations:
              summary: a of shop has stopped working.

  - name: interruptions go on; one burst passes
    interval: 1m
    input_series:
      - { series: 'regulars_interruptions_total{app_id="shop"}', values: 0+1x40 }
      - { series: 'regulars_interruptions_total{app_id="fine"}', values: 0x10 20x30 }
    alert_rule_test:
      - { alertname: RegularsInterrupted, eval_time: 15m }
      - alertname: RegularsInterrupted
        eval_time: 26m
        exp_alerts:
          - exp_labels: { severity: warning, app_id: shop }
            exp_annotations:
              summary: shop repeatedly rolls back to its last commit.

  - name: the same lag is 1000 s of work for one app and 10 s for another
    interval: 1m
    input_series:
      - { series: 'regulars_lag_records{app_id="shop"}', values: 10000x30 }
      - { series: 'regulars_input_records_total{app_id="shop"}', values: 0+600x30 }
      - { series: 'regulars_lag_records{app_id="fine"}', values: 10000x30 }
      - { series: 'regulars_input_records_total{app_id="fine"}', values: 0+60000x30 }
      - { series: 'regulars_lag_records{app_id="idle"}', values: 4x30 }
      - { series: 'regulars_input_records_total{app_id="idle"}', values: 0x30 }
    alert_rule_test:
      - { alertname: RegularsFallingBehind, eval_time: 10m }
      - alertname: RegularsFallingBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, app_id: shop }
            exp_annotations:
              summary: shop is over five minutes' work behind its input.

  - name: the counter is above zero at its first scrape, and the alert ends an hour later
    interval: 1m
    input_series:
      - { series: 'regulars_expired_records_total{app_id="shop"}', values: 500x90 }
      - { series: 'regulars_expired_records_total{app_id="fine"}', values: 0x90 }
    alert_rule_test:
      - { alertname: RegularsInputExpired, eval_time: 70m }
      - alertname: RegularsInputExpired
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, app_id: shop }
            exp_annotations:
              summary: Kafka deleted input before shop had read it.

  - name: a tenth is refused; a thousandth is ordinary
    interval: 1m
    input_series:
      - { series: 'regulars_events_total{app_id="shop", outcome="dead_letter"}', values: 0+100x90 }
      - { series: 'regulars_input_records_total{app_id="shop"}', values: 0+1000x90 }
      - { series: 'regulars_events_total{app_id="fine", outcome="dead_letter"}', values: 0+1x90 }
      - { series: 'regulars_events_total{app_id="fine", outcome="counted"}', values: 0+999x90 }
      - { series: 'regulars_input_records_total{app_id="fine"}', values: 0+1000x90 }
    alert_rule_test:
      - { alertname: RegularsDeadLetters, eval_time: 10m }
      - alertname: RegularsDeadLetters
        eval_time: 70m
        exp_alerts:
          - exp_labels: { severity: warning, app_id: shop }
            exp_annotations:
              summary: shop rejects 10% of its input.

  - name: a busy feed stops; one that was as quiet last week is left alone
    interval: 30m
    input_series:
      - { series: 'regulars_input_records_total{app_id="shop"}', values: 0+100x340 34000x20 }
      - { series: 'regulars_input_records_total{app_id="fine"}', values: 0x360 }
    alert_rule_test:
      - { alertname: RegularsFeedQuiet, eval_time: 172h }
      - alertname: RegularsFeedQuiet
        eval_time: 175h
        exp_alerts:
          - exp_labels: { severity: warning, app_id: shop }
            exp_annotations:
              summary: shop has read nothing at a time that was busy last week.

  - name: the clock stays stopped through a restart; a weekend ends at nine on Monday
    interval: 5m
    input_series:
      - { series: 'regulars_clock_delay_seconds{app_id="shop"}', values: 259200x60 stale 259200x100 }
      - { series: 'regulars_clock_delay_seconds{app_id="fine"}', values: 259200x108 0x60 }
    alert_rule_test:
      - { alertname: RegularsFeedStopped, eval_time: 11h }
      - alertname: RegularsFeedStopped
        eval_time: 13h
        exp_alerts:
          - exp_labels: { severity: critical, app_id: shop }
            exp_annotations:
              summary: shop has seen no recent visit, so its event time has stopped.

  - name: an input partition falls silent
    interval: 1m
    input_series:
      - { series: 'regulars_silent_sources{app_id="shop", kind="input"}', values: 0x10 1x30 }
      - { series: 'regulars_silent_sources{app_id="fine", kind="location"}', values: 1x40 }
    alert_rule_test:
      - { alertname: RegularsInputSilent, eval_time: 20m }
      - alertname: RegularsInputSilent
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical, app_id: shop }
            exp_annotations:
              summary: A silent input partition holds all alerts of shop.

  - name: two locations fall silent
    interval: 1m
    input_series:
      - { series: 'regulars_silent_sources{app_id="shop", kind="location"}', values: 0x10 2x30 }
      - { series: 'regulars_silent_sources{app_id="fine", kind="input"}', values: 1x40 }
    alert_rule_test:
      - { alertname: RegularsLocationSilent, eval_time: 20m }
      - alertname: RegularsLocationSilent
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, app_id: shop }
            exp_annotations:
              summary: shop holds the alerts of 2 silent location(s).

  - name: the breaker pages at once
    interval: 1m
    input_series:
      - { series: 'regulars_breaker_tripped{app_id="shop"}', values: 0x10 1x10 }
    alert_rule_test:
      - { alertname: RegularsBreakerTripped, eval_time: 10m }
      - alertname: RegularsBreakerTripped
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: critical, app_id: shop }
            exp_annotations:
              summary: shop holds an unusual number of alerts or demotions for review.

  - name: a pause is forgotten
    interval: 10m
    input_series:
      - { series: 'regulars_alerts_paused{app_id="shop"}', values: 1x160 }
      - { series: 'regulars_alerts_paused{app_id="fine"}', values: 1x60 0x100 }
    alert_rule_test:
      - { alertname: RegularsAlertsPaused, eval_time: 23h }
      - alertname: RegularsAlertsPaused
        eval_time: 25h
        exp_alerts:
          - exp_labels: { severity: warning, app_id: shop }
            exp_annotations:
              summary: The alerts of shop have been paused for a day.

  - name: judgement falls five days behind the clock; a stopped clock is another alert's
    interval: 1m
    input_series:
      - { series: 'regulars_judgement_delay_seconds{app_id="shop"}', values: 259200x30 432000x90 }
      - { series: 'regulars_clock_delay_seconds{app_id="shop"}', values: 0x120 }
      - { series: 'regulars_judgement_delay_seconds{app_id="fine"}', values: 864000x120 }
      - { series: 'regulars_clock_delay_seconds{app_id="fine"}', values: 777600x120 }
    alert_rule_test:
      - { alertname: RegularsJudgementLate, eval_time: 80m }
      - alertname: RegularsJudgementLate
        eval_time: 100m
        exp_alerts:
          - exp_labels: { severity: warning, app_id: shop }
            exp_annotations:
              summary: shop reads visits, but has not evaluated alerts for days.

  - name: no model comes; a new app gets its first
    interval: 1m
    input_series:
      - { series: 'regulars_model_available{app_id="shop"}', values: 0x90 }
      - { series: 'regulars_model_available{app_id="fine"}', values: 0x20 1x70 }
    alert_rule_test:
      - { alertname: RegularsNoModel, eval_time: 50m }
      - alertname: RegularsNoModel
        eval_time: 70m
        exp_alerts:
          - exp_labels: { severity: warning, app_id: shop }
            exp_annotations:
              summary: shop has no model, so it publishes no scores.

  - name: a model is nine days old; a weekly refit is fine
    interval: 1m
    input_series:
      - { series: 'regulars_model_age_seconds{app_id="shop"}', values: 777600+60x90 }
      - { series: 'regulars_model_age_seconds{app_id="fine"}', values: 604800+60x90 }
    alert_rule_test:
      - { alertname: RegularsModelStale, eval_time: 50m }
      - alertname: RegularsModelStale
        eval_time: 70m
        exp_alerts:
          - exp_labels: { severity: warning, app_id: shop }
            exp_annotations:
              summary: The model of shop is over eight days old.
