/* What the headers of an FPDU say. Each function takes its bytes from the length field on. */
#pragma once

#include "iwarp/segment.h"

enum { MPA_LENGTH_SIZE = 2, MPA_CRC_SIZE = 4, DDP_RESERVED = 0x3c, RDMAP_RESERVED = 0x30 };

struct rdmap_message {
    __u8 tagged;
    __u8 queue;
    __u8 least; /* bytes after the DDP header */
    __u8 most;  /* 0 if payload follows */
};

/* RFC 5040 4.1 and RFC 7306 4.1. */
static const struct rdmap_message rdmap_messages[RDMAP_OPCODE + 1] = {
    [RDMAP_WRITE] = {.tagged = true},
    [RDMAP_READ_RESPONSE] = {.tagged = true},
    [RDMAP_READ_REQUEST] = {.queue = 1, .least = 28, .most = 28},
    [RDMAP_TERMINATE] = {.queue = 2, .least = 4, .most = 52},
    [RDMAP_IMMEDIATE] = {.least = 8, .most = 8},
    [RDMAP_IMMEDIATE_SOLICITED] = {.least = 8, .most = 8},
    [RDMAP_ATOMIC_REQUEST] = {.queue = 1, .least = 52, .most = 52},
    [RDMAP_ATOMIC_RESPONSE] = {.queue = 3, .least = 12, .most = 12},
};

INLINE __u32 rdmap_opcode(const __u8 *header) {
    return header[FPDU_RDMAP_CONTROL] & RDMAP_OPCODE;
}

INLINE bool is_tagged(const __u8 *header) {
    return header[FPDU_DDP_CONTROL] & DDP_TAGGED;
}

INLINE __u32 ddp_header_end(const __u8 *header) {
    return is_tagged(header) ? FPDU_TAGGED_END : FPDU_UNTAGGED_END;
}

INLINE __u32 ulpdu_end(const __u8 *header) {
    return MPA_LENGTH_SIZE + load_be16(header);
}

/* The bytes after the DDP header; negative if it does not fit. */
INLINE __s32 ddp_payload(const __u8 *header) {
    return (__s32)(ulpdu_end(header) - ddp_header_end(header));
}

/* How much of the FPDU is read. The rest is skipped. */
INLINE __u32 kept_end(const __u8 *header) {
    const __u32 rdmap = is_tagged(header) ? 0 : lesser(rdmap_messages[rdmap_opcode(header)].most, RDMAP_BYTES_KEPT);
    return lesser(ddp_header_end(header) + rdmap, ulpdu_end(header));
}

/* Enough where an FPDU is known to start: a faulty one is still framed, and the Terminate that it earns is seen. */
INLINE bool is_ddp(const __u8 *header) {
    return (header[FPDU_DDP_CONTROL] & 3) == 1 && header[FPDU_RDMAP_CONTROL] >> 6 == 1 && ddp_payload(header) >= 0;
}

INLINE bool is_well_formed(const __u8 *header) {
    const struct rdmap_message *message = &rdmap_messages[rdmap_opcode(header)];
    const __s32 payload = ddp_payload(header);
    if (rdmap_opcode(header) > RDMAP_ATOMIC_RESPONSE || header[FPDU_DDP_CONTROL] & DDP_RESERVED ||
        header[FPDU_RDMAP_CONTROL] & RDMAP_RESERVED || is_tagged(header) != message->tagged)
        return false;
    return message->tagged || (load_be32(header + FPDU_QUEUE) == message->queue && payload >= message->least &&
                               (!message->most || payload <= message->most));
}

struct piece {
    __u8 bytes[FPDU_HEADERS_END];
};

/* CRC32c (RFC 3720 12.1), four bits at a time. */
SUBPROGRAM __u32 add_to_crc(__u32 crc, const struct piece *piece, __u32 size) {
    static const __u32 remainders[16] = {0x00000000, 0x105ec76f, 0x20bd8ede, 0x30e349b1, 0x417b1dbc, 0x5125dad3,
                                         0x61c69362, 0x7198540d, 0x82f63b78, 0x92a8fc17, 0xa24bb5a6, 0xb21572c9,
                                         0xc38d26c4, 0xd3d3e1ab, 0xe330a81a, 0xf36e6f75};
    if (!piece)
        return 0;
    const __u8 *bytes = (const __u8 *)piece;
    for (__u32 i = 0; i < sizeof(*piece) && i < size; i++) {
        crc ^= bytes[i];
        crc = crc >> 4 ^ remainders[crc & 15];
        crc = crc >> 4 ^ remainders[crc & 15];
    }
    return crc;
}
