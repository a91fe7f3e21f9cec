# A job is one cluster. Each alert has cases in rules_test.yml and a section in
# docs/operations.md. They share one group, so that each rule sees the present
# results of those above it.
groups:
  - name: shortring
    rules:
      # Only the root reports it, and the other prefixes go on filling while the root is down.
      - record: job:shortring_open_next_at_ratio:max
        expr: |
          max by (job) (shortring_open_next_at_ratio)
          or max by (job) (last_over_time(shortring_open_next_at_ratio[1d]))

      # Every router reports the state, and one that takes a prefix for open puts keys in it.
      - record: prefix:shortring_open:max
        expr: max by (job, prefix) (shortring_prefix_state{state="open"}) == 1

      # The terms that can do harm. Records only lengthen the search for a free
      # key, so they stop mattering once no keys are generated in the prefix.
      - record: prefix_term:shortring_fill_ratio:max
        expr: |
          max by (job, prefix, term) (
            shortring_fill_term_ratio{term!="records"}
            or (shortring_fill_term_ratio and on (job, prefix) prefix:shortring_open:max)
          )

      # The standbys that the root would open. A dead one has no series, so it drops out.
      - record: job:shortring_ready_standbys:count
        expr: |
          count by (job) (
            (max by (job, prefix) (shortring_fill_ratio) < on (job) group_left job:shortring_open_next_at_ratio:max)
            and on (job, prefix) shortring_prefix_state{state="standby"} == 1
            and on (job, prefix) shortring_shard_writable == 1
            and on (job, prefix) shortring_below_reserve == 0
            unless on (job, prefix) prefix:shortring_open:max
          )

      # A day's slope evens out day and night. A series that is younger than six hours gives no forecast.
      - record: prefix_term:shortring_days_until_full:min
        expr: |
          clamp_min(1 - prefix_term:shortring_fill_ratio:max, 0)
            / (deriv(prefix_term:shortring_fill_ratio:max[1d]) * 86400 > 0)
          and prefix_term:shortring_fill_ratio:max offset 6h

      # A prefix that was sealed for its disk rests at the threshold, so one that
      # is not open alerts only halfway from there to full.
      - alert: ShortringFillHigh
        expr: |
          (
            prefix_term:shortring_fill_ratio:max >= on (job) group_left job:shortring_open_next_at_ratio:max
            and on (job, prefix) prefix:shortring_open:max
          )
          or prefix_term:shortring_fill_ratio:max >= on (job) group_left () (1 + job:shortring_open_next_at_ratio:max) / 2
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Prefix {{ $labels.prefix }} is {{ $value | humanizePercentage }} full, by {{ $labels.term }}.
          runbook: docs/operations.md#shortringfillhigh

      # An open prefix with a standby ready will be sealed in time. One that was
      # sealed within the day still has the slope of when it was open.
      - alert: ShortringFullSoon
        expr: |
          prefix_term:shortring_days_until_full:min < 14
          unless on (job, prefix) (prefix:shortring_open:max and on (job) job:shortring_ready_standbys:count)
          unless on (job, prefix) (last_over_time(prefix:shortring_open:max[1d]) unless prefix:shortring_open:max)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Prefix {{ $labels.prefix }} will be full in {{ $value | printf "%.0f" }} days, by {{ $labels.term }}.
          runbook: docs/operations.md#shortringfullsoon

      # Only near the threshold, so that one box with room to spare is left in peace.
      - alert: ShortringNoStandby
        expr: |
          max by (job, prefix) (shortring_fill_ratio) >= on (job) group_left () 0.9 * job:shortring_open_next_at_ratio:max
          and on (job, prefix) prefix:shortring_open:max
          unless on (job) job:shortring_ready_standbys:count
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Prefix {{ $labels.prefix }} is {{ $value | humanizePercentage }} full, and no standby can take its place.
          runbook: docs/operations.md#shortringnostandby

      - alert: ShortringDiskReserve
        expr: max by (job, prefix) (shortring_below_reserve) == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Prefix {{ $labels.prefix }} is down to its disk reserve, and refuses new links.
          runbook: docs/operations.md#shortringdiskreserve

      - alert: ShortringWritesStopped
        expr: min by (job, prefix) (shortring_shard_writable) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Prefix {{ $labels.prefix }} has stopped taking writes.
          runbook: docs/operations.md#shortringwritesstopped

      # A dead `serve` box leaves nobody to report 0, so this asks which prefixes
      # there were. A prefix is never removed, so none is missed by mistake.
      - alert: ShortringPrefixDown
        expr: |
          max by (job, prefix) (last_over_time(shortring_prefix_up[1d]))
          unless on (job, prefix) shortring_prefix_up == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: No router reaches prefix {{ $labels.prefix }}.
          runbook: docs/operations.md#shortringprefixdown

      - alert: ShortringRouterCutOff
        expr: count by (job, instance) (shortring_prefix_up == 0 and on (job, prefix) shortring_prefix_up == 1)
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Router {{ $labels.instance }} cannot reach {{ $value }} of the prefixes that others reach.
          runbook: docs/operations.md#shortringroutercutoff

      - alert: ShortringNodeDown
        expr: up{job=~"shortring.*"} == 0 or absent(up{job=~"shortring.*"})
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Prometheus cannot scrape {{ or $labels.instance "any node" }}.
          runbook: docs/operations.md#shortringnodedown

      # At the default capacity, chance alone stays under 2%.
      - alert: ShortringCollisionsRising
        expr: |
          (sum by (job, prefix) (increase(shortring_key_collisions_total[30m])) >= 20)
            / sum by (job, prefix) (increase(shortring_shard_request_duration_seconds_count{call="put"}[30m]))
          > 0.05
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: In prefix {{ $labels.prefix }}, {{ $value | humanizePercentage }} of writes draw a key that is taken.
          runbook: docs/operations.md#shortringcollisionsrising

      # The least count keeps one failure on a quiet night from paging.
      - alert: ShortringRedirectErrors
        expr: |
          (sum by (job) (increase(shortring_http_requests_total{route="redirect", status=~"5.."}[5m])) >= 5)
            / sum by (job) (increase(shortring_http_requests_total{route="redirect"}[5m]))
          > 0.01
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of visits fail."
          runbook: docs/operations.md#shortringredirecterrors

      # A 99th percentile of fewer than a few hundred visits is just the slowest of them.
      - alert: ShortringSlowRedirects
        expr: |
          histogram_quantile(0.99,
            sum by (job, instance, le) (rate(shortring_http_request_duration_seconds_bucket{route="redirect"}[5m]))
          ) > 0.01
          and sum by (job, instance) (rate(shortring_http_requests_total{route="redirect"}[5m])) >= 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: On router {{ $labels.instance }}, 1 visit in 100 takes over {{ $value | humanizeDuration }}.
          runbook: docs/operations.md#shortringslowredirects
