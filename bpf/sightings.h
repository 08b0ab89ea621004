/*
 * One frame, seen at two points. A flow is counted at one point, which moves to wherever its new PSNs show up first.
 */
#pragma once

#include "duplicates.h"
#include "window.h"

enum novelty { NOVELTY_NONE, NOVELTY_LATE, NOVELTY_NEWEST };

INLINE enum novelty novelty_of(const struct flow *flow, __u32 slot, const struct packet *packet) {
    if (packet->traits & OP_REQUEST) {
        if (!(flow->flags & FLOW_HAS_REQUESTS) || psn_ahead(packet->psn, flow->next) >= 0)
            return NOVELTY_NEWEST;
        return was_skipped(stream_of(slot, STREAM_REQUESTS), psn_unwrap(packet->psn, flow->next)) ? NOVELTY_LATE
                                                                                                  : NOVELTY_NONE;
    }
    if (!(packet->traits & OP_RESPONSE))
        return NOVELTY_NONE;
    if (!(flow->flags & FLOW_HAS_ANSWERS) || psn_ahead(covered_psn(packet), flow->answered) > 0)
        return NOVELTY_NEWEST;
    return is_read_response(packet) &&
                   was_skipped(stream_of(slot, STREAM_RESPONSES), psn_unwrap(packet->psn, flow->next_response))
               ? NOVELTY_LATE
               : NOVELTY_NONE;
}

INLINE void move_point(struct flow *flow, __u32 point) {
    if ((flow->point ^ point) & POINT_EGRESS)
        flow->other_point = flow->point;
    flow->point = flow->echo_point = point;
}

/* For a packet that is not at its flow's point. True if it was counted there. */
SUBPROGRAM int seen_before(__u32 slot, const struct packet *packet) {
    struct flow *flow = flow_at(slot);
    if (!flow || !packet)
        return false;
    const enum novelty novelty = novelty_of(flow, slot, packet);
    const bool other_way = (flow->point ^ packet->point) & POINT_EGRESS;
    if (novelty == NOVELTY_LATE)
        return false;

    if (novelty == NOVELTY_NONE && total_of(flow, COUNTER_PACKETS) && !silent_for(flow, TICKS_PER_SECOND)) {
        if (other_way) {
            flow->other_point = packet->point;
            return true;
        }
        /*
         * Going the same way, it is either a stacked device, such as a bridge over its port, or a resend on another
         * path. Only the first shows the latest frame again at once.
         */
        if (frame_mark(packet) == flow->last_frame && !silent_for(flow, TICKS_PER_SECOND / 100))
            flow->echo_point = packet->point;
        if (packet->point == flow->echo_point)
            return true;
    }
    move_point(flow, packet->point);
    return false;
}

/* Counts an RDMA packet that is in no flow, unless it was just seen before. True if it was counted. */
SUBPROGRAM int count_stray(const struct packet *packet, __u32 reason) {
    if (!packet)
        return false;
    const __u64 hash = stir(hash_with(stir(hash_key(&packet->key)), (__u64)frame_mark(packet) << 32 | packet->bytes));
    const __u64 entry = (hash >> 32) << 32 | packet->point;
    __u64 *latest = array_at(strays, (__u32)hash % STRAYS);
    struct not_counted *tally = array_at(not_counted, 0);
    __u64 index = reason;
    OPAQUE(index);
    if (!latest || !tally || index >= NOT_COUNTED_REASONS)
        return false;
    if (*latest != entry && *latest >> 32 == entry >> 32)
        return false;
    /* Without an IPv4 ID or a whole BTH, the packets of one flow look alike. */
    const bool distinct = packet->ip_id || packet->traits || packet->psn;
    if (has_mirrors() && distinct && is_duplicate(0, packet))
        return false;
    *latest = entry;
    count(&tally->packets[index], 1);
    return true;
}
