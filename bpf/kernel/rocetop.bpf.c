/* The datapath's entry points in the kernel. They only watch: every frame goes on as it came. */
#include "commands.h"
#include "iwarp.h"
#include "observe.h"

#include <linux/pkt_cls.h>

INLINE struct packet blank_skb_packet(const struct __sk_buff *skb, __u32 point) {
    struct packet packet = blank_packet(point);
    if (skb->vlan_present)
        note_vlan(&packet, (__u16)skb->vlan_tci);
    return packet;
}

/* Parsing again, handling an exception and reading CM are separate calls, so that they do not need their stacks at
 * once. Linux 6.1 counts each call's in steps of 32 bytes. */
SUBPROGRAM int parse_xdp_from(struct xdp_md *xdp, __u32 offset, __u32 type, struct packet *packet) {
    const struct frame frame = {.access = COPY_FROM_XDP, .context = xdp};
    return packet ? parse_from(&frame, offset, (__be16)type, packet) : VERDICT_OTHER;
}

SUBPROGRAM int parse_skb_from(struct __sk_buff *skb, __u32 offset, __u32 type, struct packet *packet) {
    const struct frame frame = {.access = COPY_FROM_SKB, .context = skb};
    return packet ? parse_from(&frame, offset, (__be16)type, packet) : VERDICT_OTHER;
}

SUBPROGRAM int reparse_xdp(struct xdp_md *xdp, struct packet *packet) {
    if (!packet)
        return VERDICT_OTHER;
    *packet = blank_packet(packet->point);
    return parse_xdp_from(xdp, 0, be16(ETHERTYPE_ETHERNET), packet);
}

SUBPROGRAM int reparse_skb(struct __sk_buff *skb, struct packet *packet) {
    if (!packet)
        return VERDICT_OTHER;
    *packet = blank_skb_packet(skb, packet->point);
    return parse_skb_from(skb, 0, be16(ETHERTYPE_ETHERNET), packet);
}

SUBPROGRAM int xdp_exception(struct xdp_md *xdp, struct packet *packet, int verdict) {
    return packet ? triage(&(struct frame){.access = COPY_FROM_XDP, .context = xdp}, packet, verdict) : SEQUEL_NONE;
}

SUBPROGRAM int xdp_cm(struct xdp_md *xdp, const struct packet *packet) {
    if (packet)
        observe_cm(&(struct frame){.access = COPY_FROM_XDP, .context = xdp}, packet);
    return 0;
}

SUBPROGRAM int skb_exception(struct __sk_buff *skb, struct packet *packet, int verdict) {
    return packet ? triage(&(struct frame){.access = COPY_FROM_SKB, .context = skb}, packet, verdict) : SEQUEL_NONE;
}

SUBPROGRAM int skb_cm(struct __sk_buff *skb, const struct packet *packet) {
    if (packet)
        observe_cm(&(struct frame){.access = COPY_FROM_SKB, .context = skb}, packet);
    return 0;
}

SUBPROGRAM int xdp_icmp(struct xdp_md *xdp, const struct packet *packet) {
    if (packet)
        observe_icmp(&(struct frame){.access = COPY_FROM_XDP, .context = xdp}, packet);
    return 0;
}

SUBPROGRAM int skb_icmp(struct __sk_buff *skb, const struct packet *packet) {
    if (packet)
        observe_icmp(&(struct frame){.access = COPY_FROM_SKB, .context = skb}, packet);
    return 0;
}

SUBPROGRAM int xdp_storage(struct xdp_md *xdp, struct packet *packet, __u32 cue) {
    if (packet)
        observe_storage(&(struct frame){.access = COPY_FROM_XDP, .context = xdp}, packet, cue);
    return 0;
}

SUBPROGRAM int skb_storage(struct __sk_buff *skb, struct packet *packet, __u32 cue) {
    if (packet)
        observe_storage(&(struct frame){.access = COPY_FROM_SKB, .context = skb}, packet, cue);
    return 0;
}

SUBPROGRAM int xdp_headers(struct xdp_md *xdp, const struct packet *packet, __u32 slot, __u32 place) {
    if (packet)
        keep_headers(&(struct frame){.access = COPY_FROM_XDP, .context = xdp}, packet, slot, place);
    return 0;
}

SUBPROGRAM int skb_headers(struct __sk_buff *skb, const struct packet *packet, __u32 slot, __u32 place) {
    if (packet)
        keep_headers(&(struct frame){.access = COPY_FROM_SKB, .context = skb}, packet, slot, place);
    return 0;
}

INLINE void follow_cue(enum frame_access access, void *context, struct packet *packet, __u32 cue) {
    if (!unlikely(cue))
        return;
    if (cue & CUE_STORAGE)
        access == COPY_FROM_XDP ? xdp_storage(context, packet, cue) : skb_storage(context, packet, cue);
    const __u32 slot = cue & SLOT_MASK;
    const __u32 place = cue & CUE_INCIDENT ? place_in_incident(packet, slot) : 0;
    if (place || cue & CUE_SAMPLE)
        access == COPY_FROM_XDP ? xdp_headers(context, packet, slot, place) : skb_headers(context, packet, slot, place);
}

INLINE enum verdict parse_in_place(__u32 data, __u32 end, struct packet *packet) {
    const struct frame frame = {.access = IN_PLACE, .data = (const __u8 *)(long)data, .end = (const __u8 *)(long)end};
    return parse_ethernet(&frame, packet);
}

INLINE bool needs_reparse(enum verdict verdict) {
    return verdict == VERDICT_UNDECIDED || verdict == VERDICT_TRUNCATED ||
           (verdict == VERDICT_ESP && has_encrypted_peers());
}

/* A tunnel's headers are copied, but the frame inside is parsed in place if it is plain RoCE or clearly none. */
INLINE enum verdict parse_inside(const struct frame *frame, __u32 offset, __be16 type, struct packet *packet) {
    enum { FURTHEST_IN_PLACE = 256 };
    __u64 start = offset;
    OPAQUE(start);
    if (start < FURTHEST_IN_PLACE && type == be16(ETHERTYPE_ETHERNET)) {
        const struct frame inside = {.access = IN_PLACE, .data = frame->data + start, .end = frame->end};
        const enum verdict verdict = parse_ethernet(&inside, packet);
        packet->offset += offset;
        if (verdict == VERDICT_RDMA || verdict == VERDICT_OTHER)
            return verdict;
    }
    return frame->access == COPY_FROM_XDP ? parse_xdp_from(frame->context, offset, type, packet)
                                          : parse_skb_from(frame->context, offset, type, packet);
}

SUBPROGRAM int parse_xdp_tunnel(struct xdp_md *xdp, struct packet *packet) {
    const struct frame frame = {COPY_FROM_XDP, (const __u8 *)(long)xdp->data, (const __u8 *)(long)xdp->data_end, xdp};
    return packet ? parse_tunnel(&frame, packet) : VERDICT_OTHER;
}

SUBPROGRAM int parse_skb_tunnel(struct __sk_buff *skb, struct packet *packet) {
    const struct frame frame = {COPY_FROM_SKB, (const __u8 *)(long)skb->data, (const __u8 *)(long)skb->data_end, skb};
    return packet ? parse_tunnel(&frame, packet) : VERDICT_OTHER;
}

/* These two deal with a frame that is not plain RoCE. True if it is to be accounted after all. */

INLINE bool settle_xdp(struct xdp_md *xdp, enum verdict verdict, struct packet *packet) {
    if (verdict == VERDICT_TCP_UNREAD)
        verdict = peek(COPY_FROM_XDP, xdp, packet);
    if (needs_reparse(verdict))
        verdict = reparse_xdp(xdp, packet);
    for (int depth = 0; depth < MAX_TUNNELS && verdict == VERDICT_TUNNEL; depth++)
        verdict = parse_xdp_tunnel(xdp, packet);
    if (verdict == VERDICT_TCP && hand_over(packet))
        bpf_tail_call(xdp, &xdp_for_iwarp, 0);
    if (verdict == VERDICT_ICMP)
        xdp_icmp(xdp, packet);
    if (verdict == VERDICT_RDMA || verdict == VERDICT_OTHER)
        return verdict == VERDICT_RDMA;
    const enum sequel sequel = xdp_exception(xdp, packet, verdict);
    if (sequel == SEQUEL_READ_CM)
        xdp_cm(xdp, packet);
    return sequel == SEQUEL_ACCOUNT;
}

INLINE bool settle_skb(struct __sk_buff *skb, enum verdict verdict, struct packet *packet) {
    if (verdict == VERDICT_TCP_UNREAD)
        verdict = peek(COPY_FROM_SKB, skb, packet);
    if (needs_reparse(verdict))
        verdict = reparse_skb(skb, packet);
    for (int depth = 0; depth < MAX_TUNNELS && verdict == VERDICT_TUNNEL; depth++)
        verdict = parse_skb_tunnel(skb, packet);
    if (verdict == VERDICT_TCP && hand_over(packet))
        bpf_tail_call(skb, &tc_for_iwarp, 0);
    if (verdict == VERDICT_ICMP)
        skb_icmp(skb, packet);
    if (verdict == VERDICT_RDMA || verdict == VERDICT_OTHER)
        return verdict == VERDICT_RDMA;
    const enum sequel sequel = skb_exception(skb, packet, verdict);
    if (sequel == SEQUEL_READ_CM)
        skb_cm(skb, packet);
    return sequel == SEQUEL_ACCOUNT;
}

/* "frags" lets drivers run it at jumbo MTUs. */
SEC("xdp.frags")
int rocetop_xdp(struct xdp_md *xdp) {
    struct packet packet = blank_packet(make_point(xdp->ingress_ifindex, 0));
    const enum verdict verdict = parse_in_place(xdp->data, xdp->data_end, &packet);
    if (verdict == VERDICT_RDMA || (unlikely(verdict != VERDICT_OTHER) && settle_xdp(xdp, verdict, &packet)))
        follow_cue(COPY_FROM_XDP, xdp, &packet, account(&packet));
    return XDP_PASS;
}

/* TC_ACT_UNSPEC is also TCX_NEXT: later programs run. */
INLINE int observe_skb(struct __sk_buff *skb, __u32 egress) {
    struct packet packet = blank_skb_packet(skb, make_point(skb->ifindex, egress));
    const enum verdict verdict = parse_in_place(skb->data, skb->data_end, &packet);
    if (verdict == VERDICT_RDMA || (unlikely(verdict != VERDICT_OTHER) && settle_skb(skb, verdict, &packet)))
        follow_cue(COPY_FROM_SKB, skb, &packet, account(&packet));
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
