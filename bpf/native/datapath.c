/* The datapath's entry points in user space. */
#include "commands.h"
#include "observe.h"
#include "sample.h"

INLINE enum verdict parse_inside(const struct frame *frame, __u32 offset, __be16 type, struct packet *packet) {
    return parse_from(frame, offset, type, packet);
}

void native_observe(struct native_maps *maps, const struct native_frame *input) {
    current = maps;
    const struct frame frame = {input->data, input->size};
    struct packet packet = blank_packet(input->point);
    enum verdict verdict = parse_ethertype(&frame, 0, be16(input->ethertype), &packet);
    for (int depth = 0; depth < MAX_TUNNELS && verdict == VERDICT_TUNNEL; depth++)
        verdict = parse_tunnel(&frame, &packet);
    if (verdict == VERDICT_RDMA || triage(&frame, &packet, verdict))
        account(&packet);
}

__u32 native_run_command(struct native_maps *maps) {
    current = maps;
    return run_command();
}

bool native_read_sample(struct native_maps *maps, const struct native_frame *input, struct native_sample *sample) {
    current = maps;
    const struct frame frame = {input->data, input->size};
    struct packet packet = blank_packet(0);
    return describe_sample(&packet, parse_ethertype(&frame, 0, be16(input->ethertype), &packet), sample);
}
