/* Pairing by PSN: making a pair from a response, and undoing one that responses contradict. */
#pragma once

#include "contest.h"
#include "evidence.h"
#include "lifecycle.h"

enum {
    /* A pair on two ports looks for a better match during this many packets. */
    PROBATION_PACKETS = 16,
    /* A response this far from the responder's last is not from the same connection, if another flow explains it. */
    NEW_CONNECTION_PSNS = 4096,
};

/* True for nearly every response: it fits the present peer, and nothing else needs asking. */
INLINE bool fits_peer(const struct flow *responder, const struct flow *requester, const struct packet *response) {
    if (!(requester->flags & FLOW_HAS_REQUESTS) || psn_ahead(response->psn, furthest_psn(requester)) >= 0 ||
        psn_ahead(response->psn, READ_ONCE(requester->exchange.acked)) < -UNHEARD_MESSAGES)
        return false;
    const __u16 port = response->marks.as.udp_src_port;
    return requester->marks.as.udp_src_port == port ||
           (responder->marks.as.udp_src_port == port && total_of(responder, COUNTER_PACKETS) > PROBATION_PACKETS);
}

/* One stray response proves nothing, since mirrors drop requests. Two with no good one between do. */
INLINE bool doubted_again(struct flow *requester, __u32 responder) {
    const bool again = requester->exchange.doubter == responder;
    requester->exchange.doubter = responder;
    return again;
}

INLINE bool requested_first(const struct flow *requester, __u32 slot, const struct flow *responder, __u32 other_slot) {
    if (!(responder->flags & FLOW_HAS_REQUESTS))
        return true;
    return requester->created != responder->created ? requester->created < responder->created : slot < other_slot;
}

SUBPROGRAM int pair_by_psn(__u32 responder_slot, const struct packet *response, __u32 slot, __u32 strength) {
    const struct flow *responder = flow_at(responder_slot);
    const struct flow *requester = flow_at(slot);
    if (!responder || !requester || !response)
        return 0;

    /*
     * CM, or the memory of an aged session, stands if it named this very peer to either flow. The other's memo may have
     * been evicted, or the CPU that made that flow may not have read it yet.
     */
    struct connection connection = requester->connection;
    if (!knows_of(requester, responder) && knows_of(responder, requester)) {
        connection = from_other_end(responder, requester);
    } else if (!knows_of(requester, responder)) {
        connection = (struct connection){.mtu_shift = connection.mtu_shift, .paired_by = PAIRED_BY_PSN};
        connection.role = requested_first(requester, slot, responder, responder_slot) ? ROLE_CLIENT : ROLE_SERVER;
    }
    if (strength == STRENGTH_RULE && same_network(&requester->key, &response->key))
        connection.proven = true;
    if (!bond(slot, responder_slot, &connection, requester->marks.as.udp_src_port == response->marks.as.udp_src_port))
        return 0;

    struct habit *habit = strength == STRENGTH_PROVISIONAL ? habit_of(response) : NULL;
    if (habit && habit->symmetry <= PROVISIONAL_PAIRINGS) {
        for (int i = PROVISIONAL_PAIRINGS - 1; i; i--)
            habit->provisional[i] = habit->provisional[i - 1];
        habit->provisional[0] = slot;
    }
    return 0;
}

/* Whether an unpaired responder may take a requester from its present peer. */
INLINE bool outbids(__u32 responder, const struct packet *response, struct flow *requester, __u32 strength) {
    const struct flow *rival = flow_at(requester->peer);
    return strength >= STRENGTH_PORT || (rival && !same_network(&rival->key, &requester->key)) ||
           (psn_ahead(covered_psn(response), requester->exchange.acked) > 0 && doubted_again(requester, responder));
}

INLINE bool contradicts(__u32 responder, const struct packet *response, struct flow *peer,
                        const struct evidence *evidence) {
    const bool on_peers_port = peer->marks.as.udp_src_port == response->marks.as.udp_src_port;
    if (peer->connection.proven)
        return false;
    if ((!on_peers_port && evidence->strength >= STRENGTH_PORT) ||
        (evidence->slot && !same_network(&peer->key, &response->key)))
        return true;
    const bool never_requested = psn_ahead(response->psn, furthest_psn(peer)) >= 0;
    return never_requested && (on_peers_port ? evidence->rivals_on_port : evidence->rivals) &&
           doubted_again(peer, responder);
}

/* Whether the responder has broken with its own past, to answer a new requester. */
INLINE bool answers_new_connection(const struct flow *responder, const struct flow *peer, const struct packet *response,
                                   const struct flow *candidate) {
    const __u16 port = response->marks.as.udp_src_port;
    if (candidate->peer || candidate->created < responder->created)
        return false;
    if (port != responder->marks.as.udp_src_port && port == candidate->marks.as.udp_src_port &&
        same_port(responder, peer) && !responder->counters.port_changes)
        return true;
    if (!(responder->flags & FLOW_HAS_ANSWERS))
        return !(peer->flags & FLOW_HAS_REQUESTS) && !is_young(responder);
    const __s32 jump = psn_ahead(response->psn, responder->answered);
    return jump > NEW_CONNECTION_PSNS || -jump > NEW_CONNECTION_PSNS + read_reach(peer);
}

/* A responder that goes far back after a silence, with no resend to answer, answers a job that runs again. */
INLINE bool answers_new_run(const struct flow *responder, __u32 slot, const struct packet *response) {
    const struct flow *requester = peer_of(responder, slot);
    return responder->flags & FLOW_HAS_ANSWERS && psn_ahead(responder->answered, response->psn) > UNHEARD_MESSAGES &&
           silent_for(responder, TICKS_PER_SECOND) && (!requester || silent_for(requester, TICKS_PER_SECOND));
}

/* For a response with no peer, or that does not fit it. True if its QP has been reused for a new connection. */
SUBPROGRAM int review_response(__u32 slot, const struct packet *response) {
    const struct flow *responder = flow_at(slot);
    if (!responder || !response || responder->flags & FLOW_SINGLE)
        return false;
    if (answers_new_run(responder, slot, response))
        return true;
    struct evidence evidence = {0};
    weigh(slot, response, &evidence);
    if (!responder->peer && evidence.strength != STRENGTH_RULE && is_young(responder) && contest(response))
        return false;
    if (settle_provisional(response))
        weigh(slot, response, &evidence);
    if (!evidence.rivals && !responder->peer) {
        evidence.other_networks = true;
        weigh(slot, response, &evidence);
    }
    struct flow *candidate = flow_at(evidence.slot);
    if (candidate && evidence.strength != STRENGTH_RULE && answers_contested_psn(candidate, response))
        candidate = NULL;

    struct flow *peer = peer_of(responder, slot);
    if (peer) {
        if (candidate && answers_new_connection(responder, peer, response, candidate))
            return true;
        if (!contradicts(slot, response, peer, &evidence))
            return false;
        part(slot);
    } else if (candidate && candidate->peer && !outbids(slot, response, candidate, evidence.strength)) {
        return false;
    }
    if (candidate) {
        part(evidence.slot);
        pair_by_psn(slot, response, evidence.slot, evidence.strength);
    }
    return false;
}
