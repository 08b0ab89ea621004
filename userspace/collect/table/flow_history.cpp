#include "collect/table/flow_history.hpp"

#include "collect/table/trouble.hpp"
#include "model/counters.hpp"

#include <algorithm>
#include <cmath>

namespace rocetop {
namespace {

float narrow(auto value) {
    return static_cast<float>(value);
}

std::uint64_t whole(float value) {
    return static_cast<std::uint64_t>(value);
}

// The PSNs that the flow's requests have used since `reported`. The datapath counts them in 32 bits.
std::uint64_t new_psns(const flow &record, const flow_counters &changes, std::uint64_t reported) {
    if (record.key.protocol == PROTOCOL_IWARP || (record.flags & FLOW_HAS_REQUESTS) == 0)
        return 0;
    if (record.service == SERVICE_UD) // its QP numbers the packets to all destinations in one sequence
        return total_messages(changes);
    const auto added = static_cast<std::uint32_t>(record.next - record.first_request + record.lead - reported);
    // A read's length in PSNs is a guess until the MTU is known, and a guess can be taken back.
    return 0U - added <= PSN_MASK ? 0 : added;
}

} // namespace

Reading::Reading(const FlowTable &table, Slot slot, const LedgerEntry &reported)
    : totals(reported), table_(table), slot_(slot) {
    const flow &record = table.at(slot);
    totals.serial_plus_one = record.serial + 1;
    totals.counters = counters_of(record);
    static_cast<flow_counters &>(changes) = totals.counters - reported.counters;
    totals.derived.psns += changes.psns = new_psns(record, changes, reported.derived.psns);
    read_trouble_counters(table, slot, totals.derived, changes);

    // A sample is in the extremes before it is in the count, so this order never finds a count without them.
    const volatile exchange &live = record.exchange;
    const std::uint64_t samples = live.rtt_samples;
    const std::uint64_t sum = live.rtt_sum;
    const rtt_extremes extremes = {live.extremes.min, live.extremes.max, live.extremes.max_wait};
    totals.rtt_generation = record.rtt_generation;
    if (totals.rtt_generation != reported.rtt_generation || samples < reported.rtt.samples) {
        totals.rtt = {};
        rtt_restarted = reported.rtt.samples != 0;
    }
    rtt_changes = {samples - totals.rtt.samples, sum - totals.rtt.sum, extremes};

    totals.rtt = {samples, sum, widest(totals.rtt.extremes, extremes)};
}

bool Reading::changed() const {
    return !is_zero(changes) || changes.psns != 0 || changes.lost_timeouts != 0 || rtt_restarted ||
           rtt_changes.samples != 0 || rtt_changes.extremes.max_wait != 0;
}

void FlowHistory::follow(const flow &record) {
    constexpr unsigned generation_bits = 8;
    const auto identity = static_cast<std::uint32_t>(((record.serial + 1) << generation_bits) + record.rtt_generation);
    if (identity != identity_) {
        *this = {};
        identity_ = identity;
    }
}

Timing FlowHistory::lifetime_timing(const Reading &reading) const {
    return summarise(reading.totals.rtt,
                     reading.totals.rtt.samples != 0 ? lifetime_histogram(reading.buckets()) : Histogram{});
}

void FlowHistory::show_interval(Direction &direction, const Reading &reading, Nanos elapsed) const {
    if (latest_.seconds >= 0) {
        show_latest_interval(direction);
        return;
    }
    expand(compact(reading, summarise(reading.rtt_changes, new_samples(reading)), elapsed), direction);
}

RttBuckets FlowHistory::new_samples(const Reading &reading) const {
    return reading.rtt_changes.samples != 0 ? baseline_.since(reading.buckets()) : RttBuckets{};
}

RttBuckets FlowHistory::take_samples(const Reading &reading) {
    return reading.rtt_changes.samples != 0 ? baseline_.advance(reading.buckets()) : RttBuckets{};
}

FlowHistory::Compact FlowHistory::compact(const Reading &reading, const Timing &timing, Nanos elapsed) {
    const Counters &changes = reading.changes;
    return {.seconds = narrow(std::max(in_seconds(elapsed), 0.0)),
            .packets = narrow(changes.packets),
            .bytes = narrow(changes.bytes),
            .read_bytes = narrow(changes.payload[OPERATION_READ]),
            .send_write_bytes = narrow(send_write_bytes(changes)),
            .psns = narrow(changes.psns),
            .retransmitted = narrow(changes.retransmitted_packets),
            .naks = narrow(total_naks(changes)),
            .rnr_naks = narrow(changes.rnr_naks),
            .ce_packets = narrow(changes.ce_packets),
            .cnps = narrow(changes.cnps),
            .samples = narrow(timing.samples),
            .min = narrow(timing.min),
            .mean = narrow(timing.mean),
            .p50 = narrow(timing.p50),
            .p99 = narrow(timing.p99),
            .max = narrow(timing.max),
            .max_wait = narrow(timing.max_wait.value_or(NAN))};
}

void FlowHistory::expand(const Compact &interval, Direction &direction) {
    direction.interval = {
        .seconds = interval.seconds,
        .packets = whole(interval.packets),
        .bytes = whole(interval.bytes),
        .retransmitted_packets = whole(interval.retransmitted),
        .naks = whole(interval.naks),
        .rnr_naks = whole(interval.rnr_naks),
        .ce_packets = whole(interval.ce_packets),
        .cnps = whole(interval.cnps),
        .timing = {whole(interval.samples), interval.min, interval.mean, interval.p50, interval.p99, interval.max,
                   std::isnan(interval.max_wait) ? std::nullopt : std::optional<double>(interval.max_wait)}};
    if (direction.iwarp) // its record has other counters there
        direction.interval.naks = 0;
    if (interval.seconds > 0) {
        direction.psn_rate = double{interval.psns} / interval.seconds;
        direction.read_rate = double{interval.read_bytes} / interval.seconds;
        direction.send_write_rate = double{interval.send_write_bytes} / interval.seconds;
    }
}

} // namespace rocetop
