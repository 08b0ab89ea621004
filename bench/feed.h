/* What the feeder's two halves share. */
#pragma once

#include <linux/types.h>

/* A head has room for Ethernet, IPv6, UDP, BTH and RETH. A batch holds whole messages of one packet or of four. */
enum { HEAD_BYTES = 96, BATCH_FRAMES = 5 << 16 };

struct frame_head {
    __u64 words[HEAD_BYTES / sizeof(__u64)];
};
