#include "collect/host/resources.hpp"

#include "base/error.hpp"
#include "collect/host/process.hpp"
#include "model/port.hpp"

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include <algorithm>
#include <set>

namespace rocetop {
namespace {

// The kernel's enum rdma_cm_state.
constexpr std::uint8_t cm_disconnected = 6;
constexpr std::uint8_t cm_listening = 8;
// Linux 6.10 has these. Earlier kernels pass over the first, and never send the second.
constexpr int with_driver_details = 97;
constexpr int driver_subtype = 98;

DumpRequest nldev(std::string_view what, rdma_nldev_command command) {
    return {what, NETLINK_RDMA, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command)};
}

QueuePair parse_queue_pair(const DeviceName &device, const Attributes &entry) {
    QueuePair pair;
    pair.device = device;
    pair.port = entry.get<std::uint32_t>(RDMA_NLDEV_ATTR_PORT_INDEX).value_or(0);
    pair.number = entry.get<std::uint32_t>(RDMA_NLDEV_ATTR_RES_LQPN).value_or(0);
    if (const auto peer = entry.get<std::uint32_t>(RDMA_NLDEV_ATTR_RES_RQPN); peer.value_or(0) != 0)
        pair.peer_number = peer;
    pair.type = entry.get<QpType>(RDMA_NLDEV_ATTR_RES_TYPE).value_or(QpType::driver);
    pair.subtype = FixedText<16>(entry.text(driver_subtype));
    pair.state = entry.get<QpState>(RDMA_NLDEV_ATTR_RES_STATE).value_or(QpState::reset);
    pair.send_psn = entry.get<std::uint32_t>(RDMA_NLDEV_ATTR_RES_SQ_PSN);
    pair.receive_psn = entry.get<std::uint32_t>(RDMA_NLDEV_ATTR_RES_RQ_PSN);
    return pair;
}

class ResourceReader {
public:
    ResourceReader(std::string_view name, std::uint32_t index) : name_(name), index_(index) {}

    std::vector<QueuePair> queue_pairs() {
        std::vector<QueuePair> list;
        DumpRequest request = nldev("queue pairs", RDMA_NLDEV_CMD_RES_QP_GET);
        request.flags.push_back(with_driver_details);
        for_each(request, RDMA_NLDEV_ATTR_RES_QP, [&](const Attributes &entry) {
            list.emplace_back(parse_queue_pair(DeviceName(name_), entry)).owner = owner_of(entry);
        });
        // Read second, so that a disconnect has had time to show beside the error state that it causes.
        const auto managed = connections();
        for (QueuePair &pair : list) {
            if (const auto found = managed.find(pair.number); found != managed.end()) {
                pair.managed = found->second.first;
                // The connection manager makes a kernel module's QP in its own name.
                if (pair.owner->is_kernel && found->second.second->is_kernel)
                    pair.owner = found->second.second;
            }
        }
        return list;
    }

    ManagedConnections managed_connections() {
        ManagedConnections managed;
        for (const auto &[number, connection] : connections())
            managed.emplace(number, connection.first);
        return managed;
    }

    std::uint64_t memory_bytes() const {
        std::uint64_t bytes = 0;
        for_each(nldev("memory regions", RDMA_NLDEV_CMD_RES_MR_GET), RDMA_NLDEV_ATTR_RES_MR,
                 [&](const Attributes &entry) {
                     // An implicit on-demand region spans the address space and pins nothing.
                     const auto length = entry.get<std::uint64_t>(RDMA_NLDEV_ATTR_RES_MRLEN).value_or(0);
                     bytes += length != UINT64_MAX ? length : 0;
                 });
        return bytes;
    }

    void add_counter_sets(std::vector<CounterSet> &sets) const {
        DumpRequest request = nldev("queue pair counters", RDMA_NLDEV_CMD_STAT_GET);
        request.attributes.emplace_back(RDMA_NLDEV_ATTR_STAT_RES, RDMA_NLDEV_ATTR_RES_QP);
        for_each(request, RDMA_NLDEV_ATTR_STAT_COUNTER,
                 [&](const Attributes &entry) { sets.emplace_back(parse_counter_set(entry)).device = name_; });
    }

private:
    void for_each(DumpRequest request, int table, const std::function<void(const Attributes &)> &on_entry) const {
        request.attributes.emplace_back(RDMA_NLDEV_ATTR_DEV_INDEX, index_);
        netlink_dump(request,
                     [&](Bytes message) { std::ranges::for_each(Attributes(message).table(table), on_entry); });
    }

    using Connections = std::map<std::uint32_t, std::pair<ManagedConnection, std::shared_ptr<const Owner>>>; // by QP

    Connections connections() {
        Connections found;
        std::set<std::uint16_t> listeners;
        for_each(nldev("connections", RDMA_NLDEV_CMD_RES_CM_ID_GET), RDMA_NLDEV_ATTR_RES_CM_ID,
                 [&](const Attributes &entry) {
                     const auto number = entry.get<std::uint32_t>(RDMA_NLDEV_ATTR_RES_LQPN);
                     const auto local = parse_socket_address(entry.bytes(RDMA_NLDEV_ATTR_RES_SRC_ADDR));
                     const auto peer = parse_socket_address(entry.bytes(RDMA_NLDEV_ATTR_RES_DST_ADDR));
                     const auto state = entry.get<std::uint8_t>(RDMA_NLDEV_ATTR_RES_STATE);
                     if (local && state == cm_listening)
                         listeners.insert(local->port);
                     else if (number && local && peer)
                         found[*number] = {{*local, *peer, state == cm_disconnected}, owner_of(entry)};
                 });
        for (auto &[number, connection] : found)
            connection.first.is_client = !listeners.contains(connection.first.local.port);
        return found;
    }

    std::shared_ptr<const Owner> owner_of(const Attributes &entry) {
        const std::string module(entry.text(RDMA_NLDEV_ATTR_RES_KERN_NAME));
        const auto thread = entry.get<std::uint32_t>(RDMA_NLDEV_ATTR_RES_PID).value_or(0);
        auto &owner = owners_[{thread, module}];
        if (!owner)
            owner = std::make_shared<Owner>(thread != 0 ? process_of(thread)
                                                        : Owner{0, !module.empty(), decltype(Owner::name)(module), {}});
        return owner;
    }

    std::string name_;
    std::uint32_t index_;
    std::map<std::pair<std::uint32_t, std::string>, std::shared_ptr<const Owner>> owners_;
};

DeviceUse parse_summary(const Attributes &device) {
    static const std::map<std::string_view, std::uint64_t DeviceUse::*> members = {
        {"qp", &DeviceUse::queue_pairs},
        {"cq", &DeviceUse::completion_queues},
        {"pd", &DeviceUse::protection_domains},
        {"mr", &DeviceUse::memory_regions}};
    DeviceUse use;
    for (const Attributes &entry : device.table(RDMA_NLDEV_ATTR_RES_SUMMARY))
        if (const auto member = members.find(entry.text(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME));
            member != members.end())
            use.*member->second = entry.get<std::uint64_t>(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR).value_or(0);
    return use;
}

void add_device(Resources &resources, const Attributes &device, bool with_counters) {
    const std::string name(device.text(RDMA_NLDEV_ATTR_DEV_NAME));
    ResourceReader reader(name,
                          resources.indexes[name] = device.get<std::uint32_t>(RDMA_NLDEV_ATTR_DEV_INDEX).value_or(0));
    try {
        DeviceUse use = parse_summary(device);
        const std::vector<QueuePair> pairs = reader.queue_pairs();
        std::ranges::copy(pairs, std::back_inserter(resources.queue_pairs));
        use.connections = std::ranges::count_if(pairs, &QueuePair::is_connected);
        use.memory_bytes = reader.memory_bytes();
        resources.use.emplace(name, use);
        if (with_counters)
            reader.add_counter_sets(resources.counter_sets);
    } catch (const SystemError &error) {
        resources.problems.emplace(name, error.what());
    }
}

} // namespace

DeviceUse peak_of(const DeviceUse &a, const DeviceUse &b) {
    DeviceUse peak;
    for (const auto member : {&DeviceUse::connections, &DeviceUse::queue_pairs, &DeviceUse::completion_queues,
                              &DeviceUse::protection_domains, &DeviceUse::memory_regions, &DeviceUse::memory_bytes})
        peak.*member = std::max(a.*member, b.*member);
    return peak;
}

CounterSet parse_counter_set(const Attributes &entry) {
    CounterSet set;
    set.id = entry.get<std::uint32_t>(RDMA_NLDEV_ATTR_STAT_COUNTER_ID).value_or(0);
    for (const Attributes &pair : entry.table(RDMA_NLDEV_ATTR_RES_QP))
        set.queue_pairs.push_back(pair.get<std::uint32_t>(RDMA_NLDEV_ATTR_RES_LQPN).value_or(0));

    // They are the port's hw_counters, narrowed to these queue pairs.
    PortSample sample;
    for (const Attributes &counter : entry.table(RDMA_NLDEV_ATTR_STAT_HWCOUNTERS))
        if (const auto value = counter.get<std::uint64_t>(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE))
            sample.counts.emplace("hw_counters/" + std::string(counter.text(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME)),
                                  *value);
    std::ranges::transform(interpret(sample, nullptr).figures, set.totals.begin(), &PortFigure::total);
    return set;
}

Resources read_resources(const Sysfs &sysfs, bool with_counters) {
    Resources resources;

    // Opening the socket would load the RDMA core on a host that has no use for it.
    const std::vector<std::string> devices = sysfs.devices();
    if (devices.empty() || !sysfs.is_live())
        return resources;

    std::vector<std::vector<std::byte>> summaries;
    try {
        netlink_dump(nldev("RDMA resources", RDMA_NLDEV_CMD_RES_GET),
                     [&](Bytes message) { summaries.emplace_back(message.begin(), message.end()); });
    } catch (const SystemError &error) {
        for (const std::string &name : devices)
            resources.problems.emplace(name, error.what());
        return resources;
    }
    for (const auto &summary : summaries)
        add_device(resources, Attributes(summary), with_counters);
    return resources;
}

std::optional<QueuePair> read_queue_pair(std::uint32_t device_index, const QpFacts &known) {
    DumpRequest request = nldev("a queue pair", RDMA_NLDEV_CMD_RES_QP_GET);
    request.is_single = true;
    request.attributes = {{RDMA_NLDEV_ATTR_DEV_INDEX, device_index},
                          {RDMA_NLDEV_ATTR_PORT_INDEX, std::max(known.port, 1U)},
                          {RDMA_NLDEV_ATTR_RES_LQPN, known.number}};
    std::optional<QueuePair> pair;
    try {
        netlink_dump(request, [&](Bytes message) { pair = parse_queue_pair(known.device, Attributes(message)); });
    } catch (const SystemError &error) {
        if (error.code() != ENOENT)
            throw;
    }
    return pair;
}

ManagedConnections read_connections(std::uint32_t device_index) {
    return ResourceReader({}, device_index).managed_connections();
}

bool namespaces_are_exclusive() {
    DumpRequest request = nldev("the RDMA core's settings", RDMA_NLDEV_CMD_SYS_GET);
    request.is_single = true;
    bool is_exclusive = false;
    netlink_dump(request, [&](Bytes message) {
        is_exclusive = Attributes(message).get<std::uint8_t>(RDMA_NLDEV_SYS_ATTR_NETNS_MODE) == 0;
    });
    return is_exclusive;
}

} // namespace rocetop
