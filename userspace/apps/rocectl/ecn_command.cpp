#include "analyse/ecn/tuner.hpp"
#include "apps/rocectl/commands.hpp"
#include "present/reports.hpp"
#include "present/text_table.hpp"
#include "source/control/client.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <iostream>

namespace rocetop {
namespace {

// The whole of a capture, or of the span that is asked for, is one interval.
std::vector<EcnReport> queues_in_recording(Context &context) {
    LoadMeter meter(true);
    WallTime first = WallTime::max();
    WallTime last = WallTime::min();
    const Summary summary = context.ask_for_counts({[&](const Session &session) {
        meter.add(session);
        first = std::min(first, session.created);
        last = std::max(last, session.last_seen);
    }});
    first = std::max(first, summary.began);
    std::vector<EcnReport> reports;
    for (const auto &[key, load] :
         meter.end_interval(first < last ? in_seconds(last - first) : 0, summary.overview.pauses))
        reports.push_back(recommend(last, load, EcnController().advise(load), std::nullopt));
    return reports;
}

std::vector<EcnReport> queues_of_daemon(const Context &context) {
    context.require_live("ecn");
    std::vector<EcnReport> reports;
    const nlohmann::json result =
        call_daemon(context.places.socket(), {{"command", "ecn"}},
                    [&](FrameKind, std::span<const std::byte> frame) { reports = rows_in<EcnReport>(frame); });
    if (const std::string trouble = result.at("trouble"); !trouble.empty())
        tell("warning: " + trouble);
    return reports;
}

} // namespace

void run_ecn(Context &context) {
    if (context.fleet || context.files.size() > 1)
        throw UsageError("ecn is about the queues at one point, so it reads one observer");
    const std::vector<EcnReport> reports = context.is_live() ? queues_of_daemon(context) : queues_in_recording(context);
    print_ecn(std::cout, reports, context.format, output_width());
    if (reports.empty() && context.format == Format::table)
        tell(!context.is_live() ? fmt::format("the {} has no RDMA packets{}, other than sFlow's samples",
                                              context.reads_files() ? "capture" : "history", context.span_in_words())
                                : "no RDMA packet left by an attached interface in the last whole report-interval");
}

} // namespace rocetop
