#include "analyse/findings/finding_log.hpp"
#include "source/merge/joined_findings.hpp"
#include "source/merge/joined_jobs.hpp"
#include "source/summariser.hpp"

#include <fmt/format.h>

#include <map>
#include <numeric>

namespace rocetop {
namespace {

void add_bursts(Observation &observation, const Window &window) {
    for (const PairBursts &pair : window.bursts) {
        Observation::PairPast &past =
            observation.pairs.try_emplace(pair.hosts, Observation::PairPast{{pair.hosts}}).first->second;
        past.all.append(pair);
        if (pair.rtt_samples != 0 || pair.has_closed)
            past.figures.push_back({window.ended, pair.rtt_us, pair.rtt_samples, pair.bytes, pair.has_closed});
        if (pair.is_sender_local)
            observation.local_hosts.insert(pair.hosts[0]);
    }
}

// What many observers could not see is one blind spot.
std::vector<BlindSpot> join_blind_spots(const Observations &observations) {
    constexpr std::size_t most_named = 3;
    std::vector<std::pair<BlindSpot, std::vector<std::string_view>>> spots;
    std::map<std::tuple<BlindSpotKind, std::string_view, std::string_view>, std::size_t> places;
    for (const Observation &observation : observations) {
        for (const BlindSpot &spot : observation.summary.blind_spots) {
            // With a subject it is about one job, which is judged anew from what all of them saw.
            if (spot.kind == BlindSpotKind::job_steps && !spot.subject.empty())
                continue;
            const auto [place, is_new] = places.try_emplace({spot.kind, spot.subject, spot.reason}, spots.size());
            auto &[sum, names] =
                is_new ? spots.emplace_back(spot, std::vector<std::string_view>()) : spots[place->second];
            sum.began = std::min(sum.began, spot.began);
            sum.ended = std::max(sum.ended, spot.ended);
            sum.packets = std::max(sum.packets, spot.packets);
            if (names.empty() || names.back() != observation.name)
                names.emplace_back(observation.name);
        }
    }
    std::vector<BlindSpot> joined;
    for (auto &[spot, names] : spots) {
        const std::size_t named = std::min(names.size(), most_named);
        spot.subject = fmt::format("{}{}{}{}", fmt::join(std::span(names).first(named), ", "),
                                   named < names.size() ? fmt::format(" and {} more", names.size() - named) : "",
                                   spot.subject.empty() ? "" : ": ", spot.subject);
        joined.push_back(std::move(spot));
    }
    return joined;
}

// What is in no session cannot be matched, so of each such count the highest stands.
void join_overviews(const Observations &observations, Summary &summary) {
    Statistics &statistics = summary.overview.statistics;
    std::vector<PauseCount> &pauses = summary.overview.pauses;
    summary.began = WallTime::max();
    for (const Observation &observation : observations) {
        const Summary &own = observation.summary;
        const not_counted &strays = own.overview.statistics.not_counted;
        statistics.mode = own.overview.statistics.mode;
        statistics.time = std::max(statistics.time, observation.ended());
        summary.began = own.began != WallTime() ? std::min(summary.began, own.began) : summary.began;
        std::ranges::transform(statistics.not_counted.packets, strays.packets, statistics.not_counted.packets,
                               std::ranges::max);
        for (const PauseCount &count : own.overview.pauses) {
            const auto same =
                std::ranges::find_if(pauses, [&](const PauseCount &other) { return other.is_same_counter(count); });
            if (same == pauses.end())
                pauses.push_back(count);
            else if (count.frames > same->frames)
                *same = count;
        }
        summary.warning += (summary.warning.empty() || own.warning.empty() ? "" : ". ") + own.warning;
        summary.is_damaged |= own.is_damaged;
        summary.recording = own.recording;
    }
    summary.began = std::min(summary.began, statistics.time);
    statistics.received_packets =
        std::reduce(std::begin(statistics.not_counted.packets), std::end(statistics.not_counted.packets));
}

// Each row is one observer's. Of those that saw about as many requests as any, the one nearest the client stands, since
// its latency has the most of the path in it.
std::vector<StorageRecord> join_storage(const Observations &observations) {
    std::map<std::tuple<storage_protocol, Address, Address, storage_operation>,
             std::map<const Observation *, std::vector<StorageRecord>>>
        views;
    for (const Observation &observation : observations)
        for (const StorageRecord &row : observation.summary.storage)
            views[{row.protocol, row.client, row.server, row.operation}][&observation].push_back(row);

    // A VLAN may change on the way, so the rows of all tenants that one observer tells apart are taken together.
    const auto sum_of = [](const auto &view) {
        StorageRecord sum;
        std::ranges::for_each(view.second, std::bind_front(&StorageRecord::add, &sum));
        return sum;
    };
    std::vector<StorageRecord> rows;
    for (const auto &[name, by_observer] : views) {
        std::uint64_t most = 0;
        for (const auto &view : by_observer)
            most = std::max(most, sum_of(view).requests);
        const auto best = std::ranges::max_element(by_observer, {}, [&](const auto &view) {
            const StorageRecord sum = sum_of(view);
            return std::pair(sum.requests >= most - most / 20, sum.times[TIME_LATENCY].mean());
        });
        for (const StorageRecord &row : best->second)
            add_storage(rows, row);
    }
    return rows;
}

std::vector<KeptFrame> join_frames(const Observations &observations) {
    std::vector<KeptFrame> frames;
    for (const Observation &observation : observations)
        for (const KeptFrame &frame : observation.summary.frames)
            frames.emplace_back(frame).interface.insert(0, observation.name + (frame.interface.empty() ? "" : ":"));
    return frames;
}

void count_session(const Session &session, Statistics &statistics) {
    (session.state == SessionState::active ? statistics.active : statistics.aged)++;
    if (!session.sampling)
        statistics.received_packets += session.s2d.counters.packets + (session.d2s ? session.d2s->counters.packets : 0);
}

// Captures that have the same sessions and other packets are parts of one, and as observers they are not added up.
void note_parts_of_one_capture(const JoinedSessions &sessions, Summary &summary) {
    const auto has_log = [](const JoinedSession::View &view) {
        const std::optional<FlowName> flow = flow_name(view.session(), to_server);
        return view.observer->packets && flow && !view.observer->packets->of(*flow)[0].empty();
    };
    std::set<std::pair<const Observation *, const Observation *>> compared;
    for (const JoinedSession &session : sessions.all()) {
        for (std::size_t i = 1; i < session.views.size(); i++) {
            const Observation &one = *session.views[i - 1].observer;
            const Observation &other = *session.views[i].observer;
            if (has_log(session.views[i - 1]) && has_log(session.views[i]) && compared.emplace(&one, &other).second &&
                !one.packets->overlaps(*other.packets))
                return summary.blind_spots.push_back(
                    {BlindSpotKind::not_counted, fmt::format("{}, {}", one.name, other.name),
                     "They have the same sessions but other packets, and only the larger part is counted. If they are "
                     "parts of one capture, give all parts one name, with --read NAME=FILE.",
                     summary.began, summary.overview.statistics.time});
        }
    }
}

} // namespace

Observation::Observation(std::string its_name, const Query &asked) : name(std::move(its_name)) {
    query.findings = asked.findings;
    query.storage = asked.storage;
    query.frames = asked.frames;
    query.selection = asked.needs_agent_views() ? std::nullopt : std::optional(Selection());
    query.on_detail = [this, has_focus = asked.focus.has_value()](const Detail &detail) {
        if (detail.session.is_agent_view())
            agent_views.push_back(detail.session);
        else
            views.push_back(
                {detail.session, has_focus ? std::make_unique<std::array<Histogram, 2>>(detail.histograms) : nullptr});
    };
    if (asked.needs_bursts())
        query.on_bursts = [this](const Window &window) { add_bursts(*this, window); };
    if (asked.timeline != nullptr)
        timeline =
            std::make_unique<TimelineMaker>(asked.timeline->most_steps(), TimelineMaker::Observer::one_of_several);
    query.timeline = timeline.get();
}

void join_timelines(Observations &observations, const Query &query) {
    if (query.timeline == nullptr)
        return;
    std::vector<TimelineMaker *> makers;
    for (const Observation &observation : observations)
        makers.push_back(observation.timeline.get());
    query.timeline->join(makers);
}

Summary answer_alone(Observation &observation, const Query &query, std::span<const EncryptedPeers> named_peers) {
    SessionHandover handover(query, observation.summary);
    for (const Observation::View &view : observation.views)
        handover.give({view.session, view.histograms ? *view.histograms : std::array<Histogram, 2>()});
    for (const Session &view : observation.agent_views)
        handover.give({view});
    handover.finish(named_peers);
    return std::move(observation.summary);
}

Summary merge(Observations &observations, const Query &query, std::span<const EncryptedPeers> named_peers) {
    Summary summary;
    summary.at_end = true;
    summary.observers = observations.size();
    join_overviews(observations, summary);
    summary.blind_spots = join_blind_spots(observations);
    summary.storage = join_storage(observations);
    summary.frames = join_frames(observations);
    if (query.needs_bursts()) {
        align_clocks(observations);
        find_joined_jobs(observations, summary);
    }
    const JoinedSessions sessions(observations);
    note_parts_of_one_capture(sessions, summary);
    SessionHandover handover(query, summary);
    for (const JoinedSession &joined : sessions.all()) {
        const Detail detail = joined.detail();
        handover.give(detail);
        count_session(detail.session, summary.overview.statistics);
        if (query.segments)
            summary.segments.insert(summary.segments.end(), joined.segments.begin(), joined.segments.end());
    }
    for (const Observation &observation : observations)
        for (const Session &view : observation.agent_views)
            handover.give({view});
    handover.finish(named_peers);

    FindingLog stragglers;
    stragglers.add(std::exchange(summary.findings, {}));
    if (query.findings) {
        summary.findings = stragglers.take();
        std::ranges::move(join_findings(observations, sessions), std::back_inserter(summary.findings));
        drop_what_stragglers_explain(summary.findings);
        rank(summary.findings);
    }
    return summary;
}

} // namespace rocetop
