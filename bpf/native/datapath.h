/* The datapath as a library. Its caller owns the memory that stands in for the maps of bpf/kernel/env.h. */
#pragma once

#include <rocetop/table.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A hash map with keys and values of fixed size, which the caller implements. */
struct native_map {
    void *(*find)(struct native_map *map, const void *key);
    bool (*put)(struct native_map *map, const void *key, const void *value, bool replace);
    bool (*erase)(struct native_map *map, const void *key);
};

/* The time that a switch wrote into a mirrored frame. `clock` is 0 if there is none. */
struct native_switch_time {
    __u32 stamp;
    __u16 clock;
};

/* A TCP segment of an iWARP flow, which has been counted but not walked through. */
struct native_segment {
    const __u8 *data;
    __u32 captured; /* of `length` */
    __u32 length;
    __u32 slot;
    __u32 seq;
    __u32 ack;
    struct native_switch_time switch_time;
    bool acknowledges;
    bool overdue; /* it waited for bytes that never came */
};

/* Is shown each BTH with the rest of its frame, and the headers of each FPDU as it ends. */
struct native_witness {
    void (*on_bth)(struct native_witness *witness, const __u8 *bytes, __u32 size);
    void (*on_fpdu)(struct native_witness *witness, const __u8 *bytes, __u32 size);
};

enum native_role { NATIVE_NONE, NATIVE_REQUEST, NATIVE_READ_RESPONSE, NATIVE_ACK, NATIVE_NAK };

/* A RoCE packet that was counted in a flow. */
struct native_packet {
    struct flow_key key;
    __u32 psn;
    __u8 role;
    bool is_reliable;
};

struct native_maps {
    __u64 now; /* in nanoseconds, which are also the ticks */

    struct flow *flows;
    __u32 *offers;
    struct pool *pool;
    __u32 *chains;
    __u32 *links;
    struct seat *seats;
    struct habit *habits;
    __u64 *strays;
    struct not_counted *not_counted;
    struct recent_frames *recent_frames;
    struct switch_time *switch_times;
    struct controls *controls;
    struct vxlan_ports *vxlan_ports;
    struct command *command;
    struct storage_counts *storage_counts;
    struct incident_counts *incident_counts;
    struct kept_frame *earlier_frames;

    struct native_map *memos;
    struct native_map *handshakes;
    struct native_map *refusals;
    struct native_map *pauses;
    struct native_map *streams;
    struct native_map *troubles;
    struct native_map *rtt_spills;
    struct native_map *wide_windows;
    struct native_map *networks;
    struct native_map *storage_queues;
    struct native_map *open_requests;
    struct native_map *storage_tallies;
    struct native_map *recordings;
    struct native_map *kept_frames;

    struct native_witness *witness; /* may be null */
    __u32 bth_offset;               /* in the latest frame */
    __u16 ethertype;                /* of that frame */
    bool was_counted;               /* the latest frame, in a flow */
    struct native_packet *latest;   /* if not null, each frame that is such a packet is described there */
};

struct native_frame {
    const __u8 *data; /* what follows the EtherType */
    __u32 size;
    __u32 point;
    __u16 ethertype;
    bool to_own_mac; /* its two Ethernet addresses are the same */
};

/* One packet, by itself. */
struct native_sample {
    struct flow_key key;
    struct flow_counters counters;
    union flow_marks marks; /* 0 for a CNP */
    __u8 service;
    __u32 not_counted; /* why it belongs in no flow, or NOT_COUNTED_REASONS */
};

/* False if the frame is not RDMA. It changes nothing, and of the maps it needs only `controls` and `vxlan_ports`. */
bool native_read_sample(struct native_maps *maps, const struct native_frame *frame, struct native_sample *sample);

/* True if the frame is a segment of an iWARP flow. The caller gives that to native_walk() when its turn comes. */
bool native_observe(struct native_maps *maps, const struct native_frame *frame, struct native_segment *segment);
void native_walk(struct native_maps *maps, const struct native_segment *segment);
__u32 native_run_command(struct native_maps *maps);

#ifdef __cplusplus
}
#endif
