/* The path of every RDMA packet: find its flow, count it, and follow its PSN. */
#pragma once

#include "encrypted.h"
#include "lifecycle.h"
#include "pairing.h"
#include "responses.h"
#include "sightings.h"

/* The packet's slot by way of the index, in a new flow if need be. 0 if it is in none, and so counted as a stray. */
SUBPROGRAM __u32 find_flow(const struct packet *packet) {
    if (!packet)
        return 0;
    __u64 found = search_index(&packet->key);
    const struct flow *flow = flow_at(found & SLOT_MASK);
    if (flow && (READ_ONCE(flow->state) != FLOW_LINGERING || is_straggler(flow, packet)))
        return found & SLOT_MASK;
    if (flow) {
        supersede(found & SLOT_MASK);
        found = search_index(&packet->key);
    }
    const bool admitted = filter_admits(&packet->key);
    const __u32 slot = admitted && has_offers() ? insert_flow(&packet->key, packet->point, found) : 0;
    if (slot)
        introduce(slot, packet);
    else
        count_stray(packet, admitted ? NOT_COUNTED_TABLE_FULL : NOT_COUNTED_FILTERED);
    return slot;
}

/* Decides which connection an unexpected packet belongs to, and gives that flow's slot as find_flow() does. */
INLINE __u32 review(__u32 slot, const struct packet *packet, bool response) {
    if (!(response ? review_response(slot, packet) : starts_afresh(slot, packet)))
        return slot;
    supersede(slot);
    slot = find_flow(packet);
    if (response)
        review_response(slot, packet);
    return slot;
}

/* A CNP has a class of its own, and often port 0. ACKs may have one too, so where there is data, its class stands. */
SUBPROGRAM int note_marks(__u32 slot, const struct packet *packet) {
    struct flow *flow = flow_at(slot);
    if (!flow || !packet || packet->traits & OP_CNP)
        return 0;
    const bool new_port = flow->marks.word && flow->marks.as.udp_src_port != packet->marks.as.udp_src_port;
    if (flow->flags & (FLOW_HAS_REQUESTS | FLOW_HAS_READ_RESPONSES) && !(packet->traits & (OP_REQUEST | OP_PAYLOAD)))
        flow->marks.as.udp_src_port = packet->marks.as.udp_src_port;
    else
        flow->marks = packet->marks;
    flow->service = packet->traits ? service_of(packet) : SERVICE_NONE;
    if (new_port) {
        count(&flow->counters.port_changes, 1);
        if (flow->tickets[TICKET_PORT])
            join_port_group(flow, slot);
    }
    return 0;
}

INLINE void count_packet(struct flow *flow, __u32 slot, const struct packet *packet) {
    note_counted();
    flow->last_seen = now_ticks();
    flow->last_frame = frame_mark(packet);
    const __u16 cpu = this_cpu();
    count_busy(flow, cpu, COUNTER_PACKETS, 1);
    count_busy(flow, cpu, COUNTER_BYTES, packet->bytes);
    if (unlikely(packet->congested))
        count(&flow->counters.ce_packets, 1);
    if (unlikely(flow->marks.word != packet->marks.word))
        note_marks(slot, packet);
}

INLINE __u32 handle_request(struct flow *flow, __u32 slot, struct packet *packet) {
    const bool is_next = is_next_request(flow, packet);
    if (unlikely(!is_next)) {
        slot = review(slot, packet, false);
        flow = flow_at(slot);
        if (!flow)
            return 0;
    }
    count_packet(flow, slot, packet);
    return request_cue(flow, slot, packet, account_request(flow, slot, packet, is_next));
}

INLINE __u32 handle_response(struct flow *flow, __u32 slot, struct packet *packet) {
    struct flow *requester = peer_of(flow, slot);
    if (unlikely(!requester || !fits_peer(flow, requester, packet))) {
        slot = review(slot, packet, true);
        flow = flow_at(slot);
        if (!flow)
            return 0;
        requester = peer_of(flow, slot);
    }

    count_packet(flow, slot, packet);
    account_response(flow, slot, requester, packet);
    return response_cue(flow, slot, packet);
}

/*
 * Starts fetching the record's other busy cache lines while the key's is on its way. The clock and atomic
 * instructions wait for all before them, so without this the misses would come one after another.
 */
INLINE void prefetch(const struct flow *flow, const struct packet *packet) {
    const __u64 last_seen = READ_ONCE(flow->last_seen);
    if (packet->traits & OP_REQUEST) {
        (void)READ_ONCE(flow->counters.messages[0]);
        (void)READ_ONCE(flow->exchange.timer);
    }
    /* Its response will need one of these. A busy flow has them in the cache of the CPU that writes them. */
    if (packet->traits & OP_FIRST && packet->traits & OP_REQUEST && last_seen != now_ticks()) {
        (void)READ_ONCE(flow->rtt_cells[0]);
        (void)READ_ONCE(flow->rtt_cells[RTT_CELLS - 1]);
    }
}

/* Gives its cue; see cue.h. */
INLINE __u32 account(struct packet *packet) {
    __u32 slot = first_in_chain(&packet->key);
    struct flow *flow = flow_at(slot);
    if (flow)
        prefetch(flow, packet);
    if (unlikely(!flow || READ_ONCE(flow->state) != FLOW_LIVE || !same_key(&flow->key, &packet->key))) {
        if (unlikely(has_encrypted_peers()))
            conceal(packet);
        slot = find_flow(packet);
        flow = flow_at(slot);
        if (!flow)
            return 0;
    }
    if (unlikely(flow->point != packet->point) && seen_before(slot, packet))
        return 0;
    if (unlikely(has_mirrors()) && is_duplicate(slot, packet))
        return 0;

    if (packet->traits & OP_REQUEST)
        return handle_request(flow, slot, packet);
    if (packet->traits & OP_RESPONSE)
        return handle_response(flow, slot, packet);
    count_packet(flow, slot, packet);
    if (packet->traits & OP_CNP)
        count(&flow->counters.cnps, 1);
    else if (packet->traits & OP_SELECTIVE_NAK)
        count_selective_nak(flow, slot);
    return packet->traits & OP_SELECTIVE_NAK || (flow->recording && packet->traits) ? CUE_INCIDENT | slot : 0;
}
