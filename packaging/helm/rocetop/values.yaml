image:
  # Where you pushed the image of scripts/package-image. There is no public one.
  repository: ""
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Interfaces whose packets are counted, each as the arguments of `rocectl attach`: ["eth1", "eth2 --mirror"].
# The node's queue pairs and ports need none. A pod is not ready until all of these are attached, and pods that are not
# ready hold up an upgrade. So choose the nodes that have them with nodeSelector.
interfaces: []

# The keys of rocetop.toml, such as {max-flows: 262144}. metrics-listen comes from `metrics` below.
settings: {}
# Its filters, such as {lab: [{source: 192.0.2.0/24, vlan: 7}]}.
filters: {}
# A Secret whose keys become files in /etc/rocetop-secret, for clickhouse-credentials-file and clickhouse-ca-file.
secretName: ""

metrics:
  # They are served on the node's own address, with no TLS and no login.
  enabled: true
  port: 9791

# For the Prometheus Operator. It sets the job to "rocetop", as the alerts expect, and the instance to the node's name.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}

# roced does not start without the first three. SYS_ADMIN attaches the hooks that follow the node's queue pairs, and
# some runtimes' seccomp profiles allow bpf() only with it. Add NET_RAW for pcap: sources.
capabilities: [BPF, PERFMON, NET_ADMIN, SYS_ADMIN]
seccompProfile:
  type: RuntimeDefault
# Under SELinux, an ordinary container may use neither BPF nor the node's directories.
seLinuxOptions:
  type: spc_t

# The kubelet's log directory, whose folder names turn a pod's UID into its name and namespace. It is mounted read-only,
# but holds every pod's log. If this is empty, it is not mounted, and pods are known by their UIDs.
podLogsDir: /var/log/pods

# The flow table takes most of the memory, and grows with the sessions, up to max-flows.
resources:
  requests:
    cpu: 50m
    memory: 256Mi

nodeSelector: {}
affinity: {}
# Nodes with RDMA adapters are often tainted for their GPUs.
tolerations:
  - operator: Exists
    effect: NoSchedule
priorityClassName: ""
# How many nodes restart roced at a time, in an upgrade.
maxUnavailable: 10%
