/*
 * RTT and waiting time. A flow times one request at a time, so the clock is read only at the two ends of a sample.
 *
 * A resend or a NAK spoils the timer: the next response may answer either copy, so it gives no RTT, but it still ends
 * the wait.
 */
#pragma once

#include "cue.h"
#include "switch_clock.h"

/* A flow's timed requests are sampled once in 2 to this many nanoseconds. Each doubling of the flows halves that. */
enum { SAMPLE_PERIOD_SHIFT = 22 };

INLINE bool is_time_for_sample(const struct exchange *exchange, __u64 now) {
    const struct pool *slots = (now ^ exchange->started) >> SAMPLE_PERIOD_SHIFT ? array_at(pool, 0) : NULL;
    return slots && !(exchange->rtt_samples & ((1U << (READ_ONCE(slots->doublings) & 31)) - 1));
}

/* Gives CUE_SAMPLE or 0. */
INLINE __u32 start_timer(struct flow *flow, __u32 slot, struct packet *packet, __u32 psn, bool paired) {
    struct exchange *exchange = &flow->exchange;
    const __u32 timer = READ_ONCE(exchange->timer);
    if (timer) {
        if (!(timer & TIMER_SPOILED) || READ_ONCE(exchange->stall))
            return 0;
        flow->stall_started = exchange->started;
        if (compare_and_swap(&exchange->timer, timer, 0))
            exchange_word(&exchange->stall, timer);
    }
    /* Where the two directions take different queues, an ACK can be handled before its request. */
    if (paired && psn_ahead(psn, READ_ONCE(exchange->acked)) <= 0)
        return 0;
    const __u64 now = time_of(packet);
    const __u32 cue = is_time_for_sample(exchange, now) ? CUE_SAMPLE : 0;
    exchange->started = now;
    if (unlikely(packet->clock))
        note_switch_time(slot, packet);
    exchange_word(&exchange->timer, TIMER_RUNNING | psn); /* ordered, so that `started` is there first */
    return cue;
}

INLINE bool timer_covered(__u32 timer, __u32 psn) {
    return timer && psn_ahead(psn, timer) >= 0;
}

/* If the response wins the race, its sample was complete before the cause of this. */
INLINE void spoil_timer(struct exchange *exchange, __u32 timer) {
    if (timer)
        (void)compare_and_swap(&exchange->timer, timer, timer | TIMER_SPOILED);
}

INLINE void note_resend(struct exchange *exchange, __u32 psn) {
    const __u32 timer = READ_ONCE(exchange->timer);
    if (psn_ahead(psn, timer) <= 0)
        spoil_timer(exchange, timer);
}

/* If user space resets an extreme just after the comparison, the sample is in the interval before, which held it. */
INLINE void record_wait(struct exchange *exchange, __s64 ns) {
    if (ns > (__s64)exchange->extremes.max_wait)
        exchange->extremes.max_wait = (__u64)ns;
}

SUBPROGRAM int spill_samples(__u32 slot, __u64 bucket, __u32 samples) {
    static const struct rtt_spill none;
    struct flow *flow = flow_at(slot);
    if (!flow || bucket >= RTT_BUCKETS)
        return 0;
    if (!flow->rtt_spilled)
        paged_insert(rtt_spills, slot, &none);
    struct rtt_spill *spill = paged_find(rtt_spills, slot);
    flow->rtt_spilled = spill != NULL;
    if (spill)
        spill->buckets[bucket] += samples;
    return 0;
}

INLINE void add_samples(struct flow *flow, __u32 slot, __u64 bucket, __u32 samples) {
    OPAQUE(bucket);
    __u32 *cell = &flow->rtt_cells[bucket % RTT_CELLS];
    const __u32 tag = (__u32)bucket / RTT_CELLS + 1;
    const __u32 before = *cell ? *cell : tag;
    if (unlikely((before & CELL_TAG_MASK) != tag || flow->key.protocol == PROTOCOL_IWARP))
        spill_samples(slot, bucket, samples);
    else
        *cell = before + (samples << CELL_TAG_BITS);
}

INLINE void record_rtt(struct flow *flow, __u32 slot, __u64 ns) {
    struct exchange *exchange = &flow->exchange;
    if (ns < exchange->extremes.min)
        exchange->extremes.min = ns;
    if (ns > exchange->extremes.max)
        exchange->extremes.max = ns;
    add_samples(flow, slot, rtt_bucket(ns), 1);
    exchange->rtt_sum += ns;
    exchange->rtt_samples++;
}

/* Where requests go unseen, so do responses. The one to the timed request may then have passed long before this one. */
INLINE bool may_be_second_answer(const struct flow *requester, __u32 timer, __u32 psn, bool request_unseen) {
    return psn_ahead(psn, timer) && (request_unseen || requester->counters.psn_gaps > requester->counters.late_packets);
}

/* Ends the timers of `requester`, which is in `slot`, that a response to `psn` covers. */
INLINE void stop_timers(struct flow *requester, __u32 slot, struct packet *packet, __u32 psn, bool request_unseen) {
    struct exchange *exchange = &requester->exchange;
    const __u32 stall = READ_ONCE(exchange->stall);
    if (unlikely(timer_covered(stall, psn))) {
        record_wait(exchange, (__s64)(time_of(packet) - READ_ONCE(requester->stall_started)));
        exchange_word(&exchange->stall, 0);
    }

    const __u32 timer = READ_ONCE(exchange->timer);
    if (!timer_covered(timer, psn))
        return;
    __s64 elapsed = (__s64)(time_of(packet) - READ_ONCE(exchange->started));
    if (unlikely(packet->clock))
        elapsed = by_switch_clock(slot, packet, elapsed);
    if (!compare_and_swap(&exchange->timer, timer, 0) || elapsed < 0 ||
        may_be_second_answer(requester, timer, psn, request_unseen))
        return;
    record_wait(exchange, elapsed);
    if (!(timer & TIMER_SPOILED))
        record_rtt(requester, slot, (__u64)elapsed);
}

/* Drops the timers whose responses went by before anyone knew whose they were. */
INLINE void drop_timers(struct exchange *exchange, __u32 answered) {
    if (timer_covered(READ_ONCE(exchange->stall), answered))
        exchange_word(&exchange->stall, 0);
    if (timer_covered(READ_ONCE(exchange->timer), answered))
        exchange_word(&exchange->timer, 0);
}

/* For a flow whose samples were measured against the wrong peer. */
INLINE void forget_rtt(struct flow *flow, __u32 slot) {
    flow->exchange.rtt_samples = 0;
    flow->exchange.rtt_sum = 0;
    flow->exchange.extremes = (struct rtt_extremes){.min = ~0ULL};
    if (flow->key.protocol != PROTOCOL_IWARP)
        __builtin_memset(flow->rtt_cells, 0, sizeof(flow->rtt_cells));
    if (flow->rtt_spilled) {
        flow->rtt_spilled = false;
        paged_erase(rtt_spills, slot);
    }
    flow->rtt_generation++;
}
