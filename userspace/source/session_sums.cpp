#include "source/session_sums.hpp"

#include <numeric>

namespace rocetop {
namespace {

// Well beyond the longest inactive-timeout.
constexpr std::chrono::minutes longest_linger{30};

} // namespace

// The percentiles here are means by samples. They stand only for records that were stored without their buckets.
void add_timing(Timing &sum, const Timing &more) {
    sum.max_wait = std::max(sum.max_wait, more.max_wait);
    if (more.samples == 0)
        return;
    sum.min = sum.samples != 0 ? std::min(sum.min, more.min) : more.min;
    sum.max = std::max(sum.max, more.max);
    sum.samples += more.samples;
    const double share = static_cast<double>(more.samples) / static_cast<double>(sum.samples);
    for (double Timing::*figure : {&Timing::mean, &Timing::p50, &Timing::p99})
        sum.*figure += share * (more.*figure - sum.*figure);
}

// The sum has the later state.
IwarpDirection add_iwarp(const IwarpDirection &earlier, IwarpDirection later) {
    later.unframed_bytes += earlier.unframed_bytes;
    for (__u64 iwarp_counters::*counter : {&iwarp_counters::immediates, &iwarp_counters::terminates,
                                           &iwarp_counters::sync_losses, &iwarp_counters::overlong_frames})
        later.counters.*counter += earlier.counters.*counter;
    return later;
}

void add_counts(const Direction &earlier, Direction &later) {
    later.lacks_derived |= earlier.lacks_derived;
    later.counters = later.counters + earlier.counters;
    if (earlier.iwarp && later.iwarp)
        later.iwarp = add_iwarp(*earlier.iwarp, *later.iwarp);
}

// A sample that lands while a record is made may be in its count and not yet in a bucket.
void set_percentiles_if_known(Timing &timing, const Histogram &histogram) {
    if (timing.samples != 0 && 2 * std::reduce(histogram.begin(), histogram.end()) > timing.samples)
        set_percentiles(timing, histogram);
}

void keep_owners(const Session &earlier, Session &later) {
    if (earlier.src_ip != later.src_ip || earlier.dst_qp != later.dst_qp)
        return;
    for (Owner Session::*end : {&Session::src_owner, &Session::dst_owner})
        if (!(later.*end).is_known())
            later.*end = earlier.*end;
    later.seen_by_host |= earlier.seen_by_host;
}

void add_total(const Session &earlier, Session &later) {
    if (!earlier.summed_sessions || !later.summed_sessions)
        return;
    *later.summed_sessions += *earlier.summed_sessions;
    later.created = std::min(later.created, earlier.created);
    later.last_seen = std::max(later.last_seen, earlier.last_seen);
}

void set_rates(Direction &direction, double seconds) {
    const auto rate = [&](std::uint64_t bytes) {
        return seconds > 0 ? std::optional(static_cast<double>(bytes) / seconds) : std::nullopt;
    };
    direction.psn_rate = direction.lacks_derived ? std::nullopt : rate(direction.counters.psns);
    direction.read_rate = rate(direction.counters.payload[OPERATION_READ]);
    direction.send_write_rate = rate(send_write_bytes(direction.counters));
}

void SessionSums::add_flow(const Direction &direction, const RttBuckets &buckets, const Record &record) {
    if (!direction.flow_id)
        return;
    const auto [place, is_new] = flows_.try_emplace(*direction.flow_id);
    FlowSum &sum = place->second;
    if (is_new)
        sum.began = record.began;
    if (is_new || direction.counters.packets + direction.counters.psns !=
                      0) // the silence before it aged would only thin its rates out
        sum.ended = record.time;
    if (direction.rtt_restarted) {
        sum.timing = {};
        sum.histogram = {};
    }
    sum.session = record.session.id;
    sum.lacks_derived |= direction.lacks_derived;
    sum.counters = sum.counters + direction.counters;
    add_timing(sum.timing, direction.timing);
    if (direction.timing.samples != 0)
        sum.histogram.add(buckets);
    if (direction.iwarp)
        sum.iwarp = add_iwarp(sum.iwarp, *direction.iwarp);
}

void SessionSums::add(const Record &record) {
    if (std::exchange(stream_, record.stream) != record.stream)
        finish();
    const Session &latest = record.session;
    add_flow(latest.s2d, record.rtt_buckets[to_server], record);
    if (latest.d2s)
        add_flow(*latest.d2s, record.rtt_buckets[to_client], record);

    Session &kept = sessions_[latest.id];
    const Session earlier = std::exchange(kept, latest);
    keep_owners(earlier, kept);
    add_total(earlier, kept);

    if (record.reason == ReportReason::closed)
        closed_.emplace_back(record.time, latest.id);
    else if (record.reason != ReportReason::interval)
        give(sessions_.extract(latest.id).mapped(), record.reason == ReportReason::cleared);
    // A closed session has a further record only if late packets come, and nothing marks its end.
    for (; !closed_.empty() && record.time - closed_.front().first > longest_linger; closed_.pop_front())
        if (auto closed = sessions_.extract(closed_.front().second))
            give(closed.mapped());
}

void SessionSums::finish() {
    for (const auto &[id, session] : sessions_)
        give(session);
    sessions_.clear();
    flows_.clear();
    closed_.clear();
}

// False if the flow has gone to another session.
bool SessionSums::take_sums(Direction &direction, Histogram &histogram, std::uint64_t session) {
    const auto found = direction.flow_id ? flows_.find(*direction.flow_id) : flows_.end();
    if (found == flows_.end() || found->second.session != session)
        return false;
    const FlowSum &sum = found->second;
    direction.counters = sum.counters;
    direction.lacks_derived = sum.lacks_derived;
    direction.timing = sum.timing;
    histogram = sum.histogram.totals();
    set_percentiles_if_known(direction.timing, histogram);
    if (direction.iwarp)
        direction.iwarp = sum.iwarp;
    set_rates(direction, in_seconds(sum.ended - sum.began));
    flows_.erase(found);
    return true;
}

void SessionSums::give(const Session &session, bool was_cleared) {
    Detail detail{session};
    Session &sum = detail.session;
    if (!take_sums(sum.s2d, detail.histograms[to_server], sum.id))
        sum.s2d = {};
    if (sum.d2s && !take_sums(*sum.d2s, detail.histograms[to_client], sum.id))
        sum.d2s.reset();
    // An idle QP whose packets then came into view goes on as their session.
    const bool is_superseded =
        was_cleared && sum.host_only && sum.s2d.counters.psns == 0 && (!sum.d2s || sum.d2s->counters.psns == 0);
    if ((sum.s2d.flow_id || sum.d2s) && !is_superseded)
        visitor_(detail);
}

} // namespace rocetop
