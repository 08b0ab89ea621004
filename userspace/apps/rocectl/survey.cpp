// What we would need from a host with real adapters, to check what is assumed of them. It holds no address, name of a
// process or host, memory key or payload.
#include "apps/rocectl/commands.hpp"
#include "base/files.hpp"
#include "collect/host/port_reader.hpp"
#include "collect/host/qp_hooks.hpp"

#include <sys/utsname.h>

#include <iostream>
#include <thread>

namespace rocetop {
namespace {

using nlohmann::json;

json or_null(const auto &value) {
    return value ? json(*value) : json();
}

json ports_of(const Sysfs &sysfs) {
    PortReader reader(sysfs, true);
    reader.read();
    json ports = json::array();
    for (const PortSample &sample : reader.samples()) {
        const PortStatus &port = sample.status;
        const std::filesystem::path device = sysfs.device_path(port.device.text());
        ports.push_back(
            {{"device", port.device.text()},
             {"port", port.number},
             {"driver", link_target(device / "device/driver")},
             {"firmware", read_attribute(device / "fw_ver")},
             {"board", read_attribute(device / "board_id")},
             {"state", port.state.text()},
             {"link_layer", port.link_layer.text()},
             {"gigabits_per_s", or_null(port.gigabits_per_s)},
             {"pcie",
              {port.bus.gigatransfers_per_s, port.bus.lanes, port.best_bus.gigatransfers_per_s, port.best_bus.lanes}},
             {"counters", sample.counts}});
    }
    return ports;
}

json qps_of(const Resources &resources) {
    json qps = json::array();
    for (const QueuePair &pair : resources.queue_pairs)
        qps.push_back({{"device", pair.device.text()},
                       {"qp", pair.number},
                       {"type", pair.type},
                       {"subtype", pair.subtype.text()},
                       {"state", pair.state},
                       {"is_kernel", pair.owner->is_kernel},
                       {"send_psn", or_null(pair.send_psn)},
                       {"receive_psn", or_null(pair.receive_psn)}});
    return qps;
}

// What the driver and its firmware answered to the same dump. Of an address, only whether there was one.
json queries_in(const std::vector<qp_event> &events) {
    const auto is_set = [](const auto &gid) { return std::ranges::count(gid, 0) != std::ssize(gid); };
    json queries = json::array();
    for (const qp_event &event : events)
        if (event.kind == QP_QUERIED)
            queries.push_back({{"device", std::string(event.device)},
                               {"qp", event.number},
                               {"from_firmware", event.from_firmware != 0},
                               {"state", event.state},
                               {"has_local_gid", is_set(event.local.gid)},
                               {"has_peer_gid", is_set(event.peer.gid)},
                               {"mtu", event.mtu},
                               {"timeout", event.timeout},
                               {"retries", event.retries},
                               {"traffic_class", event.traffic_class},
                               {"send_psn", event.send_psn},
                               {"receive_psn", event.receive_psn},
                               {"acked_psn", event.acked_psn}});
    return queries;
}

} // namespace

void run_survey(Context &context, const std::string &file) {
    context.require_live("survey", "this host");
    const Sysfs sysfs(context.sysfs);
    utsname system{};
    ::uname(&system);
    json survey = {{"version", ROCETOP_VERSION},
                   {"kernel", system.release},
                   {"machine", system.machine},
                   {"hooks", json::array()},
                   {"readings", json::array()}};

    std::optional<QpHooks> hooks;
    for (const QpHook &hook : sysfs.is_live() ? hooks.emplace().hooks() : std::vector<QpHook>()) {
        const std::filesystem::path module = "/sys/module/" + hook.module;
        survey["hooks"].push_back({{"module", hook.module},
                                   {"module_version", read_attribute(module / "version")},
                                   {"taint", read_attribute(module / "taint")},
                                   {"function", hook.function},
                                   {"problem", hook.problem}});
    }
    // What moves between the readings shows which counters and PSNs are live.
    constexpr int readings = 3;
    for (int reading = 0; reading < readings; reading++) {
        std::this_thread::sleep_for(std::chrono::milliseconds(reading == 0 ? 0 : 250));
        const Nanos began = monotonic_now();
        const Resources resources = read_resources(sysfs);
        const Nanos took = monotonic_now() - began;
        survey["readings"].push_back({{"monotonic_s", in_seconds(began)},
                                      {"dump_s", in_seconds(took)},
                                      {"problems", resources.problems},
                                      {"qps", qps_of(resources)},
                                      {"queries", queries_in(hooks ? hooks->take_events() : std::vector<qp_event>())},
                                      {"ports", ports_of(sysfs)}});
    }
    const std::string text = survey.dump(1, ' ', true, json::error_handler_t::replace) + '\n';
    if (file.empty())
        std::cout << text;
    else
        PendingFile(file, text).commit();
}

} // namespace rocetop
