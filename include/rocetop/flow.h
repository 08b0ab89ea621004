/*
 * The record of one direction of a session. Any change here needs a new STATE_VERSION in table.h.
 *
 * Counters are exact on any number of CPUs. The CPU that made the flow adds to the busy ones plainly, which is much
 * faster, and any other adds atomically to `from_other_cpus`: so read them with total_of(). The rest of the counters
 * are always added atomically. Other fields belong to the CPU that handles this direction, unless they say otherwise.
 */
#pragma once

#include <rocetop/iwarp.h>
#include <rocetop/key.h>
#include <rocetop/psn.h>
#include <rocetop/rtt_buckets.h>

enum flow_state {
    FLOW_FREE,      /* all zeros, waiting in the pool */
    FLOW_NEW,       /* being filled in, and not yet in the index */
    FLOW_LIVE,      /* in the index, and counting */
    FLOW_LINGERING, /* disconnected, but still indexed for the packets that were in flight */
    FLOW_UNLINKED,  /* out of the index: final once running programs have finished */
    FLOW_DISCARDED, /* lost the race to enter the index, and counted nothing */
};

enum flow_flags {
    FLOW_HAS_REQUESTS = 1 << 0,
    FLOW_HAS_READS = 1 << 1, /* sent a request that a read response answers */
    FLOW_HAS_ANSWERS = 1 << 2,
    FLOW_HAS_READ_RESPONSES = 1 << 3,
    FLOW_KNOWS_MTU = 1 << 4,
    FLOW_OPEN_READ = 1 << 5,    /* the last request is a read of an unknown number of PSNs */
    FLOW_RESENDING = 1 << 6,    /* between going back and the next new request */
    FLOW_MID_RESPONSE = 1 << 7, /* the newest read response was a First or Middle */
    FLOW_SINGLE = 1 << 8,       /* made in single mode: never paired or timed */
    FLOW_PORT_MATCHED = 1 << 9, /* its vote on whether its hosts use one UDP port both ways */
    FLOW_PORT_UNMATCHED = 1 << 10,
    FLOW_DISORDERED = 1 << 11,    /* has had a gap, so its holes are worth keeping */
    FLOW_WIDE = 1 << 12,          /* has a wide_window */
    FLOW_TROUBLED = 1 << 13,      /* has a struct trouble, for its resends or RNR NAKs */
    FLOW_BEGAN_CORRUPT = 1 << 14, /* its first packet had a wrong ICRC */
    FLOW_DOUBLED = 1 << 15,       /* a mirror has delivered one of its frames twice */
};

enum operation { OPERATION_SEND, OPERATION_WRITE, OPERATION_READ, OPERATION_ATOMIC, OPERATIONS };

/* The first four are the AETH's own codes. */
enum nak_code { NAK_SEQUENCE, NAK_INVALID_REQUEST, NAK_REMOTE_ACCESS, NAK_REMOTE_OPERATION, NAK_OTHER, NAK_CODES };

enum paired_by { PAIRED_BY_NONE, PAIRED_BY_CM, PAIRED_BY_PSN, PAIRED_BY_DETH, PAIRED_BY_HOST, PAIRED_BY_TCP };
enum flow_role { ROLE_UNKNOWN, ROLE_CLIENT, ROLE_SERVER };
enum storage_role { STORAGE_NONE, STORAGE_CLIENT, STORAGE_SERVER };

/*
 * Nothing but 64-bit words, so that readers can add and subtract them as an array. The second member of each union is
 * iWARP's, in a flow's record only: a Session has those apart, and zeros here.
 */
struct flow_counters {
    __u64 packets;
    __u64 bytes;
    __u64 payload[OPERATION_ATOMIC]; /* atomics have none */
    __u64 messages[OPERATIONS];
    __u64 retransmitted_packets;
    __u64 psn_gaps;
    __u64 late_packets;
    __u64 ce_packets;
    union {
        __u64 port_changes;
        __u64 unframed_bytes;
    };
    /* The rest rise at the pace of round trips and timers, not of packets. */
    __u64 ack_timeouts;
    union {
        __u64 naks[NAK_CODES];
        struct iwarp_counters iwarp;
    };
    __u64 rnr_naks;
    __u64 cnps;
};
enum { FLOW_COUNTERS = sizeof(struct flow_counters) / sizeof(__u64) };

/* The first few rise with most packets. These are their places; each operation has a payload and a messages. */
enum {
    COUNTER_PACKETS,
    COUNTER_BYTES,
    COUNTER_PAYLOAD,
    COUNTER_MESSAGES = COUNTER_PAYLOAD + 3,
    BUSY_COUNTERS = COUNTER_MESSAGES + 3
};
static_assert(offsetof(struct flow_counters, messages[OPERATION_ATOMIC]) == BUSY_COUNTERS * sizeof(__u64), "see above");

/* How the latest packet was marked. CNPs are left out, and so are ACKs where the flow has data too. */
union flow_marks {
    __u32 word;
    struct {
        __u16 udp_src_port;
        __u8 dscp;
        __u8 priority; /* the PCP, and the bits below */
    } as;
};
enum { MARKS_PCP = 7, MARKS_TAGGED = 1 << 3, MARKS_VALID = 1 << 4, MARKS_TO_OWN_MAC = 1 << 5 };

/* A timer word is a PSN and these bits, or 0. Both directions change it, by compare-and-swap. */
enum { TIMER_RUNNING = 1 << 24, TIMER_SPOILED = 1 << 25 };

/* In nanoseconds, since user space last collected them: it resets each by compare-and-swap. */
struct rtt_extremes {
    __u64 min; /* all ones when there is none */
    __u64 max;
    __u64 max_wait;
};

static inline struct rtt_extremes widest(struct rtt_extremes a, struct rtt_extremes b) {
    a.min = a.min < b.min ? a.min : b.min;
    a.max = a.max > b.max ? a.max : b.max;
    a.max_wait = a.max_wait > b.max_wait ? a.max_wait : b.max_wait;
    return a;
}

/* Where a flow's requests meet their responses. The reverse direction writes all but the timer's start. */
struct exchange {
    __u64 started;
    __u32 timer;
    __u32 stall;   /* a spoiled timer, moved aside to run on for max_wait */
    __u32 acked;   /* the newest PSN answered; meaningful while paired */
    __u32 doubter; /* the flow whose response last contradicted the pairing */
    __u64 rtt_samples;
    __u64 rtt_sum;
    struct rtt_extremes extremes;
};

/* What is known about the other end. Written when pairing, from either direction. */
struct connection {
    __u32 peer_qp; /* 0 if unknown: QP 0 does not exist on RoCE */
    __u16 service_port;
    __u8 mtu_shift; /* log2 of the path MTU, or 0 */
    __u8 role : 2;
    __u8 paired_by : 3;
    __u8 proven : 1; /* by more than PSNs, so PSNs do not undo it */
};

struct psn_range {
    __u32 from;
    __u32 to;
};

enum { READ_RUNS = 2 };

struct read_history {
    struct psn_range runs[READ_RUNS]; /* the latest stretches of PSNs that only reads used, newest first */
    __u32 open_length;                /* with FLOW_OPEN_READ: its length, and the low bits of its end address */
    __u32 open_end;
};

enum { TICKET_PORT, TICKET_PSN, TICKETS };

struct flow {
    /* Every packet reads this cache line, */
    struct flow_key key;
    union {
        __u32 state_word; /* for compare-and-swap */
        struct {
            __u16 state;
            __u16 cpu; /* that made it */
        };
    };
    __u32 peer;  /* the reverse flow's slot, if that one points back */
    __u32 point; /* where its frames are counted */
    union flow_marks marks;

    /* and writes this one. */
    __u64 last_seen; /* in ticks */
    __u32 next;      /* the unwrapped PSN of the next new request */
    __u32 answered;  /* the newest PSN that this flow's responses covered, under its opcode */
    __u32 last_frame;
    __u16 flags;
    __u8 service;
    __u8 longest_read : 5; /* log2 of the most PSNs that one read used, rounded up */
    /* The reverse direction sets these two as well. Where a race undoes a role, the next command sets it again. */
    __u8 storage : 2;   /* a storage_role */
    __u8 recording : 1; /* its frames may belong to an incident */
    struct flow_counters counters;

    __u64 serial; /* unique among all flows of a daemon's run */
    __u64 created;
    __u64 stall_started;
    struct connection connection;
    __u32 other_point; /* where its frames are seen again, going the other way */
    __u32 echo_point;  /* where its frames are seen again, going the same way */
    __u32 tickets[TICKETS];
    __u32 next_response; /* the unwrapped PSN of the next new read response */
    __u32 resend_from;   /* the PSN that the latest resend went back to */

    struct exchange exchange;

    union {
        struct {
            __u32 rtt_cells[RTT_CELLS];
            __u32 first_request; /* the PSN that each stream was first seen at */
            __u32 first_response;
            struct read_history reads;
        };
        struct iwarp_flow iwarp; /* all its RTT buckets spill */
    };
    __u32 resend_next;
    __u8 repeats;           /* ACK timeouts in a row that went back to resend_from */
    __u8 nak_pending;       /* set by the reverse direction */
    __u8 unpaired_timeouts; /* resends whose NAKs, if any, could not be attributed yet */
    __u8 closed;            /* by a CM disconnect, or by the reuse of its QP */
    __u16 rtt_generation;   /* counts the times its RTT figures were thrown away */
    __u16 guessed_psns;     /* up to so far after the first request, a PSN that is missing may be a read's */
    __u8 least_mtu_shift;   /* while the MTU is unknown: what the PSNs of reads show it to be at least */
    __u8 lead;              /* how far before the first request a later one went back */
    __u8 adopted : 1;       /* holds the counts of its twin in an earlier release's table */
    __u8 ack_timeout : 5;   /* as in struct retry_limits, like the last three of these */
    __u8 : 2;
    __u8 contested : 1; /* PSNs up to exchange.acked no longer pair it */
    __u8 retries : 3;
    __u8 rnr_retries : 3;
    __u8 knows_limits : 1;
    __u8 has_holes;   /* and so a struct trouble, for its windows */
    __u8 rtt_spilled; /* has an rtt_spill; set by the reverse direction */
    __u8 unchained;   /* has been taken out of its chain in the index */
    __u8 padding;

    __u64 from_other_cpus[BUSY_COUNTERS];
};

static_assert(offsetof(struct flow, last_seen) == 64, "the key shares a line with what is rarely written");
static_assert(offsetof(struct flow, exchange) % 64 == 0 && sizeof(struct exchange) == 64, "one line for an exchange");
static_assert(sizeof(struct flow) == 10 * 64, "records are whole cache lines");

/* Whether it has an entry in the map of troubles. */
static inline bool has_trouble(const struct flow *flow) {
    return (flow->flags & FLOW_TROUBLED) != 0 || flow->has_holes != 0;
}

/* Whether later packets of its key would go on with its PSNs, so that a memo of it is of use when it is aged. */
static inline bool may_wake(const struct flow *flow) {
    return flow->closed == 0 && flow->key.src_qp == 0 && flow->key.dst_qp != 0;
}

static inline __u64 total_of(const struct flow *flow, __u32 counter) {
    const volatile __u64 *own = (const volatile __u64 *)&flow->counters; /* NOLINT(modernize-use-auto): also C */
    const volatile __u64 *others = flow->from_other_cpus;
    return own[counter] + (counter < BUSY_COUNTERS ? others[counter] : 0);
}
