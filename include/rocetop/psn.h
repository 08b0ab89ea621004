/* Packet sequence numbers: 24 bits on the wire, "unwrapped" to 32 bits where they are remembered for long. */
#pragma once

#include <rocetop/base.h>

enum { PSN_MASK = 0xffffff, PSN_HALF = 1 << 23 };

/* How far `psn` lies ahead of `base`; negative if behind. Only the low 24 bits of each matter. */
static inline __s32 psn_ahead(__u32 psn, __u32 base) {
    return (__s32)((psn - base) << 8) >> 8;
}

/* The unwrapped PSN nearest to `base`. */
static inline __u32 psn_unwrap(__u32 psn, __u32 base) {
    return base + (__u32)psn_ahead(psn, base);
}

enum {
    HOLE_PSNS = 32,
    WINDOW_HOLES = 8,
    /* The PSNs that a psn_window has room for. */
    WINDOW_PSNS = HOLE_PSNS * (WINDOW_HOLES - 1),
    WIDE_HOLES = 512,
    /* This many PSNs before the newest are known to be seen or missing. */
    WIDE_PSNS = HOLE_PSNS * (WIDE_HOLES - 1),
};

/* A flow has two streams of PSNs. */
enum stream_kind { STREAM_REQUESTS, STREAM_RESPONSES, STREAM_KINDS };

struct psn_hole {
    __u32 base;    /* a multiple of HOLE_PSNS */
    __u32 missing; /* bit n: base + n has not been seen */
};

/* The PSNs that a stream skipped. Traffic in sequence has none. */
struct psn_window {
    __u32 burst_from; /* the older part of a gap too long for `holes` */
    __u32 burst_to;
    struct psn_hole holes[WINDOW_HOLES];
};

/* The holes that a psn_window had no room for, in a ring. With its key, it fits one page. */
struct wide_window {
    __u32 missing[WIDE_HOLES];
    __u16 laps[WIDE_HOLES]; /* how often its PSNs had been round the ring */
};
