/* The datapath's entry points in user space. */
#include "commands.h"
#include "icrc.h"
#include "iwarp/connections.h"
#include "observe.h"
#include "sample.h"

INLINE enum verdict parse_inside(const struct frame *frame, __u32 offset, __be16 type, struct packet *packet) {
    return parse_from(frame, offset, type, packet);
}

static __attribute__((noinline)) bool observe_segment(const struct frame *frame, const struct packet *packet,
                                                      struct native_segment *output) {
    struct segment segment = {.packet = *packet};
    struct iwarp_flow spare;
    const __u32 length = admit_segment(frame, &segment, &spare) ? segment.end - segment.seq : 0;
    const __u32 offset = lesser(segment.offset, frame->size);
    *output = (struct native_segment){.data = frame->data + offset,
                                      .captured = lesser(frame->size - offset, length),
                                      .length = length,
                                      .slot = segment.slot,
                                      .seq = segment.seq,
                                      .ack = segment.ack,
                                      .switch_time = {packet->stamp, packet->clock},
                                      .acknowledges = segment.flags & TCP_ACK};
    return segment.slot;
}

void native_walk(struct native_maps *maps, const struct native_segment *input) {
    current = maps;
    const struct frame frame = {input->data, input->captured};
    struct segment segment = {
        .slot = input->slot, .seq = input->seq, .end = input->seq + input->length, .overdue = input->overdue};
    segment.packet.stamp = input->switch_time.stamp;
    segment.packet.clock = input->switch_time.clock;
    while (!walk_on(&frame, &segment)) {
    }
    end_walk(&segment);
}

static void follow_cue(const struct frame *frame, __u16 ethertype, struct packet *packet, __u32 cue) {
    current->ethertype = ethertype;
    if (cue & CUE_STORAGE)
        observe_storage(frame, packet, cue);
    const __u32 place = cue & CUE_INCIDENT ? place_in_incident(packet, cue & SLOT_MASK) : 0;
    if (place || cue & CUE_SAMPLE)
        keep_headers(frame, packet, cue & SLOT_MASK, place);
}

static __u8 role_of(const struct packet *packet) {
    if (!(packet->traits & OP_RESPONSE))
        return packet->traits & OP_REQUEST ? NATIVE_REQUEST : NATIVE_NONE;
    return is_read_response(packet) ? NATIVE_READ_RESPONSE : is_refusal(packet) ? NATIVE_NAK : NATIVE_ACK;
}

bool native_observe(struct native_maps *maps, const struct native_frame *input, struct native_segment *segment) {
    current = maps;
    const struct frame frame = {input->data, input->size};
    struct packet packet = blank_packet(input->point);
    current->was_counted = false;
    if (input->to_own_mac)
        packet.marks.word |= MARKS(.priority = MARKS_TO_OWN_MAC);
    enum verdict verdict = parse_ethertype(&frame, 0, be16(input->ethertype), &packet);
    for (int depth = 0; depth < MAX_TUNNELS && verdict == VERDICT_TUNNEL; depth++)
        verdict = parse_tunnel(&frame, &packet);
    if (verdict == VERDICT_TCP)
        return observe_segment(&frame, &packet, segment);
    if (verdict == VERDICT_ICMP)
        observe_icmp(&frame, &packet);
    const enum sequel sequel = verdict == VERDICT_RDMA ? SEQUEL_ACCOUNT : triage(&frame, &packet, verdict);
    const __u32 cue = sequel == SEQUEL_ACCOUNT ? account(&packet) : 0;
    if (unlikely(cue))
        follow_cue(&frame, input->ethertype, &packet, cue);
    else if (sequel == SEQUEL_READ_CM)
        observe_cm(&frame, &packet);
    if (verdict == VERDICT_RDMA && packet.traits & OP_REQUEST)
        check_icrc(&frame, &packet);
    if (current->latest && current->was_counted)
        *current->latest = (struct native_packet){packet.key, packet.psn, role_of(&packet), is_reliable(&packet)};
    return false;
}

__u32 native_run_command(struct native_maps *maps) {
    current = maps;
    return run_command();
}

bool native_read_sample(struct native_maps *maps, const struct native_frame *input, struct native_sample *sample) {
    current = maps;
    const struct frame frame = {input->data, input->size};
    struct packet packet = blank_packet(0);
    return describe_sample(&packet, parse_sample(&frame, be16(input->ethertype), &packet), sample);
}
