/* The datapath's entry points in user space. */
#include "commands.h"
#include "observe.h"
#include "sample.h"

void native_observe(struct native_maps *maps, const struct native_frame *input) {
    current = maps;
    const struct frame frame = {input->data, input->size};
    struct packet packet = blank_packet(input->point);
    const enum verdict verdict = parse_ethertype(&frame, 0, be16(input->ethertype), &packet);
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
