/*
 * A read request uses one PSN for each packet of its response, so following a requester's PSNs takes the path MTU.
 * Until that is known, the latest read stays "open", and the next request shows where it ended.
 */
#pragma once

#include "packet.h"
#include "window.h"

enum { MIN_MTU_SHIFT = 8, MAX_MTU_SHIFT = 12 };

INLINE __u32 packets_for(__u32 length, __u32 mtu_shift) {
    return length ? ((length - 1) >> mtu_shift) + 1 : 1;
}

/* First and Middle packets are always full. */
INLINE void learn_mtu(struct flow *flow, const struct packet *packet) {
    if (flow->flags & FLOW_KNOWS_MTU || (packet->traits & (OP_PAYLOAD | OP_LAST)) != OP_PAYLOAD)
        return;
    for (__u32 shift = MIN_MTU_SHIFT; shift <= MAX_MTU_SHIFT; shift++) {
        if (packet->payload == 1U << shift) {
            flow->connection.mtu_shift = (__u8)shift;
            flow->flags |= FLOW_KNOWS_MTU;
        }
    }
}

INLINE __u32 mtu_shift_of(const struct flow *flow, __u32 slot) {
    if (flow->connection.mtu_shift)
        return flow->connection.mtu_shift;
    const struct flow *peer = peer_of(flow, slot);
    return peer ? peer->connection.mtu_shift : 0;
}

/* The PSNs that a request uses, or 0 for a read that may use several. */
INLINE __u32 span_of(const struct flow *flow, __u32 slot, const struct packet *packet) {
    if (!is_read_request(packet) || packet->payload <= 1U << MIN_MTU_SHIFT)
        return 1;
    const __u32 shift = mtu_shift_of(flow, slot);
    return shift ? packets_for(packet->payload, shift) : 0;
}

/* One past the last PSN that the flow's requests may have used. */
INLINE __u32 furthest_psn(const struct flow *flow) {
    return READ_ONCE(flow->next) + (flow->flags & FLOW_OPEN_READ ? flow->reads.open_length >> MIN_MTU_SHIFT : 0);
}

enum { READS_IN_FLIGHT_SHIFT = 5 };

/* How far back a requester's reads may take it when it retries them. */
INLINE __s32 read_reach(const struct flow *flow) {
    return flow->flags & FLOW_HAS_READS ? 1 << lesser(flow->longest_read + READS_IN_FLIGHT_SHIFT, 23) : 0;
}

SUBPROGRAM int note_read(struct flow *flow, __u32 from, __u32 to) {
    if (!flow)
        return 0;
    struct psn_range *runs = flow->reads.runs;
    if (!(flow->flags & FLOW_HAS_READS) || !in_range(from, runs[0].from, runs[0].to + 1)) {
        runs[1] = runs[0];
        runs[0].from = from;
    }
    runs[0].to = to;
    if (to - runs[0].from > PSN_HALF)
        runs[0].from = to - PSN_HALF;
    flow->flags |= FLOW_HAS_READS;
    for (int i = 0; i < 23 && to - from > 1U << flow->longest_read; i++)
        flow->longest_read++;
    return 0;
}

/* Whether the requester used any of these PSNs for a read. They need not be unwrapped as its own are. */
INLINE bool reads_used(const struct flow *requester, __u32 from, __u32 count) {
    from = psn_unwrap(from, requester->next);
    for (int i = 0; i < READ_RUNS; i++) {
        const struct psn_range *run = &requester->reads.runs[i];
        if (run->from != run->to && (in_range(from, run->from, run->to) || in_range(run->from, from, from + count)))
            return true;
    }
    return false;
}

/* Raises the least possible MTU by a request `step` PSNs after the start of the open read. */
SUBPROGRAM int bound_mtu(struct flow *flow, const struct packet *packet, __u32 step) {
    if (!flow || !packet)
        return 0;
    const __u32 length = flow->reads.open_length;
    const bool same_end = is_read_request(packet) && packet->detail == flow->reads.open_end;
    __u32 least = MAX_MTU_SHIFT;
    for (__u32 shift = MAX_MTU_SHIFT; shift >= MIN_MTU_SHIFT; shift--) {
        /* A retry from mid-range asks for the rest of the same buffer. So may that of a later read, at a larger MTU. */
        const bool is_retry = same_end && packet->payload + ((__u64)step << shift) == length;
        if (is_retry || packets_for(length, shift) <= step)
            least = shift;
        if (is_retry)
            break;
    }
    flow->least_mtu_shift = (__u8)greater(flow->least_mtu_shift, least);
    return 0;
}

/*
 * With the MTU still unknown, the read is given as many PSNs as it may have used. Those that it need not have used
 * stay missing, since they may instead be requests that were lost on the way here.
 */
INLINE void close_open_read(struct flow *flow, __u32 slot, const struct packet *packet) {
    const __u32 start = flow->next - 1;
    const __s32 step = psn_ahead(packet->psn, start);
    const __u32 shift = mtu_shift_of(flow, slot);
    if (!shift && step <= 0)
        return;
    if (!shift)
        bound_mtu(flow, packet, (__u32)step);
    const __u32 certain = start + packets_for(flow->reads.open_length, shift ? shift : MAX_MTU_SHIFT);
    flow->next = shift ? certain : start + packets_for(flow->reads.open_length, flow->least_mtu_shift);
    if (flow->next != certain) {
        skip_psns(stream_of(slot, STREAM_REQUESTS), certain, flow->next);
        flow->guessed_psns = (__u16)lesser(flow->next - flow->first_request, 0xffff);
    }
    flow->flags &= (__u16)~FLOW_OPEN_READ;
    note_read(flow, start, flow->next);
}

/* Whether a read request that is behind the newest asks for the rest of a read that was given its PSN. */
INLINE bool retries_guessed_read(const struct flow *flow, const struct packet *packet, __u32 psn) {
    return flow->guessed_psns && is_read_request(packet) && packet->payload < flow->reads.open_length &&
           reads_used(flow, psn, 1);
}

/* Some requesters give too few PSNs to a read. Another operation on the latest read's PSNs is new, and no resend. */
INLINE void cut_read_short(struct flow *flow, const struct packet *packet) {
    struct psn_range *run = &flow->reads.runs[0];
    const __u32 psn = psn_unwrap(packet->psn, flow->next);
    if (flow->flags & FLOW_HAS_READS && !(packet->traits & OP_FETCHES) && !flow->guessed_psns &&
        run->to == flow->next && in_range(psn, run->from + 1, run->to))
        run->to = flow->next = psn;
}
