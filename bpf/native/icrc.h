/* The invariant CRC: InfiniBand Architecture Specification volume 1, 7.8.1, and annex A17.3.3. Only captures check it.
 */
#pragma once

#include "index.h"
#include "resends.h"
#include "wire.h"

#include <string.h>
#include <zlib.h>

/* For the RoCE packet that was just parsed. False also if the frame is not whole. */
static bool has_wrong_icrc(const struct frame *frame, const struct packet *packet) {
    enum { LRH_SIZE = 8, LONGEST_HEADERS = 128 };
    const __u8 *bth = frame->data + current->bth_offset;
    const bool has_udp = packet->key.protocol == PROTOCOL_ROCEV2;
    const __u32 udp_length = (__u32)bth[-4] << 8 | bth[-3];
    const __u32 before_bth =
        has_udp ? packet->bytes - udp_length + (__u32)sizeof(struct udp_header) : (__u32)sizeof(struct ipv6_header);
    const __u32 headers = before_bth + BTH_SIZE;
    if (before_bth > current->bth_offset || headers > LONGEST_HEADERS ||
        current->bth_offset - before_bth + packet->bytes > frame->size)
        return false;

    /* The fields that switches may change count as ones, and so does the local route header that RoCE lacks. */
    const __u8 *start = bth - before_bth;
    __u8 masked[LRH_SIZE + LONGEST_HEADERS];
    __u8 *ip = masked + LRH_SIZE;
    memset(masked, 0xff, LRH_SIZE);
    memcpy(ip, start, headers);
    if (start[0] >> 4 == 4) {
        ip[1] = ip[8] = ip[10] = ip[11] = 0xff;
    } else {
        ip[0] |= 0xf;
        ip[1] = ip[2] = ip[3] = ip[7] = 0xff;
    }
    if (has_udp)
        ip[before_bth - 2] = ip[before_bth - 1] = 0xff;
    ip[before_bth + 4] = 0xff;

    const __u8 *sent = start + packet->bytes - ICRC_SIZE;
    const uLong crc = crc32(crc32(0, masked, LRH_SIZE + headers), start + headers, packet->bytes - ICRC_SIZE - headers);
    return crc != ((uLong)sent[3] << 24 | (uLong)sent[2] << 16 | (uLong)sent[1] << 8 | sent[0]);
}

/*
 * For a request that has been accounted. Only two kinds are checked: the one that a flow is stuck on, and its first,
 * which tells whether this capture's ICRCs can be trusted at all.
 */
INLINE void check_icrc(const struct frame *frame, const struct packet *packet) {
    if (current->bth_offset + packet->payload * !is_read_request(packet) > frame->size)
        return;
    const __u32 slot = indexed_slot(&packet->key);
    struct flow *flow = flow_at(slot);
    if (!flow)
        return;
    if (total_of(flow, COUNTER_PACKETS) == 1 && has_wrong_icrc(frame, packet))
        flow->flags |= FLOW_BEGAN_CORRUPT;
    struct trouble *trouble =
        flow->repeats && !psn_ahead(packet->psn, flow->resend_from) ? trouble_of(flow, slot) : NULL;
    if (trouble)
        trouble->wrong_icrc = has_wrong_icrc(frame, packet);
}
