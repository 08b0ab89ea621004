/* The datapath's entry points in the kernel. They only watch: every frame goes on as it came. */
#include "commands.h"
#include "observe.h"

#include <linux/pkt_cls.h>

INLINE struct packet blank_skb_packet(const struct __sk_buff *skb, __u32 point) {
    struct packet packet = blank_packet(point);
    if (skb->vlan_present)
        note_vlan(&packet, (__u16)skb->vlan_tci);
    return packet;
}

/* Parsing again and handling an exception are separate calls, so that they do not need their stacks at once. */
SUBPROGRAM int reparse_xdp(struct xdp_md *xdp, struct packet *packet) {
    if (!packet)
        return VERDICT_OTHER;
    *packet = blank_packet(packet->point);
    return parse_ethernet(&(struct frame){.access = COPY_FROM_XDP, .context = xdp}, packet);
}

SUBPROGRAM int reparse_skb(struct __sk_buff *skb, struct packet *packet) {
    if (!packet)
        return VERDICT_OTHER;
    *packet = blank_skb_packet(skb, packet->point);
    return parse_ethernet(&(struct frame){.access = COPY_FROM_SKB, .context = skb}, packet);
}

SUBPROGRAM int xdp_exception(struct xdp_md *xdp, struct packet *packet, int verdict) {
    return packet && triage(&(struct frame){.access = COPY_FROM_XDP, .context = xdp}, packet, verdict);
}

SUBPROGRAM int skb_exception(struct __sk_buff *skb, struct packet *packet, int verdict) {
    return packet && triage(&(struct frame){.access = COPY_FROM_SKB, .context = skb}, packet, verdict);
}

INLINE enum verdict parse_in_place(__u32 data, __u32 end, struct packet *packet) {
    const struct frame frame = {.access = IN_PLACE, .data = (const __u8 *)(long)data, .end = (const __u8 *)(long)end};
    return parse_ethernet(&frame, packet);
}

SUBPROGRAM int has_encrypted_peers(void) {
    const struct filter *peers = encrypted_peers();
    return peers && READ_ONCE(peers->rule_count);
}

INLINE bool needs_reparse(enum verdict verdict) {
    return verdict == VERDICT_UNDECIDED || verdict == VERDICT_TRUNCATED ||
           (verdict == VERDICT_ESP && has_encrypted_peers());
}

/* "frags" lets drivers run it at jumbo MTUs. */
SEC("xdp.frags")
int rocetop_xdp(struct xdp_md *xdp) {
    struct packet packet = blank_packet(make_point(xdp->ingress_ifindex, 0));
    enum verdict verdict = parse_in_place(xdp->data, xdp->data_end, &packet);
    if (unlikely(needs_reparse(verdict)))
        verdict = reparse_xdp(xdp, &packet);
    if (verdict == VERDICT_RDMA || (unlikely(verdict != VERDICT_OTHER) && xdp_exception(xdp, &packet, verdict)))
        account(&packet);
    return XDP_PASS;
}

/* TC_ACT_UNSPEC is also TCX_NEXT: later programs run. */
INLINE int observe_skb(struct __sk_buff *skb, __u32 egress) {
    struct packet packet = blank_skb_packet(skb, make_point(skb->ifindex, egress));
    enum verdict verdict = parse_in_place(skb->data, skb->data_end, &packet);
    if (unlikely(needs_reparse(verdict)))
        verdict = reparse_skb(skb, &packet);
    if (verdict == VERDICT_RDMA || (unlikely(verdict != VERDICT_OTHER) && skb_exception(skb, &packet, verdict)))
        account(&packet);
    return TC_ACT_UNSPEC;
}

SEC("tc")
int rocetop_ingress(struct __sk_buff *skb) {
    return observe_skb(skb, 0);
}

SEC("tc")
int rocetop_egress(struct __sk_buff *skb) {
    return observe_skb(skb, POINT_EGRESS);
}

SEC("syscall")
int rocetop_command(void *unused) {
    (void)unused;
    return (int)run_command();
}
