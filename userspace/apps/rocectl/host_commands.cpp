#include "apps/rocectl/commands.hpp"
#include "base/error.hpp"
#include "collect/host/port_reader.hpp"
#include "collect/host/qp_hooks.hpp"
#include "collect/host/qp_table.hpp"
#include "present/columns.hpp"
#include "present/reports.hpp"
#include "present/rows.hpp"
#include "source/live.hpp"

#include <fmt/core.h>

#include <future>
#include <iostream>
#include <thread>

namespace rocetop {
namespace {

// True if there is nothing to put in a table.
bool said_no_devices(const Context &context) {
    if (context.format != Format::table || !Sysfs(context.sysfs).devices().empty())
        return false;
    tell(fmt::format("there are no RDMA devices in {}", (context.sysfs / "class/infiniband").string()));
    return true;
}

// Peaks are a bonus: the rest needs no daemon, and no right to speak to one.
std::vector<DeviceLoad> loads_from_daemon(const Context &context) {
    try {
        return DaemonSource(context.places.socket()).ask({}).host.loads;
    } catch (const Error &) {
        return {};
    }
}

} // namespace

std::vector<Prefix> LinksOptions::parse_local() const {
    std::vector<Prefix> prefixes;
    std::ranges::transform(local, std::back_inserter(prefixes), Prefix::parse);
    return prefixes;
}

Resources list_resources(const Context &context, bool with_counters) {
    Resources resources = read_resources(Sysfs(context.sysfs), with_counters);
    for (const auto &[device, problem] : resources.problems)
        tell(fmt::format("warning: {}: {}", device, problem));
    return resources;
}

Resources list_queue_pairs(const Context &context) {
    const Sysfs sysfs(context.sysfs);
    if (!sysfs.is_live() || sysfs.devices().empty())
        return {};
    std::map<QpKey, OwnedQp> known;
    std::optional<QpHooks> hooks;
    try {
        for (const OwnedQp &qp : DaemonSource(context.places.socket()).ask({.queue_pairs = true}).host.queue_pairs)
            known[{std::string(qp.device.text()), qp.number}] = qp;
    } catch (const Error &) {
        hooks.emplace();
    }
    // A dump of more QPs than the hooks' ring has room for is read as it goes.
    std::future<Resources> dump = std::async(std::launch::async, list_resources, std::cref(context), true);
    for (bool more = true; hooks && more;) {
        more = dump.wait_for(std::chrono::milliseconds(2)) != std::future_status::ready;
        for (const qp_event &event : hooks->take_events())
            if (event.kind == QP_QUERIED && event.from_firmware == 0)
                describe(known[{event.device, event.number}], event);
    }
    Resources resources = dump.get();
    // Netlink gives no peer's number for XRC.
    for (QueuePair &pair : resources.queue_pairs)
        if (const auto same = known.extract({std::string(pair.device.text()), pair.number});
            same && (same.mapped().peer_number == pair.peer_number || pair.is_xrc()))
            std::tie(pair.path, pair.peer_number) = std::tie(same.mapped().path, same.mapped().peer_number);
    // The daemon also knows those that netlink does not, or failed to list.
    for (const auto &[key, qp] : known)
        if (qp.is_devx || (!hooks && resources.problems.contains(key.first)))
            resources.queue_pairs.push_back({qp, std::make_shared<Owner>(qp.owner)});
    return resources;
}

std::vector<Device> list_devices(const Context &context) {
    const Sysfs sysfs(context.sysfs);
    // Opening a device for its limits can make resources of its own, so they are counted first.
    const Resources resources = list_resources(context, false);
    std::vector<Device> devices = DeviceReader(sysfs).read();
    if (sysfs.is_live() && !devices.empty())
        add_use(devices, loads_from_daemon(context), resources);
    return devices;
}

std::vector<Link> list_links(Summary &summary, std::span<const Prefix> local) {
    if (summary.links.forgotten != 0)
        tell(fmt::format("warning: the table of links is full; the {} that were silent longest are left out",
                         summary.links.forgotten));
    return oriented_links(summary, local);
}

void run_ports(Context &context, const PortsOptions &options) {
    if (context.reads_history()) {
        if (options.interval || options.all)
            throw UsageError("--interval and --all read the ports themselves, and so do not go with the history");
        const std::vector<Port> ports = context.ask_for_counts({.ports = true}).host.ports;
        print_ports(std::cout, ports, {}, context.format, output_width());
        if (ports.empty() && context.format == Format::table)
            tell("no port's counters changed in the history " + context.span().text());
        return;
    }
    if (context.reads_files())
        throw UsageError("ports is about one host, so it takes --read only with one history");
    context.require_live("ports", "this host");
    if (options.interval && !(*options.interval >= 0.1 && *options.interval <= 3600))
        throw UsageError("--interval must be from 0.1 to 3600 seconds");
    if (said_no_devices(context))
        return;
    PortReader reader(Sysfs(context.sysfs), options.all);
    std::vector<Port> ports = reader.read();
    if (options.interval) {
        std::this_thread::sleep_for(std::chrono::duration<double>(*options.interval));
        ports = reader.read();
    }
    print_ports(std::cout, ports, options.all ? reader.samples() : std::span<const PortSample>(), context.format,
                output_width());
}

void run_devices(Context &context) {
    context.require_live("devices", "this host");
    if (said_no_devices(context))
        return;
    const std::vector<Device> devices = list_devices(context);
    if (context.format == Format::table)
        print_sideways<Device>(std::cout, device_columns(), devices, output_width());
    else
        print_listing<Device>(std::cout, "devices", device_columns(), devices, context.format, 0);
}

void run_qps(Context &context, const QpsOptions &options) {
    context.require_live("qps", "this host");
    if (!Sysfs(context.sysfs).is_live())
        throw UsageError("qps asks the running kernel, so --sysfs must be a mounted sysfs");
    if (said_no_devices(context))
        return;
    Resources resources = list_queue_pairs(context);
    if (!options.device.empty() && !resources.indexes.contains(options.device))
        throw UsageError(fmt::format("there is no RDMA device '{}'; rocectl devices lists them", options.device));
    const auto state = std::ranges::find(qp_state_names, options.state) - qp_state_names.begin();
    std::erase_if(resources.queue_pairs, [&](const QueuePair &pair) {
        return !options.owner.admits(*pair.owner) ||
               (!options.device.empty() && pair.device.text() != options.device) ||
               (!options.state.empty() && static_cast<int>(pair.state) != state);
    });
    const std::vector<QueuePairRow> rows = queue_pair_rows(resources);
    const bool brief = context.format == Format::table && !rows.empty();
    print_listing<QueuePairRow>(std::cout, "qps",
                                brief ? without_empty<QueuePairRow>(queue_pair_columns(), rows) : queue_pair_columns(),
                                rows, context.format, output_width());
}

void run_links(Context &context, const LinksOptions &options) {
    const std::vector<Prefix> local = options.parse_local();
    Summary summary = context.ask_for_counts({.links = true});
    print_links(std::cout, list_links(summary, local), options.all, context.format, output_width());
}

} // namespace rocetop
