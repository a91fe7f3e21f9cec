# These cases for `promtool test rules` span days of simulated time, so the rules are evaluated less often than in
# rules_test.yml.
rule_files:
  - rules.yml

evaluation_interval: 10m

tests:
  - name: a forecast needs six hours, and fewer than 14 days left
    interval: 5m
    input_series:
      - {series: 'shortring_open_next_at_ratio{job="shortring"}', values: 0.8x144}
      - {series: 'shortring_prefix_state{job="shortring", instance="r1", prefix="a", state="open"}', values: 1x144}
      - {series: 'shortring_fill_term_ratio{job="shortring", prefix="a", term="records"}', values: 0.3+0.0002x144}
      - {series: 'shortring_fill_term_ratio{job="shortring", prefix="a", term="disk"}', values: 0.3+0.0001x144}
      - {series: 'shortring_fill_term_ratio{job="shortring", prefix="a", term="inodes"}', values: 0.5-0.0001x144}
    alert_rule_test:
      - {eval_time: 5h, alertname: ShortringFullSoon, exp_alerts: []}
      - eval_time: 12h
        alertname: ShortringFullSoon
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, prefix: a, term: records}
            exp_annotations:
              summary: Prefix a will be full in 12 days, by records.
              runbook: docs/monitoring.md#shortringfullsoon

  - name: a prefix that a standby will replace needs no forecast
    interval: 5m
    input_series:
      - {series: 'shortring_open_next_at_ratio{job="shortring"}', values: 0.8x144}
      - {series: 'shortring_prefix_state{job="shortring", instance="r1", prefix="a", state="open"}', values: 1x144}
      - {series: 'shortring_fill_term_ratio{job="shortring", prefix="a", term="records"}', values: 0.3+0.0002x144}
      - {series: 'shortring_prefix_state{job="shortring", instance="r1", prefix="b", state="standby"}', values: 1x144}
      - {series: 'shortring_fill_ratio{job="shortring", prefix="b"}', values: 0.1x144}
      - {series: 'shortring_replica_leader{job="shortring", prefix="b"}', values: 1x144}
      - {series: 'shortring_below_reserve{job="shortring", prefix="b"}', values: 0x144}
    alert_rule_test:
      - {eval_time: 12h, alertname: ShortringFullSoon, exp_alerts: []}

  - name: after a prefix is sealed, only a disk that fills for another day counts
    interval: 5m
    input_series:
      - {series: 'shortring_open_next_at_ratio{job="shortring"}', values: 0.8x420}
      - {series: 'shortring_prefix_state{job="shortring", instance="r1", prefix="a", state="open"}', values: 1x96 0x324}
      - {series: 'shortring_fill_term_ratio{job="shortring", prefix="a", term="records"}', values: 0.7+0.0002x420}
      - {series: 'shortring_fill_term_ratio{job="shortring", prefix="a", term="disk"}', values: 0.4+0.0002x420}
    alert_rule_test:
      - {eval_time: 12h, alertname: ShortringFullSoon, exp_alerts: []}
      - eval_time: 35h
        alertname: ShortringFullSoon
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, prefix: a, term: disk}
            exp_annotations:
              summary: Prefix a will be full in 9 days, by disk.
              runbook: docs/monitoring.md#shortringfullsoon

  - name: a new replica's copy is not growth, even if it is the fullest
    interval: 5m
    input_series:
      - {series: 'shortring_prefix_state{job="shortring", instance="n1", prefix="a", state="open"}', values: 1x144}
      - {series: 'shortring_fill_term_ratio{job="shortring", instance="n1", prefix="a", term="disk"}', values: 0.3x144}
      - {series: 'shortring_fill_term_ratio{job="shortring", instance="n2", prefix="a", term="disk"}', values: _x36 0+0.05x12 0.6x95}
      - {series: 'shortring_replica_copied_ratio{job="shortring", instance="n2", prefix="a"}', values: _x36 0+0.08x12 1x95}
    alert_rule_test:
      - {eval_time: 12h, alertname: ShortringFullSoon, exp_alerts: []}

  - name: damage that is repaired at once alerts for a day
    interval: 5m
    input_series:
      - {series: 'shortring_damage_found_total{job="shortring", instance="n1", prefix="a"}', values: 0x299 1x320}
      - {series: 'shortring_damaged{job="shortring", instance="n1", prefix="a"}', values: 0x620}
    alert_rule_test:
      - {eval_time: 24h, alertname: ShortringDamageFound, exp_alerts: []}
      - eval_time: 26h
        alertname: ShortringDamageFound
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, instance: n1, prefix: a}
            exp_annotations:
              summary: Replica n1 of prefix a has found damage within the last day.
              runbook: docs/monitoring.md#shortringdamagefound
      - {eval_time: 26h, alertname: ShortringDamageNotMended, exp_alerts: []}
      - {eval_time: 50h, alertname: ShortringDamageFound, exp_alerts: []}

  - name: a certificate runs out on one router, another is renewed in time, and a host has none
    interval: 5m
    input_series:
      - {series: 'shortring_certificate_expiry_timestamp_seconds{job="shortring", instance="r1", host="old.example"}', values: 900000x150}
      - {series: 'shortring_certificate_expiry_timestamp_seconds{job="shortring", instance="r2", host="old.example"}', values: 9000000x150}
      - {series: 'shortring_certificate_expiry_timestamp_seconds{job="shortring", instance="r1", host="renewed.example"}', values: 900000x100 9000000x49}
      - {series: 'shortring_certificate_expiry_timestamp_seconds{job="shortring", instance="r1", host="new.example"}', values: _x120 0x30}
    alert_rule_test:
      - {eval_time: 10h30m, alertname: ShortringCertificateExpiring, exp_alerts: []}
      - eval_time: 12h
        alertname: ShortringCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring, host: old.example}
            exp_annotations:
              summary: A router has no certificate for old.example that lasts 10 more days.
              runbook: docs/monitoring.md#shortringcertificateexpiring
          - exp_labels: {severity: warning, job: shortring, host: new.example}
            exp_annotations:
              summary: A router has no certificate for new.example that lasts 10 more days.
              runbook: docs/monitoring.md#shortringcertificateexpiring

  - name: no backup, then one that a router never hears of, and then that grows old
    interval: 5m
    input_series:
      - {series: 'shortring_last_backup_timestamp_seconds{job="shortring", instance="r1"}', values: 0x35 10800x480}
      - {series: 'shortring_last_backup_timestamp_seconds{job="shortring", instance="r2"}', values: 0x516}
    alert_rule_test:
      - {eval_time: 30m, alertname: ShortringBackupOld, exp_alerts: []}
      - eval_time: 2h
        alertname: ShortringBackupOld
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring}
            exp_annotations:
              summary: No backup has been taken.
              runbook: docs/monitoring.md#shortringbackupold
      - {eval_time: 38h, alertname: ShortringBackupOld, exp_alerts: []}
      - eval_time: 41h
        alertname: ShortringBackupOld
        exp_alerts:
          - exp_labels: {severity: warning, job: shortring}
            exp_annotations:
              summary: The last backup began 1d 14h 0m 0s ago.
              runbook: docs/monitoring.md#shortringbackupold
