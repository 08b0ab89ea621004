// The commands that print figures, from the daemon or from a capture.
#include "apps/rocectl/commands.hpp"
#include "present/columns.hpp"
#include "present/reports.hpp"
#include "present/rows.hpp"
#include "present/text_table.hpp"

#include <fmt/core.h>

#include <iostream>

namespace rocetop {
namespace {

void list_columns() {
    std::cout << "Of a session:\n";
    for (const Column<Session> &column : identity_columns())
        std::cout << "  " << flat_name(column.info.name) << '\n';
    for (const Column<Session> &column : worst_finding_columns({}))
        std::cout << "  " << column.info.name << '\n';
    std::cout << "Of each direction; put s2d_ or d2s_ in front to name one:\n";
    for (const Column<Side> &column : direction_columns())
        std::cout << "  " << flat_name(column.info.name) << '\n';
}

bool is_of_findings(const std::string &column) {
    return !pick(worst_finding_columns({}), {column}).empty();
}

void warn_of_each(const Summary &summary, BlindSpotKind kind) {
    for (const BlindSpot &spot : summary.blind_spots)
        if (spot.kind == kind)
            warn_of(spot);
}

void explain_emptiness(const Context &context, const CacheOptions &options, const Summary &summary) {
    const Statistics &statistics = summary.overview.statistics;
    const std::string_view hint = summary.recording == "capture" && !options.owner.admits(Owner())
                                      ? "; a capture does not show processes, jobs or pods"
                                      : options.selection.hint();
    if (options.by_agent)
        tell("no flow of an sFlow agent matches");
    else if (context.reads_history())
        tell(fmt::format("no session in the history {} matches{}", context.span().text(),
                         context.files.empty() && !context.until ? "; the latest report interval is not in it yet"
                                                                 : hint));
    else if (context.fleet)
        tell(fmt::format("no session of the fleet matches in that time{}", hint));
    else if (statistics.active != 0 || (context.reads_files() && statistics.aged != 0))
        tell(fmt::format("no session matches{}", hint));
    else if (statistics.received_packets != 0)
        tell("no sessions; rocectl statistics shows what became of the packets");
    else if (statistics.sflow && statistics.sflow->datagrams != 0)
        tell("sFlow has come, but gave no sample of an RDMA packet; rocectl statistics shows what became of it");
    else if (context.reads_files())
        tell(fmt::format("the {} no RDMA packets{}", context.files.size() == 1 ? "capture has" : "files have",
                         context.span_in_words()));
    else
        tell("no RDMA packets have been seen; a hardware NIC hides its own from XDP, tc and libpcap, and rocectl "
             "doctor says what to do");
}

} // namespace

Selection SelectionOptions::parse() const {
    return {source ? Prefix::parse(*source) : Prefix(), destination ? Prefix::parse(*destination) : Prefix(), qp, vlan,
            vni};
}

void run_cache(Context &context, const CacheOptions &options) {
    if (options.list_columns) {
        list_columns();
        return;
    }
    // Whatever is wrong with the call is said before a long capture is read.
    Selection selection = options.selection.parse();
    selection.by_agent = options.by_agent;
    selection.owner = options.owner;
    const bool sorts_by_finding = is_of_findings(options.sort);
    const bool needs_findings = sorts_by_finding || std::ranges::any_of(options.columns, is_of_findings);
    const Columns<Session> key_in_any_mode =
        sorts_by_finding ? Columns<Session>() : find_columns(options.sort, Mode::bidir);
    for (const std::string &name : options.columns)
        if (!is_of_findings(name))
            find_columns(name, Mode::bidir);

    // With a limit, memory stays near it however many sessions there are. But findings come after the last session.
    constexpr std::size_t slack = 4096;
    std::vector<Session> sessions;
    const auto keep = [&](const Session &session) {
        sessions.push_back(session);
        if (!sorts_by_finding && sessions.size() > slack && (sessions.size() - slack) / 2 > options.limit)
            sort_sessions(sessions, key_in_any_mode, options.reverse, options.limit);
    };
    const Summary summary =
        context.ask_for_counts({.on_session = keep, .selection = selection, .findings = needs_findings});
    const Statistics &statistics = summary.overview.statistics;
    const Columns<Session> key = sorts_by_finding ? Columns<Session>{worst_finding_rank(summary.findings)}
                                                  : find_columns(options.sort, statistics.mode);
    const bool none = sessions.empty();
    sort_sessions(sessions, key, options.reverse, options.limit);

    CacheReport report{statistics.mode, context.reads_files(), sessions, {}};
    report.from_history = context.reads_history() || context.fleet;
    if (needs_findings)
        report.added = worst_finding_columns(summary.findings);
    for (const std::string &name : options.columns)
        for (const Column<Session> &column :
             is_of_findings(name) ? pick(report.added, {name}) : find_columns(name, statistics.mode))
            report.chosen.push_back(column);
    print_cache(std::cout, report, context.format, output_width());
    // A session that could not be judged has no finding either.
    for (const BlindSpot &spot : summary.blind_spots)
        if (needs_findings && !spot.leaves_counts_low())
            warn_of(spot);
    if (none && context.format == Format::table)
        explain_emptiness(context, options, summary);
}

void run_jobs(Context &context) {
    const Summary summary = context.ask_for_counts({.jobs = true});
    const bool is_table = context.format == Format::table;
    const Columns<Job> columns = is_table ? job_summary_columns() : job_columns();
    print_listing<Job>(std::cout, "rows", columns, summary.jobs, context.format, output_width());
    warn_of_each(summary, BlindSpotKind::job_steps);
    if (summary.jobs.empty() && is_table)
        tell("no three hosts were seen to work in step, and none has a Slurm job or a pod; a step shows only if its "
             "silence is longer than the time between two looks at the PSNs");
}

void run_storage(Context &context) {
    const Summary summary = context.ask_for_counts({.storage = true});
    const bool is_table = context.format == Format::table;
    const Columns<StorageRecord> columns =
        is_table ? without_empty<StorageRecord>(storage_summary_columns(), summary.storage) : storage_columns();
    if (!is_table || !summary.storage.empty())
        print_listing<StorageRecord>(std::cout, "rows", columns, summary.storage, context.format, output_width());
    warn_of_each(summary, BlindSpotKind::storage_requests);
    if (summary.storage.empty())
        tell("no request of NVMe-oF, NFS or iSER over RoCE was seen. Timing them takes both directions' packets, with "
             "128 bytes of each; an RDMA adapter hides them from its host, and rocectl doctor says how to get them");
    else if (is_table && !summary.is_recording())
        tell("these are the last five minutes; --since gives a longer time");
}

void run_statistics(Context &context) {
    print_statistics(std::cout, context.ask_for_counts({}).overview, context.format, output_width());
}

} // namespace rocetop
