# Alerts on rocetop's metrics. Test them with: promtool test rules alerts_test.yml
#
# Counters of links move once a report-interval, so keep each range at least four times as long as that.
groups:
  - name: rocetop-fabric
    rules:
      - alert: RdmaPacketLoss
        expr: >
          rate(rocetop_link_retransmitted_packets_total[5m])
          > 0.001 * rate(rocetop_link_packets_total[5m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.src }} resends over 0.1% of its packets to {{ $labels.dst }}"
      - alert: RdmaFatalNak
        expr: increase((rocetop_link_naks_total - rocetop_link_sequence_naks_total)[10m:1m]) > 0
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
        expr: increase(rocetop_device_qp_failures_total[10m]) > 0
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
          summary: "The flow table on {{ $labels.instance }} is over 90% full; raise max-flows"
      - alert: RocetopSinkFailing
        expr: rocetop_sink_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.sink }} sink takes no records; see rocectl status"
      - alert: RocetopRecordsDropped
        expr: increase(rocetop_sink_dropped_records_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.sink }} sink has missed records"
