#include "analyse/findings/finding.hpp"
#include "apps/rocectl/commands.hpp"
#include "base/error.hpp"
#include "base/plural.hpp"
#include "present/reports.hpp"
#include "present/rows.hpp"
#include "source/live.hpp"

#include <fmt/format.h>

#include <iostream>
#include <thread>

namespace rocetop {
namespace {

constexpr double default_port_interval = 2;
constexpr double longest_interval = 3600;
constexpr std::size_t default_table_limit = 20;
constexpr int found_exit_code = 3;

Summary diagnose(Context &context, std::optional<double> interval) {
    if (interval && !(*interval >= 0 && *interval <= longest_interval))
        throw UsageError(fmt::format("--interval takes 0 to {} seconds", longest_interval));
    if (interval && context.reads_files())
        throw UsageError("--interval is for the daemon; a capture is diagnosed whole, or from --since to --until");
    if (interval && !context.is_live())
        throw UsageError(
            "--interval is for watching the daemon, so it goes with neither --since nor --until, nor with --fleet");

    const auto wait = [&](double fallback) {
        return std::chrono::duration_cast<Nanos>(std::chrono::duration<double>(interval.value_or(fallback)));
    };
    const Query query = {.findings = true};
    if (context.is_live() && context.has_own_sysfs && !context.mode)
        return HostSource(Sysfs(context.sysfs), wait(default_port_interval)).ask(query);
    if (interval > 0.0) {
        context.ask({}); // so that a missing daemon is told before the wait
        std::this_thread::sleep_for(wait(0));
    }
    return context.ask(query);
}

// What was looked at.
std::string basis_of(const Context &context, const Summary &summary) {
    const Statistics &statistics = summary.overview.statistics;
    if (context.fleet)
        return counted(summary.observers, "host") + ' ' + TimeSpan{summary.began, statistics.time}.text();
    if (summary.observers > 1)
        return fmt::format("{} of {} observers{}", counted(statistics.created(), "session"), summary.observers,
                           context.span_in_words());
    if (context.reads_files())
        return fmt::format("the {}'s {}{}", summary.recording, counted(statistics.received_packets, "RDMA packet"),
                           context.span_in_words());
    if (context.reads_history()) {
        TimeSpan span = context.span();
        if (!span.until && statistics.time > span.since.value_or(WallTime()))
            span.until = statistics.time;
        return "the history " + span.text();
    }
    const double seconds = in_seconds(statistics.time - summary.began);
    if (context.has_own_sysfs)
        return fmt::format("{:.0f} s of the ports' counters", seconds);
    return fmt::format("the last {:.0f} s, with {} active", seconds, counted(statistics.active, "session"));
}

} // namespace

void run_diagnose(Context &context, const DiagnoseOptions &options) {
    const Selection selection = options.selection.parse();
    Summary summary = diagnose(context, options.interval);
    tell_of_reach(summary);
    std::vector<Finding> &findings = summary.findings;
    const std::size_t found = findings.size();
    std::erase_if(findings, [&](const Finding &finding) { return !finding.subject.is_in(selection); });
    std::vector<FindingGroup> groups = group_findings(findings);
    if (options.fail_on && !findings.empty() && findings.front().severity >= *options.fail_on && context.exit_code == 0)
        context.exit_code = found_exit_code;

    const std::span<const Finding> listed(findings.data(), std::min(findings.size(), options.limit.value_or(SIZE_MAX)));
    if (context.format == Format::json)
        return print_findings_as_json(std::cout, listed, summary.blind_spots);
    if (context.format == Format::csv) {
        print_csv_rows(std::cout, finding_columns(), listed);
        std::ranges::for_each(summary.blind_spots, warn_of);
        return;
    }

    if (options.all) {
        groups.clear();
        for (const Finding &finding : findings)
            groups.push_back({{&finding}, ""});
    }
    const std::size_t shown = std::min(groups.size(), options.limit.value_or(default_table_limit));
    print_finding_groups(std::cout, std::span(groups).first(shown), output_width());
    if (found == 0)
        std::cout << "No findings in " << basis_of(context, summary)
                  << (summary.blind_spots.empty() ? ".\n" : ", but not everything could be seen:\n");
    print_blind_spots(std::cout, summary.blind_spots, output_width());
    if (shown < groups.size())
        tell(fmt::format("{} below these; raise --limit to see all", counted(groups.size() - shown, "more finding")));
    else if (found != 0 && findings.empty())
        tell(fmt::format("no finding matches, of {} in all{}", found, options.selection.hint()));
    if (groups.size() < findings.size())
        tell("--all lists the findings of each group one by one");
}

} // namespace rocetop
