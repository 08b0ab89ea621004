/* Finding the requesters that can explain a response. */
#pragma once

#include "groups.h"
#include "reads.h"

/* Linux's rdma_get_udp_sport(), for a connection with no flow label. */
INLINE __u16 port_of_qps(__u32 a, __u32 b) {
    __u64 label = (__u64)a * b;
    label ^= label >> 20;
    label ^= label >> 40;
    label &= 0xfffff;
    return (__u16)(((label ^ label >> 14) & 0x3fff) | 0xc000);
}

INLINE bool port_follows_rule(const struct flow *requester, const struct packet *response) {
    const __u16 port = response->marks.as.udp_src_port;
    return requester->marks.as.udp_src_port == port && port_of_qps(requester->key.dst_qp, response->key.dst_qp) == port;
}

INLINE bool explains(const struct flow *requester, const struct packet *response) {
    if (requester->service != service_of(response) || !(requester->flags & FLOW_HAS_REQUESTS) ||
        (is_read_response(response) && !(requester->flags & FLOW_HAS_READS)) ||
        (requester->key.src_qp && requester->key.src_qp != response->key.dst_qp))
        return false;
    const __u32 furthest = furthest_psn(requester);
    const __u32 psn = psn_unwrap(response->psn, furthest);
    /* A NAK may ask for a packet that was lost before it reached us, and before the first that did. */
    const __u32 allowance = is_refusal(response) ? WINDOW_PSNS : requester->lead;
    return (__s32)(psn - furthest) < 0 && !precedes_first_request(requester, psn + allowance) &&
           psn_ahead(requester->next, psn) <= (1 << PSN_GROUP_BITS) + read_reach(requester);
}

/* A count of flows, and the last one counted. */
struct tally {
    __u32 flows;
    __u32 slot;
};

INLINE void add_to_tally(struct tally *tally, __u32 slot) {
    tally->flows += tally->slot != slot; /* both tickets of a flow may have one home */
    tally->slot = slot;
}

INLINE __u32 sole(const struct tally *tally) {
    return tally->flows == 1 ? tally->slot : 0;
}

struct search {
    __u32 responder;
    __u8 same_port_only;
    __u8 exhaustive;     /* goes on after two unpaired flows, to find the one that follows the port rule */
    __u8 incomplete;     /* some member was not met, so a tally of one proves nothing */
    __u8 other_networks; /* looks at those, and not at the response's own */
    struct tally unpaired;
    struct tally paired;
    struct tally by_rule;
};

SUBPROGRAM int consider(__u32 slot, const struct packet *response, struct search *search) {
    const struct flow *flow = flow_at(slot);
    if (!flow || !response || !search || slot == search->responder || READ_ONCE(flow->state) != FLOW_LIVE ||
        !opposite_hosts(&flow->key, &response->key) || flow->peer == search->responder ||
        same_network(&flow->key, &response->key) == search->other_networks ||
        (search->same_port_only && flow->marks.as.udp_src_port != response->marks.as.udp_src_port) ||
        !explains(flow, response))
        return 0;
    if (flow->peer && (flow->connection.proven || search->other_networks))
        return 0;
    if (flow->peer)
        add_to_tally(&search->paired, slot);
    else
        add_to_tally(&search->unpaired, slot);
    if (port_follows_rule(flow, response))
        add_to_tally(&search->by_rule, slot);
    return 0;
}

struct walk {
    const struct packet *response;
    struct search *search;
    __u32 home;
    __u32 unmet;
};

static long visit_seat(__u32 distance, void *state) {
    struct walk *walk = state;
    const __u32 slot = member_at(walk->home, distance);
    if (!slot)
        return 0;
    consider(slot, walk->response, walk->search);
    return !--walk->unmet || (walk->search->unpaired.flows > 1 && !walk->search->exhaustive);
}

INLINE __u32 home_of_requesters(const struct packet *response, enum group_kind kind, __u32 value, __u32 tier) {
    const struct flow_key *key = &response->key;
    return group_home(hash_hosts(&key->dst, &key->src, 0), kind, value, tier);
}

SUBPROGRAM int search_home(const struct packet *response, struct search *search, __u32 kind, __u32 value, __u32 tier) {
    if (!response || !search)
        return 0;
    const __u32 home = home_of_requesters(response, kind, value, tier);
    struct walk walk = {response, search, home, members_of(home)};
    if (walk.unmet && walk.unmet <= MAX_GROUP)
        repeat(UNSEATED, visit_seat, &walk);
    if (READ_ONCE(walk.unmet))
        search->incomplete = true;
    return 0;
}

/* Adds one group's members to the tallies. */
INLINE void search_group(const struct packet *response, struct search *search, __u32 kind, __u32 value) {
    search_home(response, search, kind, value, TIER_LOWER);
    if (has_upper_tier())
        search_home(response, search, kind, value, TIER_UPPER);
}

enum { NEIGHBOURING_GROUPS = 3, PSN_GROUPS_TO_SEARCH = 2 * NEIGHBOURING_GROUPS };

/*
 * The groups in which an unpaired requester of `psn` may be, for n below PSN_GROUPS_TO_SEARCH. A requester has moved on
 * since the request that is answered, and a long read reaches past its own start, so the neighbours count too.
 */
INLINE enum group_kind kind_to_search(__u32 n) {
    return n < NEIGHBOURING_GROUPS ? GROUP_BY_START : GROUP_BY_PSN;
}

INLINE __u32 value_to_search(__u32 n, __u32 psn) {
    const __u32 side = n % NEIGHBOURING_GROUPS - 1;
    return n < NEIGHBOURING_GROUPS ? start_group(psn + (side << START_GROUP_BITS))
                                   : psn_group(psn + (side << PSN_GROUP_BITS));
}

INLINE void search_by_psn(const struct packet *response, struct search *search) {
    for (__u32 n = 0; n < PSN_GROUPS_TO_SEARCH; n++)
        search_group(response, search, kind_to_search(n), value_to_search(n, response->psn));
}
