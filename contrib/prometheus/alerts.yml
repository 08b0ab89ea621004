# Alerts on rocetop's metrics. Test them with: promtool test rules alerts_test.yml
#
# Counters of links move once a report-interval, so keep each range at least four times as long as that.
groups:
  - name: rocetop-fabric
    rules:
      - alert: RdmaCriticalFinding
        expr: rocetop_findings{level="critical"}
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} on {{ $labels.instance }}; see rocectl diagnose"
      # A finding stays for 5 minutes after it has ended, so this is one that has gone on or come again.
      - alert: RdmaLastingFinding
        expr: rocetop_findings{level="warning"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} goes on at {{ $labels.instance }}; see rocectl diagnose"
      - alert: RdmaPacketLoss
        expr: >
          rate(rocetop_link_retransmitted_packets_total[5m])
          > 0.001 * rate(rocetop_link_packets_total[5m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.src }} resends over 0.1% of its packets to {{ $labels.dst }}"
      # increase() would miss a counter that is born at 1. A finding's src is the requester, and this alert's is not.
      - alert: RdmaFatalNak
        expr: >
          sum without (kind, level, subject_type, sender) (label_replace(label_replace(label_replace(
          rocetop_findings{kind="remote-error", subject_type="session"},
          "sender", "$1", "src", "(.*)"), "src", "$1", "dst", "(.*)"), "dst", "$1", "sender", "(.*)"))
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.src }} refused a request of {{ $labels.dst }}, which ends the connection"
      - alert: RdmaReceiverNotReady
        expr: rate(rocetop_link_rnr_naks_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.src }} runs out of receive buffers for {{ $labels.dst }}"
      - alert: RdmaCongestion
        expr: rate(rocetop_link_ce_packets_total[5m]) > 0.05 * rate(rocetop_link_packets_total[5m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the packets from {{ $labels.src }} to {{ $labels.dst }} are marked CE"
      - alert: RdmaSlowRoundTrips
        expr: histogram_quantile(0.99, rate(rocetop_link_rtt_seconds_bucket[5m])) > 0.002
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "1% of the requests from {{ $labels.src }} to {{ $labels.dst }} take over 2 ms"
      - alert: RdmaPortPaused
        expr: rate(rocetop_port_paused_seconds_total{direction="rx"}[5m]) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} port {{ $labels.port }} is paused over 5% of the time"
      # Only a port that was in use: many adapters have one with no cable.
      - alert: RdmaPortDown
        expr: rocetop_port_active == 0 and max_over_time(rocetop_port_active[1d]) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} port {{ $labels.port }} is down"
      - alert: RdmaQueuePairFailed
        expr: >
          increase(rocetop_device_qp_failures_total[10m]) > 0
          or (rocetop_device_qp_failures_total > 0 unless last_over_time(rocetop_device_qp_failures_total[1d] offset 10m))
        labels: {severity: warning}
        annotations:
          summary: "A queue pair of {{ $labels.device }} failed"

  - name: rocetop-health
    rules:
      - alert: RocetopDown
        expr: up{job="rocetop"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "roced does not answer on {{ $labels.instance }}"
      # Only those that mean missed packets or findings. The others follow from how a host is set up.
      - alert: RocetopBlind
        expr: rocetop_blind_spots{kind=~"source-failed|source-drops|table-full|not-counted|missing-hook|too-many-findings"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "roced on {{ $labels.instance }} has a blind spot: {{ $labels.kind }}"
      - alert: RocetopStuck
        expr: changes(rocetop_last_reading_timestamp_seconds[5m]) == 0 and rocetop_last_reading_timestamp_seconds
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "roced on {{ $labels.instance }} answers, but its figures stand still"
      - alert: RocetopInterfaceDown
        expr: rocetop_interface_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Nothing is counted on {{ $labels.interface }}"
      - alert: RocetopTableNearlyFull
        expr: rocetop_table_flows > 0.9 * rocetop_table_max_flows
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The flow table on {{ $labels.instance }} is over 90% full; lower inactive-timeout, or set a filter"
      - alert: RocetopSinkFailing
        expr: rocetop_sink_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.sink }} sink takes no records; see rocectl status"
      - alert: RocetopRecordsDropped
        expr: >
          increase(rocetop_sink_dropped_records_total[10m]) > 0
          or (rocetop_sink_dropped_records_total > 0
          unless last_over_time(rocetop_sink_dropped_records_total[1d] offset 10m))
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.sink }} sink has missed records"
