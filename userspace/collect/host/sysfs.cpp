#include "collect/host/sysfs.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <set>

namespace rocetop {
namespace {

namespace fs = std::filesystem;

// "4: ACTIVE"
std::string_view after_number(std::string_view state) {
    return trimmed(state.substr(state.find(':') + 1));
}

// "2.5 Gb/sec (1X SDR)", or "16.0 GT/s PCIe"
std::optional<double> parse_rate(std::string_view rate) {
    double gigabits = 0;
    std::from_chars(rate.begin(), rate.end(), gigabits);
    return std::isfinite(gigabits) && gigabits > 0 ? std::optional(gigabits) : std::nullopt;
}

// `which` is "current" or "max". Zeros unless both figures are there, as a virtual function's are not.
BusLink read_bus(const fs::path &function, const std::string &which) {
    const auto speed = parse_rate(read_attribute(function / (which + "_link_speed")));
    const auto lanes = parse_number(read_attribute(function / (which + "_link_width"))).value_or(0);
    constexpr std::uint64_t most_lanes = 32;
    return speed && lanes != 0 && lanes <= most_lanes ? BusLink{*speed, lanes} : BusLink();
}

// What all ports of a device have in common.
PortStatus read_adapter(const fs::path &device) {
    PortStatus port;
    std::error_code absent;
    const fs::path function = fs::canonical(device / "device", absent);
    const std::string driver = link_target(device / "device/driver"); // mlx5_core.sf, for a subfunction
    port.is_iwarp = after_number(read_attribute(device / "node_type")) == "RNIC";
    port.psns_move = !port.is_iwarp &&
                     (driver.starts_with("mlx5_core") || driver == "hns3" || fs::exists(device / "parent", absent));
    if (const BusLink now = function.empty() ? BusLink() : read_bus(function, "current"); now.lanes != 0) {
        const BusLink adapter = read_bus(function, "max");
        const BusLink slot = read_bus(function.parent_path(), "max");
        port.bus = now;
        port.best_bus = {std::min(adapter.gigatransfers_per_s, slot.gigatransfers_per_s),
                         std::min(adapter.lanes, slot.lanes)};
    }
    return port;
}

} // namespace

std::string read_attribute(const fs::path &path) {
    constexpr std::size_t largest_page = std::size_t{64} * 1024;
    try {
        const std::string contents = read_file(path, largest_page).value_or("");
        return std::string(trimmed(std::string_view(contents).substr(0, contents.find('\n'))));
    } catch (const Error &) {
        return "";
    }
}

std::vector<std::string> names_in(const fs::path &directory) {
    std::vector<std::string> names;
    std::error_code failure;
    for (fs::directory_iterator entry(directory, failure); !failure && entry != end(entry); entry.increment(failure))
        names.push_back(entry->path().filename());
    std::ranges::sort(names, [](const auto &a, const auto &b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
    return names;
}

std::string link_target(const fs::path &link) {
    std::error_code none;
    return fs::read_symlink(link, none).filename();
}

bool Sysfs::is_live() const {
    struct statfs status {};
    return ::statfs(root_.c_str(), &status) == 0 && status.f_type == SYSFS_MAGIC;
}

fs::path Sysfs::port_path(std::string_view device, std::uint32_t number) const {
    return device_path(device) / "ports" / std::to_string(number);
}

// Soft-RoCE names its parent, a RoCE port the interface of its first GID, and the others share a PCI function with it.
std::string Sysfs::interface_of(const std::string &device, std::uint32_t number) const {
    for (const fs::path &path : {device_path(device) / "parent", port_path(device, number) / "gid_attrs/ndevs/0"})
        if (std::string name = read_attribute(path); !name.empty())
            return name;
    const fs::path siblings = device_path(device) / "device/net";
    for (const std::string &name : names_in(siblings))
        if (parse_number(read_attribute(siblings / name / "dev_port")).value_or(0) + 1 == number)
            return name;
    return "";
}

std::vector<PortStatus> Sysfs::ports(const std::string &device) const {
    const PortStatus adapter = read_adapter(device_path(device));
    std::vector<PortStatus> list;
    for (const std::string &name : names_in(device_path(device) / "ports")) {
        const auto number = parse_number(name);
        if (!number)
            continue;
        PortStatus &port = list.emplace_back(adapter);
        port.device = DeviceName(device);
        port.number = static_cast<std::uint32_t>(*number);
        const fs::path path = port_path(device, port.number);
        port.interface = InterfaceName(interface_of(device, port.number));
        port.state = FixedText<16>(after_number(read_attribute(path / "state")));
        port.physical_state = FixedText<32>(after_number(read_attribute(path / "phys_state")));
        port.link_layer = FixedText<16>(read_attribute(path / "link_layer"));
        port.gigabits_per_s = parse_rate(read_attribute(path / "rate"));
        // A port over a bond gives the rate of one member.
        std::error_code absent;
        if (const fs::path bond = interface_path(port.interface.text()); fs::exists(bond / "bonding", absent))
            if (const auto megabits = parse_rate(read_attribute(bond / "speed")))
                port.gigabits_per_s = *megabits / 1e3;
    }
    return list;
}

std::vector<PortStatus> Sysfs::ports() const {
    std::vector<PortStatus> list;
    for (const std::string &device : devices())
        std::ranges::copy(ports(device), std::back_inserter(list));
    return list;
}

std::vector<std::string> Sysfs::lowest_interfaces(const std::string &interface) const {
    constexpr std::string_view prefix = "lower_";
    std::vector<std::string> lowest;
    std::vector<std::string> stack = {interface};
    std::set<std::string> seen = {interface};
    for (std::size_t next = 0; next < stack.size(); next++) {
        bool is_lowest = true;
        for (const std::string &name : names_in(interface_path(stack[next]))) {
            if (!name.starts_with(prefix))
                continue;
            is_lowest = false;
            if (seen.insert(name.substr(prefix.size())).second)
                stack.push_back(name.substr(prefix.size()));
        }
        if (is_lowest)
            lowest.push_back(stack[next]);
    }
    return lowest;
}

} // namespace rocetop
