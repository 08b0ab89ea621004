/* How sessions begin and end: pairings known in advance, disconnects, reused QP numbers and ageing. */
#pragma once

#include "bond.h"
#include "index.h"

enum {
    /* How far on an idle session's PSNs may be when it wakes, allowing for loss and coalesced ACKs. */
    RESUME_PSNS = 1024,
    /* Requests further off than these are from a new connection. */
    REUSE_PSNS_AHEAD = 1 << 20,
    REUSE_PSNS_BEHIND = 1 << 16,
    REUSE_PSNS_ON_NEW_PORT = 1 << 12,
    REUSE_PSNS_FROM_START = 1 << 10,
};

/* Whether a packet carries on the session that was remembered, and is not from a new one on the same QP. */
INLINE bool resumes(const struct memo *memo, const struct packet *packet) {
    if (!memo->aged)
        return true;
    if (packet->traits & OP_REQUEST && memo->flags & FLOW_HAS_REQUESTS)
        return (__u32)psn_ahead(packet->psn, memo->next) < RESUME_PSNS;
    if (packet->traits & OP_RESPONSE && memo->flags & FLOW_HAS_ANSWERS)
        return (__u32)psn_ahead(packet->psn, memo->answered) < RESUME_PSNS;
    return !(packet->traits & OP_CNP) && packet->marks.as.udp_src_port == memo->udp_src_port;
}

/* Pairs a flow with the one to `peer_qp`, if there is one and either of the two knows of the other. */
SUBPROGRAM int meet_peer(__u32 slot, __u32 peer_qp) {
    const struct flow *flow = flow_at(slot);
    if (!flow || (!peer_qp && flow->key.protocol != PROTOCOL_ROCEV2_IPSEC) || flow->flags & FLOW_SINGLE)
        return 0;
    const struct flow_key key = reverse_key(&flow->key, peer_qp);
    const __u32 peer_slot = indexed_slot(&key);
    const struct flow *peer = flow_at(peer_slot);
    if (!peer || READ_ONCE(peer->state) != FLOW_LIVE || peer->flags & FLOW_SINGLE)
        return 0;
    if (peer->connection.peer_qp == flow->key.dst_qp && peer->connection.role)
        bond(peer_slot, slot, &peer->connection, true);
    else if (flow->connection.peer_qp == peer_qp && !peer->connection.peer_qp)
        bond(slot, peer_slot, &flow->connection, true);
    return 0;
}

/* Tells a new flow what is already known of its peer. */
SUBPROGRAM int introduce(__u32 slot, const struct packet *packet) {
    struct flow *flow = flow_at(slot);
    if (!flow || !packet)
        return 0;
    if (packet->key.src_qp || packet->key.protocol == PROTOCOL_ROCEV2_IPSEC) {
        /* Whichever direction came first is the client: meet_peer() lets the older flow's view stand. */
        flow->connection = (struct connection){.peer_qp = packet->key.src_qp, .role = ROLE_CLIENT, .proven = true};
        flow->connection.paired_by = packet->key.src_qp ? PAIRED_BY_DETH : PAIRED_BY_NONE;
        return meet_peer(slot, packet->key.src_qp);
    }
    if (service_of(packet) == SERVICE_RD && packet->traits & OP_REQUEST)
        flow->connection.peer_qp = packet->detail;

    const struct memo *memo = map_find(memos, &flow->key);
    if (!memo)
        return 0;
    const __u32 peer_qp = memo->connection.peer_qp;
    if (resumes(memo, packet))
        flow->connection = memo->connection;
    map_erase(memos, &flow->key);
    return meet_peer(slot, peer_qp);
}

INLINE void remember(const struct flow *flow) {
    if (flow->key.protocol == PROTOCOL_IWARP && !flow->closed)
        map_replace(streams, &flow->key, &flow->iwarp);
    if (!flow->connection.role || flow->closed || flow->key.src_qp || !flow->key.dst_qp)
        return;
    const struct memo memo = {
        flow->connection, flow->next, flow->answered, flow->flags, flow->marks.as.udp_src_port, true};
    map_replace(memos, &flow->key, &memo);
}

/* For a session that is aged, or that the settings no longer admit. */
SUBPROGRAM int retire_flow(__u32 slot) {
    const struct flow *flow = flow_at(slot);
    if (!flow || READ_ONCE(flow->state) == FLOW_UNLINKED)
        return 0;
    remember(flow);
    return unlink_flow(slot);
}

/* For a session whose QP now serves another connection. */
SUBPROGRAM int supersede(__u32 slot) {
    struct flow *flow = flow_at(slot);
    if (!flow)
        return 0;
    const __u32 peer_slot = READ_ONCE(flow->peer);
    struct flow *peer = peer_of(flow, slot);
    flow->closed = true;
    unlink_flow(slot);
    if (peer) {
        peer->closed = true;
        unlink_flow(peer_slot);
    }
    return 0;
}

INLINE void linger(struct flow *flow) {
    flow->closed = true;
    (void)compare_and_swap(&flow->state, FLOW_LIVE, FLOW_LINGERING);
}

/* Whether a packet on a disconnected flow can have been in flight when it closed. */
INLINE bool is_straggler(const struct flow *flow, const struct packet *packet) {
    if (silent_for(flow, DIMENSIONS.ticks_per_second))
        return false;
    if (packet->traits & OP_REQUEST && flow->flags & FLOW_HAS_REQUESTS) {
        const __s32 ahead = psn_ahead(packet->psn, furthest_psn(flow));
        return ahead < RESUME_PSNS && ahead > -RESUME_PSNS - read_reach(flow);
    }
    if (packet->traits & OP_RESPONSE && flow->flags & FLOW_HAS_ANSWERS)
        return (__u32)(psn_ahead(packet->psn, flow->answered) + RESUME_PSNS) < 2 * RESUME_PSNS;
    return true;
}

/* Whether a request that is out of sequence opens a new connection on the same QP. */
SUBPROGRAM int starts_afresh(__u32 slot, const struct packet *packet) {
    const struct flow *flow = flow_at(slot);
    if (!flow || !packet || !(flow->flags & FLOW_HAS_REQUESTS) || !(packet->traits & OP_FIRST) ||
        service_of(packet) == SERVICE_UD)
        return false;
    if (flow->service != service_of(packet))
        return true;

    const bool new_port = packet->marks.as.udp_src_port != flow->marks.as.udp_src_port;
    const __s32 ahead = psn_ahead(packet->psn, furthest_psn(flow));
    const __s32 behind = -psn_ahead(packet->psn, flow->next);
    if (behind <= 0)
        return ahead > (new_port ? REUSE_PSNS_ON_NEW_PORT : REUSE_PSNS_AHEAD);
    if (was_skipped(&flow->requests, flow->next - (__u32)behind))
        return false;
    if (behind - read_reach(flow) > (new_port ? REUSE_PSNS_ON_NEW_PORT : REUSE_PSNS_BEHIND))
        return true;

    /* Programs that start at a fixed PSN come back to it, though all that they sent was acknowledged. */
    if (psn_ahead(packet->psn, flow->requests.first) || !peer_of(flow, slot) ||
        psn_ahead(flow->next, flow->exchange.acked) > 1)
        return false;
    return (new_port && !flow->counters.port_changes) || behind - read_reach(flow) > REUSE_PSNS_FROM_START;
}
