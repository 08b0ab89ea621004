/*
 * BPF_PROG_TEST_RUN repeats one frame, which to a flow analyser is one endless retransmission. These programs put
 * the next head of a batch on that frame, and then hand it to the contender.
 */
#include "feed.h"

#include <linux/bpf.h>
#include <linux/pkt_cls.h>

#include <bpf/bpf_helpers.h>

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, BATCH_FRAMES);
    __type(key, __u32);
    __type(value, struct frame_head);
} batch SEC(".maps");

/* A program array takes programs of one type only. */
struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} xdp_contender SEC(".maps"), tc_contender SEC(".maps");

__u32 cursor;
__u32 undelivered;

static __always_inline void advance(__u32 data, __u32 end) {
    const __u32 index = cursor++;
    const struct frame_head *next = bpf_map_lookup_elem(&batch, &index);
    struct frame_head *frame = (struct frame_head *)(long)data;
    if (next && frame + 1 <= (struct frame_head *)(long)end)
        *frame = *next;
    else
        undelivered++;
}

SEC("xdp.frags")
int feed_xdp(struct xdp_md *xdp) {
    advance(xdp->data, xdp->data_end);
    bpf_tail_call(xdp, &xdp_contender, 0);
    undelivered++;
    return XDP_ABORTED;
}

SEC("tc")
int feed_tc(struct __sk_buff *skb) {
    advance(skb->data, skb->data_end);
    bpf_tail_call(skb, &tc_contender, 0);
    undelivered++;
    return TC_ACT_SHOT;
}
