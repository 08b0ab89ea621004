/* Idioms that the whole datapath uses. */
#pragma once

#include "env.h"

#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* For a word that another CPU may write meanwhile. */
#define READ_ONCE(word) (*(const volatile __typeof__(word) *)&(word))

INLINE __u32 lesser(__u32 a, __u32 b) {
    return a < b ? a : b;
}

INLINE __u32 greater(__u32 a, __u32 b) {
    return a > b ? a : b;
}

/* Null for slot 0. */
INLINE struct flow *flow_at(__u32 slot) {
    return slot ? paged_at(flows, slot) : NULL;
}

/* Pairing writes two records, so a link counts only if it is mutual. */
INLINE struct flow *peer_of(const struct flow *flow, __u32 slot) {
    struct flow *peer = flow_at(READ_ONCE(flow->peer));
    return peer && READ_ONCE(peer->peer) == slot ? peer : NULL;
}

INLINE bool silent_for(const struct flow *flow, __u64 ticks) {
    return (__s64)(now_ticks() - flow->last_seen) > (__s64)ticks;
}

/* For a counter below BUSY_COUNTERS, on the packet path. `cpu` is this_cpu(). */
INLINE void count_busy(struct flow *flow, __u16 cpu, __u64 counter, __u64 amount) {
    if (unlikely(flow->cpu != cpu))
        count(&flow->from_other_cpus[counter], amount);
    else
        ((__u64 *)&flow->counters)[counter] += amount;
}

/* False if it was in another state. */
INLINE bool change_state(struct flow *flow, __u16 from, __u16 to) {
    const union {
        __u16 halves[2];
        __u32 word;
    } before = {{from, flow->cpu}}, after = {{to, flow->cpu}};
    return compare_and_swap(&flow->state_word, before.word, after.word);
}
