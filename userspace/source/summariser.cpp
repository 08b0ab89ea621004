#include "source/summariser.hpp"

#include "base/error.hpp"
#include "source/timeline_maker.hpp"

#include <fmt/core.h>

namespace rocetop {
namespace {

constexpr std::size_t most_frames = 500'000;

} // namespace

void SessionHandover::give(const Detail &detail) {
    const Session &session = detail.session;
    if (query_.wants(session))
        query_.on_session(session);
    if (query_.on_detail && (!query_.selection || query_.selection->contains(session)))
        query_.on_detail(detail);
    if (session.is_agent_view())
        return;
    if (query_.on_sample)
        query_.on_sample(sample_of(session, Scope::whole));
    if (query_.focus == session.id)
        summary_.focus = detail;
    if (query_.links)
        links_.add(session);
}

Summariser::Summariser(const Query &query, Options options)
    : query_(query), options_(std::move(options)), sums_([this](Detail &detail) { give(detail); }),
      covered_until_(options_.span.since) {
    summary_.began = options_.span.since.value_or(WallTime());
}

void Summariser::give(Detail &detail) {
    Session &session = detail.session;
    if (options_.rates_over_life) {
        const double life =
            in_seconds(session.last_seen - std::max(session.created, options_.span.since.value_or(session.created)));
        set_rates(session.s2d, life);
        if (session.d2s)
            set_rates(*session.d2s, life);
    }
    handover_.give(detail);
}

void Summariser::add(const Record &record) {
    if (query_.needs_sessions())
        sums_.add(record);
    if (query_.findings && options_.draws_findings)
        log_.add(diagnoser_.add(Change(record)));
}

void Summariser::cover(WallTime began, WallTime ended) {
    if (!covered_until_)
        summary_.began = began;
    else if (began - *covered_until_ > shortest_gap)
        summary_.blind_spots.push_back({BlindSpotKind::not_recorded, "", options_.gap_reason, *covered_until_, began});
    covered_until_ = std::max(ended, covered_until_.value_or(ended));
}

void Summariser::close(const Window &window) {
    cover(window.began, window.ended);
    if (query_.timeline != nullptr)
        query_.timeline->cover(window.began, window.ended);
    summary_.overview.statistics = summary_.overview.statistics + window.statistics;
    add_events(window);
    if (options_.draws_findings)
        add_bursts(window);
}

void Summariser::add_bursts(const Window &window) {
    if (query_.on_bursts)
        query_.on_bursts(window);
    if (!query_.jobs && !(query_.findings && options_.draws_findings))
        return;
    std::vector<Finding> findings = diagnoser_.close(window);
    if (!options_.draws_findings)
        return;
    log_.add(std::move(findings));
    for (const BlindSpot &spot : diagnoser_.job_watch().blind_spots())
        add_blind_spot(summary_.blind_spots, spot);
}

void Summariser::add_events(const Window &window) {
    for (const PauseSlice &slice : window.pauses)
        add_pauses(summary_.overview.pauses, slice.count);
    for (const BlindSpot &spot : window.blind_spots)
        add_blind_spot(summary_.blind_spots, spot);
    if (query_.storage)
        for (const StorageRecord &record : window.storage)
            add_storage(summary_.storage, record);
    std::ranges::copy_if(window.frames, std::back_inserter(summary_.frames),
                         [&](const KeptFrame &frame) { return query_.wants(frame); });
    if (summary_.frames.size() > most_frames)
        throw Error(
            fmt::format("there are more than {} frames to write; choose a session, or a shorter span", most_frames));
    for (const Port &port : window.ports)
        add_port(summary_.host.ports, port);
}

Summary Summariser::finish() {
    sums_.finish();
    if (const auto &until = options_.span.until)
        cover(*until, *until);
    Statistics &statistics = summary_.overview.statistics;
    statistics.time = options_.span.until.value_or(covered_until_.value_or(WallTime()));
    statistics.last_reset.reset();
    for (BlindSpot &spot : summary_.blind_spots) {
        spot.began = std::max(spot.began, summary_.began);
        spot.ended = std::max(spot.began, std::min(spot.ended, statistics.time));
    }
    handover_.finish(options_.named_peers);
    summary_.findings = log_.take();
    summary_.jobs = diagnoser_.job_watch().jobs();
    summary_.at_end = true;
    return std::move(summary_);
}

} // namespace rocetop
