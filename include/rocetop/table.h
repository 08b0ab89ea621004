/* The keys and values of every map but the flow records, and the commands that user space runs on them. */
#pragma once

#include <rocetop/flow.h>
#include <rocetop/incident.h>
#include <rocetop/storage.h>
#include <rocetop/trouble.h>

/*
 * The one version of all that outlives a daemon: the pinned maps, and the journal, ledgers and spools in its state
 * folder. Raise it when any of them changes. Raise the oldest too, unless the new daemon can carry on with the old.
 */
enum { STATE_VERSION = 6, OLDEST_STATE_VERSION = 2 };

/* Slots count from 1, so that 0 can mean "none". They share a 32-bit word with a distance. */
enum { SLOT_BITS = 22, SLOT_MASK = (1 << SLOT_BITS) - 1, MAX_FLOWS = 1 << 21 };

/* The table grows and shrinks by pages of records. The smaller things that go by slot have pages of more slots. */
enum { PAGE_FLOWS = 1 << 13, PAGE_EXTRAS = 1 << 15 };

enum { OFFERS = 1 << 19, OFFERS_BETWEEN_CALLS = 1024, FEW_FLOWS = 2048 };

/* User space offers free slots in a ring, and programs take them in order. */
struct pool {
    __u64 offered;
    __u64 claimed; /* runs ahead of `taken` while a CPU checks that a slot is there */
    __u64 taken;   /* also the next flow's serial number */
    __u64 padding[5];
    /* These are often read and rarely written, so they have a cache line to themselves. */
    __u32 has_upper_groups; /* see groups.h */
    __u32 doublings;        /* the flows in use are fewer than FEW_FLOWS doubled so many times */
};

enum { CHAIN_BITS = 20, CHAINS = 1 << CHAIN_BITS, LONGEST_CHAIN = 64 };

/* Flows in the lower slots sit in the first page of seats, so that a small table needs no other. */
enum { SEATS = 1 << 21, PAGE_SEATS = 1 << 18, LOWER_SLOTS = PAGE_SEATS / 2 };

struct seat {
    __u32 members;  /* of the groups whose home this is, seated or not */
    __u32 occupant; /* distance from its home << SLOT_BITS | slot */
};

enum { HABITS = 16384, PROVISIONAL_PAIRINGS = 3 };

/* How two hosts choose their UDP source ports. */
struct habit {
    __u32 tag;
    __s16 symmetry;  /* above 0: they use one port both ways */
    __u16 rule_port; /* a port that followed from its session's QP numbers */
    __u32 provisional[PROVISIONAL_PAIRINGS];
    __s32 rule_score; /* above 0: their ports follow from QP numbers more often than not */
};

enum { MEMOS = 32768 };

/* A pairing that waits for its flow: from CM, or from a session that aged while idle. */
struct memo {
    struct connection connection;
    __u32 next;
    __u32 answered;
    __u16 flags; /* of the aged flow */
    __u16 udp_src_port;
    struct retry_limits limits;
    __u32 unanswered;    /* the oldest PSN that the aged flow had no answer to */
    __u64 waiting_since; /* for that answer; 0 if it had all */
    __u8 repeats;
    __u8 aged;
};

enum { NETWORK_NOTES = 8192 };

enum { HANDSHAKES = 8192 };

/* A CM request. Its key runs from client to server, with the client's communication ID for dst_qp. */
struct handshake {
    __u32 nonce; /* tells a resent request from a new one */
    __u32 client_qp;
    __u16 service_port;
    __u8 mtu_shift;
    __u8 answered;
    __u16 tries; /* with no word from the server; 0 once there is one */
    struct retry_limits server_limits;
};

enum { REFUSALS = 1024 };

enum refusal_kind {
    REFUSAL_REJECTED,   /* by CM or MPA */
    REFUSAL_UNANSWERED, /* a CM request */
    REFUSAL_TOO_BIG,    /* these three by a router's ICMP */
    REFUSAL_TIME_EXCEEDED,
    REFUSAL_UNREACHABLE,
    REFUSAL_DISCARDED, /* by a switch, as its sFlow says */
};

/* What kept one host from another. The key has the service port for dst_qp, and a refusal_kind for src_qp. */
struct refusal {
    __u64 count;
    __u64 last_seen; /* in nanoseconds */
    __u32 reason;    /* as its protocol numbers it; for REFUSAL_TOO_BIG, the MTU */
    __u32 switch_port;
    union address reporter; /* the router or switch */
};

enum { PAUSE_POINTS = 1024, PRIORITIES = 8, PAUSE_LINK = PRIORITIES, PAUSE_CLASSES };

/* By observation point. PFC counts under its priorities, and 802.3x under PAUSE_LINK. */
struct pauses {
    __u64 frames[PAUSE_CLASSES];
    __u64 quanta[PAUSE_CLASSES];
    __u64 paused_ns[PAUSE_CLASSES];
    __u64 latest_time[PAUSE_CLASSES];
    __u64 latest_quanta[PAUSE_CLASSES];
};

enum not_counted_reason {
    NOT_COUNTED_MANAGEMENT,
    NOT_COUNTED_FRAGMENT,
    NOT_COUNTED_MALFORMED,
    NOT_COUNTED_TRUNCATED,
    NOT_COUNTED_UNKNOWN_OPCODE,
    NOT_COUNTED_FILTERED,
    NOT_COUNTED_TABLE_FULL,
    NOT_COUNTED_REASONS,
};

struct not_counted {
    __u64 packets[NOT_COUNTED_REASONS];
    __u64 duplicate_sightings; /* copies of packets that were counted */
};

enum { STRAYS = 4096 };

enum { RECENT_SETS = 8192, RECENT_WAYS = 4, RECENT_TIME_SHIFT = 6 };

struct sighting {
    __u32 tag;  /* 0 if empty */
    __u32 time; /* nanoseconds >> RECENT_TIME_SHIFT */
};

struct recent_frames {
    struct sighting ways[RECENT_WAYS];
};

enum { MAX_MIRRORS = 64, EVERY_INTERFACE = 0x7fffffff };

/* Where a frame may be delivered twice. */
struct mirrors {
    __u32 count;
    __u32 window_ns; /* 0: nothing is a copy */
    __u32 interfaces[MAX_MIRRORS];
};

enum { SWITCH_TIMES = 16384 };

/* When a timed request passed the switch that mirrored it. */
struct switch_time {
    __u64 started; /* as in the flow's exchange, if this is about the same request */
    __u32 stamp;
    __u16 clock;
    __u16 lap; /* the flow's slot / SWITCH_TIMES */
};

enum { FILTER_RULES = 64, MATCH_VLAN = 1, MATCH_VNI = 2, MATCH_UDP = 4 };

struct filter_rule {
    union address src;
    union address src_mask;
    union address dst;
    union address dst_mask;
    __u32 vni;
    __u16 vlan;
    __u16 match;
};

struct filter {
    __u32 rule_count; /* with none, everything passes */
    __u32 padding;
    struct filter_rule rules[FILTER_RULES];
};

/* A bit for each UDP port that the user says is VXLAN. */
struct vxlan_ports {
    __u32 named[PORT_WORDS];
};

struct controls {
    __u32 state_version; /* stays first in every version */
    __u32 single_mode;
    __u32 active_filter; /* user space writes the other one, then switches */
    __u32 active_peers;
    struct mirrors mirrors;
    struct filter filters[2];
    struct filter encrypted_peers[2]; /* whose ESP is RoCE; with MATCH_UDP, port 4791 is ciphertext too */
    struct tcp_ports tcp_ports;       /* the programs write this too */
};

/*
 * User space changes the table only through these commands. Each is one system call, so a killed daemon leaves
 * none half done.
 */
enum command_code {
    COMMAND_CLOCK,    /* fills in `ticks` */
    COMMAND_RETIRE,   /* unlinks `slots` and their peers, and may remember their pairings; 1 if it must be run again */
    COMMAND_FREE,     /* blanks `slots`, which are unlinked */
    COMMAND_WITHDRAW, /* takes up to `count` slots that are on offer, into `slots`; gives their number */
    COMMAND_ADMITS,   /* 1 if the current mode and filter would make the flow in the first of `slots` */
    COMMAND_ADOPT,    /* adds `flow` with its extras; gives its slot, or 0 if the table is full */
    COMMAND_PAIR,     /* the host's QP table says that the flow in the first of `slots` comes from `peer_qp` */
    COMMAND_FORGET,   /* forgets the storage `request` of the client flow in the first of `slots` */
};

enum { COMMAND_SLOTS = 256 };

struct command {
    __u32 code;
    __u32 count; /* of `slots` */
    __u64 ticks;
    __u32 peer_qp;
    __u32 result;
    __u32 remembers;
    __u32 padding;
    struct request_key request;
    __u32 slots[COMMAND_SLOTS];
    struct flow flow;
    struct rtt_spill rtt; /* all its buckets */
    struct trouble trouble;
};
