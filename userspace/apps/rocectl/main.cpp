#include "apps/rocectl/commands.hpp"
#include "apps/rocectl/examples.hpp"
#include "apps/settings/config_edit.hpp"
#include "base/error.hpp"

#include <iostream>

namespace rocetop {
namespace {

// Options that a callback needs after parsing are kept alive by it.
template <typename Options, typename Run>
Options &with_options(CLI::App &command, Run run) {
    const auto options = std::make_shared<Options>();
    command.callback([options, run] { run(*options); });
    return *options;
}

template <typename Choice, typename Target>
CLI::Option *add_choice(CLI::App &app, const std::string &name, Target &target,
                        const std::map<std::string, Choice> &choices, const std::string &help) {
    return app
        .add_option_function<std::string>(
            name, [&target, choices](const std::string &word) { target = choices.at(word); }, help)
        ->transform(CLI::IsMember(choices, CLI::ignore_case));
}

void add_global_options(CLI::App &app, Context &context) {
    app.add_option("-r,--read", context.files,
                   "Read a capture or a copied history; - is standard input. Repeat it for several observers")
        ->allow_extra_args(false)
        ->type_name("FILE");
    app.add_flag("--fleet", context.fleet, "Read all hosts from ClickHouse, by default their last 10 minutes")
        ->excludes("--read");
    app.add_option("--host", context.hosts, "With --fleet: only these, separated by commas")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("NAME")
        ->needs("--fleet");
    add_choice<Format>(app, "--format", context.format,
                       {{"table", Format::table}, {"json", Format::json}, {"csv", Format::csv}},
                       "How to print results");
    add_choice<Mode>(app, "--mode", context.mode, {{"bidir", Mode::bidir}, {"single", Mode::single}},
                     "With --read: sessions, or flows of one direction");
    app.add_option("--duplicate-window", context.duplicate_window,
                   "With --read: equal frames this close are one; 100 by default")
        ->type_name("MICROSECONDS")
        ->check(CLI::Range(0, 1'000'000).description(""))
        ->needs("--read");
    app.add_option("--sysfs", context.sysfs, "A directory that stands for /sys; diagnose then needs no daemon")
        ->type_name("DIR")
        ->each([&](const std::string &) { context.has_own_sysfs = true; })
        ->check(CLI::ExistingDirectory.description(""));
    app.add_flag("-y,--yes", context.yes, "Answer yes to questions");
}

void add_selection(CLI::App &command, SelectionOptions &options) {
    command.add_option("--source", options.source, "Only sessions of these clients")->type_name("IP[/LEN]");
    command.add_option("--destination", options.destination, "Only sessions of these servers")->type_name("IP[/LEN]");
    command.add_option("--qp", options.qp, "Only sessions with this QP at either end")->check(CLI::Range(0, 0xffffff));
    command.add_option("--vlan", options.vlan, "Only sessions on this VLAN")->check(CLI::Range(1, 4094));
    command.add_option("--vni", options.vni, "Only sessions in this VXLAN network")->check(CLI::Range(0, 0xffffff));
}

void add_owner(CLI::App &command, OwnerFilter &owner) {
    command.add_option("--pid", owner.pid, "Only those of this process");
    command.add_option("--command", owner.command, "Only those of this command or kernel module")->type_name("NAME");
    command.add_option("--job", owner.job, "Only those of this Slurm job")->type_name("ID");
    command.add_option("--pod", owner.pod, "Only those of this Kubernetes pod")->type_name("NAME");
    command.add_option("--namespace", owner.pod_namespace, "Only those of pods in this namespace")->type_name("NAME");
}

void add_time_span(CLI::App &command, Context &context) {
    command
        .add_option("--since", context.since,
                    "Read the history or the file from then: 2h ago, 09:08, 2026-01-22T09:08:15Z")
        ->type_name("TIME");
    command.add_option("--until", context.until, "Read it up to then")->type_name("TIME");
}

void add_table_commands(CLI::App &app, Context &context) {
    CLI::App &cache = *app.add_subcommand("cache", "List sessions, or flows in single mode");
    auto &options = with_options<CacheOptions>(cache, [&](const CacheOptions &o) { run_cache(context, o); });
    add_selection(cache, options.selection);
    add_owner(cache, options.owner);
    add_time_span(cache, context);
    cache.add_option("--sort", options.sort, "Order by this column: amounts from the highest")->type_name("COLUMN");
    cache.add_flag("--reverse", options.reverse, "Turn the order round");
    cache.add_option("--limit", options.limit, "List no more than this many")->check(CLI::Range(0, 1'000'000'000));
    cache.add_option("--columns", options.columns, "Show these columns, separated by commas")
        ->delimiter(',')
        ->type_name("COLUMN");
    cache.add_flag("--list-columns", options.list_columns, "Name all columns");
    cache.add_flag("--by-agent", options.by_agent, "List flows as each sFlow agent sees them, once for each switch");

    CLI::App &statistics = *app.add_subcommand("statistics", "Count packets, sessions and pause frames");
    add_time_span(*statistics.callback([&] { run_statistics(context); }), context);
    CLI::App &jobs =
        *app.add_subcommand("jobs", "List the hosts that work in step, their step time, and who holds them up");
    add_time_span(*jobs.callback([&] { run_jobs(context); }), context);
    CLI::App &storage =
        *app.add_subcommand("storage", "Time NVMe-oF, NFS and iSER requests, and split that between path and server");
    add_time_span(*storage.callback([&] { run_storage(context); }), context);

    CLI::App &ecn = *app.add_subcommand("ecn", "Show the load of outgoing queues, and recommend ECN thresholds");
    add_time_span(*ecn.callback([&] { run_ecn(context); }), context);
}

void add_diagnose(CLI::App &app, Context &context) {
    CLI::App &diagnose =
        *app.add_subcommand("diagnose", "Rank what is wrong, with the evidence and what to check next");
    auto &options =
        with_options<DiagnoseOptions>(diagnose, [&](const DiagnoseOptions &o) { run_diagnose(context, o); });
    add_selection(diagnose, options.selection);
    add_time_span(diagnose, context);
    diagnose.add_option("--interval", options.interval, "Wait this long before answering; with --sysfs, 2 by default")
        ->type_name("SECONDS");
    add_choice<Severity>(
        diagnose, "--fail-on", options.fail_on,
        {{"notice", Severity::notice}, {"warning", Severity::warning}, {"critical", Severity::critical}},
        "Exit with 3 if a finding is this severe, or worse");
    diagnose.add_flag("--all", options.all, "List each finding in the table, and not groups of them");
    diagnose.add_option("--limit", options.limit, "List no more than this many; a table has 20 by default")
        ->check(CLI::Range(0, 1'000'000'000));
}

void add_file_to_send(CLI::App &command, const std::string &output_names, SendOptions &options, Context &context) {
    command.add_option(output_names, options.output, "Where to; - is standard output")->type_name("FILE")->required();
    add_time_span(command, context);
    command.add_flag("--anonymize", options.anonymize, "Replace addresses and names with stand-ins");
    command.add_option("--stand-ins", options.stand_ins, "Keep what each stands for in this file, and use them again")
        ->type_name("FILE")
        ->needs("--anonymize");
}

void add_report(CLI::App &app, Context &context) {
    CLI::App &report =
        *app.add_subcommand("report", "Write the findings, charts and sessions as one HTML file to send");
    auto &options = with_options<SendOptions>(report, [&](const SendOptions &o) { run_report(context, o); });
    add_file_to_send(report, "-o,--output", options, context);
}

void add_packets(CLI::App &app, Context &context) {
    CLI::App &packets = *app.add_subcommand("packets", "Write the headers around NAKs, timeouts and stalls as pcapng");
    auto &options = with_options<PacketsOptions>(packets, [&](const PacketsOptions &o) { run_packets(context, o); });
    add_file_to_send(packets, "-w,--output", options.file, context);
    add_selection(packets, options.selection);
}

void add_doctor(CLI::App &app, Context &context) {
    CLI::App &doctor = *app.add_subcommand("doctor", "Check whether this host can show its RDMA traffic, and how");
    auto &options = with_options<DoctorOptions>(doctor, [&](const DoctorOptions &o) { run_doctor(context, o); });
    doctor.add_option("IFACE", options.interfaces, "By default, those that are attached or carry an RDMA port");
    doctor.add_option("--interval", options.interval, "Watch the ports' counters for this long; 1 by default")
        ->type_name("SECONDS");
}

void add_decode(CLI::App &app, Context &context) {
    CLI::App &decode = *app.add_subcommand("decode", "Print header fields of a capture, as tshark -T fields does");
    auto &options = with_options<DecodeOptions>(decode, [&](const DecodeOptions &o) { run_decode(context, o); });
    decode.add_option("-e,--field", options.fields, "A field to print, by Wireshark's name")->type_name("FIELD");
    add_time_span(decode, context);
    decode.add_flag("--list", options.list, "Name all fields");
}

void add_local(CLI::App &command, LinksOptions &options) {
    command.add_option("--local", options.local, "Take these as the local ends of links, not this host's addresses")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("IP[/LEN]");
}

void add_host_commands(CLI::App &app, Context &context) {
    CLI::App &links = *app.add_subcommand("links", "Add sessions up by pair of addresses, aged ones too");
    auto &linking = with_options<LinksOptions>(links, [&](const LinksOptions &o) { run_links(context, o); });
    add_local(links, linking);
    add_time_span(links, context);
    links.add_flag("--all", linking.all, "Show every column in the table, as JSON and CSV do");

    app.add_subcommand("devices", "Show RDMA adapters: state, use and limits")->callback([&] { run_devices(context); });

    CLI::App &ports = *app.add_subcommand("ports", "Show the counters of RDMA ports");
    auto &sampling = with_options<PortsOptions>(ports, [&](const PortsOptions &o) { run_ports(context, o); });
    ports.add_option("--interval", sampling.interval, "Sample twice, this many seconds apart, and give rates")
        ->type_name("S");
    add_time_span(ports, context);
    ports.add_flag("--all", sampling.all, "Add the driver's own counters, under its names");

    CLI::App &qps = *app.add_subcommand("qps", "List this host's queue pairs by process");
    auto &choosing = with_options<QpsOptions>(qps, [&](const QpsOptions &o) { run_qps(context, o); });
    add_owner(qps, choosing.owner);
    qps.add_option("--device", choosing.device, "Only those of this RDMA device")->type_name("NAME");
    qps.add_option("--state", choosing.state, "Only those in this state")
        ->transform(
            CLI::IsMember(std::vector<std::string>(qp_state_names.begin(), qp_state_names.end()), CLI::ignore_case));

    CLI::App &survey =
        *app.add_subcommand("survey", "Save what this host's adapters tell, with no addresses or process names");
    survey
        .add_option("-o,--output",
                    with_options<std::string>(survey, [&](const std::string &file) { run_survey(context, file); }),
                    "Where to; by default standard output")
        ->type_name("FILE");

    CLI::App &sql =
        *app.add_subcommand("sql", "Query sessions, flows, links, devices, ports, qps, findings and the history");
    auto &asking = with_options<SqlOptions>(sql, [&](const SqlOptions &o) { run_sql(context, o); });
    sql.add_option("QUERY", asking.query, "One SELECT statement, as SQLite takes it")->required();
    sql.add_option("--time-limit", asking.time_limit, "Give the query up after this long; 60 by default")
        ->type_name("SECONDS")
        ->check(CLI::Range(1, 86400));
    add_local(sql, asking.links);
    add_time_span(sql, context);
}

void add_daemon_commands(CLI::App &app, Context &context) {
    using Names = std::vector<std::string>;
    CLI::App &attach = *app.add_subcommand("attach", "Account the traffic of interfaces; starts roced if none runs");
    auto &attaching = with_options<AttachOptions>(attach, [&](const AttachOptions &o) { run_attach(context, o); });
    attach.add_option("--duration", attaching.duration, "Detach pcap: and rdma: sources after this long")
        ->type_name("SECONDS");
    attach.add_option("IFACE", attaching.names, "Ethernet interfaces, pcap:NAME or rdma:DEVICE")->required();
    attach.add_option("--hook", attaching.hook, "Where to see incoming frames; outgoing ones are always seen at tc")
        ->transform(CLI::IsMember({"auto", "xdp", "xdp-generic", "tc"}, CLI::ignore_case));
    attach.add_flag("--mirror", attaching.mirror,
                    "They carry a mirror: be promiscuous, and count a doubled frame once");
    attach.add_flag("--remote", attaching.remote, "As --mirror, for another switch such as an M-LAG peer; shows (R)");

    CLI::App &detach = *app.add_subcommand("detach", "Stop accounting on interfaces");
    auto &detaching = with_options<Names>(detach, [&](const Names &names) { run_detach(context, names); });
    detach.add_option("IFACE", detaching, "Attached interfaces and sources");
    detach.add_flag("--all")->description("All of them, also if roced is dead");
    detach.require_option(1);

    app.add_subcommand("status", "Show interfaces, the table's use and the sinks")->callback([&] {
        run_status(context);
    });
    app.add_subcommand("reset", "Clear the statistics; live sessions stay")->callback([&] { run_reset(context); });
    app.add_subcommand("shutdown", "Detach, report every session, and stop roced")->callback([&] {
        run_shutdown(context);
    });
}

ConfigEdit &add_edit(CLI::App &command, Context &context, ConfigEdit::Action action, const std::string &subject) {
    auto &edit = with_options<ConfigEdit>(command, [&](const ConfigEdit &e) { run_config_edit(context, e); });
    edit.action = action;
    command.add_option(subject, edit.key)->required();
    return edit;
}

void add_config_commands(CLI::App &app, Context &context) {
    using Action = ConfigEdit::Action;
    CLI::App &config = *app.add_subcommand("config", "Show and change the settings")->require_subcommand(1);
    config.add_subcommand("show", "List every setting with its range")->callback([&] { run_config_show(context); });
    CLI::App &set = *config.add_subcommand("set", "Change a setting, at once and for good");
    set.add_option("VALUE", add_edit(set, context, Action::set, "KEY").value)->required();
    add_edit(*config.add_subcommand("unset", "Put a setting back to its default"), context, Action::unset, "KEY");

    CLI::App &filter =
        *app.add_subcommand("filter", "Define filters; config set filter NAME chooses one")->require_subcommand(1);
    filter.add_subcommand("list", "List every filter's rules")->callback([&] { run_filter_list(context); });
    CLI::App &add = *filter.add_subcommand("add", "Add a rule to a filter, which is made if need be");
    auto &rule = add_edit(add, context, Action::add_rule, "NAME").rule;
    for (const std::string field : {"source", "destination", "vlan", "vni"})
        add.add_option_function<std::string>(
               "--" + field, [&rule, field](const std::string &value) { rule[field] = value; }, "Match this " + field)
            ->type_name(field.starts_with('v') ? "N" : "IP[/LEN]");
    add_edit(*filter.add_subcommand("remove", "Remove a filter"), context, Action::remove_filter, "NAME");
}

int rocectl(int argc, char **argv) {
    Context context;
    CLI::App app("Passive RDMA flow accounting: attach, configure, and print tables.", "rocectl");
    app.fallthrough()->require_subcommand(0, 1);
    add_global_options(app, context);
    add_daemon_commands(app, context);
    add_table_commands(app, context);
    add_diagnose(app, context);
    add_report(app, context);
    add_packets(app, context);
    add_doctor(app, context);
    add_decode(app, context);
    add_host_commands(app, context);
    add_config_commands(app, context);
    add_examples(app);
    if (!parse_command_line(app, argc, argv))
        return 0;
    if (app.get_subcommands().empty())
        throw UsageError("name a command, such as diagnose, cache or attach; see rocectl --help");
    if (!std::cout.flush())
        throw SystemError("cannot write to standard output");
    return context.exit_code;
}

} // namespace
} // namespace rocetop

int main(int argc, char **argv) {
    return rocetop::run_main("rocectl", [&] { return rocetop::rocectl(argc, argv); });
}
