#include "analyse/doctor/checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

namespace rocetop {
namespace {

// Devices can be renamed, so the name comes second to the driver of the PCI function.
bool is_driven_by(const Sysfs &sysfs, std::string_view device, std::initializer_list<std::string_view> prefixes) {
    const std::string driver = link_target(sysfs.device_path(device) / "device/driver");
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) {
        return (driver.empty() ? device : std::string_view(driver)).starts_with(prefix);
    });
}

// "120 packets", or nothing if no counter of traffic rose.
std::string rise_of(const Port &port) {
    const auto sum = [&](Metric sent, Metric received) {
        return port[sent].change.value_or(0) + port[received].change.value_or(0);
    };
    if (const std::uint64_t packets = sum(Metric::tx_packets, Metric::rx_packets))
        return fmt::format("{} packets", packets);
    const std::uint64_t bytes = sum(Metric::tx_bytes, Metric::rx_bytes);
    return bytes != 0 ? fmt::format("{} bytes", bytes) : "";
}

bool has_traffic_counters(const Port &port) {
    return std::ranges::any_of(std::array{Metric::tx_packets, Metric::rx_packets, Metric::tx_bytes, Metric::rx_bytes},
                               [&](Metric metric) { return port[metric].change.has_value(); });
}

std::vector<Remedy> routes_to_hardware(const Sysfs &sysfs, const PortStatus &port, bool is_sniffed) {
    const std::string_view device = port.device.text();
    const std::string sniffer =
        port.number == 1 ? fmt::format("rdma:{}", device) : fmt::format("rdma:{}:{}", device, port.number);
    std::vector<Remedy> routes;
    if (!is_sniffed && is_driven_by(sysfs, device, {"mlx5", "mlx4"}))
        routes.push_back({"For a short look, the NIC's own sniffer, which slows its traffic",
                          {fmt::format("sudo rocectl attach {} --duration 10", shell_word(sniffer))}});
    routes.push_back({"For every packet, have the switch mirror this port, by SPAN or ERSPAN, to a spare interface",
                      {"sudo rocectl attach IFACE --mirror"}});
    routes.push_back(turning_roce_off(sysfs, device));
    routes.back().purpose = "If that interface is on this NIC: " + routes.back().purpose;
    routes.push_back({"For volumes across the fabric, have the switches send sFlow to this host",
                      {"sudo rocectl config set sflow-listen IP:6343", "sudo rocectl config set sflow-agents IP/LEN"}});
    routes.push_back({"With no packets at all, the port's counters and its queue pairs",
                      {"rocectl ports --interval 1", "rocectl qps"}});
    return routes;
}

} // namespace

std::string shell_word(std::string_view word) {
    const auto plain = [](unsigned char c) {
        return std::isalnum(c) != 0 || std::string_view("_-.:/").find(static_cast<char>(c)) != std::string_view::npos;
    };
    if (std::ranges::all_of(word, plain))
        return std::string(word);
    std::string quoted = "'";
    for (const char character : word)
        quoted += character == '\'' ? std::string("'\\''") : std::string(1, character);
    return quoted + "'";
}

Remedy turning_roce_off(const Sysfs &sysfs, std::string_view device) {
    const std::string purpose = "RoCE must be off on a mirror's port. This ends all RDMA on ";
    if (is_driven_by(sysfs, device, {"mlx5"})) {
        // A subfunction is on the auxiliary bus.
        const std::filesystem::path function = sysfs.device_path(device) / "device";
        const std::string bus = link_target(function / "subsystem");
        const std::string handle = bus.empty() ? "pci/ADDRESS" : shell_word(bus + '/' + link_target(function));
        return {purpose + std::string(device),
                {fmt::format("sudo devlink dev param set {} name enable_roce value false cmode driverinit", handle),
                 fmt::format("sudo devlink dev reload {}", handle)}};
    }
    for (const auto &[module, ethernet_driver] :
         {std::pair{"irdma", "ice"}, {"irdma", "i40e"}, {"bnxt_re", "bnxt_en"}, {"qedr", "qede"}, {"mlx4_ib", "mlx4"}})
        if (is_driven_by(sysfs, device, {module, ethernet_driver}))
            return {fmt::format("{}every {} device", purpose, module), {fmt::format("sudo modprobe -r {}", module)}};
    return {fmt::format("RoCE must be off on a mirror's port; the manual of {}'s NIC says how", device), {}};
}

Check check_port(const Port &port, const Sysfs &sysfs, const Watching &watching) {
    const std::string_view device = port.status.device.text();
    const std::string_view interface = port.status.interface.text();
    const auto result = [&](Health health, std::string detail, std::vector<Remedy> remedies = {}) {
        return Check{"traffic", fmt::format("{}/{}", device, port.status.number), health, std::move(detail),
                     std::move(remedies)};
    };
    if (port.status.link_layer.text() == "InfiniBand")
        return result(Health::note, "native InfiniBand, whose packets cannot be read; ports and qps show the rest");
    if (!has_traffic_counters(port))
        return result(Health::note, "it has no traffic counters that can be read");
    const std::string rise = rise_of(port);
    if (rise.empty())
        return result(Health::note,
                      fmt::format("idle for {:.1f} s; run doctor again while RDMA traffic flows", port.seconds));

    const std::string facts =
        fmt::format("its RDMA counters rose by {} in {:.1f} s, while rocetop saw {}", rise, port.seconds,
                    watching.packets == 0 ? "no packet" : fmt::format("{} in all", watching.packets));
    const Health unless_seen = watching.packets == 0 ? Health::problem : Health::note;
    if (watching.sniffs(port.status))
        return watching.packets != 0 ? result(Health::ok, facts + ". Its sniffer is attached")
                                     : result(Health::problem, facts + ". Its sniffer is attached, but gives none",
                                              routes_to_hardware(sysfs, port.status, true));
    if (read_attribute(sysfs.device_path(device) / "parent").empty())
        return result(unless_seen,
                      facts + (watching.packets == 0
                                   ? ". The NIC handles RDMA itself, and hides it from XDP, tc and libpcap"
                                   : ". They include this port's only if a mirror or sFlow brings them"),
                      watching.packets == 0 ? routes_to_hardware(sysfs, port.status, false) : std::vector<Remedy>());
    if (watching.find(interface) == nullptr)
        return result(unless_seen,
                      fmt::format("{}. It runs in software on {}, which is not attached", facts, interface),
                      {{"To see it",
                        {fmt::format("sudo rocectl attach {}{}", watching.needs_libpcap ? "pcap:" : "",
                                     shell_word(interface))}}});
    if (watching.packets != 0)
        return result(Health::ok, facts);
    return result(Health::problem,
                  fmt::format("{}. Traffic within one software device passes no interface, and traffic on a VLAN or "
                              "another route may not pass {}",
                              facts, interface));
}

} // namespace rocetop
