/* A TCP segment that may be iWARP, and the progress of the walk through it. */
#pragma once

#include "iwarp/screen.h"
#include "keys.h"
#include "packet.h"

struct segment {
    struct packet packet; /* its key has the TCP ports for QPs */
    __u32 slot;
    __u32 seq;
    __u32 end;
    __u32 ack;
    __u32 offset; /* of the payload in the frame */
    __u8 flags;

    __u8 overdue; /* it was held back, so the present time says nothing of it */
    __u8 tried;   /* its start has been tried as an FPDU's */
    __u32 scan;   /* markers before this have been tried */
    __u32 fpdus;
    __u32 unframed;
};

INLINE __s32 seq_ahead(__u32 seq, __u32 base) {
    return (__s32)(seq - base);
}

INLINE __u32 load_be16(const __u8 *bytes) {
    return (__u32)bytes[0] << 8 | bytes[1];
}

INLINE __u32 load_be32(const __u8 *bytes) {
    return load_be16(bytes) << 16 | load_be16(bytes + 2);
}

/* For a packet whose verdict is VERDICT_TCP. */
INLINE bool parse_segment(const struct frame *frame, struct segment *segment) {
    struct packet *packet = &segment->packet;
    HEADER(tcp_header, tcp, frame, packet->offset);
    if (!tcp || !tcp->src || !tcp->dst)
        return false;
    const __u32 size = tcp_header_size(tcp);
    /* With BIG TCP, and in captures made above segmentation offload, IP's length field is 0. */
    if ((__s32)packet->payload <= 0) {
        const __u32 length = frame_size(frame) - packet->offset;
        packet->bytes += length - packet->payload;
        packet->payload = length;
    }
    if (size < 20 || packet->payload < size)
        return false;
    set_qps(&packet->key, be16(tcp->dst), be16(tcp->src));
    segment->seq = be32(tcp->sequence);
    segment->end = segment->seq + packet->payload - size;
    segment->ack = be32(tcp->acknowledged);
    segment->offset = packet->offset + size;
    segment->flags = tcp->flags;
    segment->overdue = false;

    /* What tells this frame from its neighbours, should it be seen again. */
    packet->psn = (segment->end + segment->ack) & PSN_MASK;
    packet->opcode = tcp->flags;
    packet->detail = segment->seq;
    packet->payload -= size;
    return true;
}

/* Copies the stream's bytes at `seq`. False if the frame does not hold them. */
INLINE bool read_stream(const struct frame *frame, const struct segment *segment, __u32 seq, void *to, __u64 size) {
    if (size == 0)
        return true;
    /* The verifier of Linux 6.1 learns nothing from a test for 0, so the size is made by adding 1. */
    __u64 last = size - 1;
    OPAQUE(last);
    if (last >= FPDU_HEADERS_END || seq_ahead(seq, segment->seq) < 0)
        return false;
    OPAQUE(last);
    return frame_copy(frame, segment->offset + (seq - segment->seq), to, (__u32)last + 1);
}

/* Where the next bytes of a header go. The verifier wants room for a whole header there, and finds it in the record. */
INLINE __u8 *header_end(struct mpa_stream *stream) {
    __u64 have = stream->have;
    OPAQUE(have);
    if (have >= FPDU_HEADERS_END)
        have = 0;
    OPAQUE(have); /* or the address is worked out before the test */
    return &stream->header[have];
}
