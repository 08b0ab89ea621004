/* What is kept beside the record of a flow that skips PSNs, resends, or refuses requests. Other flows have none. */
#pragma once

#include <rocetop/psn.h>

enum {
    LONGEST_ROUND_TRIP_NS = 250000000,
    /* A resend that comes sooner than this is an adapter's own try. Programs choose timeouts of 67 ms and more. */
    EARLY_RESEND_NS = 60000000,
    /* Sprayed packets of one pass of resends are closer together than this, and timeouts further apart. */
    SAME_PASS_NS = 500000,
    MOST_OPEN_TIMEOUTS = 16,
    ENDLESS_RNR_RETRIES = 7,
};

/* What CM told a QP about trying again. */
struct retry_limits {
    __u8 known;
    __u8 ack_timeout; /* 4.096 us times 2 to this; 0 if it was not seen */
    __u8 retries;
    __u8 rnr_retries;
};

/*
 * A timeout was needless if the first copy had arrived after all, which shows when both copies are answered. So each
 * timeout stays open for a round trip, in which an answer that comes again closes it.
 */
struct trouble {
    /* As a requester. Timeouts are numbered from 1. */
    __u64 timeouts;
    __u64 unpaired_timeouts; /* of those; NAKs may have caused them unnoticed */
    __u64 settled;           /* those up to this one are too old to be shown needless */
    __u64 waiting_since;     /* for an answer to the flow's resend_from */
    __u64 last_timeout;
    __u64 last_resend;
    __u32 next;         /* the flow's, at that timeout */
    __u32 acked;        /* likewise */
    __u32 pass_end;     /* after the furthest PSN resent since then */
    __u32 asks;         /* packets resent since then that ask for an answer */
    __u32 pass_payload; /* of all packets resent since then */
    __u32 most_payload; /* in any one pass from resend_from */
    __u16 stuck_bytes;  /* of the packet at resend_from */
    __u16 stuck_payload;
    __u8 is_early;
    __u8 answered_repeats; /* of the flow's `repeats`, those that came after the answer had passed */
    __u8 wrong_icrc;       /* of that packet; only captures check */
    __u8 padding;

    /* Its responder writes these. */
    __u64 needless;
    __u64 matched;          /* the latest needless one */
    __u64 last_early_match; /* when an early one was last shown needless */
    __u64 answers;          /* that came again since */

    /* As a responder */
    __u64 rnr_wait_us;      /* that its RNR NAKs asked for */
    __u64 repeated_answers; /* while it was unpaired */
    __u32 rnr_psn;
    __u32 rnr_streak; /* RNR NAKs in a row for that PSN */

    struct psn_window windows[STREAM_KINDS];
};

static inline __u64 open_timeouts(const struct trouble *trouble, __u64 now) {
    const __u64 open = trouble->timeouts - (trouble->settled > trouble->matched ? trouble->settled : trouble->matched);
    if ((__s64)(now - trouble->last_timeout) > LONGEST_ROUND_TRIP_NS)
        return 0;
    return open < MOST_OPEN_TIMEOUTS ? open : (__u64)MOST_OPEN_TIMEOUTS;
}
