/*
 * One frame, delivered twice: by a mirror of two ports on its path, or by captures from both ends that were merged.
 *
 * Both copies have the same headers, so a NIC gives them to the same CPU. Two CPUs that write one set at once may lose
 * an entry, and that frame's copy then counts as a resend.
 */
#pragma once

#include "keys.h"
#include "packet.h"

INLINE const struct mirrors *mirror_settings(void) {
    const struct controls *settings = array_at(controls, 0);
    return settings ? &settings->mirrors : NULL;
}

/* All that a packet pays where there is no mirror. */
INLINE bool has_mirrors(void) {
    const struct mirrors *mirrors = mirror_settings();
    return mirrors && READ_ONCE(mirrors->count);
}

SUBPROGRAM int is_mirror(__u32 ifindex) {
    const struct mirrors *mirrors = mirror_settings();
    for (__u32 i = 0; mirrors && i < MAX_MIRRORS && i < READ_ONCE(mirrors->count); i++)
        if (mirrors->interfaces[i] == ifindex || mirrors->interfaces[i] == EVERY_INTERFACE)
            return true;
    return false;
}

/* Of the fields that no switch changes. A copy that goes the other way is for seen_before(), which names both ports. */
INLINE __u64 fingerprint(const struct packet *packet, bool stray) {
    const __u64 place = stir(hash_with(1, (__u64)frame_mark(packet) << 32 | packet->bytes));
    const __u64 rest =
        stir(hash_with(2, (__u64)packet->detail << 32 | (__u32)packet->ip_id << 16 | packet->marks.as.udp_src_port));
    /* A packet that ends its flow, and finds no room for a new one, is asked about again as a stray. */
    return stir(hash_with(stir(hash_key(&packet->key)) + place + rest, (packet->point & POINT_EGRESS) << 1 | stray));
}

/* Going back on a NAK can take less than the window. */
INLINE bool is_awaited_resend(const struct flow *flow, const struct packet *packet) {
    if (!(packet->traits & OP_REQUEST))
        return false;
    return (READ_ONCE(flow->nak_pending) && psn_ahead(packet->psn, READ_ONCE(flow->exchange.acked)) == 1) ||
           (flow->flags & FLOW_RESENDING && !psn_ahead(packet->psn, flow->resend_next));
}

/*
 * All the CNPs of a flow are alike, and so are the answers to a request and to its resend. So are TCP's duplicate ACKs,
 * and only its newest data waits long for a resend.
 */
INLINE bool may_have_twins(const struct flow *flow, const struct flow *peer, const struct packet *packet) {
    if (packet->key.protocol != PROTOCOL_IWARP)
        return packet->traits & OP_CNP || (packet->traits & OP_RESPONSE && peer && peer->flags & FLOW_RESENDING);
    return !packet->payload || packet->detail + packet->payload != flow->iwarp.highest;
}

/* Without an IPv4 ID, two packets can have the same headers. True if that explains this one better than a copy. */
INLINE bool may_repeat(const struct flow *flow, __u32 slot, const struct packet *packet) {
    if (packet->ip_id || !flow)
        return false;
    const struct flow *peer = peer_of(flow, slot);
    if (!may_have_twins(flow, peer, packet))
        return is_awaited_resend(flow, packet);
    return !((flow->flags | (peer ? peer->flags : 0)) & FLOW_DOUBLED);
}

/* Clocks of merged captures, and of two CPUs, can put the copy first. */
INLINE __u32 time_apart(__u32 a, __u32 b) {
    return lesser(a - b, b - a);
}

/* The entry with this tag, else an empty one at the front, for which the oldest has left at the back. */
INLINE struct sighting *sighting_for(struct recent_frames *set, __u32 tag) {
    for (int way = 0; way < RECENT_WAYS; way++)
        if (set->ways[way].tag == tag)
            return &set->ways[way];
    for (int way = RECENT_WAYS - 1; way > 0; way--)
        set->ways[way] = set->ways[way - 1];
    set->ways[0].tag = 0;
    return &set->ways[0];
}

/* True if the packet is a copy, which is then counted as one. `slot` is its flow's, or 0. */
SUBPROGRAM int is_duplicate(__u32 slot, const struct packet *packet) {
    const struct mirrors *mirrors = mirror_settings();
    if (!packet || !mirrors || !mirrors->window_ns || !is_mirror(point_ifindex(packet->point)))
        return false;
    const __u64 hash = fingerprint(packet, !slot);
    struct recent_frames *set = array_at(recent_frames, (__u32)hash % RECENT_SETS);
    struct not_counted *tally = array_at(not_counted, 0);
    if (!set || !tally)
        return false;

    struct flow *flow = flow_at(slot);
    const struct sighting this = {(__u32)(hash >> 32) | 1, (__u32)(now_ns() >> RECENT_TIME_SHIFT)};
    struct sighting *earlier = sighting_for(set, this.tag);
    const __u32 window = (mirrors->window_ns >> RECENT_TIME_SHIFT) + 1;
    if (earlier->tag != this.tag || time_apart(this.time, earlier->time) > window || may_repeat(flow, slot, packet)) {
        *earlier = this;
        return false;
    }
    /* A CNP or a TCP segment may come again alike, so each may have only one copy. */
    if (!packet->ip_id && (packet->traits & OP_CNP || packet->key.protocol == PROTOCOL_IWARP))
        earlier->tag = 0;
    if (flow)
        flow->flags |= FLOW_DOUBLED;
    count(&tally->duplicate_sightings, 1);
    return true;
}
