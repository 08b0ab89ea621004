/* Requests: what is new, what is resent, and which request to time. */
#pragma once

#include "groups.h"
#include "reads.h"
#include "resends.h"
#include "timing.h"

INLINE void count_payload(struct flow *flow, const struct packet *packet) {
    __u64 operation = packet->traits & OP_OPERATION;
    OPAQUE(operation);
    if (packet->traits & OP_PAYLOAD && operation < OPERATION_ATOMIC)
        count_busy(flow, this_cpu(), COUNTER_PAYLOAD + operation, packet->payload);
}

INLINE void count_message(struct flow *flow, const struct packet *packet) {
    __u64 operation = packet->traits & OP_OPERATION;
    OPAQUE(operation);
    if (operation < OPERATION_ATOMIC)
        count_busy(flow, this_cpu(), COUNTER_MESSAGES + operation, 1);
    else
        count(&flow->counters.messages[OPERATION_ATOMIC], 1);
}

INLINE void place_new_request(struct flow *flow, __u32 slot, const struct packet *packet, __u32 psn, __u32 span) {
    if (psn != flow->next) {
        /* A DC initiator has one sequence for all its targets. */
        if (service_of(packet) != SERVICE_DC)
            count_gap(flow);
        skip_psns(stream_of(slot, STREAM_REQUESTS), flow->next, psn);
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
        flow->first_request = flow->next = packet->psn;
        flow->exchange.acked = (packet->psn - 1) & PSN_MASK;
        flow->flags |= FLOW_HAS_REQUESTS;
        resume_wait(slot, packet);
    }
    if (flow->flags & FLOW_OPEN_READ)
        close_open_read(flow, slot, packet);
    cut_read_short(flow, packet);

    const __u32 stream = stream_of(slot, STREAM_REQUESTS);
    const __u32 span = span_of(flow, slot, packet);
    const __u32 psn = psn_unwrap(packet->psn, flow->next);
    if ((__s32)(psn - flow->next) >= 0) {
        place_new_request(flow, slot, packet, psn, span);
        return true;
    }
    if (retries_guessed_read(flow, packet, psn))
        fill_psns(stream, psn, psn + 1);
    const bool fresh = place_behind(flow, stream, psn, greater(span, 1));
    if (fresh && packet->traits & OP_FETCHES)
        flow->flags |= FLOW_HAS_READS;
    if (is_reliable(packet))
        note_going_back(flow, slot, packet, psn, !fresh);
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
    const bool just_begun = furthest_psn(flow) - flow->first_request <= 1U << START_GROUP_BITS;
    join_group(flow, slot, TICKET_PSN, just_begun ? GROUP_BY_START : GROUP_BY_PSN,
               just_begun ? start_group(flow->first_request) : psn_group(latest));
    join_port_group(flow, slot);
    return 0;
}

INLINE bool is_next_request(const struct flow *flow, const struct packet *packet) {
    return (flow->flags & (FLOW_HAS_REQUESTS | FLOW_OPEN_READ | FLOW_RESENDING)) == FLOW_HAS_REQUESTS &&
           (flow->next & PSN_MASK) == packet->psn;
}

/* Gives CUE_RESENT, CUE_SAMPLE or 0. */
INLINE __u32 account_request(struct flow *flow, __u32 slot, struct packet *packet, bool is_next) {
    learn_mtu(flow, packet);
    if (is_next && !(packet->traits & OP_FETCHES))
        flow->next++;
    else if (!place_request(slot, packet))
        return CUE_RESENT;

    count_payload(flow, packet);
    if ((packet->traits & (OP_LAST | OP_SILENT)) == OP_LAST)
        count_message(flow, packet);

    const bool paired = READ_ONCE(flow->peer);
    if ((paired && !(packet->traits & OP_SOLICITS)) || !is_reliable(packet) || flow->flags & FLOW_SINGLE)
        return 0;
    if (unlikely(!paired))
        await_peer(slot);
    return packet->traits & OP_SOLICITS ? start_timer(flow, slot, packet, packet->psn, paired) : 0;
}
