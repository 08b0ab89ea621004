/*
 * Which packets need a second look at their frame after they are accounted. A cue is the slot of such a packet's flow
 * and the bits below, and 0 for any other packet. This is all that a healthy session without storage pays.
 */
#pragma once

#include "packet.h"

enum {
    CUE_STORAGE_CLIENT = 1 << SLOT_BITS,
    CUE_STORAGE_SERVER = 2 << SLOT_BITS,
    CUE_STORAGE = CUE_STORAGE_CLIENT | CUE_STORAGE_SERVER,
    CUE_RESENT = 4 << SLOT_BITS,
    CUE_INCIDENT = 8 << SLOT_BITS, /* it may begin one, or belong to one */
    CUE_SAMPLE = 16 << SLOT_BITS,  /* a timed request, whose headers are kept in case trouble follows */
};

/* A flow's first Sends are all looked at, and after those one in so many. */
enum { SCREENED_SENDS = 16, SCREENING_PERIOD = 64 };

INLINE bool may_be_command(const struct flow *flow, const struct packet *packet) {
    if ((packet->traits & OP_OPERATION) != OPERATION_SEND || service_of(packet) != SERVICE_RC ||
        flow->flags & FLOW_SINGLE)
        return false;
    if (flow->storage)
        return true;
    const __u64 sends = total_of(flow, COUNTER_MESSAGES + OPERATION_SEND);
    return sends <= SCREENED_SENDS || sends % SCREENING_PERIOD == 0;
}

/* `cue` has what accounting found. */
INLINE __u32 request_cue(const struct flow *flow, __u32 slot, const struct packet *packet, __u32 cue) {
    if (unlikely(flow->flags & FLOW_RESENDING || flow->recording))
        cue |= CUE_INCIDENT;
    if (packet->traits & OP_FIRST) {
        if (unlikely(flow->storage == STORAGE_SERVER))
            cue |= CUE_STORAGE_SERVER;
        else if (!(cue & CUE_RESENT) && may_be_command(flow, packet))
            cue |= CUE_STORAGE_CLIENT;
    }
    return cue ? cue | slot : 0;
}

/* Storage needs the server's ACKs, and the ends of the data that the client sends when the server reads. */
INLINE __u32 response_cue(const struct flow *flow, __u32 slot, const struct packet *packet) {
    if (unlikely(is_refusal(packet)))
        return CUE_INCIDENT | slot;
    if (!unlikely(flow->storage || flow->recording))
        return 0;
    const bool ends_data = flow->storage && is_read_response(packet) && packet->traits & OP_LAST;
    return slot | (flow->recording ? CUE_INCIDENT : 0) |
           (flow->storage == STORAGE_SERVER ? CUE_STORAGE_SERVER
            : ends_data                     ? CUE_STORAGE_CLIENT
                                            : 0);
}
