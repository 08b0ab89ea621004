/* What user space asks of the table; see enum command_code. */
#pragma once

#include "encrypted.h"
#include "lifecycle.h"
#include "pairing.h"
#include "storage/requests.h"

/* The steps of the commands that work on many slots. Each is given the command. */

INLINE __u32 *slot_in(struct command *order, __u32 number) {
    __u64 place = number;
    OPAQUE(place);
    return &order->slots[place % COMMAND_SLOTS];
}

static long retire_step(__u32 number, void *state) {
    struct command *order = *(struct command **)state;
    const __u32 slot = *slot_in(order, number);
    const struct flow *flow = flow_at(slot);
    const struct flow *peer = flow ? peer_of(flow, slot) : NULL;
    if (peer && READ_ONCE(peer->state) != FLOW_UNLINKED)
        retire_flow(flow->peer, order->remembers);
    if (!retire_flow(slot, order->remembers))
        order->result = true;
    return 0;
}

static long free_step(__u32 number, void *state) {
    free_slot(*slot_in(*(struct command **)state, number));
    return 0;
}

static long withdraw_step(__u32 number, void *state) {
    struct command *order = *(struct command **)state;
    const __u32 slot = take_slot();
    if (!slot)
        return 1;
    *slot_in(order, number) = slot;
    order->result++;
    return 0;
}

INLINE bool still_admitted(__u32 slot) {
    const struct flow *flow = flow_at(slot);
    return flow && !(flow->flags & FLOW_SINGLE) == !in_single_mode() && filter_admits(&flow->key) &&
           (flow->key.protocol != PROTOCOL_ROCEV2 || !is_encrypted(&flow->key));
}

INLINE bool can_pair(const struct flow *flow) {
    return flow && READ_ONCE(flow->state) == FLOW_LIVE && !(flow->flags & FLOW_SINGLE);
}

/* The host's word overrules PSNs. With no reverse flow, as on one-way UC, it still names the QP. */
INLINE void pair_by_host(__u32 slot, __u32 peer_qp) {
    struct flow *flow = flow_at(slot);
    if (!can_pair(flow) || flow->connection.paired_by == PAIRED_BY_CM)
        return;
    const struct flow_key key = reverse_key(&flow->key, peer_qp);
    const __u32 other_slot = indexed_slot(&key);
    const struct flow *other = flow_at(other_slot);
    if (other && (!can_pair(other) || flow->peer == other_slot))
        return;

    part(slot);
    const bool asks = flow->flags & FLOW_HAS_REQUESTS && (!other || requested_first(flow, slot, other, other_slot));
    const struct connection connection = {.peer_qp = peer_qp,
                                          .mtu_shift = flow->connection.mtu_shift,
                                          .role = asks ? ROLE_CLIENT : ROLE_SERVER,
                                          .paired_by = PAIRED_BY_HOST,
                                          .proven = true};
    if (other) {
        part(other_slot);
        bond(slot, other_slot, &connection, true);
    } else {
        flow->connection = connection;
    }
}

SUBPROGRAM int adopt_bucket(__u32 slot, __u32 bucket, __u32 samples) {
    struct flow *flow = flow_at(slot);
    if (flow && samples)
        add_samples(flow, slot, bucket, samples);
    return 0;
}

/*
 * Packets may be counting in the new record already, so counters are added. The RTT figures are plain stores on the
 * packet path: a sample that lands during these few instructions can undo one of the additions.
 */
INLINE void absorb(struct flow *flow, __u32 slot, const struct flow *old, const struct rtt_spill *rtt) {
    for (__u32 i = 0; i < FLOW_COUNTERS; i++)
        count(i < BUSY_COUNTERS ? &flow->from_other_cpus[i] : (__u64 *)&flow->counters + i, total_of(old, i));
    for (__u32 i = 0; i < RTT_BUCKETS; i++)
        adopt_bucket(slot, i, rtt->buckets[i]);
    count(&flow->exchange.rtt_samples, old->exchange.rtt_samples);
    count(&flow->exchange.rtt_sum, old->exchange.rtt_sum);
    flow->exchange.extremes = widest(flow->exchange.extremes, old->exchange.extremes);
    flow->rtt_generation = old->rtt_generation;
    flow->serial = old->serial;
    flow->created = old->created;
}

/* If a segment came first, the flow is searching for its framing, and only lacks what the handshake said. */
INLINE void adopt_stream(struct flow *flow, const struct flow *old) {
    struct iwarp_flow *iwarp = &flow->iwarp;
    if (!iwarp->placed) {
        *iwarp = old->iwarp;
    } else {
        count(&flow->counters.iwarp.sync_losses, old->iwarp.stream.phase != MPA_SEARCHING);
        iwarp->stream.origin = old->iwarp.stream.origin;
        iwarp->stream.knows_markers = old->iwarp.stream.knows_markers;
        iwarp->stream.markers = old->iwarp.stream.markers;
        iwarp->revision = old->iwarp.revision;
        iwarp->mpa_flags = old->iwarp.mpa_flags;
    }
    iwarp->unsure = true;
}

/* Carries the PSNs on. If a request came first, the flow is following them already, and only lacks where they began. */
INLINE void adopt_sequence(struct flow *flow, const struct flow *old) {
    if (flow->flags & FLOW_HAS_REQUESTS) {
        const __u32 origin = origin_of(flow, STREAM_REQUESTS);
        flow->first_request -= (__u32)psn_ahead(origin, old->next) + (old->next - origin_of(old, STREAM_REQUESTS));
        return;
    }
    flow->next = old->next;
    flow->lead = old->lead;
    flow->first_request = old->first_request;
    flow->reads = old->reads;
    flow->longest_read = old->longest_read;
    flow->exchange.acked = old->exchange.acked;
    flow->flags |= old->flags & (FLOW_HAS_REQUESTS | FLOW_HAS_READS | FLOW_OPEN_READ);
}

/* Its totals must go on from where they were, since user space reports their rises. */
INLINE void adopt_trouble(struct flow *flow, __u32 slot, const struct flow *old, const struct trouble *its) {
    struct trouble *trouble = has_trouble(old) ? make_trouble(slot) : NULL;
    if (!trouble)
        return;
    *trouble = *its;
    flow->flags |= old->flags & FLOW_TROUBLED;
    flow->has_holes = true;
}

/* Doing it twice does no more than doing it once, so a new daemon can start an interrupted move again. */
INLINE __u32 adopt(const struct command *order) {
    const struct flow *old = &order->flow;
    const __u32 slot = insert_flow(&old->key, old->point, search_index(&old->key));
    struct flow *flow = flow_at(slot);
    if (!flow || flow->adopted)
        return slot;
    flow->adopted = true;
    if (old->key.protocol == PROTOCOL_IWARP)
        adopt_stream(flow, old);
    else if (old->flags & FLOW_HAS_REQUESTS)
        adopt_sequence(flow, old);
    if (!total_of(flow, COUNTER_PACKETS)) {
        flow->last_seen = old->last_seen;
        flow->marks = old->marks;
        flow->service = old->service;
        flow->other_point = old->other_point;
    }
    absorb(flow, slot, old, &order->rtt);
    adopt_trouble(flow, slot, old, &order->trouble);
    if (old->storage == STORAGE_CLIENT) /* its next command makes the queue again */
        flow->storage = STORAGE_CLIENT;
    set_limits(flow, limits_of(old));
    if (old->connection.role)
        flow->connection = old->connection;
    meet_peer(slot, old->connection.peer_qp);
    return slot;
}

INLINE __u32 run_command(void) {
    struct command *order = array_at(command, 0);
    if (!order)
        return 0;
    order->result = 0;
    switch (order->code) {
    case COMMAND_CLOCK:
        order->ticks = now_ticks();
        return 0;
    case COMMAND_RETIRE:
        repeat(order->count, retire_step, (void *)&order);
        return order->result;
    case COMMAND_FREE:
        repeat(order->count, free_step, (void *)&order);
        return 0;
    case COMMAND_WITHDRAW:
        repeat(order->count, withdraw_step, (void *)&order);
        return order->result;
    case COMMAND_ADMITS:
        return still_admitted(order->slots[0]);
    case COMMAND_ADOPT:
        return adopt(order);
    case COMMAND_PAIR:
        pair_by_host(order->slots[0], order->peer_qp);
        return 0;
    case COMMAND_FORGET:
        forget_request(order->slots[0], &order->request);
        return 0;
    default:
        return 0;
    }
}
