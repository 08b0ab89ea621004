/*
 * The RTT histogram: four buckets an octave, each 2^(1/4) times as wide as the last, so that a bucket's middle is
 * within 9% of all that it holds. Bucket 0 is everything below 861 ns, and the last everything from 10.2 s up.
 */
#pragma once

#include <rocetop/base.h>

enum {
    RTT_BUCKETS = 96,
    RTT_BUCKETS_PER_OCTAVE = 4,
    /* Bucket b starts at 2^((b + RTT_BUCKET_OFFSET) / 4) ns. */
    RTT_BUCKET_OFFSET = 38,
};

/*
 * A flow's record has cells for eight octaves of buckets, which is all that most flows use. A bucket takes cell
 * `bucket % RTT_CELLS` if it is the first to need it. The cell's low bits then hold `bucket / RTT_CELLS + 1`, and the
 * rest count its samples, and wrap. A bucket that finds its cell taken is counted in an rtt_spill.
 */
enum { RTT_CELLS = 32, CELL_TAG_BITS = 2, CELL_TAG_MASK = 3, CELL_COUNT_MASK = (1 << (32 - CELL_TAG_BITS)) - 1 };

struct rtt_spill {
    __u32 buckets[RTT_BUCKETS];
};

/* 1 if a > b, for values below 2^63. BPF has no conditional move, and branches on an RTT predict badly. */
static inline __u64 exceeds(__u64 a, __u64 b) {
    return (b - a) >> 63;
}

static inline __u32 rtt_bucket(__u64 ns) {
    if (ns < 862)
        return 0;
    if (ns >> 34)
        return RTT_BUCKETS - 1;

    __u64 octave = 9;
    for (int step = 16; step; step >>= 1)
        octave += exceeds(ns >> octave, (1ULL << step) - 1) * (__u64)step;

    /* 2^(1/4), 2^(2/4) and 2^(3/4) in 16.16 fixed point */
    const __u64 mantissa = (ns << 16) >> octave;
    const __u64 quarter = exceeds(mantissa, 77935) + exceeds(mantissa, 92681) + exceeds(mantissa, 110217);
    const __u64 bucket = octave * RTT_BUCKETS_PER_OCTAVE + quarter - RTT_BUCKET_OFFSET;
    return bucket < RTT_BUCKETS ? (__u32)bucket : RTT_BUCKETS - 1;
}
