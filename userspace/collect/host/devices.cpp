#include "collect/host/devices.hpp"

#include "base/text.hpp"
#include "collect/host/interfaces.hpp"
#include "collect/host/verbs.hpp"

#include <fmt/format.h>
#include <infiniband/verbs.h>

#include <algorithm>
#include <set>

namespace rocetop {
namespace {

namespace fs = std::filesystem;
using Count = std::optional<std::uint64_t>;

// The interface itself, as under RoCE LAG, or its master. Sysfs marks a bond, but only netlink a team.
std::string team_of(const Sysfs &sysfs, const std::string &interface, const Netdevs &live) {
    std::error_code ignored;
    const std::string master = link_target(sysfs.interface_path(interface) / "master");
    for (const std::string &name : {interface, master}) {
        const auto is_team = [&](const auto &entry) {
            return entry.second.name == name && entry.second.kind == "team";
        };
        if (fs::exists(sysfs.interface_path(name) / "bonding", ignored) || std::ranges::any_of(live, is_team))
            return name;
    }
    return "";
}

Count interface_bytes(const Sysfs &sysfs, const std::set<std::string> &interfaces, const char *file) {
    Count total;
    for (const std::string &interface : interfaces)
        if (const Count bytes = parse_number(read_attribute(sysfs.interface_path(interface) / "statistics" / file)))
            total = total.value_or(0) + *bytes;
    return total;
}

// An adapter's RDMA bypasses its interface's statistics. That of Soft-RoCE and Soft-iWARP is among them, and can be
// told apart only while there has been none.
Count other_bytes(const fs::path &device, Count on_interface, const char *rdma_packets) {
    std::error_code ignored;
    const bool is_software =
        fs::exists(device / "parent", ignored) || read_attribute(device / "node_desc") == "Software iWARP stack";
    return !is_software || read_attribute(device / "ports/1/hw_counters" / rdma_packets) == "0" ? on_interface
                                                                                                : Count();
}

Device describe(const Sysfs &sysfs, const std::string &name, const Netdevs &live) {
    const fs::path path = sysfs.device_path(name);
    Device device;
    device.name = name;
    device.firmware = read_attribute(path / "fw_ver");
    device.board = read_attribute(path / "board_id");

    std::set<std::string> interfaces;
    for (const PortStatus &port : sysfs.ports(name)) {
        device.ports++;
        if (!port.state.empty())
            device.active = device.active.value_or(false) || port.is_active();
        if (!port.interface.empty())
            interfaces.emplace(port.interface.text());
    }
    device.interfaces = fmt::to_string(fmt::join(interfaces, ","));
    if (sysfs.is_live())
        device.team = "";
    for (const std::string &interface : interfaces)
        if (device.team.value_or("").empty())
            device.team = team_of(sysfs, interface, live);

    const ByteCounts all = {interface_bytes(sysfs, interfaces, "tx_bytes"),
                            interface_bytes(sysfs, interfaces, "rx_bytes")};
    device.interface_traffic = all;
    device.other_traffic = {other_bytes(path, all.tx_bytes, "sent_pkts"), other_bytes(path, all.rx_bytes, "rcvd_pkts")};
    return device;
}

} // namespace

std::vector<Device> DeviceReader::read() {
    const bool is_live = sysfs_.is_live();
    const Netdevs interfaces = is_live ? read_netdevs() : Netdevs();
    std::vector<Device> devices;
    for (const std::string &name : sysfs_.devices()) {
        const auto [limits, is_new] = limits_.try_emplace(name);
        if (is_new && is_live)
            limits->second = query_limits(name);
        devices.emplace_back(describe(sysfs_, name, interfaces)).limits = limits->second;
    }
    return devices;
}

std::optional<DeviceLimits> query_limits(const std::string &device) {
    const VerbsDevice context = open_verbs_device(device);
    ibv_device_attr adapter{};
    ibv_port_attr port{};
    if (!context || ibv_query_device(context.get(), &adapter) != 0 || ibv_query_port(context.get(), 1, &port) != 0)
        return std::nullopt;
    // Some drivers say "no limit" with all ones, in fields that are signed.
    const auto limit = [](int value) { return static_cast<unsigned>(value); };
    return DeviceLimits{limit(adapter.max_qp),  limit(adapter.max_qp_wr), limit(adapter.max_sge), limit(adapter.max_cq),
                        limit(adapter.max_cqe), limit(adapter.max_mr),    port.max_msg_sz};
}

} // namespace rocetop
