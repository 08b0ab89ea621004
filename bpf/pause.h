/* Pause frames: IEEE 802.3 annex 31B for the whole link, and annex 31D (PFC) by priority. */
#pragma once

#include "wire.h"

enum { MAC_CONTROL_PAUSE = 0x0001, MAC_CONTROL_PFC = 0x0101 };

struct WIRE mac_control {
    __be16 opcode;
    __be16 argument; /* Pause: the quanta. PFC: a bit for each priority whose quanta are valid. */
    __be16 quanta[PRIORITIES];
};

/* A frame with no quanta lifts a pause. It counts as a frame all the same, as it does in a NIC's counters. */
SUBPROGRAM int count_pause(const struct mac_control *control, __u32 point) {
    if (!control || (control->opcode != be16(MAC_CONTROL_PAUSE) && control->opcode != be16(MAC_CONTROL_PFC)))
        return 0;
    struct pauses *counts = map_find(pauses, &point);
    if (!counts) {
        (void)map_insert(pauses, &point, &(struct pauses){0});
        counts = map_find(pauses, &point);
    }
    if (!counts)
        return 0;
    if (control->opcode == be16(MAC_CONTROL_PAUSE)) {
        count(&counts->frames[PAUSE_LINK], 1);
        count(&counts->quanta[PAUSE_LINK], be16(control->argument));
        return 0;
    }
    for (int priority = 0; priority < PRIORITIES; priority++) {
        const __u64 valid = be16(control->argument) >> priority & 1;
        count(&counts->frames[priority], valid);
        count(&counts->quanta[priority], valid * be16(control->quanta[priority]));
    }
    return 0;
}
