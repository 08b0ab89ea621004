/*
 * Pairings made too soon. For one round trip after an observer is attached, responses answer requests that it never
 * saw, and a flow in step with the true requester seems to be their only explanation. That flow's own responder then
 * turns up with no peer, and contests the pairing.
 */
#pragma once

#include "bond.h"
#include "search.h"

enum inquiry_stage { FIND_SUSPECTS, FIND_RIVALS, PART_SUSPECTS };

/* Suspects and rivals both explain the response. Suspects are paired, and rivals are not. */
struct inquiry {
    __u32 origin; /* the earliest PSN seen of a suspect */
    __u32 acked;  /* the oldest PSN that a suspect's responder stands at */
    __u8 stage;
    __u8 has_suspect;
    __u8 has_rival;
    __u8 origins_differ;
};

INLINE bool is_young(const struct flow *flow) {
    return now_ns() - flow->created < LONGEST_ROUND_TRIP_NS;
}

/* Whether a flow is in step with a response, and was paired on evidence that this response has too. */
INLINE bool is_young_guess(const struct flow *flow, __u32 slot, const struct packet *response) {
    const struct flow *peer = peer_of(flow, slot);
    return peer && !flow->connection.proven &&
           (!same_port(flow, peer) || flow->marks.as.udp_src_port == response->marks.as.udp_src_port) &&
           psn_ahead(response->psn, furthest_psn(flow)) < WINDOW_PSNS &&
           psn_ahead(response->psn, flow->exchange.acked) > -2 * WINDOW_PSNS && is_young(flow);
}

/* True for a flow that is to be parted. One wrong pairing makes others by elimination, so all in step with it go. */
SUBPROGRAM int examine(__u32 slot, const struct packet *response, struct inquiry *inquiry) {
    struct flow *flow = flow_at(slot);
    if (!flow || !response || !inquiry || !opposite_hosts(&flow->key, &response->key) ||
        !same_network(&flow->key, &response->key))
        return false;
    if (inquiry->stage == PART_SUSPECTS && is_young_guess(flow, slot, response)) {
        /* More responses to unseen requests may be on their way, so proof must come from new ones. */
        flow->exchange.acked = (flow->next - 1) & PSN_MASK;
        flow->contested = true;
        return true;
    }
    if (!explains(flow, response))
        return false;

    const __u32 origin = (flow->first_request - flow->lead) & PSN_MASK;
    if (inquiry->stage == FIND_RIVALS && !flow->peer) {
        inquiry->has_rival = true;
        /* A responder that has answered more than this flow ever asked is not this flow's. */
        if (origin != inquiry->origin && psn_ahead(furthest_psn(flow), inquiry->acked) > 0)
            inquiry->origins_differ = true;
    } else if (inquiry->stage == FIND_SUSPECTS && is_young_guess(flow, slot, response)) {
        if (!inquiry->has_suspect || psn_ahead(flow->exchange.acked, inquiry->acked) < 0)
            inquiry->acked = flow->exchange.acked;
        inquiry->origin = origin;
        inquiry->has_suspect = true;
    }
    return false;
}

struct round {
    const struct packet *response;
    struct inquiry *inquiry;
    __u32 home;
    __u32 unmet;
};

static long examine_seat(__u32 distance, void *state) {
    struct round *round = state;
    const __u32 slot = member_at(round->home, distance);
    if (!slot)
        return 0;
    if (examine(slot, round->response, round->inquiry))
        part(slot);
    return !--round->unmet;
}

INLINE void inquire_in(struct round *round, enum group_kind kind, __u32 value, enum tier tier) {
    round->home = home_of_requesters(round->response, kind, value, tier);
    round->unmet = members_of(round->home);
    if (round->unmet && round->unmet <= MAX_GROUP)
        repeat(UNSEATED, examine_seat, round);
}

INLINE void inquire(struct round *round, enum group_kind kind, __u32 value) {
    inquire_in(round, kind, value, TIER_LOWER);
    if (has_upper_tier())
        inquire_in(round, kind, value, TIER_UPPER);
}

INLINE void inquire_of_paired(struct round *round, enum inquiry_stage stage) {
    round->inquiry->stage = (__u8)stage;
    inquire(round, GROUP_BY_PORT, round->response->marks.as.udp_src_port);
    inquire(round, GROUP_TWO_PORTS, 0);
}

/*
 * For a response with no peer. True if it undid pairings, and so is itself in doubt. Flows that began at one PSN were
 * seen from their start, and there the requester that is left over goes to the responder that is left over.
 */
INLINE bool contest(const struct packet *response) {
    struct inquiry inquiry = {0};
    struct round round = {.response = response, .inquiry = &inquiry};
    inquire_of_paired(&round, FIND_SUSPECTS);
    if (!inquiry.has_suspect)
        return false;
    inquiry.stage = FIND_RIVALS;
    for (__u32 n = 0; n < PSN_GROUPS_TO_SEARCH; n++)
        inquire(&round, kind_to_search(n), value_to_search(n, response->psn));
    if (inquiry.has_rival && !inquiry.origins_differ)
        return false;
    inquire_of_paired(&round, PART_SUSPECTS);
    return true;
}

INLINE bool answers_contested_psn(const struct flow *requester, const struct packet *response) {
    return requester->contested && (__u32)psn_ahead(requester->exchange.acked, response->psn) < 1U << PSN_GROUP_BITS;
}
