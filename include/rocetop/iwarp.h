/* What is kept of one direction of an iWARP connection: MPA (RFC 5044), DDP (RFC 5041), RDMAP (RFC 5040 and 7306). */
#pragma once

#include <rocetop/base.h>

enum rdmap_opcode {
    RDMAP_WRITE,
    RDMAP_READ_REQUEST,
    RDMAP_READ_RESPONSE,
    RDMAP_SEND,
    RDMAP_SEND_INVALIDATE,
    RDMAP_SEND_SOLICITED,
    RDMAP_SEND_SOLICITED_INVALIDATE,
    RDMAP_TERMINATE,
    RDMAP_IMMEDIATE,
    RDMAP_IMMEDIATE_SOLICITED,
    RDMAP_ATOMIC_REQUEST,
    RDMAP_ATOMIC_RESPONSE,
};

/* Offsets from an FPDU's length field, with markers left out. */
enum fpdu_offset {
    FPDU_DDP_CONTROL = 2,
    FPDU_RDMAP_CONTROL = 3,
    FPDU_STAG = 4,
    FPDU_TAGGED_OFFSET = 8,
    FPDU_QUEUE = 8,
    FPDU_TAGGED_END = 16,
    FPDU_UNTAGGED_END = 20,
    FPDU_HEADERS_END = 72, /* of an Atomic Request, and of the longest Terminate */
};

/* Of an RDMAP header: enough to match a response to its request, and for the cause of a Terminate. */
enum { RDMAP_BYTES_NEEDED = 12 };

enum { DDP_TAGGED = 0x80, DDP_LAST = 0x40, RDMAP_OPCODE = 0x0f };

/* The part of the stream that comes next. */
enum mpa_phase {
    MPA_SEARCHING, /* not known */
    MPA_OPENING,   /* the fixed part of an MPA Request or Reply */
    MPA_PRIVATE_DATA,
    MPA_FIRST, /* the first FPDU's length, or a marker */
    MPA_HEADER,
    MPA_EXTENSION, /* the rest of an untagged FPDU's headers */
    MPA_BODY,
    MPA_CRC,
};

/* Positions are TCP sequence numbers. */
struct mpa_stream {
    __u32 next;
    __u32 left;    /* bytes of this phase */
    __u32 origin;  /* of the first marker */
    __u32 start;   /* of this FPDU, with the marker that leads it */
    __u32 settled; /* what lies before is framed, or counted as unframed */
    __u32 crc;
    __u8 phase;
    __u8 have; /* bytes in `header` */
    __u8 knows_markers : 1;
    __u8 markers : 1;
    __u8 on_trial : 1; /* following a guess at the framing, which counts only once it is proved */
    __u8 summing : 1;
    __u8 vouched : 1; /* a marker or a CRC has agreed with the guess */
    __u8 blind : 1;   /* part of this marker was not seen */
    __u8 padding;
    __u8 word[4]; /* a marker or a CRC */
    __u8 header[FPDU_HEADERS_END];
};

/* FPDUs that have not been added to the flow's counters. */
struct fpdu_tally {
    __u32 payload[3];
    __u16 messages[4];
    __u16 immediates;
    __u16 terminates;
};

enum { TCP_HOLES = 3 };

struct tcp_hole {
    __u32 from;
    __u32 to;
};

enum { MPA_WANTS_CRC = 0x40, MPA_REJECTS = 0x20 };

struct iwarp_flow {
    struct mpa_stream stream;
    struct fpdu_tally tally;
    __u32 highest;                    /* the end of the furthest segment */
    struct tcp_hole holes[TCP_HOLES]; /* the latest stretches that were jumped over, newest first */
    __u32 timed_tag;                  /* what the response to the timed request will carry */
    __u32 timed_end;
    __u16 cause; /* of its Terminate: layer, type and code */
    __u8 terminated;
    __u8 role;
    __u8 revision;   /* 0 if its MPA Request or Reply was not seen */
    __u8 mpa_flags;  /* of that frame */
    __u8 unsure;     /* more requests may be unanswered than are known; also set by the reverse direction */
    __u8 placed : 1; /* its positions mean something */
    __u8 mid_response : 1;
};

/* These take the place of RoCE's NAK counters. */
struct iwarp_counters {
    __u64 immediates;
    __u64 terminates;
    __u64 sync_losses;
    __u64 overlong_frames;
};

enum { STREAMS = 8192, PORT_WORDS = 65536 / 32 };

/* A bit for each TCP port. */
struct tcp_ports {
    __u32 watched[PORT_WORDS]; /* worth a look-up: named, or seen in an MPA handshake. Bits are only ever set. */
    __u32 named[PORT_WORDS];   /* iWARP without a handshake */
};
