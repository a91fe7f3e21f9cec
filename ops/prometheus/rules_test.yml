# These are cases for `promtool test rules`. The cases that span days of simulated time are in days_test.yml.
rule_files:
  - rules.yml

tests:
  - name: one box with room to spare is quiet
    interval: 1m
    input_series:
      - {series: 'shortring_open_next_at_ratio{job="shortring"}', values: 0.8x30}
      - {series: 'shortring_prefix_state{job="shortring", instance="r1", prefix="a", state="open"}', values: 1x30}
      - {series: 'shortring_fill_ratio{job="shortring", prefix="a"}', values: 0.3x30}
      - {series: 'shortring_fill_term_ratio{job="shortring", prefix="a", term="disk"}', values: 0.3x30}
      - {series: 'shortring_below_reserve{job="shortring", prefix="a"}', values: 0x30}
      - {series: 'shortring_shard_writable{job="shortring", prefix="a"}', values: 1x30}
      - {series: 'shortring_prefix_up{job="shortring", prefix="a"}', values: 1x30}
      - {series: 'up{job="shortring", instance="box"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 30m, alertname: ShortringFillHigh, exp_alerts: []}
      - {eval_time: 30m, alertname: ShortringNoStandby, exp_alerts: []}
      - {eval_time: 30m, alertname: ShortringDiskReserve, exp_alerts: []}
      - {eval_time: 30m, alertname: ShortringReplicaStopped, exp_alerts: []}
      - {eval_time: 30m, alertname: ShortringPrefixDown, exp_alerts: []}
      - {eval_time: 30m, alertname: ShortringNodeDown, exp_alerts: []}

  - name: a prefix nears the threshold and then reaches it, and two routers make one alert
    interval: 1m
    input_series:
      - {series: 'shortring_open_next_at_ratio{job="shortring"}', values: 0.8x30}
      - {series: 'shortring_prefix_state{job="shortring", instance="r1", prefix="a", state="open"}', values: 1x30}
      - {series: 'shortring_prefix_state{job="shortring", instance="r2", prefix="a", state="open"}', values: 1x30}
      - {series: 'shortring_fill_ratio{job="shortring", prefix="a"}', values: 0.75x10 0.8x20}
      - {series: 'shortring_fill_term_ratio{job="shortring", prefix="a", term="records"}', values: 0.75x10 0.8x20}
      - {series: 'shortring_fill_term_ratio{job="shortring", prefix="a", term="disk"}', values: 0.3x30}
    alert_rule_test:
      - eval_time: 10m
        alertname: ShortringNoStandby
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, prefix: a}
            exp_annotations:
              summary: Prefix a is 75% full, and no standby can take its place.
              runbook: docs/monitoring.md#shortringnostandby
      - {eval_time: 10m, alertname: ShortringFillHigh, exp_alerts: []}
      - eval_time: 20m
        alertname: ShortringFillHigh
        exp_alerts:
          - exp_labels: {severity: critical, job: shortring, prefix: a, term: records}
            exp_annotations:
              summary: Prefix a is 80% full, by records.
              runbook: docs/monitoring.md#shortringfillhigh

  - name: the threshold is the root's, even after the root has died
    interval: 1m
    input_series:
      - {series: 'shortring_open_next_at_ratio{job="shortring"}', values: 0.5x2 stale}
      - {series: 'shortring_prefix_state{job="shortring", instance="r1", prefix="b", state="open"}', values: 1x30}
      - {series: 'shortring_fill_ratio{job="shortring", prefix="b"}', values: 0.55x30}
      - {series: 'shortring_fill_term_ratio{job="shortring", prefix="b", term="inodes"}', values: 0.55x30}
    alert_rule_test:
      - eval_time: 30m
        alertname: ShortringFillHigh
        exp_alerts:
          - exp_labels: {severity: critical, job: shortring, prefix: b, term: inodes}
            exp_annotations:
              summary: Prefix b is 55% full, by inodes.
              runbook: docs/monitoring.md#shortringfillhigh
      - eval_time: 30m
        alertname: ShortringNoStandby
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, prefix: b}
            exp_annotations:
              summary: Prefix b is 55% full, and no standby can take its place.
              runbook: docs/monitoring.md#shortringnostandby

  - name: the alerts use a higher threshold too
    interval: 1m
    input_series:
      - {series: 'shortring_open_next_at_ratio{job="shortring"}', values: 0.95x30}
      - {series: 'shortring_prefix_state{job="shortring", instance="r1", prefix="a", state="open"}', values: 1x30}
      - {series: 'shortring_fill_ratio{job="shortring", prefix="a"}', values: 0.85x30}
      - {series: 'shortring_fill_term_ratio{job="shortring", prefix="a", term="records"}', values: 0.85x30}
    alert_rule_test:
      - {eval_time: 30m, alertname: ShortringFillHigh, exp_alerts: []}
      - {eval_time: 30m, alertname: ShortringNoStandby, exp_alerts: []}

  - name: a sealed prefix is quiet at its capacity and at the threshold, until its disk goes on filling
    interval: 1m
    input_series:
      - {series: 'shortring_open_next_at_ratio{job="shortring"}', values: 0.8x30}
      - {series: 'shortring_prefix_state{job="shortring", instance="r1", prefix="a", state="open"}', values: 0x30}
      - {series: 'shortring_prefix_state{job="shortring", instance="r1", prefix="a", state="sealed"}', values: 1x30}
      - {series: 'shortring_fill_ratio{job="shortring", prefix="a"}', values: 1.1x30}
      - {series: 'shortring_fill_term_ratio{job="shortring", prefix="a", term="records"}', values: 1.1x30}
      - {series: 'shortring_fill_term_ratio{job="shortring", prefix="a", term="disk"}', values: 0.81x15 0.92x15}
    alert_rule_test:
      - {eval_time: 15m, alertname: ShortringFillHigh, exp_alerts: []}
      - {eval_time: 15m, alertname: ShortringNoStandby, exp_alerts: []}
      - eval_time: 30m
        alertname: ShortringFillHigh
        exp_alerts:
          - exp_labels: {severity: critical, job: shortring, prefix: a, term: disk}
            exp_annotations:
              summary: Prefix a is 92% full, by disk.
              runbook: docs/monitoring.md#shortringfillhigh

  - name: a standby counts until it dies
    interval: 1m
    input_series:
      - {series: 'shortring_open_next_at_ratio{job="shortring"}', values: 0.8x30}
      - {series: 'shortring_prefix_state{job="shortring", instance="r1", prefix="a", state="open"}', values: 1x30}
      - {series: 'shortring_fill_ratio{job="shortring", prefix="a"}', values: 0.75x30}
      - {series: 'shortring_prefix_state{job="shortring", instance="r1", prefix="b", state="standby"}', values: 1x30}
      - {series: 'shortring_fill_ratio{job="shortring", prefix="b"}', values: 0.1x15 stale}
      - {series: 'shortring_replica_leader{job="shortring", prefix="b"}', values: 1x15 stale}
      - {series: 'shortring_below_reserve{job="shortring", prefix="b"}', values: 0x15 stale}
    alert_rule_test:
      - {eval_time: 15m, alertname: ShortringNoStandby, exp_alerts: []}
      - eval_time: 25m
        alertname: ShortringNoStandby
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, prefix: a}
            exp_annotations:
              summary: Prefix a is 75% full, and no standby can take its place.
              runbook: docs/monitoring.md#shortringnostandby

  - name: a standby does not count if it is full, has no leader, has a replica short of disk, or is in another cluster
    interval: 1m
    input_series:
      - {series: 'shortring_open_next_at_ratio{job="shortring"}', values: 0.8x30}
      - {series: 'shortring_prefix_state{job="shortring", instance="r1", prefix="a", state="open"}', values: 1x30}
      - {series: 'shortring_fill_ratio{job="shortring", prefix="a"}', values: 0.75x30}
      - {series: 'shortring_prefix_state{job="shortring", instance="r1", prefix="b", state="standby"}', values: 1x30}
      - {series: 'shortring_fill_ratio{job="shortring", prefix="b"}', values: 0.8x30}
      - {series: 'shortring_replica_leader{job="shortring", prefix="b"}', values: 1x30}
      - {series: 'shortring_below_reserve{job="shortring", prefix="b"}', values: 0x30}
      - {series: 'shortring_prefix_state{job="shortring", instance="r1", prefix="c", state="standby"}', values: 1x30}
      - {series: 'shortring_fill_ratio{job="shortring", prefix="c"}', values: 0.1x30}
      - {series: 'shortring_replica_leader{job="shortring", prefix="c"}', values: 0x30}
      - {series: 'shortring_below_reserve{job="shortring", prefix="c"}', values: 0x30}
      - {series: 'shortring_prefix_state{job="shortring", instance="r1", prefix="d", state="standby"}', values: 1x30}
      - {series: 'shortring_fill_ratio{job="shortring", prefix="d"}', values: 0.1x30}
      - {series: 'shortring_replica_leader{job="shortring", prefix="d"}', values: 1x30}
      - {series: 'shortring_below_reserve{job="shortring", instance="n1", prefix="d"}', values: 0x30}
      - {series: 'shortring_below_reserve{job="shortring", instance="n2", prefix="d"}', values: 1x30}
      - {series: 'shortring_prefix_state{job="shortring-other", instance="r1", prefix="e", state="standby"}', values: 1x30}
      - {series: 'shortring_fill_ratio{job="shortring-other", prefix="e"}', values: 0.1x30}
      - {series: 'shortring_replica_leader{job="shortring-other", prefix="e"}', values: 1x30}
      - {series: 'shortring_below_reserve{job="shortring-other", prefix="e"}', values: 0x30}
      - {series: 'shortring_open_next_at_ratio{job="shortring-other"}', values: 0.8x30}
    alert_rule_test:
      - eval_time: 10m
        alertname: ShortringNoStandby
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, prefix: a}
            exp_annotations:
              summary: Prefix a is 75% full, and no standby can take its place.
              runbook: docs/monitoring.md#shortringnostandby
      - eval_time: 10m
        alertname: ShortringDiskReserve
        exp_alerts:
          - exp_labels: {severity: critical, job: shortring, instance: n2, prefix: d}
            exp_annotations:
              summary: Replica n2 of prefix d is down to its disk reserve.
              runbook: docs/monitoring.md#shortringdiskreserve

  - name: one router loses a prefix, then both do, then it is back
    interval: 1m
    input_series:
      - {series: 'shortring_prefix_up{job="shortring", instance="r1", prefix="a"}', values: 1x30}
      - {series: 'shortring_prefix_up{job="shortring", instance="r2", prefix="a"}', values: 1x30}
      - {series: 'shortring_prefix_up{job="shortring", instance="r1", prefix="b"}', values: 0x20 1x10}
      - {series: 'shortring_prefix_up{job="shortring", instance="r2", prefix="b"}', values: 1x10 0x9 1x10}
    alert_rule_test:
      - eval_time: 10m
        alertname: ShortringRouterCutOff
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, instance: r1}
            exp_annotations:
              summary: Router r1 cannot reach 1 of the prefixes that others reach.
              runbook: docs/monitoring.md#shortringroutercutoff
      - {eval_time: 10m, alertname: ShortringPrefixDown, exp_alerts: []}
      - eval_time: 20m
        alertname: ShortringPrefixDown
        exp_alerts:
          - exp_labels: {severity: critical, job: shortring, prefix: b}
            exp_annotations:
              summary: No router reaches prefix b.
              runbook: docs/monitoring.md#shortringprefixdown
      - {eval_time: 20m, alertname: ShortringRouterCutOff, exp_alerts: []}
      - {eval_time: 25m, alertname: ShortringPrefixDown, exp_alerts: []}

  - name: a prefix is down even if its series vanish with a dead serve node
    interval: 1m
    input_series:
      - {series: 'shortring_prefix_up{job="shortring", instance="box", prefix="a"}', values: 1x5 stale}
      - {series: 'up{job="shortring", instance="box"}', values: 1x5 0x60}
      - {series: 'up{job="postgres", instance="other"}', values: 0x60}
    alert_rule_test:
      - eval_time: 1h
        alertname: ShortringPrefixDown
        exp_alerts:
          - exp_labels: {severity: critical, job: shortring, prefix: a}
            exp_annotations:
              summary: No router reaches prefix a.
              runbook: docs/monitoring.md#shortringprefixdown
      - eval_time: 1h
        alertname: ShortringNodeDown
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, instance: box}
            exp_annotations:
              summary: Prometheus cannot scrape box.
              runbook: docs/monitoring.md#shortringnodedown

  - name: a dead router is not a dead prefix
    interval: 1m
    input_series:
      - {series: 'shortring_prefix_up{job="shortring", instance="r1", prefix="a"}', values: 1x5 stale}
      - {series: 'shortring_prefix_up{job="shortring", instance="r2", prefix="a"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 30m, alertname: ShortringPrefixDown, exp_alerts: []}
      - {eval_time: 30m, alertname: ShortringRouterCutOff, exp_alerts: []}

  - name: no job is named shortring
    interval: 1m
    input_series:
      - {series: 'up{job="links", instance="box"}', values: 1x10}
    alert_rule_test:
      - eval_time: 10m
        alertname: ShortringNodeDown
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Prometheus cannot scrape any node.
              runbook: docs/monitoring.md#shortringnodedown

  - name: collisions count over all routers, but not at the usual share or when they are few
    interval: 1m
    input_series:
      - {series: 'shortring_key_collisions_total{job="shortring", instance="r1", prefix="a"}', values: 0+15x60}
      - {series: 'shortring_key_collisions_total{job="shortring", instance="r2", prefix="a"}', values: 0+5x60}
      - {series: 'shortring_shard_request_duration_seconds_count{job="shortring", instance="r1", prefix="a", call="put"}', values: 0+100x60}
      - {series: 'shortring_shard_request_duration_seconds_count{job="shortring", instance="r2", prefix="a", call="put"}', values: 0+100x60}
      - {series: 'shortring_key_collisions_total{job="shortring", instance="r1", prefix="b"}', values: 0+18x60}
      - {series: 'shortring_shard_request_duration_seconds_count{job="shortring", instance="r1", prefix="b", call="put"}', values: 0+1000x60}
      - {series: 'shortring_key_collisions_total{job="shortring", instance="r1", prefix="c"}', values: 0x30 3x30}
      - {series: 'shortring_shard_request_duration_seconds_count{job="shortring", instance="r1", prefix="c", call="put"}', values: 0x30 6x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: ShortringCollisionsRising, exp_alerts: []}
      - eval_time: 1h
        alertname: ShortringCollisionsRising
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, prefix: a}
            exp_annotations:
              summary: In prefix a, 10% of writes draw a key that is taken.
              runbook: docs/monitoring.md#shortringcollisionsrising

  - name: visits fail
    interval: 1m
    input_series:
      - {series: 'shortring_http_requests_total{job="shortring", instance="r1", route="redirect", status="302"}', values: 0+450x30}
      - {series: 'shortring_http_requests_total{job="shortring", instance="r2", route="redirect", status="302"}', values: 0+500x30}
      - {series: 'shortring_http_requests_total{job="shortring", instance="r1", route="redirect", status="503"}', values: 0+50x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: ShortringRedirectErrors
        exp_alerts:
          - exp_labels: {severity: critical, job: shortring}
            exp_annotations:
              summary: 5% of visits fail.
              runbook: docs/monitoring.md#shortringredirecterrors

  - name: unknown keys, failures of other routes and a small share are not redirect errors
    interval: 1m
    input_series:
      - {series: 'shortring_http_requests_total{job="shortring", instance="r1", route="redirect", status="302"}', values: 0+1000x30}
      - {series: 'shortring_http_requests_total{job="shortring", instance="r1", route="redirect", status="404"}', values: 0+500x30}
      - {series: 'shortring_http_requests_total{job="shortring", instance="r1", route="redirect", status="503"}', values: 0+5x30}
      - {series: 'shortring_http_requests_total{job="shortring", instance="r1", route="health", status="503"}', values: 0+500x30}
    alert_rule_test:
      - {eval_time: 20m, alertname: ShortringRedirectErrors, exp_alerts: []}

  - name: a few failures on a quiet night are not either
    interval: 1m
    input_series:
      - {series: 'shortring_http_requests_total{job="shortring", instance="r1", route="redirect", status="302"}', values: 0+1x30}
      - {series: 'shortring_http_requests_total{job="shortring", instance="r1", route="redirect", status="503"}', values: 0+0.5x30}
    alert_rule_test:
      - {eval_time: 20m, alertname: ShortringRedirectErrors, exp_alerts: []}

  - name: a slow router alerts, but not a fast one or an idle one
    interval: 1m
    input_series:
      - {series: 'shortring_http_request_duration_seconds_bucket{job="shortring", instance="slow", route="redirect", le="0.01"}', values: 0+970x30}
      - {series: 'shortring_http_request_duration_seconds_bucket{job="shortring", instance="slow", route="redirect", le="0.025"}', values: 0+1000x30}
      - {series: 'shortring_http_request_duration_seconds_bucket{job="shortring", instance="slow", route="redirect", le="+Inf"}', values: 0+1000x30}
      - {series: 'shortring_http_requests_total{job="shortring", instance="slow", route="redirect", status="302"}', values: 0+1000x30}
      - {series: 'shortring_http_request_duration_seconds_bucket{job="shortring", instance="fast", route="redirect", le="0.01"}', values: 0+995x30}
      - {series: 'shortring_http_request_duration_seconds_bucket{job="shortring", instance="fast", route="redirect", le="0.025"}', values: 0+1000x30}
      - {series: 'shortring_http_request_duration_seconds_bucket{job="shortring", instance="fast", route="redirect", le="+Inf"}', values: 0+1000x30}
      - {series: 'shortring_http_requests_total{job="shortring", instance="fast", route="redirect", status="302"}', values: 0+1000x30}
      - {series: 'shortring_http_request_duration_seconds_bucket{job="shortring", instance="idle", route="redirect", le="0.01"}', values: 0+5x30}
      - {series: 'shortring_http_request_duration_seconds_bucket{job="shortring", instance="idle", route="redirect", le="0.025"}', values: 0+10x30}
      - {series: 'shortring_http_request_duration_seconds_bucket{job="shortring", instance="idle", route="redirect", le="+Inf"}', values: 0+10x30}
      - {series: 'shortring_http_requests_total{job="shortring", instance="idle", route="redirect", status="302"}', values: 0+10x30}
    alert_rule_test:
      - {eval_time: 5m, alertname: ShortringSlowRedirects, exp_alerts: []}
      - eval_time: 20m
        alertname: ShortringSlowRedirects
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, instance: slow}
            exp_annotations:
              summary: On router slow, 1 visit in 100 takes over 20ms.
              runbook: docs/monitoring.md#shortringslowredirects

  - name: the fullest of three replicas makes one alert, by the threshold of the root's leader
    interval: 1m
    input_series:
      - {series: 'shortring_open_next_at_ratio{job="shortring", instance="n1", prefix="a"}', values: 0.8x30}
      - {series: 'shortring_open_next_at_ratio{job="shortring", instance="n2", prefix="a"}', values: 0.95x30}
      - {series: 'shortring_replica_leader{job="shortring", instance="n1", prefix="a"}', values: 1x30}
      - {series: 'shortring_replica_leader{job="shortring", instance="n2", prefix="a"}', values: 0x30}
      - {series: 'shortring_prefix_state{job="shortring", instance="n1", prefix="a", state="open"}', values: 1x30}
      - {series: 'shortring_fill_term_ratio{job="shortring", instance="n1", prefix="a", term="disk"}', values: 0.3x30}
      - {series: 'shortring_fill_term_ratio{job="shortring", instance="n2", prefix="a", term="disk"}', values: 0.81x30}
      - {series: 'shortring_fill_term_ratio{job="shortring", instance="n3", prefix="a", term="disk"}', values: 0.85x30}
    alert_rule_test:
      - eval_time: 30m
        alertname: ShortringFillHigh
        exp_alerts:
          - exp_labels: {severity: critical, job: shortring, prefix: a, term: disk}
            exp_annotations:
              summary: Prefix a is 85% full, by disk.
              runbook: docs/monitoring.md#shortringfillhigh

  - name: one replica of three dies, then a second, then the last
    interval: 1m
    input_series:
      - {series: 'shortring_prefix_up{job="shortring", instance="r1", prefix="a"}', values: 1x29 0x10}
      - {series: 'shortring_prefix_has_leader{job="shortring", instance="r1", prefix="a"}', values: 1x19 0x20}
      - {series: 'shortring_prefix_replicas{job="shortring", instance="r1", prefix="a", state="wanted"}', values: 3x40}
      - {series: 'shortring_prefix_replicas{job="shortring", instance="r1", prefix="a", state="current"}', values: 3x9 2x9 0x20}
      - {series: 'shortring_replica_lag_seconds{job="shortring", instance="n1", prefix="a"}', values: 0x19 60+60x9 stale}
      - {series: 'shortring_replica_copied_ratio{job="shortring", instance="n1", prefix="a"}', values: 1x29 stale}
      - {series: 'shortring_shard_writable{job="shortring", instance="n1", prefix="a"}', values: 1x29 stale}
    alert_rule_test:
      - {eval_time: 9m, alertname: ShortringRedundancyLost, exp_alerts: []}
      - {eval_time: 9m, alertname: ShortringReplicaLag, exp_alerts: []}
      - eval_time: 19m
        alertname: ShortringRedundancyLost
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, prefix: a}
            exp_annotations:
              summary: Prefix a lacks 1 of its replicas.
              runbook: docs/monitoring.md#shortringredundancylost
      - {eval_time: 19m, alertname: ShortringNoLeader, exp_alerts: []}
      - {eval_time: 19m, alertname: ShortringPrefixDown, exp_alerts: []}
      - eval_time: 29m
        alertname: ShortringNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, job: shortring, prefix: a}
            exp_annotations:
              summary: Prefix a has no leader, and takes no writes.
              runbook: docs/monitoring.md#shortringnoleader
      - {eval_time: 29m, alertname: ShortringPrefixDown, exp_alerts: []}
      - {eval_time: 29m, alertname: ShortringRedundancyLost, exp_alerts: []}
      - {eval_time: 29m, alertname: ShortringReplicaLag, exp_alerts: []}
      - {eval_time: 39m, alertname: ShortringNoLeader, exp_alerts: []}

  - name: a restart and an election are quiet
    interval: 1m
    input_series:
      - {series: 'shortring_prefix_up{job="shortring", instance="r1", prefix="a"}', values: 1x20}
      - {series: 'shortring_prefix_has_leader{job="shortring", instance="r1", prefix="a"}', values: 1x9 0 1x9}
      - {series: 'shortring_prefix_replicas{job="shortring", instance="r1", prefix="a", state="wanted"}', values: 3x20}
      - {series: 'shortring_prefix_replicas{job="shortring", instance="r1", prefix="a", state="current"}', values: 3x9 0 2x2 3x6}
    alert_rule_test:
      - {eval_time: 10m, alertname: ShortringNoLeader, exp_alerts: []}
      - {eval_time: 13m, alertname: ShortringRedundancyLost, exp_alerts: []}

  - name: a replica that copies is neither missed nor behind, until it stops
    interval: 1m
    input_series:
      - {series: 'shortring_prefix_up{job="shortring", instance="r1", prefix="a"}', values: 1x30}
      - {series: 'shortring_prefix_has_leader{job="shortring", instance="r1", prefix="a"}', values: 1x30}
      - {series: 'shortring_prefix_replicas{job="shortring", instance="r1", prefix="a", state="wanted"}', values: 4x30}
      - {series: 'shortring_prefix_replicas{job="shortring", instance="r1", prefix="a", state="current"}', values: 3x30}
      - {series: 'shortring_replica_lag_seconds{job="shortring", instance="n4", prefix="a"}', values: 0+60x30}
      - {series: 'shortring_replica_copied_ratio{job="shortring", instance="n4", prefix="a"}', values: 0.5x30}
      - {series: 'shortring_shard_writable{job="shortring", instance="n4", prefix="a"}', values: 1x14 0x15}
    alert_rule_test:
      - {eval_time: 14m, alertname: ShortringRedundancyLost, exp_alerts: []}
      - {eval_time: 14m, alertname: ShortringReplicaLag, exp_alerts: []}
      - {eval_time: 14m, alertname: ShortringReplicaStopped, exp_alerts: []}
      - eval_time: 30m
        alertname: ShortringRedundancyLost
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, prefix: a}
            exp_annotations:
              summary: Prefix a lacks 1 of its replicas.
              runbook: docs/monitoring.md#shortringredundancylost
      - eval_time: 30m
        alertname: ShortringReplicaStopped
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, instance: n4, prefix: a}
            exp_annotations:
              summary: Replica n4 of prefix a has stopped taking writes.
              runbook: docs/monitoring.md#shortringreplicastopped
      - {eval_time: 30m, alertname: ShortringNoLeader, exp_alerts: []}

  - name: a replica lags, but not one that is a little behind or has stopped
    interval: 1m
    input_series:
      - {series: 'shortring_prefix_up{job="shortring", instance="r1", prefix="a"}', values: 1x30}
      - {series: 'shortring_prefix_has_leader{job="shortring", instance="r1", prefix="a"}', values: 1x30}
      - {series: 'shortring_prefix_replicas{job="shortring", instance="r1", prefix="a", state="wanted"}', values: 3x30}
      - {series: 'shortring_prefix_replicas{job="shortring", instance="r1", prefix="a", state="current"}', values: 3x30}
      - {series: 'shortring_replica_lag_seconds{job="shortring", instance="n1", prefix="a"}', values: 0.4x30}
      - {series: 'shortring_replica_copied_ratio{job="shortring", instance="n1", prefix="a"}', values: 1x30}
      - {series: 'shortring_shard_writable{job="shortring", instance="n1", prefix="a"}', values: 1x30}
      - {series: 'shortring_replica_lag_seconds{job="shortring", instance="n2", prefix="a"}', values: 0x9 30x20}
      - {series: 'shortring_replica_copied_ratio{job="shortring", instance="n2", prefix="a"}', values: 1x30}
      - {series: 'shortring_shard_writable{job="shortring", instance="n2", prefix="a"}', values: 1x30}
      - {series: 'shortring_replica_lag_seconds{job="shortring", instance="n3", prefix="a"}', values: 0+60x30}
      - {series: 'shortring_replica_copied_ratio{job="shortring", instance="n3", prefix="a"}', values: 1x30}
      - {series: 'shortring_shard_writable{job="shortring", instance="n3", prefix="a"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 11m, alertname: ShortringReplicaLag, exp_alerts: []}
      - eval_time: 20m
        alertname: ShortringReplicaLag
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, instance: n2, prefix: a}
            exp_annotations:
              summary: Replica n2 of prefix a is 30s behind.
              runbook: docs/monitoring.md#shortringreplicalag

  - name: a serve node that reaches only its own replica is cut off, and the prefix has a leader
    interval: 1m
    input_series:
      - {series: 'shortring_prefix_up{job="shortring", instance="n1", prefix="a"}', values: 1x30}
      - {series: 'shortring_prefix_has_leader{job="shortring", instance="n1", prefix="a"}', values: 1x30}
      - {series: 'shortring_prefix_replicas{job="shortring", instance="n1", prefix="a", state="wanted"}', values: 3x30}
      - {series: 'shortring_prefix_replicas{job="shortring", instance="n1", prefix="a", state="current"}', values: 2x30}
      - {series: 'shortring_prefix_up{job="shortring", instance="n3", prefix="a"}', values: 1x30}
      - {series: 'shortring_prefix_has_leader{job="shortring", instance="n3", prefix="a"}', values: 0x30}
      - {series: 'shortring_prefix_replicas{job="shortring", instance="n3", prefix="a", state="wanted"}', values: 3x30}
      - {series: 'shortring_prefix_replicas{job="shortring", instance="n3", prefix="a", state="current"}', values: 0x30}
    alert_rule_test:
      - eval_time: 30m
        alertname: ShortringRouterCutOff
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, instance: n3}
            exp_annotations:
              summary: Router n3 cannot reach 1 of the prefixes that others reach.
              runbook: docs/monitoring.md#shortringroutercutoff
      - eval_time: 30m
        alertname: ShortringRedundancyLost
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, prefix: a}
            exp_annotations:
              summary: Prefix a lacks 1 of its replicas.
              runbook: docs/monitoring.md#shortringredundancylost
      - {eval_time: 30m, alertname: ShortringNoLeader, exp_alerts: []}

  - name: damage from before the first scrape stays unrepaired
    interval: 1m
    input_series:
      - {series: 'shortring_damage_found_total{job="shortring", instance="n1", prefix="a"}', values: 2x10}
      - {series: 'shortring_damaged{job="shortring", instance="n1", prefix="a"}', values: 2x10}
    alert_rule_test:
      - eval_time: 1m
        alertname: ShortringDamageFound
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, instance: n1, prefix: a}
            exp_annotations:
              summary: Replica n1 of prefix a has found damage within the last day.
              runbook: docs/monitoring.md#shortringdamagefound
      - {eval_time: 1m, alertname: ShortringDamageNotMended, exp_alerts: []}
      - eval_time: 10m
        alertname: ShortringDamageNotMended
        exp_alerts:
          - exp_labels: {severity: critical, job: shortring, instance: n1, prefix: a}
            exp_annotations:
              summary: Replica n1 of prefix a has damage that no other replica has repaired.
              runbook: docs/monitoring.md#shortringdamagenotmended

  - name: clicks are lost, until that is accepted
    interval: 1m
    input_series:
      - {series: 'shortring_clicks_lost{job="shortring", instance="n1", prefix="a"}', values: 1x10 0x5}
    alert_rule_test:
      - {eval_time: 2m, alertname: ShortringClicksLost, exp_alerts: []}
      - eval_time: 8m
        alertname: ShortringClicksLost
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, instance: n1, prefix: a}
            exp_annotations:
              summary: Replica n1 of prefix a has lost clicks.
              runbook: docs/monitoring.md#shortringclickslost
      - {eval_time: 13m, alertname: ShortringClicksLost, exp_alerts: []}

  - name: a clock is wrong, until it is put right
    interval: 1m
    input_series:
      - {series: 'shortring_clock_doubted{job="shortring", instance="n1", prefix="a"}', values: 1x10 0x5}
    alert_rule_test:
      - {eval_time: 2m, alertname: ShortringClockDoubted, exp_alerts: []}
      - eval_time: 8m
        alertname: ShortringClockDoubted
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, instance: n1, prefix: a}
            exp_annotations:
              summary: The clock of n1 is more than a day from the time that it trusts.
              runbook: docs/monitoring.md#shortringclockdoubted
      - {eval_time: 13m, alertname: ShortringClockDoubted, exp_alerts: []}

  - name: one router drops clicks once, and another did before its first scrape
    interval: 1m
    input_series:
      - {series: 'shortring_clicks_dropped_total{job="shortring", instance="r1", what="count"}', values: 0x20 7x30}
      - {series: 'shortring_clicks_dropped_total{job="shortring", instance="r1", what="detail"}', values: 0x51}
      - {series: 'shortring_clicks_dropped_total{job="shortring", instance="r2", what="detail"}', values: 3x51}
    alert_rule_test:
      - eval_time: 1m
        alertname: ShortringClicksDropped
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, instance: r2, what: detail}
            exp_annotations:
              summary: Router r2 has dropped the detail of some clicks.
              runbook: docs/monitoring.md#shortringclicksdropped
      - {eval_time: 20m, alertname: ShortringClicksDropped, exp_alerts: []}
      - eval_time: 22m
        alertname: ShortringClicksDropped
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, instance: r1, what: count}
            exp_annotations:
              summary: Router r1 has dropped the count of some clicks.
              runbook: docs/monitoring.md#shortringclicksdropped
      - {eval_time: 40m, alertname: ShortringClicksDropped, exp_alerts: []}

  - name: a router cannot write its spool for a while, and later finds it damaged
    interval: 1m
    input_series:
      - {series: 'shortring_clicks_spool_failing{job="shortring", instance="r1"}', values: 1x5 0x20}
      - {series: 'shortring_clicks_spool_damaged{job="shortring", instance="r1"}', values: 0x15 1x10}
    alert_rule_test:
      - eval_time: 3m
        alertname: ShortringClickSpool
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, instance: r1}
            exp_annotations:
              summary: Router r1 has found its saved clicks damaged, or cannot save them.
              runbook: docs/monitoring.md#shortringclickspool
      - {eval_time: 10m, alertname: ShortringClickSpool, exp_alerts: []}
      - eval_time: 20m
        alertname: ShortringClickSpool
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, instance: r1}
            exp_annotations:
              summary: Router r1 has found its saved clicks damaged, or cannot save them.
              runbook: docs/monitoring.md#shortringclickspool

  - name: one sink fails until its queue is full and then recovers, while the other only needs retries
    interval: 1m
    input_series:
      - {series: 'shortring_events_sent_total{job="shortring", instance="r1", sink="kafka"}', values: 0+100x5 500x24 600+100x30}
      - {series: 'shortring_events_failures_total{job="shortring", instance="r1", sink="kafka"}', values: 0x5 2+2x24 50x30}
      - {series: 'shortring_events_dropped_total{job="shortring", instance="r1", sink="kafka"}', values: 0x20 100+100x9 1000x30}
      - {series: 'shortring_events_sent_total{job="shortring", instance="r1", sink="clickhouse"}', values: 0+100x61}
      - {series: 'shortring_events_failures_total{job="shortring", instance="r1", sink="clickhouse"}', values: 0+1x61}
      - {series: 'shortring_events_dropped_total{job="shortring", instance="r1", sink="clickhouse"}', values: 0x61}
    alert_rule_test:
      - {eval_time: 8m, alertname: ShortringSinkFailing, exp_alerts: []}
      - eval_time: 18m
        alertname: ShortringSinkFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, instance: r1, sink: kafka}
            exp_annotations:
              summary: Router r1 cannot send events to kafka.
              runbook: docs/monitoring.md#shortringsinkfailing
      - {eval_time: 18m, alertname: ShortringEventsDropped, exp_alerts: []}
      - eval_time: 22m
        alertname: ShortringEventsDropped
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, instance: r1, sink: kafka}
            exp_annotations:
              summary: Router r1 has dropped events for kafka.
              runbook: docs/monitoring.md#shortringeventsdropped
      - {eval_time: 50m, alertname: ShortringSinkFailing, exp_alerts: []}
      - {eval_time: 50m, alertname: ShortringEventsDropped, exp_alerts: []}

  - name: a router meets a proxy that nobody has named, and is then restarted with the flag
    interval: 1m
    input_series:
      - {series: 'shortring_proxy_unconfigured{job="shortring", instance="r1"}', values: 0x5 1x10 0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: ShortringProxyUnconfigured, exp_alerts: []}
      - eval_time: 8m
        alertname: ShortringProxyUnconfigured
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, instance: r1}
            exp_annotations:
              summary: The proxy of router r1 is not configured. Name it in --trusted-proxies, and have it send X-Forwarded-For.
              runbook: docs/monitoring.md#shortringproxyunconfigured
      - {eval_time: 20m, alertname: ShortringProxyUnconfigured, exp_alerts: []}

  - name: one router sheds writes for 20 minutes, and another for a moment
    interval: 1m
    input_series:
      - {series: 'shortring_writes_shed_total{job="shortring", instance="r1"}', values: 0+100x20 2000x20}
      - {series: 'shortring_writes_shed_total{job="shortring", instance="r2"}', values: 0x10 5000x30}
    alert_rule_test:
      - {eval_time: 8m, alertname: ShortringWritesShed, exp_alerts: []}
      - eval_time: 12m
        alertname: ShortringWritesShed
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, instance: r1}
            exp_annotations:
              summary: Router r1 is shedding writes.
              runbook: docs/monitoring.md#shortringwritesshed
      - {eval_time: 30m, alertname: ShortringWritesShed, exp_alerts: []}
