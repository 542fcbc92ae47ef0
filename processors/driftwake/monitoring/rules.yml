# Each worker group is one Prometheus job. Only critical alerts are meant to page.
groups:
  - name: driftwake.rules
    rules:
      - record: job_stream:driftwake_labelled_records:rate5m
        expr: sum by (job, stream) (rate(driftwake_labelled_records_total[5m]))
      - record: job_stream:driftwake_records:rate5m
        expr: |
          job_stream:driftwake_labelled_records:rate5m
          + sum by (job, stream) (rate(driftwake_unlabelled_records_total[5m]))
      # An idle stream records no accuracy; dividing by zero would record NaN.
      - record: job_stream_learner:driftwake_accuracy:ratio_rate5m
        expr: |
          1 - sum by (job, stream, learner) (rate(driftwake_prediction_errors_total[5m]))
          / (sum by (job, stream, learner) (rate(driftwake_predictions_total[5m])) > 0)
      - record: job_stream:driftwake_best_baseline_accuracy:ratio_rate5m
        expr: |
          1 - min by (job, stream) (sum by (job, stream, baseline) (rate(driftwake_baseline_errors_total[5m])))
          / (job_stream:driftwake_labelled_records:rate5m > 0)
      - record: job_stream_learner_class:driftwake_recall:ratio_rate5m
        expr: |
          sum by (job, stream, learner, class) (rate(driftwake_class_hits_total[5m]))
          / ignoring (learner) group_left ()
          (sum by (job, stream, class) (rate(driftwake_class_labels_total[5m])) > 0)
      - record: job_stream_learner_class:driftwake_precision:ratio_rate5m
        expr: |
          sum by (job, stream, learner, class) (rate(driftwake_class_hits_total[5m]))
          / (sum by (job, stream, learner, class) (rate(driftwake_class_predictions_total[5m])) > 0)
      - record: job_stream_learner:driftwake_balanced_accuracy:ratio_rate5m
        expr: avg without (class) (job_stream_learner_class:driftwake_recall:ratio_rate5m)
      # During a rebalance two workers may report the same partition.
      - record: job:driftwake_partition_lag_records:sum
        expr: sum by (job) (max by (job, topic, partition) (driftwake_partition_lag_records))
      - record: job:driftwake_backlog_age_seconds:max
        expr: max by (job) (driftwake_partition_latency_seconds * (driftwake_partition_lag_records > bool 0))

  - name: driftwake.models
    rules:
      # Unlike the counter's increase, the timestamp is visible in a series' first scrape, and it is old for
      # a replayed record. The range is longer than a worker restart.
      - alert: DriftwakeDrift
        expr: |
          time() - max by (job, stream, learner) (max_over_time(driftwake_last_drift_alert_timestamp_seconds[10m]))
          < 600
        labels: { severity: critical }
        annotations:
          summary: A model's error has risen.
          description: "The error of {{ $labels.learner }} on {{ $labels.stream }} rose by more than chance explains."
          runbook_url: docs/runbook.md#driftwakedrift
      # The margin is one percentage point plus twice the maximum standard error of the difference.
      - alert: DriftwakeBelowBaseline
        expr: |
          job_stream_learner:driftwake_accuracy:ratio_rate5m
          < on (job, stream) group_left () (
            job_stream:driftwake_best_baseline_accuracy:ratio_rate5m
            - 0.01 - 2 / sqrt(300 * job_stream:driftwake_labelled_records:rate5m)
          )
          unless on (job) job:driftwake_backlog_age_seconds:max > 600
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A model does worse than guessing the previous or the commonest label.
          description: "{{ $labels.learner }} on {{ $labels.stream }} is below the baseline."
          runbook_url: docs/runbook.md#driftwakebelowbaseline
      # One alert per shifted feature, or one for the stream if no feature is reported.
      - alert: DriftwakeFeaturesMoved
        expr: |
          (max by (job, stream, feature) (driftwake_feature_shift_score)
            or on (job, stream) max by (job, stream) (driftwake_shift_score))
          and on (job, stream) time() - max_over_time(driftwake_last_shift_timestamp_seconds[10m]) < 600
        labels: { severity: warning }
        annotations:
          summary: A model's inputs or predictions have moved.
          description: '{{ or $labels.feature "A distribution" }} moved on {{ $labels.stream }}.'
          runbook_url: docs/runbook.md#driftwakefeaturesmoved

  - name: driftwake.labels
    rules:
      - alert: DriftwakeNoLabels
        expr: |
          job_stream:driftwake_records:rate5m > 0
          unless job_stream:driftwake_labelled_records:rate5m > 0
          unless on (job) job:driftwake_backlog_age_seconds:max > 600
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Records arrive with no labels.
          description: "{{ $labels.stream }} has learned nothing for an hour, so its accuracy is unknown."
          runbook_url: docs/runbook.md#driftwakenolabels
      # The pending count is constant in a steady state, so growth warns that it will reach the limit.
      - alert: DriftwakePendingGrowing
        expr: |
          max by (job) (
            predict_linear(driftwake_pending_records[1h], 4 * 3600) > driftwake_pending_limit_records
            and driftwake_pending_records > driftwake_pending_limit_records / 2
          )
          unless on (job) job:driftwake_backlog_age_seconds:max > 600
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Records that wait for labels are piling up.
          description: "At this rate a partition of {{ $labels.job }} reaches its pending limit within four hours."
          runbook_url: docs/runbook.md#driftwakependinggrowing
      - alert: DriftwakePendingLimit
        expr: |
          sum by (job) (rate(driftwake_unjoined_total{outcome="evicted"}[5m])) > 0
          or max by (job) (driftwake_pending_records / driftwake_pending_limit_records) > 0.95
        labels: { severity: warning }
        annotations:
          summary: Records that wait for labels are at their limit.
          description: "{{ $labels.job }} gives up on records before their wait is over, or is about to."
          runbook_url: docs/runbook.md#driftwakependinglimit

  - name: driftwake.pipeline
    rules:
      # Trial workers are idle between runs.
      - alert: DriftwakeNoData
        expr: |
          max by (job) (driftwake_ready) == 1
          unless on (job) job_stream:driftwake_records:rate5m > 0
          unless on (job) driftwake_trials_running
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: No records arrive.
          description: "The workers of {{ $labels.job }} are ready, and have had no usable record."
          runbook_url: docs/runbook.md#driftwakenodata
      - alert: DriftwakeStreamIdle
        expr: |
          job_stream:driftwake_records:rate5m == 0
          and max_over_time(job_stream:driftwake_records:rate5m[1h]) > 0
          and on (job) job_stream:driftwake_records:rate5m > 0
        for: 10m
        labels: { severity: info }
        annotations:
          summary: One stream has stopped while others go on.
          description: "{{ $labels.stream }} had records within the hour, and has none now."
          runbook_url: docs/runbook.md#driftwakestreamidle
      - alert: DriftwakeLagGrowing
        expr: |
          job:driftwake_partition_lag_records:sum > 1000
          and job:driftwake_partition_lag_records:sum > job:driftwake_partition_lag_records:sum offset 2m
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The workers are falling behind.
          description: "The lag of {{ $labels.job }} keeps growing."
          runbook_url: docs/runbook.md#driftwakelaggrowing
      - alert: DriftwakeCheckpointStale
        expr: max by (job, topic, partition) (driftwake_checkpoint_unsaved_seconds) > 90
        labels: { severity: warning }
        annotations:
          summary: A partition's work is not being saved.
          description: "Partition {{ $labels.partition }} of {{ $labels.topic }} has had unsaved work for over 90 s."
          runbook_url: docs/runbook.md#driftwakecheckpointstale
      # The second operand covers records that were rejected before a new worker's first scrape.
      - alert: DriftwakeRecordsRejected
        expr: |
          sum by (job, reason) (
            increase(driftwake_records_rejected_total[5m]) > 0
            or (driftwake_records_rejected_total > 0 and on (job, instance) time() - process_start_time_seconds < 300)
          )
        labels: { severity: warning }
        annotations:
          summary: Records are being refused.
          description: "{{ $labels.job }} refused records as {{ $labels.reason }}."
          runbook_url: docs/runbook.md#driftwakerecordsrejected
      - alert: DriftwakeWorkerDown
        expr: up == 0 and on (job) (up{job=~".*driftwake.*"} or last_over_time(driftwake_ready[1d]))
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: A worker does not answer.
          description: "{{ $labels.instance }} of {{ $labels.job }} cannot be scraped."
          runbook_url: docs/runbook.md#driftwakeworkerdown
      # Service discovery drops a dead container, so its `up` is absent and not 0.
      - alert: DriftwakeNoWorkers
        expr: |
          (group by (job) (last_over_time(driftwake_ready[1d])) unless on (job) driftwake_ready == 1)
          or absent_over_time(driftwake_ready[1d])
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No worker is ready.
          description: 'Nothing is predicted or learned by {{ or $labels.job "any job" }}.'
          runbook_url: docs/runbook.md#driftwakenoworkers
