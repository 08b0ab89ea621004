/* Remembering which PSNs a stream skipped. All PSNs here are unwrapped, and ranges exclude their end. */
#pragma once

#include "common.h"

INLINE bool in_range(__u32 psn, __u32 from, __u32 to) {
    return psn - from < to - from;
}

INLINE __u32 bits_below(__u32 psn, __u32 base) {
    const __s32 bits = (__s32)(psn - base);
    return bits <= 0 ? 0 : bits >= HOLE_PSNS ? ~0U : (1U << bits) - 1;
}

/* The bits of the hole at `base` that stand for a range. */
SUBPROGRAM __u32 hole_bits(__u32 base, __u32 from, __u32 to) {
    return bits_below(to, base) & ~bits_below(from, base);
}

/* What came before the first PSN was not seen either: its first copy may have been lost on the way here. */
INLINE void open_window(struct psn_window *window, __u32 first) {
    const __u32 base = first & ~(HOLE_PSNS - 1U);
    window->first = first;
    window->burst_from = window->burst_to = 0;
    for (__u32 i = 0; i < WINDOW_HOLES; i++)
        window->holes[i] = (struct psn_hole){base - i * HOLE_PSNS, ~0U};
    window->holes[0].missing = bits_below(first, base);
}

INLINE bool precedes_window(const struct psn_window *window, __u32 psn) {
    return in_range(psn, window->first - PSN_HALF, window->first);
}

/* Adds to the hole at `base`. A new hole takes the place of a filled one, else of the oldest. */
SUBPROGRAM int add_hole(struct psn_window *window, __u32 base, __u32 bits) {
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
    window->holes[place % WINDOW_HOLES] = (struct psn_hole){base, bits};
    return 0;
}

SUBPROGRAM int skip_psns(struct psn_window *window, __u32 from, __u32 to) {
    if (!window)
        return 0;
    if (to - from > WINDOW_PSNS) {
        window->burst_from = from;
        window->burst_to = from = to - WINDOW_PSNS;
    }
    __u32 base = from & ~(HOLE_PSNS - 1U);
    for (int i = 0; i < WINDOW_HOLES; i++, base += HOLE_PSNS) {
        const __u32 bits = hole_bits(base, from, to);
        if (!bits)
            break;
        add_hole(window, base, bits);
    }
    return 0;
}

SUBPROGRAM int is_missing(const struct psn_window *window, __u32 psn) {
    if (!window)
        return false;
    for (int i = 0; i < WINDOW_HOLES; i++)
        if (window->holes[i].base == (psn & ~(HOLE_PSNS - 1U)))
            return (int)(window->holes[i].missing >> psn % HOLE_PSNS & 1);
    return false;
}

INLINE bool was_skipped(const struct psn_window *window, __u32 psn) {
    return in_range(psn, window->burst_from, window->burst_to) || is_missing(window, psn);
}

/* A long gap is refilled from its front, as go-back-N does, so only its remainder is kept. */
SUBPROGRAM int fill_psns(struct psn_window *window, __u32 from, __u32 to) {
    if (!window)
        return 0;
    if (in_range(from, window->burst_from, window->burst_to))
        window->burst_from = in_range(to, from, window->burst_to) ? to : window->burst_to;
    for (int i = 0; i < WINDOW_HOLES; i++)
        window->holes[i].missing &= ~hole_bits(window->holes[i].base, from, to);
    return 0;
}

/* Places a packet that is behind the newest. True at its first sighting. */
INLINE bool place_behind(struct flow *flow, struct psn_window *window, __u32 psn, __u32 span) {
    if (!was_skipped(window, psn)) {
        count(&flow->counters.retransmitted_packets, 1);
        return false;
    }
    fill_psns(window, psn, psn + span);
    if (!precedes_window(window, psn))
        count(&flow->counters.late_packets, 1);
    return true;
}
