// What RDMA netlink tells of the adapters' resources. It needs no privilege, and can take seconds on a dense host.
#pragma once

#include "base/host_port.hpp"
#include "base/time.hpp"
#include "collect/host/netlink.hpp"
#include "collect/host/sysfs.hpp"
#include "model/host_evidence.hpp"
#include "model/port_counters.hpp"
#include "model/session.hpp"

#include <cstdint>
#include <map>
#include <memory>

namespace rocetop {

struct QueuePair : QpFacts {
    std::shared_ptr<const Owner> owner = {}; // shared, since a process may have a hundred thousand queue pairs
};

using QpKey = std::pair<std::string, std::uint32_t>; // a device, and a QP's number or a port's

// Hardware counters that the operator has bound to queue pairs, with `rdma statistic qp`.
struct CounterSet {
    std::string device;
    std::uint32_t id = 0;
    std::vector<std::uint32_t> queue_pairs; // which share it
    std::array<std::optional<std::uint64_t>, metric_count> totals;
};

// The larger of each.
DeviceUse peak_of(const DeviceUse &a, const DeviceUse &b);

struct Resources {
    std::map<std::string, std::uint32_t, std::less<>> indexes; // by which netlink knows the devices
    std::map<std::string, DeviceUse, std::less<>> use;
    std::vector<QueuePair> queue_pairs;
    std::vector<CounterSet> counter_sets;
    std::map<std::string, std::string, std::less<>> problems; // by device; some of the above is missing for these
};

// Empty unless the tree is the running kernel's.
Resources read_resources(const Sysfs &sysfs, bool with_counters = false);

// One that read_resources() would list, without its owner and `managed`. Nothing if it has gone.
std::optional<QueuePair> read_queue_pair(std::uint32_t device_index, const QpFacts &known);
using ManagedConnections = std::map<std::uint32_t, ManagedConnection>; // by QP
ManagedConnections read_connections(std::uint32_t device_index);
// Whether each RDMA device belongs to one network namespace, and is hidden from the others.
bool namespaces_are_exclusive();

// From one RDMA_NLDEV_ATTR_STAT_COUNTER_ENTRY.
CounterSet parse_counter_set(const Attributes &entry);

} // namespace rocetop
