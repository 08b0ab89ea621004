/* What the product is measured against. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/pkt_cls.h>
#include <linux/udp.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

enum { ROCEV2_PORT = 4791, BASELINE_FLOWS = 1 << 18 };

/* Not packed, for then clang would load each field byte by byte and the baseline would be easier to beat. */
struct headers {
    struct iphdr ip;
    struct udphdr udp;
    __be32 bth[3];
};

/* As wide as a counter that also served IPv6 would need. */
struct key {
    __be32 src[4];
    __be32 dst[4];
    __be32 qp;
    __u32 padding;
};

struct count {
    __u64 packets; /* first, where user space looks for it */
    __u64 bytes;
    __u64 last_seen;
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, BASELINE_FLOWS);
    __type(key, struct key);
    __type(value, struct count);
} counts SEC(".maps");

/* The least that a flow counter does: parse, one hash look-up, two atomic adds and one clock read. */
SEC("xdp.frags")
int baseline(struct xdp_md *xdp) {
    const struct ethhdr *ethernet = (const struct ethhdr *)(long)xdp->data;
    const struct headers *frame = (const struct headers *)(ethernet + 1);
    if (frame + 1 > (const struct headers *)(long)xdp->data_end || ethernet->h_proto != bpf_htons(ETH_P_IP) ||
        frame->ip.protocol != IPPROTO_UDP || frame->udp.dest != bpf_htons(ROCEV2_PORT))
        return XDP_PASS;

    const struct key key = {.src = {frame->ip.saddr}, .dst = {frame->ip.daddr}, .qp = frame->bth[1]};
    const __u64 bytes = xdp->data_end - xdp->data;
    struct count *count = bpf_map_lookup_elem(&counts, &key);
    if (count) {
        __sync_fetch_and_add(&count->packets, 1);
        __sync_fetch_and_add(&count->bytes, bytes);
        count->last_seen = bpf_ktime_get_ns();
    } else {
        bpf_map_update_elem(&counts, &key, &(struct count){1, bytes, bpf_ktime_get_ns()}, BPF_NOEXIST);
    }
    return XDP_PASS;
}

/* Feeding these two costs what is subtracted from every other contender. */
SEC("xdp.frags")
int empty_xdp(struct xdp_md *xdp) {
    (void)xdp;
    return XDP_PASS;
}

SEC("tc")
int empty_tc(struct __sk_buff *skb) {
    (void)skb;
    return TC_ACT_UNSPEC;
}
