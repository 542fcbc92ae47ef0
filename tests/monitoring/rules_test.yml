# For `promtool test rules`. Series have one sample per minute, and time starts at 0.
rule_files: [../../processors/driftwake/monitoring/rules.yml]
evaluation_interval: 1m
group_eval_order: [driftwake.rules, driftwake.models, driftwake.labels, driftwake.pipeline]

tests:
  - name: the drift alert fires on a series' first sample, survives a restart and a reassignment, and ignores old records
    interval: 1m
    input_series:
      - series: driftwake_last_drift_alert_timestamp_seconds{job="j",instance="a",stream="first",learner="wm"}
        values: _x20 1190x20
      - series: driftwake_last_drift_alert_timestamp_seconds{job="j",instance="a",stream="restart",learner="wm"}
        values: 0x19 1190 stale 0x20
      - series: driftwake_last_drift_alert_timestamp_seconds{job="j",instance="a",stream="reassigned",learner="wm"}
        values: 0x19 1180x20
      - series: driftwake_last_drift_alert_timestamp_seconds{job="j",instance="b",stream="reassigned",learner="wm"}
        values: _x22 1290x18
      - series: driftwake_last_drift_alert_timestamp_seconds{job="j",instance="a",stream="old",learner="wm"}
        values: 0x19 300x20
      - series: driftwake_last_drift_alert_timestamp_seconds{job="j",instance="a",stream="steady",learner="eddm"}
        values: 0x40
      - series: driftwake_drifts_total{job="j",instance="a",stream="steady",learner="eddm"}
        values: 0+15x40
    promql_expr_test:
      - { eval_time: 19m, expr: &drift 'count by (stream) (ALERTS{alertname="DriftwakeDrift",alertstate="firing"})' }
      - eval_time: 25m
        expr: *drift
        exp_samples:
          - { labels: '{stream="first"}', value: 1 }
          - { labels: '{stream="restart"}', value: 1 }
          - { labels: '{stream="reassigned"}', value: 1 }
      - { eval_time: 35m, expr: *drift }

  - name: no alert fires for a healthy job with a restart at 30m and a reassignment at 60m
    interval: 1m
    input_series:
      - { series: 'up{job="j",instance="a"}', values: 1x29 0 1x60 }
      - { series: 'up{job="j",instance="b"}', values: 1x90 }
      - { series: 'up{job="node",instance="n"}', values: 0x90 }
      - { series: 'driftwake_ready{job="j",instance="a"}', values: 1x29 stale 0 1x59 }
      - { series: 'driftwake_ready{job="j",instance="b"}', values: 1x90 }
      - series: driftwake_labelled_records_total{job="j",instance="a",stream="s"}
        values: &a 0+6000x29 stale 0+6000x29 174000x30
      - { series: 'driftwake_labelled_records_total{job="j",instance="b",stream="s"}', values: &b _x60 0+6000x30 }
      - { series: 'driftwake_unlabelled_records_total{job="j",instance="a",stream="s"}', values: 0x90 }
      - { series: 'driftwake_unlabelled_records_total{job="j",instance="b",stream="s"}', values: _x60 0x30 }
      - { series: 'driftwake_predictions_total{job="j",instance="a",stream="s",learner="wm"}', values: *a }
      - { series: 'driftwake_predictions_total{job="j",instance="b",stream="s",learner="wm"}', values: *b }
      - series: driftwake_prediction_errors_total{job="j",instance="a",stream="s",learner="wm"}
        values: 0+600x29 stale 0+600x29 17400x30
      - series: driftwake_prediction_errors_total{job="j",instance="b",stream="s",learner="wm"}
        values: _x60 0+600x30
      - series: driftwake_baseline_errors_total{job="j",instance="a",stream="s",baseline="majority"}
        values: 0+2400x29 stale 0+2400x29 69600x30
      - series: driftwake_baseline_errors_total{job="j",instance="b",stream="s",baseline="majority"}
        values: _x60 0+2400x30
      - series: driftwake_partition_lag_records{job="j",instance="a",topic="t",partition="0"}
        values: 5x29 stale 12000 6000 5x27 stale
      - { series: 'driftwake_partition_lag_records{job="j",instance="b",topic="t",partition="0"}', values: _x60 3000 5x29 }
      - { series: 'driftwake_checkpoint_unsaved_seconds{job="j",instance="b",topic="t",partition="0"}', values: _x60 1x30 }
      - { series: 'driftwake_records_rejected_total{job="j",instance="a",reason="not_json"}', values: 7x29 stale 0x60 }
      - { series: 'driftwake_pending_records{job="j",instance="a",topic="t",partition="0"}', values: 700x90 }
      - { series: 'driftwake_pending_limit_records{job="j",instance="a",topic="t",partition="0"}', values: 1000x90 }
    promql_expr_test:
      - { eval_time: 90m, expr: &fired 'group by (alertname) (last_over_time(ALERTS{alertstate="firing"}[2h]))' }
      - eval_time: 33m
        expr: &accuracy round(100 * job_stream_learner:driftwake_accuracy:ratio_rate5m)
        exp_samples: &accuracy_90 [{ labels: '{job="j",stream="s",learner="wm"}', value: 90 }]
      - { eval_time: 63m, expr: *accuracy, exp_samples: *accuracy_90 }

  - name: an idle stream has no accuracy, and fires only the idle alert
    interval: 1m
    input_series:
      - { series: 'driftwake_ready{job="j",instance="a"}', values: 1x60 }
      - { series: 'driftwake_labelled_records_total{job="j",stream="s"}', values: &idle 0+600x10 6000x50 }
      - { series: 'driftwake_unlabelled_records_total{job="j",stream="s"}', values: 0x60 }
      - { series: 'driftwake_predictions_total{job="j",stream="s",learner="wm"}', values: *idle }
      - { series: 'driftwake_prediction_errors_total{job="j",stream="s",learner="wm"}', values: 0x60 }
      - { series: 'driftwake_baseline_errors_total{job="j",stream="s",baseline="majority"}', values: 0x60 }
      - { series: 'driftwake_labelled_records_total{job="j",stream="busy"}', values: 0+600x60 }
      - { series: 'driftwake_unlabelled_records_total{job="j",stream="busy"}', values: 0x60 }
      - { series: 'driftwake_checkpoint_unsaved_seconds{job="j",topic="t",partition="0"}', values: 0x60 }
      - { series: 'driftwake_ready{job="trials",instance="a"}', values: 1x60 }
      - { series: 'driftwake_trials_running{job="trials",partition="0"}', values: 0x60 }
    promql_expr_test:
      - { eval_time: 30m, expr: *accuracy }
      - { eval_time: 60m, expr: *fired, exp_samples: [{ labels: '{alertname="DriftwakeStreamIdle"}', value: 1 }] }

  - name: the below-baseline alert needs enough records, and is suppressed during a backlog
    interval: 1m
    input_series:
      - { series: 'driftwake_labelled_records_total{job="bad",stream="s"}', values: 0+1000x30 }
      - { series: 'driftwake_predictions_total{job="bad",stream="s",learner="wm"}', values: 0+1000x30 }
      - { series: 'driftwake_prediction_errors_total{job="bad",stream="s",learner="wm"}', values: 0+400x30 }
      - { series: 'driftwake_baseline_errors_total{job="bad",stream="s",baseline="previous"}', values: 0+300x30 }
      - { series: 'driftwake_baseline_errors_total{job="bad",stream="s",baseline="majority"}', values: 0+500x30 }
      - { series: 'driftwake_labelled_records_total{job="few",stream="s"}', values: 0+10x30 }
      - { series: 'driftwake_predictions_total{job="few",stream="s",learner="wm"}', values: 0+10x30 }
      - { series: 'driftwake_prediction_errors_total{job="few",stream="s",learner="wm"}', values: 0+4x30 }
      - { series: 'driftwake_baseline_errors_total{job="few",stream="s",baseline="previous"}', values: 0+3x30 }
      - { series: 'driftwake_labelled_records_total{job="old",stream="s"}', values: 0+1000x30 }
      - { series: 'driftwake_predictions_total{job="old",stream="s",learner="wm"}', values: 0+1000x30 }
      - { series: 'driftwake_prediction_errors_total{job="old",stream="s",learner="wm"}', values: 0+400x30 }
      - { series: 'driftwake_baseline_errors_total{job="old",stream="s",baseline="previous"}', values: 0+300x30 }
      - { series: 'driftwake_partition_lag_records{job="old",topic="t",partition="0"}', values: 90000-1000x30 }
      - { series: 'driftwake_partition_latency_seconds{job="old",topic="t",partition="0"}', values: 86400x30 }
    promql_expr_test:
      - eval_time: 30m
        expr: &firing group by (alertname, job) (ALERTS{alertstate="firing",job!=""})
        exp_samples: [{ labels: '{alertname="DriftwakeBelowBaseline",job="bad"}', value: 1 }]

  - name: each fault fires its own alert
    interval: 1m
    input_series:
      - { series: 'driftwake_ready{job="silent"}', values: 1x70 }
      - { series: 'driftwake_ready{job="gone",instance="a"}', values: 1x30 stale }
      - { series: 'up{job="driftwake-never-up",instance="a"}', values: 0x70 }
      - { series: 'driftwake_ready{job="dead",instance="a"}', values: 1x30 stale }
      - { series: 'up{job="dead",instance="a"}', values: 1x30 0x40 }
      - { series: 'driftwake_partition_lag_records{job="slow",topic="t",partition="0"}', values: 0+5000x70 }
      - { series: 'driftwake_checkpoint_unsaved_seconds{job="unsaved",topic="t",partition="0"}', values: 1x68 60 120 }
      - { series: 'driftwake_records_rejected_total{job="rejecting",reason="not_json"}', values: 0x68 1 1 }
      - { series: 'driftwake_records_rejected_total{job="new",instance="a",reason="not_json"}', values: _x69 3 3 }
      - { series: 'process_start_time_seconds{job="new",instance="a"}', values: _x69 4130 4130 }
      - { series: 'driftwake_labelled_records_total{job="unlabelled",stream="s"}', values: 0x70 }
      - { series: 'driftwake_unlabelled_records_total{job="unlabelled",stream="s"}', values: 0+100x70 }
      - { series: 'driftwake_pending_records{job="growing"}', values: 0+10x70 }
      - { series: 'driftwake_pending_limit_records{job="growing"}', values: 1000x70 }
      - { series: 'driftwake_pending_records{job="full"}', values: 990x70 }
      - { series: 'driftwake_pending_limit_records{job="full"}', values: 1000x70 }
      - { series: 'driftwake_unjoined_total{job="evicting",outcome="evicted"}', values: 0+5x70 }
      - { series: 'driftwake_unjoined_total{job="expiring",outcome="expired"}', values: 0+5x70 }
    promql_expr_test:
      - eval_time: 70m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="DriftwakeNoData",job="silent"}', value: 1 }
          - { labels: '{alertname="DriftwakeNoWorkers",job="gone"}', value: 1 }
          - { labels: '{alertname="DriftwakeNoWorkers",job="dead"}', value: 1 }
          - { labels: '{alertname="DriftwakeWorkerDown",job="dead"}', value: 1 }
          - { labels: '{alertname="DriftwakeWorkerDown",job="driftwake-never-up"}', value: 1 }
          - { labels: '{alertname="DriftwakeLagGrowing",job="slow"}', value: 1 }
          - { labels: '{alertname="DriftwakeCheckpointStale",job="unsaved"}', value: 1 }
          - { labels: '{alertname="DriftwakeRecordsRejected",job="rejecting"}', value: 1 }
          - { labels: '{alertname="DriftwakeRecordsRejected",job="new"}', value: 1 }
          - { labels: '{alertname="DriftwakeNoLabels",job="unlabelled"}', value: 1 }
          - { labels: '{alertname="DriftwakePendingGrowing",job="growing"}', value: 1 }
          - { labels: '{alertname="DriftwakePendingLimit",job="full"}', value: 1 }
          - { labels: '{alertname="DriftwakePendingLimit",job="evicting"}', value: 1 }

  - name: the shift alert names the shifted features, and ignores old records
    interval: 1m
    input_series:
      - { series: 'driftwake_last_shift_timestamp_seconds{job="j",stream="named"}', values: 0x19 1190 }
      - { series: 'driftwake_shift_score{job="j",stream="named"}', values: 0.9x20 }
      - { series: 'driftwake_feature_shift_score{job="j",stream="named",feature="amount"}', values: _x20 0.9 }
      - { series: 'driftwake_last_shift_timestamp_seconds{job="j",stream="unnamed"}', values: 0x19 1190 }
      - { series: 'driftwake_shift_score{job="j",stream="unnamed"}', values: 0.1x20 }
      - { series: 'driftwake_last_shift_timestamp_seconds{job="j",stream="old"}', values: 0x19 100 }
      - { series: 'driftwake_feature_shift_score{job="j",stream="old",feature="amount"}', values: _x20 0.9 }
    alert_rule_test:
      - eval_time: 20m
        alertname: DriftwakeFeaturesMoved
        exp_alerts:
          - exp_labels: { severity: warning, job: j, stream: named, feature: amount }
            exp_annotations:
              summary: A model's inputs or predictions have moved.
              description: amount moved on named.
              runbook_url: docs/runbook.md#driftwakefeaturesmoved
          - exp_labels: { severity: warning, job: j, stream: unnamed }
            exp_annotations:
              summary: A model's inputs or predictions have moved.
              description: A distribution moved on unnamed.
              runbook_url: docs/runbook.md#driftwakefeaturesmoved

  - name: balanced accuracy reflects low recall on a rare class, and an alert fires if there are no workers
    interval: 1m
    input_series:
      - { series: 'driftwake_class_labels_total{job="j",stream="s",class="ok"}', values: 0+995x10 }
      - { series: 'driftwake_class_labels_total{job="j",stream="s",class="fraud"}', values: 0+5x10 }
      - { series: 'driftwake_class_hits_total{job="j",stream="s",learner="wm",class="ok"}', values: 0+995x10 }
      - { series: 'driftwake_class_hits_total{job="j",stream="s",learner="wm",class="fraud"}', values: 0+1x10 }
      - { series: 'driftwake_class_predictions_total{job="j",stream="s",learner="wm",class="fraud"}', values: 0+2x10 }
    promql_expr_test:
      - eval_time: 10m
        expr: round(100 * job_stream_learner:driftwake_balanced_accuracy:ratio_rate5m)
        exp_samples: [{ labels: '{job="j",stream="s",learner="wm"}', value: 60 }]
      - eval_time: 10m
        expr: round(100 * job_stream_learner_class:driftwake_precision:ratio_rate5m)
        exp_samples: [{ labels: '{job="j",stream="s",learner="wm",class="fraud"}', value: 50 }]
      - { eval_time: 10m, expr: *fired, exp_samples: [{ labels: '{alertname="DriftwakeNoWorkers"}', value: 1 }] }
