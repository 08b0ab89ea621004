/* Responses: ACKs, NAKs and read data, and what they tell the requester's flow. */
#pragma once

#include "requests.h"

/* Between two reads, skipped PSNs are a gap only if the requester used them for a read too. */
INLINE bool response_gap(const struct flow *flow, __u32 slot, const struct packet *packet, __u32 skipped) {
    if (flow->flags & FLOW_MID_RESPONSE || !(packet->traits & OP_FIRST))
        return true;
    const struct flow *requester = peer_of(flow, slot);
    return requester && reads_used(requester, flow->next_response, skipped);
}

/* Any read response that is not simply the next one. True at its first sighting. */
SUBPROGRAM int place_read_response(__u32 slot, const struct packet *packet) {
    struct flow *flow = flow_at(slot);
    if (!flow || !packet)
        return false;
    if (!(flow->flags & FLOW_HAS_READ_RESPONSES))
        begin_responses(flow, slot, packet->psn);
    const __u32 psn = psn_unwrap(packet->psn, flow->next_response);
    const __s32 skipped = (__s32)(psn - flow->next_response);
    if (skipped < 0) {
        const bool fresh = place_behind(flow, stream_of(slot, STREAM_RESPONSES), psn, 1);
        if (!fresh && packet->traits & OP_LAST)
            note_repeated_answer(slot, psn);
        return fresh;
    }
    if (skipped) {
        if (response_gap(flow, slot, packet, (__u32)skipped))
            count_gap(flow);
        skip_psns(stream_of(slot, STREAM_RESPONSES), flow->next_response, psn);
        flow->next_response = psn;
    }
    return true;
}

INLINE bool is_next_response(const struct flow *flow, const struct packet *packet) {
    return flow->flags & FLOW_HAS_READ_RESPONSES && (flow->next_response & PSN_MASK) == packet->psn;
}

INLINE void account_read_response(struct flow *flow, __u32 slot, const struct packet *packet) {
    learn_mtu(flow, packet);
    if (!is_next_response(flow, packet) && !place_read_response(slot, packet))
        return;
    count_payload(flow, packet);
    if (is_next_response(flow, packet)) {
        flow->next_response++;
        flow->flags = (__u16)((flow->flags & ~FLOW_MID_RESPONSE) | (packet->traits & OP_LAST ? 0 : FLOW_MID_RESPONSE));
    }
}

INLINE void count_nak(struct flow *flow, __u32 slot, const struct packet *packet) {
    __u64 code = packet->detail & AETH_CODE;
    OPAQUE(code);
    if ((packet->detail & AETH_KIND) == AETH_RNR_NAK) {
        count(&flow->counters.rnr_naks, 1);
        note_rnr_nak(slot, packet);
    } else if (code < NAK_OTHER) {
        count(&flow->counters.naks[code], 1);
    } else {
        count(&flow->counters.naks[NAK_OTHER], 1);
    }
}

/* MRC's NACK asks for one packet again, and acknowledges nothing. */
INLINE void count_selective_nak(struct flow *flow, __u32 slot) {
    struct flow *requester = peer_of(flow, slot);
    count(&flow->counters.naks[NAK_SEQUENCE], 1);
    if (requester)
        requester->nak_pending = 1;
}

/* A response this far past all that was seen of the requester acknowledges nothing. */
enum { MAX_UNSEEN_PSNS = 1 << PSN_GROUP_BITS };

INLINE void answer(struct flow *requester, __u32 slot, struct packet *packet, __u32 covered) {
    struct exchange *exchange = &requester->exchange;
    const __s32 unseen = psn_ahead(covered, furthest_psn(requester)) + 1;
    if (unlikely(!(requester->flags & FLOW_HAS_REQUESTS) || unseen > MAX_UNSEEN_PSNS))
        return;
    if (unlikely(is_refusal(packet))) {
        spoil_timer(exchange, READ_ONCE(exchange->timer));
        requester->nak_pending = 1;
    }
    /* `acked` jumps forward too if it has fallen half the PSN space behind, while responses went unseen. */
    if (psn_ahead(covered, exchange->acked) > 0 || psn_ahead(exchange->acked, covered) > PSN_HALF / 2) {
        exchange->acked = covered;
        if (unseen <= 0)
            exchange->doubter = 0;
    }
    stop_timers(requester, slot, packet, covered, unseen > 0);
}

INLINE void account_response(struct flow *flow, __u32 slot, struct flow *requester, struct packet *packet) {
    const __u32 covered = covered_psn(packet);
    if (requester)
        answer(requester, flow->peer, packet, covered);

    if (is_read_response(packet)) {
        account_read_response(flow, slot, packet);
    } else if (unlikely(is_refusal(packet))) {
        count_nak(flow, slot, packet);
    } else if (flow->flags & FLOW_HAS_READ_RESPONSES && psn_ahead(covered, flow->next_response) > PSN_HALF / 2) {
        /* Other operations have carried the PSN so far on that the next read would soon look old. */
        flow->flags &= (__u16) ~(FLOW_HAS_READ_RESPONSES | FLOW_MID_RESPONSE);
    }

    const __u32 mark = (__u32)packet->opcode << 24 | covered;
    const __s32 ahead = flow->flags & FLOW_HAS_ANSWERS ? psn_ahead(covered, flow->answered) : 1;
    /* With no requester to go by, an ACK that is behind may be late, and only one that is just the same is a repeat. */
    if (unlikely(ahead <= 0) && !is_read_response(packet) && !is_refusal(packet) &&
        (requester || mark == flow->answered))
        note_repeated_answer(slot, covered);
    if (ahead > 0 || (!ahead && !is_refusal(packet))) {
        flow->answered = mark;
        flow->flags |= FLOW_HAS_ANSWERS;
    }
}
