/*
 * Which TCP segments are iWARP, and what TCP itself says of them.
 *
 * A direction that has no flow can have an entry in `streams`: because the other direction showed a handshake, its own
 * handshake is not yet whole, its flow aged, or the table or the filter refuses it. A flow keeps one too, so that a
 * table of another size knows it before it is moved there.
 */
#pragma once

#include "account.h"
#include "iwarp/messages.h"

INLINE void watch_port(__u16 port) {
    struct tcp_ports *ports = tcp_ports();
    if (ports)
        __sync_fetch_and_or(&ports->watched[port / 32], 1U << port % 32);
}

INLINE void place_stream(struct iwarp_flow *iwarp, __u32 seq) {
    if (!iwarp->placed)
        iwarp->highest = iwarp->stream.next = iwarp->stream.settled = seq;
    iwarp->placed = true;
}

INLINE void blank_stream(struct iwarp_flow *iwarp, __u32 role, bool at_start) {
    *iwarp = (struct iwarp_flow){.role = (__u8)role, .unsure = !at_start};
    if (at_start)
        enter(&iwarp->stream, MPA_OPENING, MPA_FRAME_SIZE);
}

/* Leaves the state that the flow starts in. With no role, the bytes so far may yet turn out to be a handshake. */
INLINE bool read_opening(const struct frame *frame, const struct segment *segment, struct iwarp_flow *state) {
    struct mpa_stream *stream = &state->stream;
    const __u32 size = lesser(segment->end - segment->seq, stream->left);
    if (!read_stream(frame, segment, segment->seq, header_end(stream), size) ||
        !starts_opening((const struct piece *)stream->header, stream->have + size))
        return false;
    place_stream(state, segment->seq);
    if (size == stream->left) {
        state->role = stream->header[MPA_KEY_KIND] == 'q' ? ROLE_CLIENT : ROLE_SERVER;
    } else {
        stream->have += (__u8)size;
        stream->left -= size;
        state->highest = stream->next = segment->end;
    }
    return true;
}

INLINE __u32 role_by_port(const struct flow_key *key) {
    const struct tcp_ports *ports = tcp_ports();
    if (ports && has_port(ports->named, (__u16)key->dst_qp))
        return ROLE_CLIENT;
    return ports && has_port(ports->named, (__u16)key->src_qp) ? ROLE_SERVER : ROLE_UNKNOWN;
}

/* Whether a segment with no flow is iWARP. If so, `state` is how its flow starts. */
INLINE bool recognise(const struct frame *frame, const struct segment *segment, struct iwarp_flow *state) {
    const struct flow_key *key = &segment->packet.key;
    const struct iwarp_flow *known = map_find(streams, key);
    if (known && (known->role || known->stream.next == segment->seq))
        *state = *known;
    else
        blank_stream(state, ROLE_UNKNOWN, true);
    if (state->role || segment->seq == segment->end)
        return state->role;
    if (!read_opening(frame, segment, state)) {
        blank_stream(state, role_by_port(key), false);
    } else if (!state->role) {
        /* The higher port is the less likely to be a busy service's, which would be watched for good. */
        watch_port((__u16)greater(key->src_qp, key->dst_qp));
        map_replace(streams, key, state);
    }
    return state->role;
}

/* Makes the flow of a segment that was recognised, and uses `state` up. 0 if it is counted as a stray. */
INLINE __u32 open_stream(const struct packet *packet, struct iwarp_flow *state) {
    const bool admitted = filter_admits(&packet->key);
    const __u32 slot =
        admitted && has_offers() ? insert_flow(&packet->key, packet->point, search_index(&packet->key)) : 0;
    const __u32 role = state->role;
    const bool at_start = state->stream.phase == MPA_OPENING;
    const __u16 port = (__u16)(role == ROLE_CLIENT ? packet->key.dst_qp : packet->key.src_qp);
    struct flow *flow = flow_at(slot);
    if (flow) {
        flow->iwarp = *state;
        flow->service = SERVICE_RC;
        flow->connection = (struct connection){.peer_qp = packet->key.src_qp,
                                               .service_port = port,
                                               .role = role & 3,
                                               .paired_by = PAIRED_BY_TCP,
                                               .proven = true};
        meet_peer(slot, packet->key.src_qp);
    } else {
        count_stray(packet, admitted ? NOT_COUNTED_TABLE_FULL : NOT_COUNTED_FILTERED);
        if (state->stream.phase == MPA_SEARCHING)
            return 0; /* its next segment will be known as this one was */
    }
    watch_port(port);
    blank_stream(state, role, false);
    map_replace(streams, &packet->key, state);
    const struct flow_key reverse = reverse_key(&packet->key, packet->key.src_qp);
    blank_stream(state, role == ROLE_CLIENT ? ROLE_SERVER : ROLE_CLIENT, at_start && role == ROLE_CLIENT);
    (void)map_insert(streams, &reverse, state);
    return slot;
}

/* A SYN ends whatever used the ports before. A FIN or RST leaves the flows for what was in flight. */
INLINE void end_connection(const struct flow_key *key, bool replaced) {
    struct flow_key way = *key;
    for (int i = 0; i < 2; i++) {
        const __u32 slot = indexed_slot(&way);
        struct flow *flow = flow_at(slot);
        map_erase(streams, &way);
        if (replaced)
            supersede(slot);
        else if (flow)
            linger(flow);
        way = reverse_key(key, key->src_qp);
    }
}

/* Whether the segment brings bytes that were jumped over. A hole is trimmed only from its ends. */
INLINE bool fills_hole(struct iwarp_flow *iwarp, const struct segment *segment) {
    bool fills = false;
    for (int i = 0; i < TCP_HOLES; i++) {
        struct tcp_hole *hole = &iwarp->holes[i];
        if (hole->from == hole->to || seq_ahead(segment->end, hole->from) <= 0 ||
            seq_ahead(segment->seq, hole->to) >= 0)
            continue;
        fills = true;
        if (seq_ahead(segment->seq, hole->from) <= 0)
            hole->from = seq_ahead(segment->end, hole->to) < 0 ? segment->end : hole->to;
        else if (seq_ahead(segment->end, hole->to) >= 0)
            hole->to = segment->seq;
    }
    return fills;
}

SUBPROGRAM int follow_sequence(const struct segment *segment) {
    struct flow *flow = segment ? flow_at(segment->slot) : NULL;
    if (!flow || !segment)
        return 0;
    struct iwarp_flow *iwarp = &flow->iwarp;
    place_stream(iwarp, segment->seq);
    const __s32 ahead = seq_ahead(segment->seq, iwarp->highest);
    if (unlikely(ahead > 0)) {
        count(&flow->counters.psn_gaps, 1);
        for (int i = TCP_HOLES - 1; i; i--)
            iwarp->holes[i] = iwarp->holes[i - 1];
        iwarp->holes[0] = (struct tcp_hole){iwarp->highest, segment->seq};
    } else if (unlikely(ahead < 0) && fills_hole(iwarp, segment)) {
        count(&flow->counters.late_packets, 1);
    } else if (unlikely(ahead < 0)) {
        count(&flow->counters.retransmitted_packets, 1);
        if (seq_ahead(segment->seq, iwarp->timed_end) < 0)
            spoil_timer(&flow->exchange, READ_ONCE(flow->exchange.timer));
    }
    if (seq_ahead(segment->end, iwarp->highest) > 0)
        iwarp->highest = segment->end;
    return 0;
}

/* As seen_before(), with new bytes in the place of new PSNs. */
INLINE bool seen_elsewhere(struct flow *flow, const struct segment *segment) {
    const __u32 point = segment->packet.point;
    if (segment->seq == segment->end || (flow->iwarp.placed && seq_ahead(segment->end, flow->iwarp.highest) <= 0))
        return seen_before(segment->slot, &segment->packet);
    move_point(flow, point);
    return false;
}

INLINE __u32 find_stream(const struct frame *frame, const struct segment *segment, struct iwarp_flow *spare) {
    const struct packet *packet = &segment->packet;
    const __u32 slot = indexed_slot(&packet->key);
    return !slot && recognise(frame, segment, spare) ? open_stream(packet, spare) : slot;
}

/* RFC 9293 3.8.4: one byte, just before the next. */
INLINE bool is_keep_alive(const struct iwarp_flow *iwarp, const struct segment *segment) {
    return segment->end - segment->seq == 1 && iwarp->placed && segment->end == iwarp->highest;
}

/* Counts a segment in its flow, if it has or earns one. True if there are bytes to walk through. */
INLINE bool admit_segment(const struct frame *frame, struct segment *segment, struct iwarp_flow *spare) {
    const struct packet *packet = &segment->packet;
    segment->slot = 0;
    if (!parse_segment(frame, segment))
        return false;
    if (unlikely(segment->flags & TCP_SYN)) {
        if (!(segment->flags & TCP_ACK))
            end_connection(&packet->key, true);
        return false;
    }
    segment->slot = find_stream(frame, segment, spare);
    struct flow *flow = flow_at(segment->slot);
    if (!flow || (unlikely(flow->point != packet->point) && seen_elsewhere(flow, segment)))
        return false;
    if (unlikely(has_mirrors()) && is_duplicate(segment->slot, packet))
        return false;

    if (unlikely(flow->marks.word != packet->marks.word))
        flow->marks = packet->marks;
    count_packet(flow, segment->slot, packet);
    if (unlikely(segment->flags & (TCP_FIN | TCP_RST)))
        end_connection(&packet->key, false);
    /* What a RST carries is no part of the stream. */
    if (segment->seq == segment->end || segment->flags & TCP_RST || is_keep_alive(&flow->iwarp, segment))
        return false;
    follow_sequence(segment);
    return true;
}
