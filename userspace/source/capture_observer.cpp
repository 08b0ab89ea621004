#include "source/capture_observer.hpp"

namespace rocetop {
namespace {

constexpr const char *not_held = "The capture does not hold this time.";

} // namespace

CaptureObserver::CaptureObserver(const Query &query, const AccountingSettings &settings, const TimeSpan &span,
                                 Replay::OnPacket on_packet)
    : span_(span), since_(span.since.value_or(WallTime::min())), until_(span.until.value_or(WallTime::max())),
      mode_(settings.policy.mode), summariser_(query, {span, not_held, true, true, settings.encrypted_peers}),
      replay_(settings, {.on_record = [this](const Record &record) { add(record); }},
              [this](Tracker &tracker) { sweep(tracker); }) {
    if (query.timeline != nullptr)
        timeline_.emplace(*query.timeline, settings, span);
    if (!query.needs_bursts() && !on_packet)
        return;
    replay_.show_packets_to([this, needs_bursts = query.needs_bursts(),
                             pass_on = std::move(on_packet)](WallTime time, const native_packet &packet) {
        if (!maker_.has_begun())
            return;
        if (const auto requests = needs_bursts ? as_requests(time, packet) : std::nullopt)
            maker_.add(*requests);
        if (pass_on)
            pass_on(time, packet);
    });
}

void CaptureObserver::begin(WallTime time) {
    replay_.advance_to(time.time_since_epoch());
    replay_.tracker().flush();
    // What these hold is from before the span.
    replay_.tracker().storage(Look::take);
    replay_.tracker().kept_frames(Look::take);
    maker_.take_totals(replay_.tracker());
}

void CaptureObserver::add(const Record &record) {
    if (!maker_.has_begun() || record.session.last_seen < since_)
        return;
    maker_.add(record);
    summariser_.add(record);
}

void CaptureObserver::sweep(Tracker &tracker) {
    const bool interval_over = tracker.sweep().has_value();
    if (maker_.has_begun() && interval_over)
        summariser_.close(maker_.cut(tracker));
    else if (maker_.has_begun())
        maker_.follow_pauses(tracker);
}

// The sessions that are left are given as they stand, and not aged.
void CaptureObserver::end_sessions() {
    if (held_.until >= until_)
        replay_.advance_to(until_.time_since_epoch());
    replay_.table().end_input();
    SessionWalk walk(true);
    const auto add_last = [this](Record record) {
        record.reason = ReportReason::shutdown;
        add(record);
    };
    replay_.tracker().visit_changes(walk, SIZE_MAX, add_last, true);
    summariser_.close(maker_.cut(replay_.tracker()));
}

Summary CaptureObserver::finish() {
    if (maker_.has_begun())
        end_sessions();
    if (timeline_)
        timeline_->finish();
    Summary summary = summariser_.finish();
    Statistics &statistics = summary.overview.statistics;
    statistics.mode = mode_;
    summary.recording = "capture";
    if (span_.since && !span_.until && !maker_.has_begun())
        summary.blind_spots.push_back({BlindSpotKind::not_recorded, "", not_held, *span_.since, *span_.since});
    for (BlindSpot &spot : summary.blind_spots)
        if (spot.kind == BlindSpotKind::not_recorded && held_.since)
            spot.reason += " It runs " + held_.text() + '.';
    if (statistics.packets_in_sessions() == 0)
        note_silence(summary.blind_spots, summary.began, statistics.time);
    return summary;
}

void note_damage(Summary &summary, const Capture &capture) {
    const auto &damage = capture.damage();
    if (!damage)
        return;
    const WallTime end = summary.overview.statistics.time;
    summary.warning += (summary.warning.empty() ? "" : ". ") + damage->message;
    summary.is_damaged |= !damage->cut_short;
    summary.blind_spots.push_back({BlindSpotKind::damaged_capture, "", damage->message + '.', end, end});
}

} // namespace rocetop
