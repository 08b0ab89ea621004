/* How sessions begin and end: pairings known in advance, disconnects, reused QP numbers and ageing. */
#pragma once

#include "bond.h"
#include "networks.h"
#include "slots.h"

enum {
    /* How far on an idle session's PSNs may be when it wakes, allowing for loss and coalesced ACKs. */
    RESUME_PSNS = 1024,
    /* Requests further off than these are from a new connection. */
    REUSE_PSNS_AHEAD = 1 << 20,
    REUSE_PSNS_BEHIND = 1 << 16,
    REUSE_PSNS_ON_NEW_PORT = WIDE_PSNS, /* sprayed packets change ports too */
    REUSE_PSNS_FROM_START = 1 << 10,
    /* More than a program with a long timeout sends before it waits for an answer. */
    UNHEARD_MESSAGES = 16,
    UNHEARD_UNPAIRED_MESSAGES = 512, /* with no sight of its answers, more proof is needed */
};

INLINE struct retry_limits limits_of(const struct flow *flow) {
    return (struct retry_limits){flow->knows_limits, flow->ack_timeout, flow->retries, flow->rnr_retries};
}

INLINE void set_limits(struct flow *flow, struct retry_limits limits) {
    flow->knows_limits = limits.known & 1U;
    flow->ack_timeout = limits.ack_timeout & 31U;
    flow->retries = limits.retries & 7U;
    flow->rnr_retries = limits.rnr_retries & 7U;
}

/* Whether a packet carries on the session that was remembered, and is not from a new one on the same QP. */
INLINE bool resumes(const struct memo *memo, const struct packet *packet) {
    if (!memo->aged || resumes_wait(memo, packet))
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
    struct flow_key key = reverse_key(&flow->key, peer_qp);
    __u32 peer_slot = indexed_slot(&key);
    if (!peer_slot && move_to_noted_network(&key))
        peer_slot = indexed_slot(&key);
    const struct flow *peer = flow_at(peer_slot);
    if (!peer || READ_ONCE(peer->state) != FLOW_LIVE || peer->flags & FLOW_SINGLE)
        return note_network(&flow->key);
    if (knows_of(peer, flow))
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
    if (resumes(memo, packet)) {
        flow->connection = memo->connection;
        set_limits(flow, memo->limits);
    }
    if (memo->waiting_since)
        inherit_wait(slot, memo);
    map_erase(memos, &flow->key);
    return meet_peer(slot, peer_qp);
}

INLINE void remember(const struct flow *flow, __u32 slot) {
    if (flow->key.protocol == PROTOCOL_IWARP && !flow->closed)
        map_replace(streams, &flow->key, &flow->iwarp);
    if (!may_wake(flow))
        return;
    struct memo memo = {.connection = flow->connection,
                        .next = flow->next,
                        .answered = flow->answered,
                        .flags = flow->flags,
                        .udp_src_port = flow->marks.as.udp_src_port,
                        .limits = limits_of(flow),
                        .aged = true};
    remember_wait(flow, slot, &memo);
    if (flow->connection.role || memo.waiting_since)
        map_replace(memos, &flow->key, &memo);
}

/* For a session that is aged, or that the settings no longer admit. It gives what unlink_flow() does. */
SUBPROGRAM int retire_flow(__u32 slot, __u32 remembers) {
    struct flow *flow = flow_at(slot);
    if (!flow)
        return true;
    if ((remembers || flow->key.protocol == PROTOCOL_IWARP) && READ_ONCE(flow->state) != FLOW_UNLINKED)
        remember(flow, slot);
    return unlink_flow(flow, slot);
}

/* For a session whose QP now serves another connection. */
SUBPROGRAM int supersede(__u32 slot) {
    struct flow *flow = flow_at(slot);
    if (!flow)
        return 0;
    const __u32 peer_slot = READ_ONCE(flow->peer);
    struct flow *peer = peer_of(flow, slot);
    flow->closed = true;
    unlink_flow(flow, slot);
    if (peer) {
        peer->closed = true;
        unlink_flow(peer, peer_slot);
    }
    return 0;
}

INLINE void linger(struct flow *flow) {
    flow->closed = true;
    change_state(flow, FLOW_LIVE, FLOW_LINGERING);
}

/* Whether a packet on a disconnected flow can have been in flight when it closed. */
INLINE bool is_straggler(const struct flow *flow, const struct packet *packet) {
    if (silent_for(flow, TICKS_PER_SECOND))
        return false;
    if (packet->traits & OP_REQUEST && flow->flags & FLOW_HAS_REQUESTS) {
        const __s32 ahead = psn_ahead(packet->psn, furthest_psn(flow));
        return ahead < RESUME_PSNS && ahead > -RESUME_PSNS - read_reach(flow);
    }
    if (packet->traits & OP_RESPONSE && flow->flags & FLOW_HAS_ANSWERS)
        return (__u32)(psn_ahead(packet->psn, flow->answered) + RESUME_PSNS) < 2 * RESUME_PSNS;
    return true;
}

/* Whether the receiver of this flow has been seen to answer any of its sender's. */
INLINE bool has_answered(const struct flow_key *key) {
    const __u64 hash = hash_of_habit(&key->dst, &key->src, network_of(key));
    const struct habit *habit = array_at(habits, (__u32)hash % HABITS);
    return habit && habit->tag == (__u32)(hash >> 32);
}

/*
 * Programs that start at a fixed PSN come back to it when they are run again. So does a requester that has heard none
 * of its answers, but that one cannot have got far.
 */
INLINE bool runs_again(const struct flow *flow, __u32 slot, const struct packet *packet, __s32 behind) {
    const __u32 origin = origin_of(flow, STREAM_REQUESTS);
    const __s32 from_origin = psn_ahead(packet->psn, origin); /* if it sprays, its first packet may come later */
    const bool paired = peer_of(flow, slot);
    if (from_origin >= behind || from_origin > WIDE_PSNS ||
        (paired && psn_ahead(flow->exchange.acked, packet->psn) < 0))
        return false;
    __u64 messages = 0;
    for (__u32 operation = 0; operation < OPERATIONS; operation++)
        messages += total_of(flow, COUNTER_MESSAGES + operation);
    const bool got_far = messages > (paired || has_answered(&flow->key) ? UNHEARD_MESSAGES : UNHEARD_UNPAIRED_MESSAGES);
    if (got_far && (from_origin <= 0 || (paired && flow->flags & FLOW_DISORDERED)) &&
        silent_for(flow, TICKS_PER_SECOND))
        return true;
    if (from_origin || !paired || psn_ahead(flow->next, flow->exchange.acked) > 1)
        return false;
    return (packet->marks.as.udp_src_port != flow->marks.as.udp_src_port && !flow->counters.port_changes) ||
           (got_far && behind - read_reach(flow) > REUSE_PSNS_FROM_START);
}

/* Whether a request that is out of sequence opens a new connection on the same QP. */
SUBPROGRAM int starts_afresh(__u32 slot, const struct packet *packet) {
    const struct flow *flow = flow_at(slot);
    if (!flow || !packet || !(flow->flags & FLOW_HAS_REQUESTS) || service_of(packet) == SERVICE_UD)
        return false;
    const __s32 behind = -psn_ahead(packet->psn, flow->next);
    if (behind > 0 && runs_again(flow, slot, packet, behind))
        return true;
    if (!(packet->traits & OP_FIRST))
        return false;
    if (flow->service != service_of(packet))
        return true;

    const bool new_port = packet->marks.as.udp_src_port != flow->marks.as.udp_src_port;
    const __s32 ahead = psn_ahead(packet->psn, furthest_psn(flow));
    if (behind <= 0)
        return ahead > (new_port ? REUSE_PSNS_ON_NEW_PORT : REUSE_PSNS_AHEAD);
    return behind - read_reach(flow) > (new_port ? REUSE_PSNS_ON_NEW_PORT : REUSE_PSNS_BEHIND) &&
           !was_skipped(stream_of(slot, STREAM_REQUESTS), flow->next - (__u32)behind);
}
