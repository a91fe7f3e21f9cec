# These rules treat each Prometheus job as one cluster. Several replicas and routers report on each prefix, so most
# rules aggregate by job and prefix. Each alert has test cases in *_test.yml and a section in docs/monitoring.md. All
# rules are in one group, so that each rule sees the current results of the rules above it.
groups:
  - name: shortring
    rules:
      # This is the fill ratio at which the root opens the next prefix. Only the value of the root's leader takes
      # effect. While the root has no leader, the last known value is used, because the other prefixes go on filling.
      - record: job:shortring_open_next_at_ratio:max
        expr: |
          max by (job) (shortring_open_next_at_ratio and shortring_replica_leader == 1)
          or max by (job) (last_over_time(shortring_open_next_at_ratio[1d]))

      # A prefix counts as open if any router reports it as open, because that router puts new keys in it.
      - record: prefix:shortring_open:max
        expr: max by (job, prefix) (shortring_prefix_state{state="open"}) == 1

      - record: prefix:shortring_has_leader:max
        expr: max by (job, prefix) (shortring_prefix_has_leader)

      # This keeps the terms of the fill ratio (records, disk and inodes) that can cause trouble on each replica. Many
      # records only make it slower to find a free key, so that term counts only while the prefix is open. A replica
      # that is still copying its data is left out, because its copy would look like growth.
      - record: replica_term:shortring_fill_ratio:max
        expr: |
          max by (job, prefix, instance, term) (
            shortring_fill_term_ratio{term!="records"}
            or (shortring_fill_term_ratio and on (job, prefix) prefix:shortring_open:max)
          )
          unless on (job, instance) shortring_replica_copied_ratio < 1

      - record: prefix_term:shortring_fill_ratio:max
        expr: max by (job, prefix, term) (replica_term:shortring_fill_ratio:max)

      # This counts the standby prefixes that the root could open: those that have room and a leader. A dead standby has
      # no series, so it is not counted.
      - record: job:shortring_ready_standbys:count
        expr: |
          count by (job) (
            (max by (job, prefix) (shortring_fill_ratio) < on (job) group_left job:shortring_open_next_at_ratio:max)
            and on (job, prefix) shortring_prefix_state{state="standby"} == 1
            and on (job, prefix) shortring_replica_leader == 1
            unless on (job, prefix) shortring_below_reserve == 1
            unless on (job, prefix) prefix:shortring_open:max
          )

      # This forecasts the days until a prefix is full. It uses the slope over 24 hours, which evens out day and night.
      # A series that is younger than six hours gives no forecast. The slope is computed for each replica, because the
      # maximum over all replicas jumps when replicas are added or removed.
      - record: prefix_term:shortring_days_until_full:min
        expr: |
          min by (job, prefix, term) (
            clamp_min(1 - replica_term:shortring_fill_ratio:max, 0)
              / (deriv(replica_term:shortring_fill_ratio:max[1d]) * 86400 > 0)
            and replica_term:shortring_fill_ratio:max offset 6h
          )

      # An open prefix alerts at the threshold. A prefix that was sealed because of its disk stays at about the
      # threshold, so a prefix that is not open alerts only halfway between the threshold and full.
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
          runbook: docs/monitoring.md#shortringfillhigh

      # Two kinds of prefix are left out. An open prefix will be sealed in time if a standby is ready. A prefix that was
      # sealed within the last day still has the slope from when it was open.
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
          runbook: docs/monitoring.md#shortringfullsoon

      # This alerts only near the threshold, so that a single node with plenty of room does not alert.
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
          runbook: docs/monitoring.md#shortringnostandby

      - alert: ShortringDiskReserve
        expr: shortring_below_reserve == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Replica {{ $labels.instance }} of prefix {{ $labels.prefix }} is down to its disk reserve.
          runbook: docs/monitoring.md#shortringdiskreserve

      # This requires that some router reaches the prefix. If none does, ShortringPrefixDown alerts instead.
      - alert: ShortringNoLeader
        expr: prefix:shortring_has_leader:max == 0 and on (job, prefix) shortring_prefix_up == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Prefix {{ $labels.prefix }} has no leader, and takes no writes.
          runbook: docs/monitoring.md#shortringnoleader

      # This uses the routers' counts of replicas, because a dead replica reports nothing. A replica that is still
      # copying does not count as missing, or every `replica add` would alert.
      - alert: ShortringRedundancyLost
        expr: |
          max by (job, prefix) (shortring_prefix_replicas{state="wanted"})
            - max by (job, prefix) (shortring_prefix_replicas{state="current"})
            - (
              count by (job, prefix) (shortring_replica_copied_ratio < 1 and shortring_shard_writable == 1)
              or 0 * prefix:shortring_has_leader:max
            )
          > 0
          and prefix:shortring_has_leader:max == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Prefix {{ $labels.prefix }} lacks {{ $value }} of its replicas.
          runbook: docs/monitoring.md#shortringredundancylost

      - alert: ShortringReplicaStopped
        expr: shortring_shard_writable == 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Replica {{ $labels.instance }} of prefix {{ $labels.prefix }} has stopped taking writes.
          runbook: docs/monitoring.md#shortringreplicastopped

      # A replica that is copying, has stopped or has no leader is left out, because the reason for its lag is known.
      - alert: ShortringReplicaLag
        expr: |
          shortring_replica_lag_seconds > 5
          and shortring_replica_copied_ratio == 1
          and shortring_shard_writable == 1
          and on (job, prefix) prefix:shortring_has_leader:max == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Replica {{ $labels.instance }} of prefix {{ $labels.prefix }} is {{ $value | humanizeDuration }} behind.
          runbook: docs/monitoring.md#shortringreplicalag

      # Most damage is repaired between two scrapes, so this uses the counter and not the gauge. The part after "or"
      # catches damage that a new node found before its first scrape.
      - alert: ShortringDamageFound
        expr: |
          increase(shortring_damage_found_total[1d]) > 0
          or (shortring_damage_found_total > 0 unless shortring_damage_found_total offset 1d)
        labels:
          severity: warning
        annotations:
          summary: Replica {{ $labels.instance }} of prefix {{ $labels.prefix }} has found damage within the last day.
          runbook: docs/monitoring.md#shortringdamagefound

      - alert: ShortringDamageNotMended
        expr: shortring_damaged > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Replica {{ $labels.instance }} of prefix {{ $labels.prefix }} has damage that no other replica has repaired.
          runbook: docs/monitoring.md#shortringdamagenotmended

      - alert: ShortringClicksLost
        expr: shortring_clicks_lost == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Replica {{ $labels.instance }} of prefix {{ $labels.prefix }} has lost clicks.
          runbook: docs/monitoring.md#shortringclickslost

      - alert: ShortringClockDoubted
        expr: shortring_clock_doubted == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The clock of {{ $labels.instance }} is more than a day from the time that it trusts.
          runbook: docs/monitoring.md#shortringclockdoubted

      # The limit of 36 hours allows for a daily backup that takes up to half a day.
      - alert: ShortringBackupOld
        expr: |
          time() - (max by (job) (shortring_last_backup_timestamp_seconds) > 0) > 36 * 3600
          or max by (job) (shortring_last_backup_timestamp_seconds) == 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ if $value }}The last backup began {{ $value | humanizeDuration }} ago.{{ else }}No backup has been taken.{{ end }}"
          runbook: docs/monitoring.md#shortringbackupold

      # ACME certificates are renewed when a third of their lifetime is left, which is 15 days for a 45-day certificate.
      # With only 10 days left, a renewal is overdue.
      - alert: ShortringCertificateExpiring
        expr: min by (job, host) (shortring_certificate_expiry_timestamp_seconds) - time() < 10 * 86400
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: A router has no certificate for {{ $labels.host }} that lasts 10 more days.
          runbook: docs/monitoring.md#shortringcertificateexpiring

      # If the only `serve` node dies, no router is left to report 0. So this compares the prefixes that are up with
      # those that were reported within the last day. A prefix is never removed, so one that is absent really is down.
      - alert: ShortringPrefixDown
        expr: |
          max by (job, prefix) (last_over_time(shortring_prefix_up[1d]))
          unless on (job, prefix) shortring_prefix_up == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: No router reaches prefix {{ $labels.prefix }}.
          runbook: docs/monitoring.md#shortringprefixdown

      # A `serve` node that is cut off still reaches its own replica but no leader, which the part after "or" catches.
      - alert: ShortringRouterCutOff
        expr: |
          count by (job, instance) (
            (shortring_prefix_up == 0 and on (job, prefix) shortring_prefix_up == 1)
            or (shortring_prefix_has_leader == 0 and on (job, prefix) shortring_prefix_has_leader == 1)
          )
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Router {{ $labels.instance }} cannot reach {{ $value }} of the prefixes that others reach.
          runbook: docs/monitoring.md#shortringroutercutoff

      - alert: ShortringNodeDown
        expr: up{job=~"shortring.*"} == 0 or absent(up{job=~"shortring.*"})
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Prometheus cannot scrape {{ or $labels.instance "any node" }}.
          runbook: docs/monitoring.md#shortringnodedown

      # At the default capacity, random collisions stay under 2% of writes, well below the 5% at which this alerts.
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
          runbook: docs/monitoring.md#shortringcollisionsrising

      # This requires at least 5 failures, so that a single failure on a quiet night does not page anyone.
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
          runbook: docs/monitoring.md#shortringredirecterrors

      # This requires at least one visit a second. With fewer than a few hundred visits in the window, the 99th
      # percentile would be just the slowest visit.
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
          runbook: docs/monitoring.md#shortringslowredirects

      # Here and in ShortringEventsDropped, the part after "or" catches what a new router dropped before its first
      # scrape.
      - alert: ShortringClicksDropped
        expr: |
          increase(shortring_clicks_dropped_total[15m]) > 0
          or (shortring_clicks_dropped_total > 0 unless last_over_time(shortring_clicks_dropped_total[1d] offset 15m))
        labels:
          severity: warning
        annotations:
          summary: Router {{ $labels.instance }} has dropped the {{ $labels.what }} of some clicks.
          runbook: docs/monitoring.md#shortringclicksdropped

      - alert: ShortringClickSpool
        expr: shortring_clicks_spool_damaged + shortring_clicks_spool_failing > 0
        labels:
          severity: warning
        annotations:
          summary: Router {{ $labels.instance }} has found its saved clicks damaged, or cannot save them.
          runbook: docs/monitoring.md#shortringclickspool

      - alert: ShortringEventsDropped
        expr: |
          increase(shortring_events_dropped_total[15m]) > 0
          or (shortring_events_dropped_total > 0 unless last_over_time(shortring_events_dropped_total[1d] offset 15m))
        labels:
          severity: warning
        annotations:
          summary: Router {{ $labels.instance }} has dropped events for {{ $labels.sink }}.
          runbook: docs/monitoring.md#shortringeventsdropped

      # This alerts before any event is dropped. A quiet router takes days to fill its queue of events, and would lose
      # the entire queue when it next stops.
      - alert: ShortringSinkFailing
        expr: increase(shortring_events_failures_total[5m]) > 0 and increase(shortring_events_sent_total[5m]) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Router {{ $labels.instance }} cannot send events to {{ $labels.sink }}.
          runbook: docs/monitoring.md#shortringsinkfailing

      - alert: ShortringProxyUnconfigured
        expr: shortring_proxy_unconfigured == 1
        labels:
          severity: warning
        annotations:
          summary: The proxy of router {{ $labels.instance }} is not configured. Name it in --trusted-proxies, and have it send X-Forwarded-For.
          runbook: docs/monitoring.md#shortringproxyunconfigured

      - alert: ShortringWritesShed
        expr: increase(shortring_writes_shed_total[2m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Router {{ $labels.instance }} is shedding writes.
          runbook: docs/monitoring.md#shortringwritesshed
