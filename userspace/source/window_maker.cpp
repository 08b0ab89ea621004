#include "source/window_maker.hpp"

namespace rocetop {
namespace {

// Sweeps are a second apart, give or take, so this makes slices of two seconds.
constexpr std::chrono::milliseconds shortest_slice{1500};

void add_storage_reading(Window &window, StorageReading reading) {
    window.storage = std::move(reading.records);
    for (StorageRecord &record : window.storage) {
        record.began = window.began;
        record.time = std::clamp(record.time, window.began, window.ended);
    }
    const auto note = [&](bool holds, const char *reason) {
        if (holds)
            add_blind_spot(window.blind_spots,
                           {BlindSpotKind::storage_requests, "", reason, window.began, window.ended});
    };
    note(reading.no_room != 0, "Some storage requests were not counted, since there was no room to follow them.");
    note(reading.cut_off != 0, "Some Sends may be storage requests, but too little of them was captured to tell. "
                               "Capture at least 400 bytes of each frame.");
    note(reading.unjudged != 0, "Some storage requests had no completion. Packets of their server are missing, so it "
                                "cannot be told whether they hung.");
    note(std::ranges::any_of(window.storage, [](const StorageRecord &record) { return record.status_hidden != 0; }),
         "Whether some storage requests failed is hidden, by a short snap length or by Kerberos.");
    note(std::ranges::any_of(window.storage,
                             [](const StorageRecord &record) {
                                 return record.times[TIME_SERVER].buckets.empty() && record.requests != 0;
                             }),
         "The time of some storage requests cannot be split, since their server's ACKs were not seen.");
}

} // namespace

void WindowMaker::add(const Record &record) {
    const Session &session = record.session;
    bursts_.add(record);
    if (session.is_agent_view()) {
        if (session.s2d.counters.packets >= least_path_samples * session.sampling->rate)
            open_.agent_views.push_back(sample_of(session, Scope::whole));
    } else if (std::optional<BlindSpot> spot = not_analysed(record)) {
        spot->began = record.began;
        spot->ended = std::max(record.began, session.last_seen);
        add_blind_spot(open_.blind_spots, *spot);
    }
}

void WindowMaker::note_watchpoints(WallTime now) {
    if (!points_)
        return;
    const WallTime since = std::min(std::exchange(points_since_, now), now);
    if (points_->empty())
        add_blind_spot(open_.blind_spots, {BlindSpotKind::nothing_attached, "",
                                           "Nothing was attached, so no packet could be seen.", since, now});
    for (const Watchpoint &point : *points_)
        if (!point.works)
            add_blind_spot(open_.blind_spots,
                           {BlindSpotKind::source_failed, point.label.substr(0, point.label.rfind(" (")),
                            "It was down, gone or had failed, so its packets were not seen.", since, now});
}

void WindowMaker::set_watchpoints(WallTime now, std::vector<Watchpoint> points) {
    note_watchpoints(now);
    points_ = std::move(points);
    points_since_ = now;
}

void WindowMaker::end_slice(WallTime now, std::vector<PauseCount> totals) {
    for (PauseCount count : totals) {
        const auto earlier =
            std::ranges::find_if(pauses_before_, [&](const PauseCount &other) { return other.is_same_counter(count); });
        if (earlier != pauses_before_.end() && earlier->frames <= count.frames) {
            count.frames -= earlier->frames;
            count.quanta -= std::min(count.quanta, earlier->quanta);
            count.paused_us = count.paused_us.value_or(0) - std::min(count.paused_us, earlier->paused_us).value_or(0);
        }
        if (count.frames != 0)
            open_.pauses.push_back({std::min(slice_began_, now), now, count});
    }
    pauses_before_ = std::move(totals);
    slice_began_ = now;
}

void WindowMaker::follow_pauses(Tracker &tracker) {
    if (const WallTime now = tracker.now(); std::chrono::abs(now - slice_began_) >= shortest_slice)
        end_slice(now, tracker.pauses());
}

void WindowMaker::take_totals(Tracker &tracker) {
    take_totals(tracker.overview());
}

void WindowMaker::take_totals(const Overview &now) {
    const WallTime time = now.statistics.time;
    if (!before_) {
        before_ = now.statistics;
        pauses_before_ = now.pauses;
        open_.began = slice_began_ = time;
        return;
    }
    const bool was_reset = before_->last_reset != now.statistics.last_reset;
    if (was_reset)
        pauses_before_.clear();
    open_.statistics = open_.statistics + (was_reset ? now.statistics : now.statistics - *before_);
    end_slice(time, now.pauses);
    std::ranges::copy_if(now.refusals, std::back_inserter(open_.refusals),
                         [&](const Refusal &refusal) { return refusal.last_seen >= before_->time; });
    before_ = now.statistics;
}

Window WindowMaker::cut(Tracker &tracker) {
    Window window = cut(tracker.overview(), tracker.policy(), tracker.storage(Look::take));
    window.frames = tracker.kept_frames(Look::take);
    return window;
}

Window WindowMaker::cut(const Overview &now, const Policy &policy, StorageReading storage) {
    take_totals(now);
    note_watchpoints(now.statistics.time);
    Window window = std::exchange(open_, {});
    window.ended = open_.began = now.statistics.time;
    window.began = std::min(window.began, window.ended);
    bursts_.end(window);
    add_storage_reading(window, std::move(storage));
    note_uncounted_packets(window);
    note_policy(window, policy);
    return window;
}

} // namespace rocetop
