#include "analyse/doctor/checks.hpp"
#include "base/error.hpp"
#include "collect/capture/frame_source.hpp"
#include "collect/hooks/hooks.hpp"
#include "collect/host/devices.hpp"
#include "collect/host/verbs.hpp"
#include "collect/table/kernel_table.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace rocetop {

// Nothing but a load shows that this kernel's verifier takes the programs, and that this process may ask it to.
std::vector<Check> check_host() {
    utsname system{};
    check(::uname(&system), "cannot name the kernel");
    Check kernel{"kernel", "", Health::ok, fmt::format("Linux {} ", system.release)};
    Check privileges{"privileges", "", Health::ok, "enough to load the programs"};
    try {
        constexpr std::uint32_t few_flows = 16;
        const KernelTable table(few_flows);
        kernel.detail += has_tcx(table.programs().ingress)
                             ? "loads the programs, and has TCX"
                             : "loads the programs; it has no TCX, so attaching adds a clsact qdisc";
    } catch (const SystemError &error) {
        const bool refused = error.code() == EPERM;
        kernel.health = refused ? Health::note : Health::problem;
        kernel.detail += refused ? "was not tried, for lack of privileges" : fmt::format("fails: {}", error.what());
        if (refused) {
            privileges.health = Health::warning;
            privileges.detail = "not enough to attach, which takes root with CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN; "
                                "captures, ports and qps need none";
            if (::geteuid() != 0)
                privileges.remedies = {{"For all checks", {"sudo rocectl doctor"}}};
        } else {
            kernel.remedies = {{"Sessions from the host need no such program. libpcap gives packets, at a higher cost",
                                {"sudo rocectl attach pcap:IFACE"}}};
        }
    }
    return {kernel, privileges};
}

std::vector<Check> check_verbs(const Sysfs &sysfs) {
    constexpr std::string_view loss = "Only rdma: sources and the limits in rocectl devices need it";
    if (!sysfs.is_live())
        return {};
    if (!verbs_problem().empty())
        return {{"verbs", "", Health::note, fmt::format("{}. {}", verbs_problem(), loss)}};
    std::vector<Check> checks;
    for (const std::string &device : sysfs.devices())
        if (!query_limits(device))
            checks.push_back({"verbs", device, Health::note,
                              fmt::format("libibverbs lacks its provider, or may not open it. {}", loss)});
    return checks;
}

const Watched *Watching::find(std::string_view interface) const {
    const std::string pcap(pcap_prefix);
    for (const std::string &name : {std::string(interface), pcap + std::string(interface), pcap + "any"})
        if (const auto found = std::ranges::find(attached, name, &Watched::name); found != attached.end())
            return &*found;
    return nullptr;
}

bool Watching::sniffs(const PortStatus &port) const {
    const std::string device = fmt::format("{}{}", sniffer_prefix, port.device.text());
    return std::ranges::any_of(attached, [&](const Watched &source) {
        return !source.hook.empty() && (source.name == fmt::format("{}:{}", device, port.number) ||
                                        (source.name == device && port.number == 1));
    });
}

} // namespace rocetop
