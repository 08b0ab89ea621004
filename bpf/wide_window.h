/* Room for the holes of a stream whose packets are far out of order. A stream gets it when it first needs it. */
#pragma once

#include "common.h"

INLINE __u32 stream_of(__u32 slot, enum stream_kind kind) {
    return slot << 1 | kind;
}

INLINE struct flow *flow_of(__u32 stream) {
    return flow_at(stream >> 1);
}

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

/* A hole's place in a wide window, which may hold one of another lap. */
struct wide_hole {
    __u32 *missing; /* null if the stream has no wide window */
    __u16 *lap;
};

INLINE struct wide_hole wide_hole(__u32 stream, __u32 psn) {
    struct wide_window *wide = paged_find(wide_windows, stream);
    __u64 place = psn / HOLE_PSNS;
    OPAQUE(place);
    place %= WIDE_HOLES;
    return wide ? (struct wide_hole){&wide->missing[place], &wide->laps[place]} : (struct wide_hole){0};
}

INLINE __u16 lap_of(__u32 psn) {
    return (__u16)(psn / HOLE_PSNS / WIDE_HOLES);
}

INLINE bool is_missing_in_wide(__u32 stream, __u32 psn) {
    const struct wide_hole hole = wide_hole(stream, psn);
    return hole.missing && *hole.lap == lap_of(psn) && *hole.missing >> psn % HOLE_PSNS & 1;
}

/* Requests that were acknowledged will not come any more: a mirror dropped them. */
INLINE bool may_yet_come(const struct flow *flow, __u32 stream, __u32 last_psn) {
    return flow->flags & FLOW_DISORDERED &&
           (stream & STREAM_RESPONSES || !flow->peer || psn_ahead(last_psn, READ_ONCE(flow->exchange.acked)) > 0);
}

SUBPROGRAM int keep_hole(__u32 stream, __u32 base, __u32 bits) {
    static const struct wide_window no_holes;
    struct flow *flow = flow_of(stream);
    if (!flow || !bits || !may_yet_come(flow, stream, base + HOLE_PSNS - 1))
        return 0;
    struct wide_hole hole = wide_hole(stream, base);
    if (!hole.missing) {
        flow->flags |= FLOW_WIDE;
        paged_insert(wide_windows, stream, &no_holes);
        hole = wide_hole(stream, base);
    }
    /* The lap after is the only newer one that can be there. */
    if (!hole.missing || (*hole.missing && *hole.lap == (__u16)(lap_of(base) + 1)))
        return 0;
    *hole.missing = (*hole.lap == lap_of(base) ? *hole.missing : 0) | bits;
    *hole.lap = lap_of(base);
    return 0;
}

SUBPROGRAM int fill_hole(__u32 stream, __u32 base, __u32 bits) {
    const struct wide_hole hole = wide_hole(stream, base);
    if (hole.missing && *hole.lap == lap_of(base))
        *hole.missing &= ~bits;
    return 0;
}

struct marking {
    __u32 stream;
    __u32 from;
    __u32 to;
    __u32 missing;
};

static long mark_hole(__u32 number, void *state) {
    const struct marking *marking = state;
    const __u32 base = (marking->from & ~(HOLE_PSNS - 1U)) + number * HOLE_PSNS;
    const __u32 bits = hole_bits(base, marking->from, marking->to);
    if (!bits)
        return 1;
    if (marking->missing)
        keep_hole(marking->stream, base, bits);
    else
        fill_hole(marking->stream, base, bits);
    return 0;
}

/* Marks a range as missing, or as seen. */
SUBPROGRAM int mark_wide(__u32 stream, __u32 from, __u32 to, __u32 missing) {
    const struct flow *flow = flow_of(stream);
    if (!flow || from == to || !(missing ? may_yet_come(flow, stream, to - 1) : flow->flags & FLOW_WIDE))
        return 0;
    struct marking marking = {stream, to - lesser(to - from, WIDE_PSNS), to, missing};
    repeat(WIDE_HOLES, mark_hole, &marking);
    return 0;
}
