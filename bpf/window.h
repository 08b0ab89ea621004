/*
 * Remembering which PSNs a stream skipped. A flow has two streams: its requests, and its read responses. All PSNs here
 * are unwrapped, and ranges exclude their end.
 *
 * A flow that skips any gets room for the latest few holes and one long gap. What no longer fits goes to wide_window.h.
 */
#pragma once

#include "wide_window.h"

/* Null only if the kernel has no memory for it. */
INLINE struct trouble *make_trouble(__u32 slot) {
    static const struct trouble none;
    struct trouble *trouble = paged_find(troubles, slot);
    if (trouble)
        return trouble;
    paged_insert(troubles, slot, &none);
    return paged_find(troubles, slot);
}

INLINE struct psn_window *window_in(struct trouble *trouble, __u32 stream) {
    return !trouble ? NULL : &trouble->windows[stream & STREAM_RESPONSES];
}

/* Null for a flow that has skipped nothing. */
INLINE struct psn_window *window_of(const struct flow *flow, __u32 stream) {
    return flow && flow->has_holes ? window_in(paged_find(troubles, stream >> 1), stream) : NULL;
}

INLINE void begin_responses(struct flow *flow, __u32 slot, __u32 first) {
    struct psn_window *window = window_of(flow, stream_of(slot, STREAM_RESPONSES));
    if (window)
        *window = (struct psn_window){0};
    flow->first_response = flow->next_response = first;
    flow->flags |= FLOW_HAS_READ_RESPONSES;
}

INLINE bool precedes_first_request(const struct flow *flow, __u32 psn) {
    return in_range(psn, flow->first_request - PSN_HALF, flow->first_request);
}

/* Adds to the hole at `base`. A new hole takes the place of a filled one, else of the oldest. */
SUBPROGRAM int add_hole(struct psn_window *window, __u32 stream, __u32 base, __u32 bits) {
    if (!window)
        return 0;
    __u32 place = 0;
    __u32 greatest_age = 0;
    for (__u32 i = 0; i < WINDOW_HOLES; i++) {
        struct psn_hole *hole = &window->holes[i];
        if (hole->base == base) {
            hole->missing |= bits;
            return 0;
        }
        const __u32 age = hole->missing ? base - hole->base : ~0U;
        if (age > greatest_age) {
            greatest_age = age;
            place = i;
        }
    }
    struct psn_hole *taken = &window->holes[place % WINDOW_HOLES];
    keep_hole(stream, taken->base, taken->missing);
    *taken = (struct psn_hole){base, bits};
    return 0;
}

SUBPROGRAM int skip_psns(__u32 stream, __u32 from, __u32 to) {
    struct flow *flow = flow_of(stream);
    struct psn_window *window = window_in(make_trouble(stream >> 1), stream);
    if (!flow || !window)
        return 0;
    flow->has_holes = true;
    if (to - from > WINDOW_PSNS) {
        mark_wide(stream, window->burst_from, window->burst_to, true);
        window->burst_from = from;
        window->burst_to = from = to - WINDOW_PSNS;
    }
    __u32 base = from & ~(HOLE_PSNS - 1U);
    for (int i = 0; i < WINDOW_HOLES; i++, base += HOLE_PSNS) {
        const __u32 bits = hole_bits(base, from, to);
        if (!bits)
            break;
        add_hole(window, stream, base, bits);
    }
    return 0;
}

/* The earliest PSN that the stream has shown. */
INLINE __u32 origin_of(const struct flow *flow, __u32 stream) {
    return stream & STREAM_RESPONSES ? flow->first_response : flow->first_request - flow->lead;
}

/* The first packets may have been overtaken, or lost on the way here. Much later, PSNs come round to there again. */
INLINE bool precedes_origin(const struct flow *flow, __u32 stream, __u32 psn) {
    const __u32 origin = origin_of(flow, stream);
    return in_range(psn, origin - WIDE_PSNS, origin) && total_of(flow, COUNTER_PACKETS) < PSN_HALF;
}

/* Whether a PSN that is behind the newest has not been seen. */
SUBPROGRAM int was_skipped(__u32 stream, __u32 psn) {
    const struct flow *flow = flow_of(stream);
    if (flow && precedes_origin(flow, stream, psn))
        return true;
    const struct psn_window *window = window_of(flow, stream);
    if (!flow || !window)
        return false;
    if (in_range(psn, window->burst_from, window->burst_to))
        return true;
    for (int i = 0; i < WINDOW_HOLES; i++)
        if (window->holes[i].base == (psn & ~(HOLE_PSNS - 1U)) && window->holes[i].missing >> psn % HOLE_PSNS & 1)
            return true;
    return flow->flags & FLOW_WIDE && is_missing_in_wide(stream, psn);
}

/* Go-back-N refills a long gap from its front. Where something else fills it, the part before becomes holes. */
SUBPROGRAM int fill_psns(__u32 stream, __u32 from, __u32 to) {
    struct psn_window *window = window_of(flow_of(stream), stream);
    if (!window)
        return 0;
    if (in_range(from, window->burst_from, window->burst_to)) {
        mark_wide(stream, window->burst_from, from, true);
        window->burst_from = in_range(to, from, window->burst_to) ? to : window->burst_to;
    }
    for (int i = 0; i < WINDOW_HOLES; i++)
        window->holes[i].missing &= ~hole_bits(window->holes[i].base, from, to);
    mark_wide(stream, from, to, false);
    return 0;
}

/* `first_request` stays as it is while `lead` can say the rest, since pairing goes by the PSN that a flow was first
 * seen at. */
INLINE void move_origin(struct flow *flow, __u32 stream, __u32 psn) {
    if (stream & STREAM_RESPONSES) {
        flow->first_response = psn;
    } else {
        if (!psn_ahead(flow->exchange.acked, origin_of(flow, stream) - 1))
            flow->exchange.acked = (psn - 1) & PSN_MASK;
        flow->lead = (__u8)lesser(flow->first_request - psn, 255);
        flow->first_request = psn + flow->lead;
    }
}

/* Places a packet that is behind the newest. True at its first sighting. */
INLINE bool place_behind(struct flow *flow, __u32 stream, __u32 psn, __u32 span) {
    if (precedes_origin(flow, stream, psn)) {
        const __u32 origin = origin_of(flow, stream);
        move_origin(flow, stream, psn);
        flow->flags |= FLOW_DISORDERED;
        if (origin - psn > span)
            skip_psns(stream, psn + span, origin);
        return true;
    }
    if (!was_skipped(stream, psn)) {
        count(&flow->counters.retransmitted_packets, 1);
        return false;
    }
    fill_psns(stream, psn, psn + span);
    flow->flags |= FLOW_DISORDERED;
    if (stream & STREAM_RESPONSES || !precedes_first_request(flow, psn))
        count(&flow->counters.late_packets, 1);
    return true;
}

INLINE void count_gap(struct flow *flow) {
    count(&flow->counters.psn_gaps, 1);
    flow->flags |= FLOW_DISORDERED;
}
