# For `promtool test rules`.
rule_files:
  - ../../../packaging/perftally.rules.yml
evaluation_interval: 15s

tests:
  - interval: 15s
    input_series:
      - {series: 'perftally_events_total{event="instructions",cpu="0",cgroup="/"}', values: 0+120000x50}
      - {series: 'perftally_events_total{event="cycles",cpu="0",cgroup="/"}', values: 0+60000x50}
      - {series: 'perftally_events_total{event="llc-misses",cpu="0",cgroup="/"}', values: 0+480x50}
      - {series: 'perftally_events_total{event="instructions",cpu="0",cgroup="web"}', values: 0+15000x50}
      - {series: 'perftally_events_total{event="instructions",cpu="1",cgroup="web"}', values: 0+45000x50}
      - {series: 'perftally_events_total{event="cycles",cpu="0",cgroup="web"}', values: 0+60000x50}
      - {series: 'perftally_events_total{event="cycles",cpu="1",cgroup="web"}', values: 0+60000x50}
      - {series: 'perftally_events_total{event="llc-misses",cpu="0",cgroup="web"}', values: 0+120x50}
      - {series: 'perftally_events_total{event="instructions",cpu="0",cgroup="idle"}', values: 0x50}
      - {series: 'perftally_events_total{event="cycles",cpu="0",cgroup="idle"}', values: 0x50}
      - {series: 'perftally_events_total{event="instructions",cpu="1",cgroup="job"}', values: _x20 700 700 stale}
      - {series: 'perftally_enabled_seconds_total{event="cycles",cpu="0"}', values: 0+15x50}
      - {series: 'perftally_running_seconds_total{event="cycles",cpu="0"}', values: 0+0.9375x50}
      - {series: 'perftally_event_unavailable{event="cycles"}', values: 0x50}
      - {series: 'perftally_event_unavailable{event="loads",reason="no PMU"}', values: 1x50}
      - {series: 'perftally_dropped_readings_total{event="cycles"}', values: 0x40 1x10}
    promql_expr_test:
      - expr: round(cpu:perftally_ipc:ratio, 0.25)
        eval_time: 2m
        exp_samples: [{labels: '{cpu="0"}', value: 2}]
      - expr: round(cpu:perftally_misses:per_1000_instructions, 0.25)
        eval_time: 2m
        exp_samples: [{labels: '{cpu="0",event="llc-misses"}', value: 4}]
      - expr: round(cgroup:perftally_ipc:ratio, 0.25)
        eval_time: 2m
        exp_samples: [{labels: '{cgroup="/"}', value: 2}, {labels: '{cgroup="web"}', value: 0.5}]
      - expr: round(cgroup:perftally_misses:per_1000_instructions{cgroup="web"}, 0.25)
        eval_time: 2m
        exp_samples: [{labels: '{cgroup="web",event="llc-misses"}', value: 2}]
      # A job that was first scraped after it had ended has no rate, but has its total.
      - expr: sum without (cpu) (max_over_time(perftally_events_total{event="instructions", cgroup=~".*job.*"}[1h]))
        eval_time: 12m
        exp_samples: [{labels: '{cgroup="job",event="instructions"}', value: 700}]
    alert_rule_test:
      - alertname: PerftallyLowCoverage
        eval_time: 12m
        exp_alerts:
          - exp_labels: {event: cycles}
            exp_annotations: {summary: cycles rarely gets a counter; ask for fewer events}
      - alertname: PerftallyEventUnavailable
        eval_time: 2m
        exp_alerts:
          - exp_labels: {event: loads, reason: no PMU}
            exp_annotations: {summary: "loads is not counted: no PMU"}
      - {alertname: PerftallyDropsReadings, eval_time: 5m}
      - alertname: PerftallyDropsReadings
        eval_time: 12m
        exp_alerts:
          - exp_labels: {event: cycles}
            exp_annotations: {summary: "cycles is too low: impossible readings were left out"}
