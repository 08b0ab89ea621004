# Each alert has one subject that must raise it, and at least one that must not.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'rocetop_findings{instance="a",kind="stalled",level="critical"}', values: _x19 1x1}
      - {series: 'rocetop_findings{instance="a",kind="congestion",level="warning"}', values: 1x20}
      - {series: 'rocetop_findings{instance="b",kind="congestion",level="warning"}', values: _x15 1x5}
    alert_rule_test:
      - alertname: RdmaCriticalFinding
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, kind: stalled, level: critical}
            exp_annotations: {summary: "stalled on a; see rocectl diagnose"}
      - alertname: RdmaLastingFinding
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, kind: congestion, level: warning}
            exp_annotations: {summary: "congestion goes on at a; see rocectl diagnose"}

  - interval: 1m
    input_series:
      - {series: 'rocetop_link_packets_total{src="192.0.2.1",dst="192.0.2.2"}', values: 0+10000x20}
      - {series: 'rocetop_link_retransmitted_packets_total{src="192.0.2.1",dst="192.0.2.2"}', values: 0+11x20}
      - {series: 'rocetop_link_packets_total{src="192.0.2.1",dst="192.0.2.3"}', values: 0+10000x20}
      - {series: 'rocetop_link_retransmitted_packets_total{src="192.0.2.1",dst="192.0.2.3"}', values: 0+9x20}
    alert_rule_test:
      - alertname: RdmaPacketLoss
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, src: 192.0.2.1, dst: 192.0.2.2}
            exp_annotations: {summary: "192.0.2.1 resends over 0.1% of its packets to 192.0.2.2"}

  - interval: 1m
    input_series:
      - series: 'rocetop_findings{kind="remote-error",subject_type="session",src="192.0.2.2",dst="192.0.2.1"}'
        values: _x19 1x1
      - series: 'rocetop_findings{kind="packet-loss",subject_type="session",src="192.0.2.3",dst="192.0.2.1"}'
        values: 1x20
    alert_rule_test:
      - alertname: RdmaFatalNak
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, src: 192.0.2.1, dst: 192.0.2.2}
            exp_annotations: {summary: "192.0.2.1 refused a request of 192.0.2.2, which ends the connection"}

  - interval: 1m
    input_series:
      - {series: 'rocetop_link_rnr_naks_total{src="192.0.2.1",dst="192.0.2.2"}', values: 0+70x20}
      - {series: 'rocetop_link_rnr_naks_total{src="192.0.2.1",dst="192.0.2.3"}', values: 0+50x20}
    alert_rule_test:
      - alertname: RdmaReceiverNotReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, src: 192.0.2.1, dst: 192.0.2.2}
            exp_annotations: {summary: "192.0.2.1 runs out of receive buffers for 192.0.2.2"}

  - interval: 1m
    input_series:
      - {series: 'rocetop_link_packets_total{src="192.0.2.1",dst="192.0.2.2"}', values: 0+1000x20}
      - {series: 'rocetop_link_ce_packets_total{src="192.0.2.1",dst="192.0.2.2"}', values: 0+60x20}
      - {series: 'rocetop_link_packets_total{src="192.0.2.1",dst="192.0.2.3"}', values: 0+1000x20}
      - {series: 'rocetop_link_ce_packets_total{src="192.0.2.1",dst="192.0.2.3"}', values: 0+40x20}
    alert_rule_test:
      - alertname: RdmaCongestion
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, src: 192.0.2.1, dst: 192.0.2.2}
            exp_annotations: {summary: "Over 5% of the packets from 192.0.2.1 to 192.0.2.2 are marked CE"}

  - interval: 1m
    input_series:
      - {series: 'rocetop_link_rtt_seconds_bucket{src="192.0.2.1",dst="192.0.2.2",le="0.001048576"}', values: 0+980x20}
      - {series: 'rocetop_link_rtt_seconds_bucket{src="192.0.2.1",dst="192.0.2.2",le="0.008388608"}', values: 0+1000x20}
      - {series: 'rocetop_link_rtt_seconds_bucket{src="192.0.2.1",dst="192.0.2.2",le="+Inf"}', values: 0+1000x20}
      - {series: 'rocetop_link_rtt_seconds_bucket{src="192.0.2.1",dst="192.0.2.3",le="0.001048576"}', values: 0+1000x20}
      - {series: 'rocetop_link_rtt_seconds_bucket{src="192.0.2.1",dst="192.0.2.3",le="0.008388608"}', values: 0+1000x20}
      - {series: 'rocetop_link_rtt_seconds_bucket{src="192.0.2.1",dst="192.0.2.3",le="+Inf"}', values: 0+1000x20}
    alert_rule_test:
      - alertname: RdmaSlowRoundTrips
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, src: 192.0.2.1, dst: 192.0.2.2}
            exp_annotations: {summary: "1% of the requests from 192.0.2.1 to 192.0.2.2 take over 2 ms"}

  - interval: 1m
    input_series:
      - {series: 'rocetop_port_paused_seconds_total{device="mlx5_0",port="1",direction="rx"}', values: 0+4x20}
      - {series: 'rocetop_port_paused_seconds_total{device="mlx5_0",port="2",direction="rx"}', values: 0+2x20}
      - {series: 'rocetop_port_paused_seconds_total{device="mlx5_0",port="2",direction="tx"}', values: 0+30x20}
    alert_rule_test:
      - alertname: RdmaPortPaused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, device: mlx5_0, port: 1, direction: rx}
            exp_annotations: {summary: "mlx5_0 port 1 is paused over 5% of the time"}

  - interval: 1m
    input_series:
      - {series: 'rocetop_port_active{device="mlx5_0",port="1"}', values: 1x10 0x10}
      - {series: 'rocetop_port_active{device="mlx5_0",port="2"}', values: 0x20}
    alert_rule_test:
      - alertname: RdmaPortDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, device: mlx5_0, port: 1}
            exp_annotations: {summary: "mlx5_0 port 1 is down"}

  - interval: 1m
    input_series:
      - {series: 'rocetop_device_qp_failures_total{device="mlx5_0"}', values: 0x15 1x5}
      - {series: 'rocetop_device_qp_failures_total{device="mlx5_2"}', values: _x15 1x5}
      - {series: 'rocetop_device_qp_failures_total{device="mlx5_1"}', values: 0 1x19}
    alert_rule_test:
      - alertname: RdmaQueuePairFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, device: mlx5_0}
            exp_annotations: {summary: "A queue pair of mlx5_0 failed"}
          - exp_labels: {severity: warning, device: mlx5_2}
            exp_annotations: {summary: "A queue pair of mlx5_2 failed"}

  - interval: 1m
    input_series:
      - {series: 'up{job="rocetop",instance="a"}', values: 1x10 0x10}
      - {series: 'up{job="rocetop",instance="b"}', values: 1x17 0x3}
      - {series: 'up{job="node",instance="a"}', values: 0x20}
    alert_rule_test:
      - alertname: RocetopDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: rocetop, instance: a}
            exp_annotations: {summary: "roced does not answer on a"}

  - interval: 1m
    input_series:
      - {series: 'rocetop_blind_spots{instance="a",kind="table-full"}', values: 1x20}
      - {series: 'rocetop_blind_spots{instance="a",kind="nothing-attached"}', values: 1x20}
    alert_rule_test:
      - alertname: RocetopBlind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, kind: table-full}
            exp_annotations: {summary: "roced on a has a blind spot: table-full"}

  - interval: 1m
    input_series:
      - {series: 'rocetop_last_reading_timestamp_seconds{instance="a"}', values: 100x20}
      - {series: 'rocetop_last_reading_timestamp_seconds{instance="b"}', values: 100+60x20}
    alert_rule_test:
      - alertname: RocetopStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "roced on a answers, but its figures stand still"}

  - interval: 1m
    input_series:
      - {series: 'rocetop_interface_up{interface="eth0"}', values: 1x10 0x10}
      - {series: 'rocetop_interface_up{interface="eth1"}', values: 1x20}
    alert_rule_test:
      - alertname: RocetopInterfaceDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, interface: eth0}
            exp_annotations: {summary: "Nothing is counted on eth0"}

  - interval: 1m
    input_series:
      - {series: 'rocetop_table_flows{instance="a"}', values: 91x20}
      - {series: 'rocetop_table_max_flows{instance="a"}', values: 100x20}
      - {series: 'rocetop_table_flows{instance="b"}', values: 89x20}
      - {series: 'rocetop_table_max_flows{instance="b"}', values: 100x20}
    alert_rule_test:
      - alertname: RocetopTableNearlyFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "The flow table on a is over 90% full; lower inactive-timeout, or set a filter"}

  - interval: 1m
    input_series:
      - {series: 'rocetop_sink_up{sink="ipfix"}', values: 1x10 0x10}
      - {series: 'rocetop_sink_up{sink="history"}', values: 1x17 0x3}
    alert_rule_test:
      - alertname: RocetopSinkFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, sink: ipfix}
            exp_annotations: {summary: "The ipfix sink takes no records; see rocectl status"}

  - interval: 1m
    input_series:
      - {series: 'rocetop_sink_dropped_records_total{sink="ipfix"}', values: 0x15 9x5}
      - {series: 'rocetop_sink_dropped_records_total{sink="history"}', values: 9x20}
    alert_rule_test:
      - alertname: RocetopRecordsDropped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, sink: ipfix}
            exp_annotations: {summary: "The ipfix sink has missed records"}
