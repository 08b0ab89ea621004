/* What user space asks of the table; see enum command_code. */
#pragma once

#include "lifecycle.h"

INLINE void retire_session(__u32 slot) {
    const struct flow *flow = flow_at(slot);
    if (flow && peer_of(flow, slot))
        retire_flow(flow->peer);
    retire_flow(slot);
}

INLINE bool still_admitted(__u32 slot) {
    const struct flow *flow = flow_at(slot);
    return flow && !(flow->flags & FLOW_SINGLE) == !in_single_mode() && filter_admits(&flow->key);
}

/*
 * Packets may be counting in the new record already, so counters are added. The RTT figures are plain stores on the
 * packet path: a sample that lands during these few instructions can undo one of the additions.
 */
INLINE void absorb(struct flow *flow, const struct flow *old) {
    for (int i = 0; i < FLOW_COUNTERS; i++)
        count((__u64 *)&flow->counters + i, ((const __u64 *)&old->counters)[i]);
    for (int i = 0; i < RTT_BUCKETS; i++)
        __sync_fetch_and_add(&flow->rtt_histogram[i], old->rtt_histogram[i]);
    count(&flow->exchange.rtt_samples, old->exchange.rtt_samples);
    count(&flow->exchange.rtt_sum, old->exchange.rtt_sum);
    flow->exchange.extremes = widest(flow->exchange.extremes, old->exchange.extremes);
    flow->rtt_generation = old->rtt_generation;
    flow->serial = old->serial;
    flow->created = old->created;
}

/* Doing it twice does no more than doing it once, so a new daemon can start an interrupted move again. */
INLINE __u32 adopt(const struct flow *old) {
    __u32 slot = indexed_slot(&old->key);
    if (!slot)
        slot = insert_flow(&old->key, old->point);
    struct flow *flow = flow_at(slot);
    if (!flow || flow->adopted)
        return slot;
    flow->adopted = true;
    if (!flow->counters.packets) {
        flow->last_seen = old->last_seen;
        flow->marks = old->marks;
        flow->service = old->service;
        flow->other_point = old->other_point;
    }
    absorb(flow, old);
    if (old->connection.role)
        flow->connection = old->connection;
    meet_peer(slot, old->connection.peer_qp);
    return slot;
}

INLINE __u32 run_command(void) {
    struct command *order = array_at(command, 0);
    if (!order)
        return 0;
    switch (order->code) {
    case COMMAND_CLOCK:
        order->ticks = now_ticks();
        return 0;
    case COMMAND_RETIRE:
        retire_session(order->slot);
        return 0;
    case COMMAND_FREE:
        free_slot(order->slot);
        return 0;
    case COMMAND_ADMITS:
        return still_admitted(order->slot);
    case COMMAND_ADOPT:
        return adopt(&order->flow);
    default:
        return 0;
    }
}
