/* All that the RoCE program knows of TCP: whether a segment is worth handing to the iWARP program. */
#pragma once

#include "wire.h"

enum { NEXT_TCP = 6, TCP_FIN = 1, TCP_SYN = 2, TCP_RST = 4, TCP_ACK = 0x10 };

struct WIRE tcp_header {
    __be16 src;
    __be16 dst;
    __be32 sequence;
    __be32 acknowledged;
    __u8 size; /* in words, in the high half */
    __u8 flags;
};

/* RFC 5044 7.1.1. */
enum { MPA_KEY_INITIAL = 'M', MPA_FRAME_SIZE = 20, MPA_LONGEST_PRIVATE_DATA = 512 };

INLINE struct tcp_ports *tcp_ports(void) {
    struct controls *settings = array_at(controls, 0);
    return settings ? &settings->tcp_ports : NULL;
}

INLINE __u32 has_port(const __u32 *words, __u16 port) {
    return words[port / 32] >> port % 32 & 1;
}

INLINE __u32 tcp_header_size(const struct tcp_header *tcp) {
    return (tcp->size >> 4) * 4U;
}

enum interest { INTEREST_NONE, INTEREST_SOME, INTEREST_BY_FIRST_BYTE };

/* `length` is the segment's, from the TCP header on. */
INLINE enum interest screen_tcp(const struct frame *frame, __u32 offset, const struct tcp_header *tcp, __u32 length) {
    const struct tcp_ports *ports = tcp_ports();
    if (ports && (has_port(ports->watched, be16(tcp->src)) | has_port(ports->watched, be16(tcp->dst))))
        return INTEREST_SOME;
    const __u32 size = tcp_header_size(tcp);
    if (length == size)
        return INTEREST_NONE;
    __u8 spare;
    const __u8 *first = frame_byte(frame, offset + size, &spare);
    if (first)
        return *first == MPA_KEY_INITIAL ? INTEREST_SOME : INTEREST_NONE;
    /* A socket buffer's payload is seldom in its linear part, and copying from every segment would be slow. */
    return frame_is_hasty(frame) && length - size <= MPA_FRAME_SIZE + MPA_LONGEST_PRIVATE_DATA ? INTEREST_BY_FIRST_BYTE
                                                                                               : INTEREST_NONE;
}
