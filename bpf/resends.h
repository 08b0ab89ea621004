/* Why a requester goes back, how long it has waited, and whether it had to. See struct trouble. */
#pragma once

#include "reads.h"

/* Null for a flow that has had none. */
INLINE struct trouble *trouble_of(const struct flow *flow, __u32 slot) {
    return flow->flags & FLOW_TROUBLED ? paged_find(troubles, slot) : NULL;
}

/* Null only if the kernel has no memory for it. */
INLINE struct trouble *begin_trouble(struct flow *flow, __u32 slot) {
    flow->flags |= FLOW_TROUBLED;
    return make_trouble(slot);
}

/* When the request with this PSN, or a later one, was first sent; 0 if no timer says. */
INLINE __u64 first_sent(const struct flow *flow, __u32 psn) {
    const __u32 stall = READ_ONCE(flow->exchange.stall);
    const __u32 timer = READ_ONCE(flow->exchange.timer);
    if (stall && psn_ahead(stall, psn) >= 0)
        return flow->stall_started;
    return timer && psn_ahead(timer, psn) >= 0 ? flow->exchange.started : 0;
}

INLINE void note_stuck_packet(struct trouble *trouble, const struct packet *packet) {
    trouble->stuck_bytes = (__u16)packet->bytes;
    trouble->stuck_payload = packet->traits & OP_PAYLOAD ? (__u16)packet->payload : 0;
}

INLINE void close_timeouts(struct trouble *trouble, __u64 open, __u64 needless) {
    trouble->needless += needless;
    trouble->matched = trouble->timeouts - open + needless;
}

/* Where an adapter resends early by habit, ACKs are coalesced too much to find each copy's. */
INLINE bool has_early_habit(const struct trouble *trouble, __u64 now) {
    return trouble->last_early_match && (__s64)(now - trouble->last_early_match) < LONGEST_ROUND_TRIP_NS;
}

/*
 * The answer has passed here, and the requester asks again. That is loss if the answer has long had time to arrive, or
 * if it is a reader that has seen later responses, since that is how a reader says that one is missing.
 */
INLINE bool lacks_answer(const struct flow *flow, const struct packet *packet, const struct trouble *trouble,
                         __u64 now) {
    return !trouble->is_early || (packet->traits & OP_FETCHES && psn_ahead(flow->exchange.acked, packet->psn) > 0 &&
                                  open_timeouts(trouble, now) < 2);
}

/* Among reads of unknown MTU that came out of order, a late request can look like one that was seen. */
INLINE bool may_be_late(const struct flow *flow, const struct packet *packet, __u32 psn) {
    return (flow->flags & FLOW_DISORDERED || packet->payload <= 1U << MAX_MTU_SHIFT) && flow->guessed_psns &&
           psn - flow->first_request + flow->lead <= (__u32)(flow->guessed_psns + flow->lead + read_reach(flow));
}

/* Spraying and mirrors hide which packet a pass begins with, so it is enough that nothing has moved since the last. */
INLINE bool waits_as_before(const struct flow *flow, const struct trouble *trouble, __u32 psn, bool awaits_ack) {
    if (!trouble || !flow->repeats)
        return psn == flow->resend_from;
    if (psn == flow->resend_from)
        return true;
    if (awaits_ack)
        return flow->exchange.acked == trouble->acked;
    /* Unpaired, a pass that ended far from the newest request, or one that begins far before the last, is of a job that
     * runs again. */
    enum { MOST_MISSED_BY_MIRROR = 4 };
    return flow->next == trouble->next &&
           (flow->peer || ((__s32)(flow->resend_from - psn) <= MOST_MISSED_BY_MIRROR &&
                           trouble->pass_end - flow->resend_from >= (flow->next - flow->resend_from) / 2));
}

SUBPROGRAM int count_timeout(__u32 slot, const struct packet *packet, __u32 psn) {
    struct flow *flow = flow_at(slot);
    if (!flow || !packet)
        return 0;
    const bool paired = peer_of(flow, slot);
    const bool answered = paired && psn_ahead(psn, READ_ONCE(flow->exchange.acked)) <= 0;
    struct trouble *trouble = begin_trouble(flow, slot);
    flow->repeats =
        waits_as_before(flow, trouble, psn, paired && !answered) ? (__u8)lesser(flow->repeats + 1U, 255) : 1;
    flow->resend_from = psn;
    if (paired)
        count(&flow->counters.ack_timeouts, 1);
    else
        flow->unpaired_timeouts = (__u8)lesser(flow->unpaired_timeouts + 1U, 255);
    if (!trouble)
        return 0;

    const __u64 now = now_ns();
    if (flow->repeats == 1 || !trouble->waiting_since) {
        const __u64 sent = paired ? first_sent(flow, psn) : 0; /* else nothing stops its timers */
        trouble->waiting_since = sent ? sent : now;
        trouble->most_payload = trouble->answered_repeats = 0;
        note_stuck_packet(trouble, packet);
    }
    const __u64 last_try =
        flow->exchange.started > trouble->last_timeout ? flow->exchange.started : trouble->last_timeout;
    trouble->is_early = (__s64)(now - last_try) < EARLY_RESEND_NS;
    trouble->settled = trouble->timeouts - open_timeouts(trouble, now);
    trouble->last_timeout = now;
    trouble->timeouts++;
    trouble->unpaired_timeouts += !paired;
    trouble->next = flow->next;
    trouble->acked = flow->exchange.acked;
    trouble->pass_end = psn;
    trouble->asks = trouble->pass_payload = 0;
    trouble->answered_repeats = (__u8)lesser(trouble->answered_repeats + answered, 255);
    const __u64 open = open_timeouts(trouble, now);
    if (trouble->is_early && (has_early_habit(trouble, now) || may_be_late(flow, packet, psn)))
        close_timeouts(trouble, open, open);
    else if (answered && lacks_answer(flow, packet, trouble, now))
        trouble->settled = trouble->timeouts;
    return 0;
}

/* Whether a resend that is out of order belongs to the pass in progress. A reader may go back again at any time. */
SUBPROGRAM int is_of_same_pass(__u32 slot, const struct packet *packet, __u32 psn) {
    struct flow *flow = flow_at(slot);
    struct trouble *trouble = flow ? trouble_of(flow, slot) : NULL;
    if (!flow || !trouble || !packet || psn == flow->resend_from || now_ns() - trouble->last_resend >= SAME_PASS_NS)
        return false;
    if ((__s32)(psn - flow->resend_from) > 0)
        return !(packet->traits & OP_FETCHES) || flow->flags & FLOW_DISORDERED;
    flow->resend_from = psn;
    note_stuck_packet(trouble, packet);
    return true;
}

SUBPROGRAM int add_to_pass(__u32 slot, const struct packet *packet, __u32 psn) {
    struct flow *flow = flow_at(slot);
    struct trouble *trouble = flow ? begin_trouble(flow, slot) : NULL;
    if (!trouble || !packet)
        return 0;
    trouble->last_resend = now_ns();
    if ((__s32)(psn - trouble->pass_end) >= 0)
        trouble->pass_end = psn + 1;
    trouble->asks += !!(packet->traits & OP_SOLICITS);
    trouble->pass_payload += packet->traits & OP_PAYLOAD ? packet->payload : 0;
    trouble->most_payload = greater(trouble->most_payload, trouble->pass_payload);
    return 0;
}

/* A sprayed pass may begin beyond the PSN at which the last one ended. Only the time between tells them apart. */
SUBPROGRAM int has_paused(__u32 slot) {
    const struct flow *flow = flow_at(slot);
    const struct trouble *trouble = flow ? trouble_of(flow, slot) : NULL;
    return trouble && (__s64)(now_ns() - trouble->last_resend) >= EARLY_RESEND_NS;
}

/*
 * Each time a requester goes back is one event, whatever it then resends: the answer to a NAK, or else a timeout. A
 * late packet with no NAK before it starts none, since the fabric may only have reordered it.
 */
INLINE void note_going_back(struct flow *flow, __u32 slot, const struct packet *packet, __u32 psn, bool resent) {
    const __s32 skipped = (__s32)(psn - flow->resend_next);
    const bool carries_on =
        flow->flags & FLOW_RESENDING && skipped >= 0 && !(flow->flags & FLOW_DISORDERED && has_paused(slot));
    if (!carries_on && READ_ONCE(flow->nak_pending)) {
        flow->nak_pending = flow->repeats = 0;
        flow->resend_from = psn;
    } else if (!carries_on && !resent) {
        return;
    } else if (!carries_on && !is_of_same_pass(slot, packet, psn)) {
        count_timeout(slot, packet, psn);
    }
    flow->flags |= FLOW_RESENDING;
    flow->resend_next = psn + 1;
    add_to_pass(slot, packet, psn);
}

/*
 * The responder in `slot` has answered something again. After early resends one such answer is proof enough. After
 * a real timeout it takes one for each request, or the first answers may have been lost.
 */
SUBPROGRAM int note_repeated_answer(__u32 slot, __u32 psn) {
    struct flow *flow = flow_at(slot);
    if (!flow || flow->flags & FLOW_SINGLE)
        return 0;
    const struct flow *requester = peer_of(flow, slot);
    struct trouble *trouble = requester ? trouble_of(requester, flow->peer) : begin_trouble(flow, slot);
    if (!trouble)
        return 0;
    if (!requester) {
        trouble->repeated_answers++;
        return 0;
    }
    const __u64 now = now_ns();
    const __u64 open = open_timeouts(trouble, now);
    if (trouble->is_early && (open || has_early_habit(trouble, now))) {
        trouble->last_early_match = now;
        close_timeouts(trouble, open, open);
    } else if (!open || (psn_ahead(psn, trouble->next) < 0 && ++trouble->answers >= trouble->asks)) {
        trouble->answers = 0;
        close_timeouts(trouble, open, open != 0);
    }
    return 0;
}

/* InfiniBand Architecture Specification volume 1, table 45: 10, 20, 30, 40, 60, 80 us and so on, and 0 comes last. */
INLINE __u32 rnr_wait_us(__u32 code) {
    const __u32 step = code ? code : 32;
    return step == 1 ? 10 : (step & 1 ? 15U : 10U) << step / 2;
}

SUBPROGRAM int note_rnr_nak(__u32 slot, const struct packet *packet) {
    struct flow *flow = flow_at(slot);
    struct trouble *trouble = flow ? begin_trouble(flow, slot) : NULL;
    if (!trouble || !packet)
        return 0;
    trouble->rnr_wait_us += rnr_wait_us(packet->detail & AETH_CODE);
    trouble->rnr_streak = packet->psn == trouble->rnr_psn ? trouble->rnr_streak + 1 : 1;
    trouble->rnr_psn = packet->psn;
    return 0;
}

enum { MOST_UNANSWERED_PSNS = 1 << 15 };

/* For a flow that ages while a request has no answer. A QP's timeout can be longer than sessions take to age. */
INLINE void remember_wait(const struct flow *flow, __u32 slot, struct memo *memo) {
    const struct trouble *trouble = trouble_of(flow, slot);
    const __u32 oldest = !flow->peer && flow->repeats ? flow->resend_from : flow->exchange.acked + 1;
    if (!(flow->flags & FLOW_HAS_REQUESTS) || (__u32)psn_ahead(flow->next, oldest) - 1 >= MOST_UNANSWERED_PSNS)
        return;
    memo->unanswered = oldest & PSN_MASK;
    memo->repeats = psn_ahead(flow->resend_from, oldest) >= 0 ? flow->repeats : 0;
    memo->waiting_since = memo->repeats && trouble ? trouble->waiting_since : first_sent(flow, oldest);
}

/* Whether a request is among those that had no answer. Of sprayed ones, the oldest is not known. */
INLINE bool is_unanswered(__u32 psn, __u32 oldest, __u32 next, bool sprays) {
    return (__u32)psn_ahead(next, psn) - 1 < MOST_UNANSWERED_PSNS && (sprays || psn_ahead(psn, oldest) >= 0);
}

INLINE bool resumes_wait(const struct memo *memo, const struct packet *packet) {
    return memo->waiting_since && packet->traits & OP_REQUEST &&
           is_unanswered(packet->psn, memo->unanswered, memo->next, memo->flags & FLOW_DISORDERED);
}

/* For the flow that takes an aged one's place. It may begin with a response, so its first request says the rest. */
SUBPROGRAM int inherit_wait(__u32 slot, const struct memo *memo) {
    struct flow *flow = flow_at(slot);
    struct trouble *trouble = flow ? begin_trouble(flow, slot) : NULL;
    if (!flow || !trouble || !memo)
        return 0;
    flow->flags |= memo->flags & FLOW_DISORDERED;
    flow->resend_from = memo->unanswered;
    flow->repeats = memo->repeats;
    trouble->waiting_since = memo->waiting_since;
    trouble->next = memo->next;
    return 0;
}

/* For a flow's first request. */
SUBPROGRAM int resume_wait(__u32 slot, const struct packet *packet) {
    struct flow *flow = flow_at(slot);
    struct trouble *trouble = flow ? trouble_of(flow, slot) : NULL;
    if (!flow || !trouble || !packet || !trouble->waiting_since)
        return 0;
    if (!is_unanswered(packet->psn, flow->resend_from, trouble->next, flow->flags & FLOW_DISORDERED)) {
        trouble->waiting_since = flow->repeats = 0;
        return 0;
    }
    flow->resend_from = packet->psn;
    flow->repeats = (__u8)lesser(flow->repeats + 1U, 255);
    trouble->last_timeout = now_ns();
    trouble->next = psn_unwrap(trouble->next, packet->psn);
    note_stuck_packet(trouble, packet);
    return 0;
}
