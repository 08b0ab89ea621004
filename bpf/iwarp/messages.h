/*
 * What the FPDUs of a flow add up to, and the time from a Read or Atomic Request to its response.
 *
 * Responses come in the order of their requests (RFC 5040 5.5) and carry no number, so both are counted: a flow's
 * `next` is the requests that it made, and `exchange.acked` those that were answered.
 */
#pragma once

#include "iwarp/framing.h"
#include "refusals.h"

static_assert(sizeof((struct fpdu_tally){0}.messages) == OPERATIONS * sizeof(__u16), "a tally has every operation");

INLINE void count_some(__u64 *counter, __u32 amount) {
    if (amount)
        count(counter, amount);
}

INLINE void post_tally(struct flow *flow) {
    struct fpdu_tally *tally = &flow->iwarp.tally;
    for (int kind = 0; kind < OPERATION_ATOMIC; kind++)
        count_some(&flow->counters.payload[kind], tally->payload[kind]);
    for (int kind = 0; kind < OPERATIONS; kind++)
        count_some(&flow->counters.messages[kind], tally->messages[kind]);
    count_some(&flow->counters.iwarp.immediates, tally->immediates);
    count_some(&flow->counters.iwarp.terminates, tally->terminates);
    if (tally->terminates)
        flow->iwarp.terminated = true;
    *tally = (struct fpdu_tally){0};
}

INLINE void tally_fpdu(struct iwarp_flow *iwarp) {
    const __u8 *header = iwarp->stream.header;
    struct fpdu_tally *tally = &iwarp->tally;
    const __u16 last = !!(header[FPDU_DDP_CONTROL] & DDP_LAST);
    const __u32 payload = (__u32)ddp_payload(header);
    switch (rdmap_opcode(header)) {
    case RDMAP_WRITE:
        tally->payload[OPERATION_WRITE] += payload;
        tally->messages[OPERATION_WRITE] += last;
        break;
    case RDMAP_READ_REQUEST:
        tally->messages[OPERATION_READ] += last;
        break;
    case RDMAP_READ_RESPONSE:
        tally->payload[OPERATION_READ] += payload;
        break;
    case RDMAP_SEND ... RDMAP_SEND_SOLICITED_INVALIDATE:
        tally->payload[OPERATION_SEND] += payload;
        tally->messages[OPERATION_SEND] += last;
        break;
    case RDMAP_IMMEDIATE ... RDMAP_IMMEDIATE_SOLICITED: /* its 8 bytes are an RDMAP header */
        tally->messages[OPERATION_SEND] += last;
        tally->immediates += last;
        break;
    case RDMAP_ATOMIC_REQUEST:
        tally->messages[OPERATION_ATOMIC] += last;
        break;
    case RDMAP_TERMINATE:
        if (kept_end(header) < FPDU_UNTAGGED_END + 2)
            break;
        tally->terminates++;
        if (!iwarp->terminated)
            iwarp->cause = (__u16)load_be16(header + FPDU_UNTAGGED_END);
        break;
    default:
        break;
    }
}

/* What a request and its response have in common: the place that a Read's data goes to, or an Atomic's identifier. */
INLINE __u32 exchange_tag(const __u8 *header) {
    const __u8 *rdmap = header + FPDU_UNTAGGED_END;
    switch (rdmap_opcode(header)) {
    case RDMAP_READ_REQUEST:
        return load_be32(rdmap) * 0x9e3779b1 + load_be32(rdmap + 8);
    case RDMAP_READ_RESPONSE:
        return load_be32(header + FPDU_STAG) * 0x9e3779b1 + load_be32(header + FPDU_TAGGED_OFFSET + 4);
    default:
        return load_be32(rdmap + (rdmap_opcode(header) == RDMAP_ATOMIC_REQUEST ? 4 : 0));
    }
}

INLINE bool is_framed(const struct flow *flow) {
    return flow->iwarp.stream.phase != MPA_SEARCHING && !flow->iwarp.stream.on_trial;
}

INLINE void on_rdmap_request(struct flow *flow, const struct flow *peer, struct segment *segment) {
    const __u32 number = ++flow->next & PSN_MASK;
    const __u32 timer = READ_ONCE(flow->exchange.timer);
    if (flow->flags & FLOW_SINGLE || segment->overdue || (peer && !is_framed(peer)) || timer)
        return;
    flow->iwarp.timed_tag = exchange_tag(flow->iwarp.stream.header);
    flow->iwarp.timed_end = flow->iwarp.stream.next;
    start_timer(flow, segment->slot, &segment->packet, number, false);
}

/* At the first header of a response. */
INLINE void on_rdmap_response(const struct flow *flow, struct flow *requester, struct segment *segment) {
    struct exchange *exchange = &requester->exchange;
    const __u32 number = exchange->acked + 1;
    const __u32 timer = READ_ONCE(exchange->timer);
    if (requester->iwarp.unsure) {
        const bool is_timed = timer_covered(timer, number);
        if (seq_ahead(number, READ_ONCE(requester->next)) > 0 ||
            (is_timed && exchange_tag(flow->iwarp.stream.header) != requester->iwarp.timed_tag))
            return; /* its request was not seen */
    }
    exchange->acked = number;
    if (segment->overdue)
        drop_timers(exchange, number);
    else
        stop_timers(requester, flow->peer, &segment->packet, number, false);
}

/* Requests or responses may have gone by unseen, so the count starts again with none unanswered. */
INLINE void restart_exchanges(struct flow *flow) {
    if (!flow)
        return;
    exchange_word(&flow->exchange.timer, 0);
    flow->exchange.acked = READ_ONCE(flow->next);
    flow->iwarp.unsure = true;
}

INLINE void on_opening(struct flow *flow) {
    const __u8 *header = flow->iwarp.stream.header;
    flow->iwarp.revision = header[MPA_REVISION];
    flow->iwarp.mpa_flags = header[MPA_FLAGS];
    if (header[MPA_KEY_KIND] != 'p' || !(header[MPA_FLAGS] & MPA_REJECTS))
        return;
    struct flow_key key = reverse_key(&flow->key, flow->key.src_qp);
    count_refusal(&key, REFUSAL_REJECTED, 0, 1);
}

/* `was_framed` is as before the step. */
SUBPROGRAM int on_mpa_event(struct segment *segment, __u32 event, __u32 was_framed) {
    struct flow *flow = segment ? flow_at(segment->slot) : NULL;
    if (!flow || !segment)
        return 0;
    struct iwarp_flow *iwarp = &flow->iwarp;
    struct flow *peer = peer_of(flow, segment->slot);
    const __u32 opcode = rdmap_opcode(iwarp->stream.header);
    const bool is_response = opcode == RDMAP_READ_RESPONSE || opcode == RDMAP_ATOMIC_RESPONSE;
    if (!was_framed != !is_framed(flow)) {
        restart_exchanges(flow);
        restart_exchanges(peer);
    }
    if (event == EVENT_OPENING) {
        on_opening(flow);
    } else if (event == EVENT_HEADER) {
        if (is_response && !iwarp->mid_response && peer && was_framed)
            on_rdmap_response(flow, peer, segment);
        if (is_response)
            iwarp->mid_response = !(iwarp->stream.header[FPDU_DDP_CONTROL] & DDP_LAST);
    } else if (event == EVENT_FPDU) {
        segment->fpdus++;
        tally_fpdu(iwarp);
        if (!is_framed(flow))
            return 0;
        post_tally(flow);
        show_fpdu(iwarp->stream.header, kept_end(iwarp->stream.header));
        if (opcode == RDMAP_READ_REQUEST || opcode == RDMAP_ATOMIC_REQUEST)
            on_rdmap_request(flow, peer, segment);
    } else {
        iwarp->tally = (struct fpdu_tally){0};
        iwarp->mid_response = false;
        count_some(&flow->counters.iwarp.sync_losses, event == EVENT_LOST);
    }
    return 0;
}

INLINE void begin_walk(struct segment *segment) {
    segment->tried = false;
    segment->fpdus = segment->unframed = 0;
}

/* One step through a segment that has been admitted. True when there is no more to do. */
INLINE bool walk_on(const struct frame *frame, struct segment *segment) {
    struct flow *flow = flow_at(segment->slot);
    if (!flow || !has_more(&flow->iwarp.stream, segment) || segment->fpdus >= FPDUS_PER_FRAME)
        return true;
    const bool was_framed = is_framed(flow);
    const enum mpa_event event = step_framing(frame, &flow->iwarp.stream, segment);
    if (event != EVENT_NONE)
        on_mpa_event(segment, event, was_framed);
    return false;
}

INLINE void end_walk(struct segment *segment) {
    struct flow *flow = flow_at(segment->slot);
    if (!flow)
        return;
    struct mpa_stream *stream = &flow->iwarp.stream;
    if (unlikely(has_more(stream, segment))) {
        const bool was_framed = is_framed(flow);
        count(&flow->counters.iwarp.overlong_frames, 1);
        lose_framing(stream);
        on_mpa_event(segment, was_framed ? EVENT_LOST : EVENT_DISPROVED, was_framed);
        give_up_to(stream, segment, segment->end);
    }
    count_some(&flow->counters.unframed_bytes, segment->unframed);
}
