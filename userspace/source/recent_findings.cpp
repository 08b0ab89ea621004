#include "source/recent_findings.hpp"

#include "source/window_maker.hpp"

namespace rocetop {

void RecentFindings::add(const Record &record) {
    const std::scoped_lock lock(queue_mutex_);
    queue_->items.emplace_back(Change(record));
}

void RecentFindings::close(Window window) {
    const std::scoped_lock lock(queue_mutex_);
    queue_->items.push_back(std::move(window)); // NOLINT(modernize-use-emplace): another check misreads that as a copy
}

void RecentFindings::catch_up() {
    const std::scoped_lock lock(mutex_);
    std::unique_lock queue_lock(queue_mutex_);
    const auto waiting = std::exchange(queue_, std::make_unique<Queue>());
    queue_lock.unlock();

    for (const auto &item : waiting->items) {
        if (const auto *change = std::get_if<Change>(&item)) {
            log_.add(diagnoser_.add(*change));
            continue;
        }
        const auto &window = std::get<Window>(item);
        log_.forget_old(window.ended);
        log_.add(diagnoser_.close(window));
        std::erase_if(blind_spots_, [&](const BlindSpot &spot) { return window.ended - spot.ended > memory_; });
        for (const BlindSpot &spot : window.blind_spots)
            add_blind_spot(blind_spots_, spot);
        for (const BlindSpot &spot : diagnoser_.job_watch().blind_spots())
            add_blind_spot(blind_spots_, spot);
        began_ = began_.value_or(window.began);
        judged_until_ = window.ended;
        if (window.statistics.packets_in_sessions() != 0)
            last_packets_ = window.ended;
    }
}

Summary RecentFindings::judged() {
    Summary summary;
    std::unique_lock lock(mutex_);
    summary.blind_spots = blind_spots_;
    FindingLog log = log_;
    if (judged_until_ && last_packets_ < *judged_until_ - memory_)
        note_silence(summary.blind_spots, *judged_until_ - memory_, *judged_until_);
    // Every daemon begins with nothing attached, so that counts only while it lasts.
    std::erase_if(summary.blind_spots, [&](const BlindSpot &spot) {
        return spot.kind == BlindSpotKind::nothing_attached && spot.ended < judged_until_;
    });
    lock.unlock();
    summary.findings = log.take();
    return summary;
}

void RecentFindings::report(Summary &summary, const Window &open, const std::vector<Change> *changes,
                            std::optional<WallTime> first_watched) {
    catch_up();
    std::unique_lock lock(mutex_);
    const WallTime now = open.ended;
    summary.began = began_.value_or(open.began);
    if (now - summary.began > memory_)
        summary.began = now - memory_;
    std::ranges::copy_if(blind_spots_, std::back_inserter(summary.blind_spots),
                         [&](const BlindSpot &spot) { return spot.ended >= summary.began; });
    for (const BlindSpot &spot : open.blind_spots)
        add_blind_spot(summary.blind_spots, spot);
    // The answer is about the time since something was first attached.
    summary.began = std::max(summary.began, first_watched.value_or(summary.began));
    std::erase_if(summary.blind_spots, [&](const BlindSpot &spot) {
        return spot.kind == BlindSpotKind::nothing_attached && spot.ended <= first_watched;
    });
    for (BlindSpot &spot : summary.blind_spots)
        spot.began = std::min(std::max(spot.began, summary.began), spot.ended);
    if (open.statistics.packets_in_sessions() == 0 && last_packets_ < summary.began)
        note_silence(summary.blind_spots, summary.began, now);
    if (changes == nullptr)
        return;

    Diagnoser diagnoser = diagnoser_;
    FindingLog log = log_;
    lock.unlock();
    log.forget_old(now);
    for (const Change &change : *changes)
        log.add(diagnoser.add(change));
    log.add(diagnoser.close(open));
    for (const BlindSpot &spot : diagnoser.job_watch().blind_spots())
        add_blind_spot(summary.blind_spots, spot);
    summary.jobs = diagnoser.job_watch().jobs();
    std::erase_if(summary.jobs, [&](const Job &job) {
        return now - job.ended >
               (job.straggler.starts_with("stopped") ? std::max<Nanos>(memory_, JobWatch::longest_wait) : memory_);
    });
    if (const auto &time = log.last_overflow())
        summary.blind_spots.push_back({BlindSpotKind::too_many_findings, "",
                                       "There were more findings than the live view keeps, so the mildest are left "
                                       "out. The history has them all.",
                                       summary.began, *time});
    summary.findings = log.take();
}

} // namespace rocetop
