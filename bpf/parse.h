/* From an EtherType to a struct packet, one function a header. */
#pragma once

#include "iwarp/screen.h"
#include "keys.h"
#include "packet.h"
#include "wire.h"

enum { MAX_VLAN_TAGS = 2, MAX_IPV6_EXTENSIONS = 6, GSI_QP = 1 };

/* The values below NOT_COUNTED_REASONS are an RDMA packet that is in no flow, for that reason. */
enum verdict {
    VERDICT_MANAGEMENT = NOT_COUNTED_MANAGEMENT,
    VERDICT_FRAGMENT = NOT_COUNTED_FRAGMENT,
    VERDICT_MALFORMED = NOT_COUNTED_MALFORMED,
    VERDICT_TRUNCATED = NOT_COUNTED_TRUNCATED,
    VERDICT_UNKNOWN_OPCODE = NOT_COUNTED_UNKNOWN_OPCODE,
    VERDICT_RDMA = NOT_COUNTED_REASONS,
    VERDICT_ESP, /* which may be RoCE; a hasty parse fills in nothing */
    VERDICT_PAUSE,
    VERDICT_TUNNEL,     /* which tunnels.h opens */
    VERDICT_TCP,        /* which may be iWARP */
    VERDICT_TCP_UNREAD, /* its first byte, at the packet's offset, is beyond a hasty parse */
    VERDICT_OTHER,
    VERDICT_UNDECIDED, /* the frame ends before it shows what it is, or needs more than a hasty parse */
};

/* Marks are put together as a word, for the reason given at set_qps(). */
#define MARKS(...) ((union flow_marks){.as = {__VA_ARGS__}}.word)

INLINE void note_vlan(struct packet *packet, __u16 control) {
    set_network(&packet->key, control & 0xfff, PROTOCOL_NONE);
    packet->marks.word = MARKS(.priority = (__u8)(MARKS_VALID | MARKS_TAGGED | control >> 13));
}

INLINE void note_traffic_class(struct packet *packet, __u8 traffic_class) {
    packet->marks.word |= MARKS(.dscp = traffic_class >> 2);
    packet->congested = (traffic_class & ECN_CE) == ECN_CE;
}

/* Of the headers after the BTH, reads only those that accounting needs, so that a short snap length will do. */
INLINE enum verdict parse_extended_headers(const struct frame *frame, __u32 offset, __u32 prefix,
                                           struct packet *packet) {
    if (prefix >= DETH_SIZE) {
        HEADER(deth, deth, frame, offset + prefix - DETH_SIZE);
        if (!deth)
            return VERDICT_TRUNCATED;
        if (service_of(packet) == SERVICE_UD)
            set_qps(&packet->key, packet->key.dst_qp, be32(deth->src_qp) & QP_MASK);
        else
            packet->detail = be32(deth->src_qp) & QP_MASK;
    }
    if (packet->traits & OP_AETH) {
        HEADER(aeth, aeth, frame, offset + prefix);
        if (!aeth)
            return VERDICT_TRUNCATED;
        packet->detail = aeth->syndrome;
    } else if (is_read_request(packet)) {
        HEADER(reth, reth, frame, offset + prefix);
        if (!reth)
            return VERDICT_TRUNCATED;
        packet->payload = be32(reth->length);
        if (service_of(packet) != SERVICE_RD)
            packet->detail = be32(reth->address_low) + packet->payload;
    }
    return VERDICT_RDMA;
}

/* `length` runs from the BTH through the ICRC. */
INLINE enum verdict parse_bth(const struct frame *frame, __u32 offset, __u32 length, struct packet *packet) {
    if (length < BTH_SIZE + ICRC_SIZE)
        return VERDICT_MALFORMED;
    HEADER(bth, bth, frame, offset);
    if (!bth)
        return VERDICT_TRUNCATED;

    show_bth(frame, offset);
    const __u32 psn_word = be32(bth->ack_request_and_psn);
    const __u8 code = bth->opcode;
    const struct opcode *opcode = &opcodes[code];
    const __u32 overhead = opcode->headers + (bth->pad_and_version >> 4 & 3U) + ICRC_SIZE;
    set_qps(&packet->key, be32(bth->dst_qp) & QP_MASK, 0);
    packet->psn = psn_word & PSN_MASK;
    packet->opcode = code;
    packet->traits = (__u16)(opcode->traits | (psn_word >> 31) * OP_SOLICITS);
    packet->payload = length - overhead;

    if (!opcode->traits)
        return VERDICT_UNKNOWN_OPCODE;
    if (bth->pad_and_version & 0xf || length < overhead)
        return VERDICT_MALFORMED;
    if (packet->key.dst_qp <= GSI_QP) {
        packet->offset = offset + opcode->headers;
        return VERDICT_MANAGEMENT;
    }
    if (!opcode->prefix)
        return parse_extended_headers(frame, offset + BTH_SIZE, 0, packet);
    return parse_extended_headers(frame, offset + BTH_SIZE, opcode->prefix & 0xfU, packet);
}

/* `carrier` is NEXT_GRE, or NEXT_UDP for VXLAN. */
INLINE enum verdict note_tunnel(__u32 offset, __u32 carrier, struct packet *packet) {
    packet->offset = offset;
    packet->detail = carrier;
    return VERDICT_TUNNEL;
}

/* `length` is what the IP header leaves for UDP, and negative if it claims less than its own size. */
INLINE enum verdict parse_udp(const struct frame *frame, __u32 offset, __s32 length, bool fragmented,
                              struct packet *packet) {
    HEADER(udp_ports, ports, frame, offset);
    if (!ports)
        return VERDICT_UNDECIDED;
    if (ports->dst != be16(ROCEV2_PORT))
        return ports->dst == be16(VXLAN_PORT) ? note_tunnel(offset + (__u32)sizeof(struct udp_header), NEXT_UDP, packet)
                                              : VERDICT_OTHER;
    set_network(&packet->key, packet->key.vlan, PROTOCOL_ROCEV2);
    packet->marks.word |= MARKS(.udp_src_port = be16(ports->src));
    if (fragmented)
        return VERDICT_FRAGMENT;

    HEADER(udp_header, udp, frame, offset);
    if (!udp)
        return VERDICT_TRUNCATED;
    const __s32 claimed = be16(udp->length);
    if (claimed > length || claimed < (__s32)sizeof(*udp))
        return VERDICT_MALFORMED;
    return parse_bth(frame, offset + (__u32)sizeof(*udp), (__u32)claimed - (__u32)sizeof(*udp), packet);
}

/* `length` is what the IP header leaves for TCP. A hasty parse fills in nothing. */
INLINE enum verdict parse_tcp(const struct frame *frame, __u32 offset, __u32 length, struct packet *packet) {
    HEADER(tcp_header, tcp, frame, offset);
    if (!tcp)
        return VERDICT_UNDECIDED;
    const enum interest interest = screen_tcp(frame, offset, tcp, length);
    if (interest == INTEREST_NONE)
        return VERDICT_OTHER;
    if (frame_is_hasty(frame)) {
        packet->offset = offset + tcp_header_size(tcp);
        return interest == INTEREST_SOME ? VERDICT_UNDECIDED : VERDICT_TCP_UNREAD;
    }
    set_network(&packet->key, packet->key.vlan, PROTOCOL_IWARP);
    packet->offset = offset;
    packet->payload = length;
    return VERDICT_TCP;
}

INLINE enum verdict note_esp(__u32 offset, struct packet *packet) {
    packet->key.protocol = PROTOCOL_ROCEV2_IPSEC;
    packet->offset = offset;
    return VERDICT_ESP;
}

INLINE bool is_transport(__u8 next) {
    return next == NEXT_UDP || next == NEXT_TCP || next == NEXT_ESP || next == NEXT_GRE;
}

/* Only a first fragment shows its port, so a fragmented packet is counted once, by that one. */
INLINE enum verdict parse_ipv4(const struct frame *frame, __u32 offset, struct packet *packet) {
    HEADER(ipv4_header, ip, frame, offset);
    if (!ip)
        return VERDICT_UNDECIDED;
    const __u8 next = ip->protocol;
    if (!is_transport(next) || ip->fragment & be16(IPV4_FRAGMENT_OFFSET))
        return VERDICT_OTHER;
    if (next == NEXT_TCP && frame_is_hasty(frame))
        return ip->version_and_length != 0x45
                   ? VERDICT_UNDECIDED
                   : parse_tcp(frame, offset + (__u32)sizeof(*ip), be16(ip->total_length) - (__u32)sizeof(*ip), packet);
    if (next == NEXT_ESP && frame_is_hasty(frame))
        return VERDICT_ESP;

    __u32 size = sizeof(*ip);
    if (ip->version_and_length != 0x45) {
        if (frame_is_hasty(frame))
            return VERDICT_UNDECIDED;
        size = (ip->version_and_length & 0xfU) * 4;
        if (ip->version_and_length >> 4 != 4 || size < sizeof(*ip))
            return VERDICT_OTHER;
    }
    set_ipv4(&packet->key.src, ip->src);
    set_ipv4(&packet->key.dst, ip->dst);
    packet->bytes = be16(ip->total_length);
    packet->ip_id = ip->identification;
    note_traffic_class(packet, ip->traffic_class);
    if (next == NEXT_TCP)
        return parse_tcp(frame, offset + size, packet->bytes - size, packet);
    if (next != NEXT_UDP)
        return next == NEXT_ESP ? note_esp(offset + size, packet) : note_tunnel(offset + size, NEXT_GRE, packet);
    return parse_udp(frame, offset + size, (__s32)(packet->bytes - size), ip->fragment & be16(IPV4_MORE_FRAGMENTS),
                     packet);
}

INLINE void note_ipv6(struct packet *packet, const struct ipv6_header *ip) {
    packet->key.src = (union address){.halves = {ip->src[0], ip->src[1]}};
    packet->key.dst = (union address){.halves = {ip->dst[0], ip->dst[1]}};
    packet->bytes = be16(ip->payload_length) + (__u32)sizeof(*ip);
    note_traffic_class(packet, (__u8)(be32(ip->version_class_and_label) >> 20));
}

INLINE bool is_ipv6_extension(__u8 next) {
    return next == NEXT_HOP_BY_HOP || next == NEXT_ROUTING || next == NEXT_FRAGMENT || next == NEXT_AUTHENTICATION ||
           next == NEXT_DESTINATION_OPTIONS;
}

INLINE enum verdict parse_ipv6(const struct frame *frame, __u32 start, struct packet *packet) {
    HEADER(ipv6_header, ip, frame, start);
    if (!ip)
        return VERDICT_UNDECIDED;
    __u8 next = ip->next;
    if (next == NEXT_TCP && frame_is_hasty(frame))
        return parse_tcp(frame, start + (__u32)sizeof(*ip), be16(ip->payload_length), packet);
    if (!is_transport(next) && !is_ipv6_extension(next))
        return VERDICT_OTHER;
    if (next != NEXT_UDP && frame_is_hasty(frame))
        return next == NEXT_ESP ? VERDICT_ESP : VERDICT_UNDECIDED;
    note_ipv6(packet, ip);

    __u32 offset = start + (__u32)sizeof(*ip);
    __u16 fragment = 0;
    for (int i = 0; i < MAX_IPV6_EXTENSIONS && !is_transport(next); i++) {
        HEADER(ipv6_extension, extension, frame, offset);
        if (!extension || !is_ipv6_extension(next))
            return VERDICT_OTHER;
        if (next == NEXT_FRAGMENT) {
            fragment |= be16(extension->fragment);
            offset += 8;
        } else {
            offset += next == NEXT_AUTHENTICATION ? (extension->length + 2U) * 4 : (extension->length + 1U) * 8;
        }
        next = extension->next;
    }
    if (fragment & IPV6_FRAGMENT_OFFSET)
        return VERDICT_OTHER;
    if (next == NEXT_GRE)
        return note_tunnel(offset, NEXT_GRE, packet);
    if (next == NEXT_TCP)
        return parse_tcp(frame, offset, packet->bytes - (offset - start), packet);
    if (next != NEXT_UDP)
        return next == NEXT_ESP ? note_esp(offset, packet) : VERDICT_OTHER;
    return parse_udp(frame, offset, (__s32)(packet->bytes - (offset - start)), fragment & IPV6_MORE_FRAGMENTS, packet);
}

INLINE enum verdict parse_grh(const struct frame *frame, __u32 offset, struct packet *packet) {
    set_network(&packet->key, packet->key.vlan, PROTOCOL_ROCEV1);
    HEADER(ipv6_header, grh, frame, offset);
    if (!grh)
        return VERDICT_TRUNCATED;
    note_ipv6(packet, grh);
    if (grh->next != NEXT_BTH)
        return VERDICT_MALFORMED;
    return parse_bth(frame, offset + (__u32)sizeof(*grh), be16(grh->payload_length), packet);
}

INLINE bool is_vlan_tag(__be16 type) {
    return type == be16(ETHERTYPE_CTAG) || type == be16(ETHERTYPE_STAG) || type == be16(ETHERTYPE_OLD_STAG);
}

/* `offset` is just past `type`. A tag in the frame is inside an offloaded one, and so replaces it. */
INLINE enum verdict parse_ethertype(const struct frame *frame, __u32 offset, __be16 type, struct packet *packet) {
    for (int i = 0; i < MAX_VLAN_TAGS && type != be16(ETHERTYPE_IPV4) && is_vlan_tag(type); i++) {
        HEADER(vlan_tag, tag, frame, offset);
        if (!tag)
            return VERDICT_UNDECIDED;
        note_vlan(packet, be16(tag->control));
        type = tag->type;
        offset += (__u32)sizeof(*tag);
    }
    if (type == be16(ETHERTYPE_IPV4))
        return parse_ipv4(frame, offset, packet);
    if (type == be16(ETHERTYPE_IPV6))
        return parse_ipv6(frame, offset, packet);
    if (type == be16(ETHERTYPE_ROCEV1))
        return parse_grh(frame, offset, packet);
    packet->offset = offset;
    return type == be16(ETHERTYPE_MAC_CONTROL) ? VERDICT_PAUSE : VERDICT_OTHER;
}

/* As parse_ethertype(), where `type` may also be ETHERTYPE_ETHERNET. */
INLINE enum verdict parse_from(const struct frame *frame, __u32 offset, __be16 type, struct packet *packet) {
    if (type == be16(ETHERTYPE_ETHERNET)) {
        HEADER(ethernet_header, ethernet, frame, offset);
        if (!ethernet)
            return VERDICT_UNDECIDED;
        type = ethernet->type;
        offset += (__u32)sizeof(*ethernet);
    }
    return parse_ethertype(frame, offset, type, packet);
}

INLINE enum verdict parse_ethernet(const struct frame *frame, struct packet *packet) {
    return parse_from(frame, 0, be16(ETHERTYPE_ETHERNET), packet);
}

INLINE struct packet blank_packet(__u32 point) {
    return (struct packet){.point = point, .marks.word = MARKS(.priority = MARKS_VALID)};
}
