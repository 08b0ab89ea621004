/* What becomes of a parsed frame. Every entry point ends here. */
#pragma once

#include "account.h"
#include "cm.h"
#include "parse.h"
#include "pause.h"

/* Everything but a packet of a flow. It may read on in the frame. */
INLINE void observe_exception(const struct frame *frame, const struct packet *packet, enum verdict verdict) {
    if (verdict == VERDICT_PAUSE) {
        HEADER(mac_control, control, frame, packet->offset);
        if (control)
            count_pause(control, packet->point);
    } else if (verdict < VERDICT_RDMA && count_stray(packet, verdict) && verdict == VERDICT_MANAGEMENT) {
        struct cm_message message = {0};
        if (parse_cm(frame, packet->offset, &message))
            on_cm_message(packet, &message);
    }
}
