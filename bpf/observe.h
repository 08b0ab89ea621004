/* What becomes of a parsed frame. Every entry point ends here. */
#pragma once

#include "account.h"
#include "cm.h"
#include "pause.h"
#include "tunnels.h"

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

/* For any verdict but VERDICT_RDMA. True if the packet is encrypted RoCE, which the caller then accounts. */
INLINE bool triage(const struct frame *frame, struct packet *packet, enum verdict verdict) {
    if (verdict > VERDICT_ESP || !conceal(packet)) {
        observe_exception(frame, packet, verdict);
        return false;
    }
    if (verdict == VERDICT_ESP) {
        /* Its sequence number tells a frame that is seen twice. */
        const __be32 *sequence = frame_bytes(frame, packet->offset + ESP_SEQUENCE_OFFSET, &packet->psn, sizeof(__be32));
        packet->psn = sequence ? be32(*sequence) & PSN_MASK : 0;
    }
    return true;
}
