/* Requests: what is new, what is resent and why, and which request to time. */
#pragma once

#include "groups.h"
#include "reads.h"
#include "timing.h"

INLINE void count_payload(struct flow *flow, const struct packet *packet) {
    __u64 operation = packet->traits & OP_OPERATION;
    OPAQUE(operation);
    if (packet->traits & OP_PAYLOAD && operation < OPERATION_ATOMIC)
        count(&flow->counters.payload[operation], packet->payload);
}

INLINE void count_timeout(struct flow *flow, __u32 slot, __u32 psn) {
    flow->repeats = psn == flow->resend_from ? (__u8)lesser(flow->repeats + 1U, 255) : 1;
    if (peer_of(flow, slot))
        count(&flow->counters.ack_timeouts, 1);
    else
        flow->unpaired_timeouts = (__u8)lesser(flow->unpaired_timeouts + 1U, 255);
}

/*
 * Each time a requester goes back is one event, whatever it then resends: the answer to a NAK, or else a timeout. A
 * late packet with no NAK before it starts none, since the fabric may only have reordered it.
 */
INLINE void note_going_back(struct flow *flow, __u32 slot, __u32 psn, bool resent) {
    const bool carries_on = flow->flags & FLOW_RESENDING && (__s32)(psn - flow->resend_next) >= 0;
    if (!carries_on) {
        const bool asked_for = READ_ONCE(flow->nak_pending);
        if (!asked_for && !resent)
            return;
        if (asked_for)
            flow->nak_pending = flow->repeats = 0;
        else
            count_timeout(flow, slot, psn);
        flow->resend_from = psn;
        flow->flags |= FLOW_RESENDING;
    }
    flow->resend_next = psn + 1;
}

INLINE void place_new_request(struct flow *flow, const struct packet *packet, __u32 psn, __u32 span) {
    if (psn != flow->next) {
        count(&flow->counters.psn_gaps, 1);
        skip_psns(&flow->requests, flow->next, psn);
    }
    flow->next = psn + greater(span, 1);
    flow->flags &= (__u16)~FLOW_RESENDING;
    if (packet->traits & OP_FETCHES)
        note_read(flow, psn, flow->next);
    if (!span) {
        flow->reads.open_length = packet->payload;
        flow->reads.open_end = packet->detail;
        flow->flags |= FLOW_OPEN_READ;
    }
}

/* Any request that is not simply the next send or write. True at its first sighting. */
SUBPROGRAM int place_request(__u32 slot, const struct packet *packet) {
    struct flow *flow = flow_at(slot);
    if (!flow || !packet)
        return false;
    if (service_of(packet) == SERVICE_UD) {
        /* A UD QP has one PSN for all its destinations, and never resends. */
        flow->next = packet->psn + 1;
        flow->flags |= FLOW_HAS_REQUESTS;
        return true;
    }
    if (!(flow->flags & FLOW_HAS_REQUESTS)) {
        flow->next = packet->psn;
        flow->exchange.acked = (packet->psn - 1) & PSN_MASK;
        open_window(&flow->requests, packet->psn);
        flow->flags |= FLOW_HAS_REQUESTS;
    }
    if (flow->flags & FLOW_OPEN_READ)
        close_open_read(flow, slot, packet);

    const __u32 span = span_of(flow, slot, packet);
    const __u32 psn = psn_unwrap(packet->psn, flow->next);
    if ((__s32)(psn - flow->next) >= 0) {
        place_new_request(flow, packet, psn, span);
        return true;
    }
    if (retries_guessed_read(flow, packet, psn))
        fill_psns(&flow->requests, psn, psn + 1);
    const bool fresh = place_behind(flow, &flow->requests, psn, greater(span, 1));
    if (fresh && precedes_window(&flow->requests, psn))
        flow->lead = (__u8)greater(flow->lead, flow->requests.first - psn);
    if (fresh && packet->traits & OP_FETCHES)
        flow->flags |= FLOW_HAS_READS;
    if (is_reliable(packet))
        note_going_back(flow, slot, psn, !fresh);
    if (!fresh)
        note_resend(&flow->exchange, psn);
    return fresh;
}

/* Puts an unpaired requester where its responses will look for it. */
SUBPROGRAM int await_peer(__u32 slot) {
    struct flow *flow = flow_at(slot);
    if (!flow)
        return 0;
    const bool read_last = flow->flags & FLOW_HAS_READS && flow->reads.runs[0].to == flow->next;
    const __u32 latest = read_last ? flow->next - (1U << flow->longest_read) / 2 - 1 : flow->next - 1;
    const bool just_begun = furthest_psn(flow) - flow->requests.first <= 1U << START_GROUP_BITS;
    join_group(flow, slot, TICKET_PSN, just_begun ? GROUP_BY_START : GROUP_BY_PSN,
               just_begun ? start_group(flow->requests.first) : psn_group(latest));
    join_port_group(flow, slot);
    return 0;
}

INLINE bool is_next_request(const struct flow *flow, const struct packet *packet) {
    return (flow->flags & (FLOW_HAS_REQUESTS | FLOW_OPEN_READ | FLOW_RESENDING)) == FLOW_HAS_REQUESTS &&
           (flow->next & PSN_MASK) == packet->psn;
}

INLINE void account_request(struct flow *flow, __u32 slot, const struct packet *packet, bool is_next) {
    learn_mtu(flow, packet);
    if (is_next && !(packet->traits & OP_FETCHES))
        flow->next++;
    else if (!place_request(slot, packet))
        return;

    count_payload(flow, packet);
    if ((packet->traits & (OP_LAST | OP_SILENT)) == OP_LAST)
        count(&flow->counters.messages[packet->traits & OP_OPERATION], 1);

    const bool paired = READ_ONCE(flow->peer);
    if ((paired && !(packet->traits & OP_SOLICITS)) || !is_reliable(packet) || flow->flags & FLOW_SINGLE)
        return;
    if (unlikely(!paired))
        await_peer(slot);
    if (packet->traits & OP_SOLICITS)
        start_timer(flow, slot, packet, packet->psn, paired);
}
