#include "collect/table/trouble.hpp"

#include <algorithm>
#include <utility>

namespace rocetop {
namespace {

std::uint64_t less(std::uint64_t number, std::uint64_t part) {
    return number - std::min(number, part);
}

// How far a total has risen.
std::uint64_t advance(__u64 &total, std::uint64_t now) {
    const std::uint64_t rise = less(now, total);
    total += rise;
    return rise;
}

bool is_answered(const flow &record) {
    return psn_ahead(record.resend_from, record.exchange.acked) <= 0;
}

// At the end of a capture nothing more can show a timeout needless. It stays open only if it looks like one that was.
std::uint64_t still_open(const FlowTable &table, const flow &record, const trouble &its, bool paired) {
    if (table.has_ended() && its.needless == 0 && (!paired || is_answered(record) || its.is_early == 0))
        return 0;
    return open_timeouts(&its, table.read_clock().count());
}

// The datapath keeps no largest size, but the mean of what was answered is a lower bound, and so is a message that
// took several packets.
bool size_has_passed(const flow &record, const trouble &its, const flow *responder) {
    constexpr unsigned least_ipv6_mtu = 1280;
    const bool reads = (record.flags & FLOW_HAS_READS) != 0;
    if (reads && its.stuck_payload == 0) // it is the responses that are large
        return responder != nullptr && (responder->flags & FLOW_KNOWS_MTU) != 0;
    if (its.stuck_bytes <= least_ipv6_mtu)
        return true;
    const std::uint64_t psns = record.resend_from - (record.first_request - record.lead);
    if (responder == nullptr || psns == 0)
        return false;
    const flow_counters counters = counters_of(record);
    return less(send_write_bytes(counters), its.most_payload) / psns >= its.stuck_payload * 9U / 10 ||
           (!reads && counters.psn_gaps == 0 && psns > total_messages(counters));
}

StuckRequest describe_stuck(const flow &record, const trouble &its, const flow *responder, const Viewpoint &viewpoint) {
    const bool has_sent_more = static_cast<std::int32_t>(record.next - its.next) > 0;
    const bool answered = responder != nullptr && is_answered(record);
    if (its.waiting_since == 0 || (has_sent_more && (answered || responder == nullptr)) ||
        (answered && its.answered_repeats == 0))
        return {};
    return {.timeouts = record.repeats,
            .answered_timeouts = its.answered_repeats,
            .is_answered = answered,
            .sees_answers = responder != nullptr,
            .size_has_passed = size_has_passed(record, its, responder),
            .wrong_icrc = its.wrong_icrc != 0,
            .packet_bytes = its.stuck_bytes,
            .since = viewpoint.wall(Nanos(its.waiting_since)),
            .tried_for = Nanos(its.last_timeout - its.waiting_since),
            .quiet_for = viewpoint.moment.now - Nanos(its.last_timeout)};
}

} // namespace

void read_trouble_counters(const FlowTable &table, Slot slot, DerivedCounters &totals, Counters &changes) {
    const flow &record = table.at(slot);
    if ((record.flags & FLOW_TROUBLED) == 0) {
        changes.lost_timeouts = changes.ack_timeouts;
        return;
    }
    const trouble its = table.trouble_of(slot);
    const Slot peer = table.peer_of(slot);
    changes.rnr_wait_us = advance(totals.rnr_wait_us, its.rnr_wait_us);
    changes.repeated_answers = advance(totals.repeated_answers, its.needless + its.repeated_answers);

    changes.lost_timeouts =
        advance(totals.lost_timeouts, less(its.timeouts, its.needless + still_open(table, record, its, peer != 0)));
    if (peer == 0)
        return;
    // Of the timeouts before the pairing, ack_timeouts has only those that no NAK explains.
    const std::uint64_t answered_unpaired =
        its.unpaired_timeouts != 0 ? std::min(its.unpaired_timeouts, table.trouble_of(peer).repeated_answers) : 0;
    changes.lost_timeouts = std::min(std::uint64_t{changes.lost_timeouts},
                                     less(record.counters.ack_timeouts, its.needless + answered_unpaired));
}

Retries describe_retries(const FlowTable &table, Slot slot, const Viewpoint &viewpoint) {
    // Further on, a flow has got past any request, though its answers may not be seen.
    constexpr std::uint32_t most_psns_in_flight = 1U << 20;
    // An RNR NAK asks for 655 ms at most.
    constexpr std::chrono::seconds longest_rnr_wait{2};

    const flow &record = table.at(slot);
    const Slot peer = table.peer_of(slot);
    Retries retries;
    if (record.knows_limits != 0)
        retries.limits = {record.ack_timeout, std::uint8_t{record.retries}, std::uint8_t{record.rnr_retries}};
    if (record.repeats != 0 && (record.flags & FLOW_HAS_REQUESTS) != 0 &&
        record.next - record.resend_from < most_psns_in_flight)
        retries.stuck =
            describe_stuck(record, table.trouble_of(slot), peer != 0 ? &table.at(peer) : nullptr, viewpoint);
    // A reader also asks again at once for a response that it lacks, but not for most of them.
    if (peer == 0)
        retries.resends_early = table.trouble_of(slot).is_early != 0 &&
                                ((record.flags & FLOW_HAS_READS) == 0 ||
                                 4 * record.counters.retransmitted_packets >= total_of(&record, COUNTER_PACKETS));
    if (peer == 0 || record.nak_pending == 0)
        return retries;
    if (const trouble theirs = table.trouble_of(peer); psn_ahead(theirs.rnr_psn, record.exchange.acked) == 1) {
        retries.rnr_naks = theirs.rnr_streak;
        retries.rnr_abandoned =
            retries.rnr_naks != 0 &&
            viewpoint.moment.now - viewpoint.moment.time_of(table.at(peer).last_seen) > longest_rnr_wait;
    }
    return retries;
}

} // namespace rocetop
