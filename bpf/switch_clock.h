/* ERSPAN III's timestamps, which leave the mirror's queues and the way to the analyser out of RTT. */
#pragma once

#include "packet.h"

enum { NS_PER_SECOND = 1000000000, PLAUSIBLE_DISAGREEMENT_NS = NS_PER_SECOND / 2 };

/* For a stamped request that has just started its flow's timer. */
SUBPROGRAM int note_switch_time(__u32 slot, const struct packet *packet) {
    const struct flow *flow = flow_at(slot);
    struct switch_time *start = array_at(switch_times, slot % SWITCH_TIMES);
    if (flow && packet && start)
        *start =
            (struct switch_time){flow->exchange.started, packet->stamp, packet->clock, (__u16)(slot / SWITCH_TIMES)};
    return 0;
}

/* What the switch measured from the request of `slot` to this response; `elapsed`, our own figure, if it cannot say. */
SUBPROGRAM __s64 by_switch_clock(__u32 slot, const struct packet *packet, __s64 elapsed) {
    const struct flow *flow = flow_at(slot);
    const struct switch_time *start = array_at(switch_times, slot % SWITCH_TIMES);
    if (!flow || !packet || !start || start->clock != packet->clock || start->lap != slot / SWITCH_TIMES ||
        start->started != flow->exchange.started)
        return elapsed;

    __s64 measured = (__s32)(packet->stamp - start->stamp);
    if ((packet->clock & CLOCK_GRANULARITY) == CLOCK_100_NS)
        measured *= 100;
    else if (measured < 0)
        measured += NS_PER_SECOND; /* IEEE 1588 stamps are the nanoseconds of a second */
    const bool plausible =
        measured - elapsed < PLAUSIBLE_DISAGREEMENT_NS && elapsed - measured < PLAUSIBLE_DISAGREEMENT_NS;
    return measured > 0 && plausible ? measured : elapsed;
}
