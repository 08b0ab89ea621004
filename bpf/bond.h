/* Joining two flows into a session, and parting them again. */
#pragma once

#include "requests.h"

INLINE bool claim(struct flow *flow, __u32 peer_slot) {
    const __u32 before = __sync_val_compare_and_swap(&flow->peer, 0, peer_slot);
    return !before || before == peer_slot; /* the other direction may be making the same pair */
}

INLINE bool same_port(const struct flow *a, const struct flow *b) {
    return a->marks.as.udp_src_port == b->marks.as.udp_src_port;
}

/* Brings a requester up to date with what its responder sent before the two were paired. */
SUBPROGRAM int catch_up(__u32 slot, const struct flow *responder) {
    struct flow *flow = flow_at(slot);
    if (!flow || !responder)
        return 0;
    flow->connection.peer_qp = responder->key.dst_qp;
    flow->exchange.doubter = 0;
    flow->contested = false;
    if (responder->storage == STORAGE_CLIENT)
        flow->storage = STORAGE_SERVER;
    if (!(flow->flags & FLOW_HAS_REQUESTS))
        return 0;

    __u64 naks = responder->counters.rnr_naks + responder->counters.naks[NAK_SEQUENCE];
    flow->exchange.acked = (origin_of(flow, STREAM_REQUESTS) - 1) & PSN_MASK;
    if (responder->flags & FLOW_HAS_ANSWERS) {
        flow->exchange.acked = responder->answered & PSN_MASK;
        drop_timers(&flow->exchange, responder->answered);
    }
    if (naks)
        spoil_timer(&flow->exchange, READ_ONCE(flow->exchange.timer));
    if (flow->unpaired_timeouts > naks)
        count(&flow->counters.ack_timeouts, flow->unpaired_timeouts - naks);
    else if (naks > flow->unpaired_timeouts)
        flow->nak_pending = 1;
    flow->unpaired_timeouts = 0;
    return 0;
}

/* Whether a flow has been told that the other is its peer, and which of them is the client. */
INLINE bool knows_of(const struct flow *flow, const struct flow *other) {
    return flow->connection.peer_qp == other->key.dst_qp && flow->connection.role;
}

/* The connection of `from` as `to` has it. The two ends agree on all but their QPs and roles. */
INLINE struct connection from_other_end(const struct flow *from, const struct flow *to) {
    struct connection connection = from->connection;
    connection.peer_qp = from->key.dst_qp;
    connection.role = connection.role == ROLE_CLIENT ? ROLE_SERVER : ROLE_CLIENT;
    if (to->connection.mtu_shift)
        connection.mtu_shift = to->connection.mtu_shift;
    return connection;
}

/* Keeps a pairing that only PSNs support where a contradicting response can find it. */
INLINE void list_as_paired(struct flow *flow, __u32 slot, bool on_one_port) {
    if (flow->connection.proven)
        leave_groups(flow);
    else if (on_one_port || !(flow->flags & FLOW_HAS_REQUESTS))
        leave_group(flow, TICKET_PSN);
    else
        join_group(flow, slot, TICKET_PSN, GROUP_TWO_PORTS, 0);
}

/* Links two unpaired flows. The first one's connection describes the session. */
SUBPROGRAM int bond(__u32 slot, __u32 other_slot, const struct connection *connection, __u32 on_one_port) {
    struct flow *flow = flow_at(slot);
    struct flow *other = flow_at(other_slot);
    if (!flow || !other || !connection || slot == other_slot || !claim(flow, other_slot))
        return false;
    if (!claim(other, slot)) {
        (void)compare_and_swap(&flow->peer, other_slot, 0);
        return false;
    }
    flow->connection = *connection;
    other->connection = from_other_end(flow, other);
    catch_up(slot, other);
    catch_up(other_slot, flow);
    list_as_paired(flow, slot, on_one_port);
    list_as_paired(other, other_slot, on_one_port);
    return true;
}

INLINE void forget_peer(struct flow *flow, __u32 slot) {
    flow->connection = (struct connection){.mtu_shift = flow->flags & FLOW_KNOWS_MTU ? flow->connection.mtu_shift : 0};
    forget_rtt(flow, slot);
    exchange_word(&flow->peer, 0);
    if (flow->flags & FLOW_HAS_REQUESTS)
        await_peer(slot);
}

/* Undoes a wrong pairing, with all that was measured across it. */
SUBPROGRAM int part(__u32 slot) {
    struct flow *flow = flow_at(slot);
    struct flow *peer = flow ? peer_of(flow, slot) : NULL;
    if (!flow || !peer)
        return 0;
    forget_peer(peer, flow->peer);
    forget_peer(flow, slot);
    return 0;
}
