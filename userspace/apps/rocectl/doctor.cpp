#include "analyse/doctor/checks.hpp"
#include "apps/rocectl/commands.hpp"
#include "apps/rocectl/context.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "collect/host/port_reader.hpp"
#include "present/reports.hpp"
#include "present/text_table.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <iostream>
#include <thread>

namespace rocetop {
namespace {

using nlohmann::json;

std::string_view health_name(Health health) {
    constexpr std::array<std::string_view, 4> names = {"ok", "note", "warning", "problem"};
    return names.at(static_cast<std::size_t>(health));
}

// roced's status, or null with the reason in `check`.
json ask_roced(const Context &context, Check &check) {
    try {
        return context.call({{"command", "status"}});
    } catch (const Error &error) {
        check.health = Health::warning;
        check.detail = error.what();
        return {};
    }
}

Watching watching_between(const json &before, const json &after, Check &check) {
    Watching watching;
    if (after.is_null())
        return watching;
    std::vector<std::string> routes;
    for (const char *kind : {"interfaces", "sources"}) {
        for (const json &entry : after.at(kind)) {
            const bool works = entry.at("hook").is_string() && entry.at("state") != "failed";
            watching.attached.push_back(
                {entry.at("name"), works ? entry.at("hook") : json(""), entry.at("mirror").is_string()});
            routes.push_back(entry.at("name"));
        }
    }
    if (const json &sflow = after.at("sflow"); !sflow.is_null())
        routes.push_back(fmt::format("sFlow ({} datagrams at {})", sflow.at("datagrams").dump(),
                                     sflow.at("listen").get<std::string>()));

    // After a reset meanwhile, all that is counted is new.
    const std::uint64_t now = after.at("received_packets");
    const std::uint64_t then = before.is_null() ? 0 : before.at("received_packets").get<std::uint64_t>();
    watching.packets = now >= then ? now - then : now;

    check.health = after.at("warnings").empty() && !routes.empty() ? Health::ok : Health::warning;
    check.detail =
        fmt::format("running on {}; {} packets so far, {} of them during this check",
                    routes.empty() ? "nothing" : fmt::to_string(fmt::join(routes, ", ")), now, watching.packets);
    for (const json &warning : after.at("warnings"))
        check.detail += "; " + warning.get<std::string>();
    if (now == 0 && !watching.attached.empty())
        check.remedies = {{"If RDMA traffic passes the switch but not this host's kernel, mirror it here",
                           {"sudo rocectl attach IFACE --mirror"}}};
    return watching;
}

// Those that are attached or carry an RDMA port. With none such, any could be the one.
std::vector<Interface> interfaces_of_interest(const Watching &watching, const std::vector<Port> &ports) {
    std::vector<Interface> all = list_interfaces();
    std::erase_if(all, [](const Interface &interface) { return !interface.is_ethernet; });
    std::vector<Interface> chosen;
    std::ranges::copy_if(all, std::back_inserter(chosen), [&](const Interface &interface) {
        return watching.find(interface.name) != nullptr || std::ranges::any_of(ports, [&](const Port &port) {
                   return port.status.interface.text() == interface.name;
               });
    });
    std::erase_if(all, [](const Interface &interface) { return !interface.is_up || interface.name == "lo"; });
    return chosen.empty() ? all : chosen;
}

json checks_as_json(const std::vector<Check> &checks) {
    json list = json::array();
    for (const Check &check : checks) {
        json advice = json::array();
        for (const Remedy &remedy : check.remedies)
            advice.push_back({{"purpose", remedy.purpose}, {"commands", remedy.commands}});
        list.push_back({{"check", check.name},
                        {"subject", check.subject.empty() ? json() : json(check.subject)},
                        {"status", health_name(check.health)},
                        {"detail", check.detail},
                        {"advice", advice}});
    }
    return list;
}

// Commands are never wrapped, so that they can be copied.
void print_checks(const std::vector<Check> &checks) {
    constexpr std::size_t indent = 23;
    const std::size_t room = std::clamp<std::size_t>(output_width(), 60, 120) - indent;
    const auto print = [&](std::string margin, std::string_view words) {
        for (const std::string &line : wrapped(printable(words), room))
            std::cout << fmt::format("{:<{}}{}\n", std::exchange(margin, ""), indent, line);
    };
    const Check *previous = nullptr;
    for (const Check &check : checks) {
        if (previous == nullptr || previous->subject != check.subject)
            std::cout << (previous != nullptr ? "\n" : "")
                      << (check.subject.empty() ? "This host" : printable(check.subject)) << '\n';
        previous = &check;
        print(fmt::format("  {:<8} {}", health_name(check.health), check.name), check.detail);
        for (const Remedy &remedy : check.remedies) {
            print("", remedy.purpose + (remedy.commands.empty() ? "" : ":"));
            for (const std::string &command : remedy.commands)
                std::cout << std::string(indent + 2, ' ') << printable(command) << '\n';
        }
    }
}

} // namespace

void run_doctor(Context &context, const DoctorOptions &options) {
    context.require_live("doctor", "this host");
    if (!(options.interval >= 0.1 && options.interval <= 3600))
        throw UsageError("--interval must be from 0.1 to 3600 seconds");
    std::vector<Interface> interfaces;
    std::ranges::transform(options.interfaces, std::back_inserter(interfaces),
                           [](const std::string &name) { return find_interface(name, "examine"); });

    // roced is asked outside the ports' interval, so that a packet which they counted cannot have been missed.
    const Sysfs sysfs(context.sysfs);
    PortReader reader(sysfs);
    Check daemon{"daemon", "", Health::ok, ""};
    const json before = ask_roced(context, daemon);
    if (!reader.read().empty() || !before.is_null())
        std::this_thread::sleep_for(std::chrono::duration<double>(options.interval));
    const std::vector<Port> ports = reader.read();
    Watching watching = watching_between(before, ask_roced(context, daemon), daemon);

    std::vector<Check> checks = check_host();
    watching.needs_libpcap = checks.front().health == Health::problem;
    checks.push_back(daemon);
    std::ranges::copy(check_verbs(sysfs), std::back_inserter(checks));
    if (ports.empty())
        checks.push_back(
            {"traffic", "", Health::note, "no RDMA device here, so only mirrored or forwarded traffic can be seen"});
    for (const Interface &interface : interfaces.empty() ? interfaces_of_interest(watching, ports) : interfaces)
        std::ranges::copy(check_interface(interface, sysfs, watching), std::back_inserter(checks));
    for (const Port &port : ports)
        checks.push_back(check_port(port, sysfs, watching));

    if (context.format == Format::table)
        print_checks(checks);
    else if (context.format == Format::json)
        print_json({{"checks", checks_as_json(checks)}});
    else
        print_objects(checks_as_json(checks),
                      {{"check", "", Kind::label},
                       {"subject", "", Kind::label},
                       {"status", "", Kind::label},
                       {"detail", "", Kind::label}},
                      Format::csv);
}

} // namespace rocetop
