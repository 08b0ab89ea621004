/* What the parser makes of a frame: all that accounting needs, so that it never touches the frame. */
#pragma once

#include "opcodes.h"

enum { AETH_KIND = 0xe0, AETH_RNR_NAK = 0x20, AETH_NAK = 0x60, AETH_CODE = 0x1f };

/* The low bits of a switch's clock are ERSPAN III's granularity, and the rest tell the switch. */
enum { CLOCK_100_NS = 1, CLOCK_IEEE_1588 = 2, CLOCK_GRANULARITY = 3 };

/* The values below NOT_COUNTED_REASONS are an RDMA packet that is in no flow, for that reason. */
enum verdict {
    VERDICT_MANAGEMENT = NOT_COUNTED_MANAGEMENT,
    VERDICT_FRAGMENT = NOT_COUNTED_FRAGMENT,
    VERDICT_MALFORMED = NOT_COUNTED_MALFORMED,
    VERDICT_TRUNCATED = NOT_COUNTED_TRUNCATED,
    VERDICT_UNKNOWN_OPCODE = NOT_COUNTED_UNKNOWN_OPCODE,
    VERDICT_RDMA = NOT_COUNTED_REASONS,
    VERDICT_ESP, /* which may be RoCE; a hasty parse fills in nothing */
    VERDICT_PAUSE,
    VERDICT_ICMP,
    VERDICT_TUNNEL,     /* which tunnels.h opens */
    VERDICT_TCP,        /* which may be iWARP */
    VERDICT_TCP_UNREAD, /* its first byte, at the packet's offset, is beyond a hasty parse */
    VERDICT_OTHER,
    VERDICT_UNDECIDED, /* the frame ends before it shows what it is, or needs more than a hasty parse */
};

struct packet {
    struct flow_key key;
    __u32 point;
    union flow_marks marks;
    __u32 psn;
    __u32 bytes;
    __u32 payload; /* of a read request: the length it asks for */
    __u32 detail;  /* a read's end address (low bits), an ACK's syndrome, an RD request's source QP, or a carrier */
    __u16 traits;  /* AckReq counts as OP_SOLICITS */
    __u8 opcode;   /* its place in `opcodes` */
    __u8 congested;
    __u32 offset; /* in the frame, of the next header to parse */
    __u32 stamp;
    __u16 clock; /* that made `stamp`; 0 if there is none */
    __u16 ip_id; /* 0 if there is none */
    __u64 time;  /* 0 until time_of() is asked */
};

/* Reading the clock costs more than all the rest of a packet. */
INLINE __u64 time_of(struct packet *packet) {
    if (!packet->time)
        packet->time = now_ns();
    return packet->time;
}

INLINE __u8 service_of(const struct packet *packet) {
    return (__u8)((packet->opcode >> 5) + 1);
}

INLINE bool is_reliable(const struct packet *packet) {
    return !(packet->opcode & 0x20) || service_of(packet) >= SERVICE_XRC;
}

INLINE bool is_read_request(const struct packet *packet) {
    return (packet->traits & (OP_REQUEST | OP_OPERATION)) == (OP_REQUEST | (__u8)OPERATION_READ);
}

INLINE bool is_read_response(const struct packet *packet) {
    return (packet->traits & (OP_RESPONSE | OP_PAYLOAD)) == (OP_RESPONSE | OP_PAYLOAD);
}

/* A NAK of either kind: the two share one bit of the syndrome. */
INLINE bool is_refusal(const struct packet *packet) {
    return (packet->traits & OP_AETH) && (packet->detail & AETH_RNR_NAK);
}

/* The newest PSN that a response acknowledges. A NAK names the one after it. */
INLINE __u32 covered_psn(const struct packet *packet) {
    return (packet->psn - is_refusal(packet)) & PSN_MASK;
}

/* Enough to tell a frame from its neighbours in a flow. */
INLINE __u32 frame_mark(const struct packet *packet) {
    return packet->psn << 8 | packet->opcode;
}
