/* Maps, time and frames as the kernel provides them. bpf/native/env.h is the same layer for user space. */
#pragma once

#include <rocetop/table.h>

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define INLINE static __always_inline

/*
 * A global function, which the verifier checks once and not at each call. It must return a number, and must test its
 * pointer arguments, which the verifier takes to be possibly null. Calls may nest only eight deep, with 512 bytes of
 * stack among them, and pairing uses all eight.
 */
#define SUBPROGRAM __noinline

/* Not packed: BPF would load a packed field byte by byte. The verifier knows where unaligned loads are allowed. */
#define WIRE __attribute__((may_alias))

/* Hides what the compiler knows of a value, so that it keeps the bounds check that the verifier needs. */
#define OPAQUE(value) asm volatile("" : "+r"(value))

/* User space sets this before loading. */
const volatile __u64 ticks_per_second;

#define MAP(kind, flags, key_type, value_type, entries)                                                                \
    struct {                                                                                                           \
        __uint(type, BPF_MAP_TYPE_##kind);                                                                             \
        __uint(map_flags, flags);                                                                                      \
        __uint(key_size, sizeof(key_type));                                                                            \
        __uint(value_size, sizeof(value_type));                                                                        \
        __uint(max_entries, entries);                                                                                  \
    }

/* An array of 32-bit words, for word_at(). They are in pairs, since the kernel gives each value at least 8 bytes. */
#define WORDS(flags, words) MAP(ARRAY, flags, __u32, __u64, (words) / 2)

/* A map in pages of `per_page` entries. User space adds each before it offers a slot that needs it. */
#define PAGED_MAP(kind, flags, value_type, entries, per_page)                                                          \
    struct {                                                                                                           \
        __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);                                                                      \
        __uint(key_size, sizeof(__u32));                                                                               \
        __uint(max_entries, ((entries) + (per_page)-1) / (per_page));                                                  \
        __array(values, MAP(kind, flags, __u32, value_type, per_page));                                                \
    }

/* The records. Programs take the slots on offer, and COMMAND_FREE blanks them. When none is on offer: table_full. */
PAGED_MAP(ARRAY, BPF_F_MMAPABLE, struct flow, MAX_FLOWS + 1, PAGE_FLOWS) flows SEC(".maps");
WORDS(BPF_F_MMAPABLE, OFFERS) offers SEC(".maps");
MAP(ARRAY, BPF_F_MMAPABLE, __u32, struct pool, 1) pool SEC(".maps");

/* Wakes user space to offer more. What it holds means nothing, so it may be full. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096);
} calls_for_slots SEC(".maps");

/* From key to slot; see index.h. Programs insert, and unlinking deletes. A full chain gives table_full. */
WORDS(0, CHAINS) chains SEC(".maps");
PAGED_MAP(ARRAY, 0, __u32, MAX_FLOWS + 1, PAGE_EXTRAS) links SEC(".maps");

/* The flows that a response may belong to; see groups.h. A group with an unseated member gives no verdict. */
PAGED_MAP(ARRAY, 0, struct seat, SEATS, PAGE_SEATS) seats SEC(".maps");

/* By slot, and by stream_of() a slot. They take memory only for the flows that need them, until COMMAND_FREE. */
PAGED_MAP(HASH, BPF_F_NO_PREALLOC, struct trouble, MAX_FLOWS + 1, PAGE_EXTRAS) troubles SEC(".maps");
PAGED_MAP(HASH, BPF_F_NO_PREALLOC, struct rtt_spill, MAX_FLOWS + 1, PAGE_EXTRAS) rtt_spills SEC(".maps");
PAGED_MAP(HASH, BPF_F_NO_PREALLOC, struct wide_window, 2 * (MAX_FLOWS + 1), 2 * PAGE_EXTRAS) wide_windows SEC(".maps");

/* Where a flow or a CM request that waits for its reverse was last seen; see networks.h. Only ever evicted. */
MAP(LRU_HASH, 0, struct flow_key, __u64, NETWORK_NOTES) networks SEC(".maps");

/* Written while pairing. Another pair of hosts with the same hash takes the entry over. */
MAP(ARRAY, 0, __u32, struct habit, HABITS) habits SEC(".maps");

/* Written by CM and COMMAND_RETIRE, deleted when used. An evicted pairing is found again from PSNs. */
MAP(LRU_HASH, 0, struct flow_key, struct memo, MEMOS) memos SEC(".maps");

/* Written by a CM request, deleted by a disconnect. An evicted one leaves its session to PSN pairing. */
MAP(LRU_HASH, 0, struct flow_key, struct handshake, HANDSHAKES) handshakes SEC(".maps");

/* iWARP directions; see iwarp/connections.h. Deleted by SYN, FIN and RST. One that is evicted while it has no flow is
 * not recognised again, unless its port is named. */
MAP(LRU_HASH, 0, struct flow_key, struct iwarp_flow, STREAMS) streams SEC(".maps");

/* Written by CM, MPA and ICMP, and only ever evicted. */
MAP(LRU_HASH, 0, struct flow_key, struct refusal, REFUSALS) refusals SEC(".maps");

/* Written by pause frames. When full, the point that has been quiet longest goes. */
MAP(LRU_HASH, 0, __u32, struct pauses, PAUSE_POINTS) pauses SEC(".maps");

/* The latest packets that are in no flow, to know them at a second sighting. Each overwrites an older one. */
MAP(ARRAY, 0, __u32, __u64, STRAYS) strays SEC(".maps");
MAP(PERCPU_ARRAY, 0, __u32, struct not_counted, 1) not_counted SEC(".maps");

/* The latest frames of mirrors, to know their copies. Each takes the place of the oldest in its set. */
MAP(ARRAY, 0, __u32, struct recent_frames, RECENT_SETS) recent_frames SEC(".maps");

/* By slot, written when a stamped request is timed. One that another flow overwrites is timed by our own clock. */
MAP(ARRAY, 0, __u32, struct switch_time, SWITCH_TIMES) switch_times SEC(".maps");

/*
 * Storage; see storage/queue.h. A queue is made by its first command and deleted by COMMAND_FREE. A request is made by
 * its command and deleted by its completion, or by COMMAND_FORGET when that cannot come. A tally is made by a
 * completion, and deleted by user space when it is idle. What finds no room is counted in storage_counts.
 */
MAP(HASH, BPF_F_NO_PREALLOC, __u32, struct storage_queue, STORAGE_QUEUES) storage_queues SEC(".maps");
MAP(HASH, BPF_F_NO_PREALLOC, struct request_key, struct open_request, STORAGE_REQUESTS) open_requests SEC(".maps");
MAP(HASH, BPF_F_NO_PREALLOC, struct flow_key, struct storage_tally, STORAGE_TALLIES) storage_tallies SEC(".maps");
MAP(ARRAY, BPF_F_MMAPABLE, __u32, struct storage_counts, 1) storage_counts SEC(".maps");

/* Only user space uses it: each tally as it was last reported, where the next daemon finds it too. */
MAP(HASH, BPF_F_NO_PREALLOC, struct flow_key, struct storage_tally, STORAGE_TALLIES) storage_reported SEC(".maps");

/*
 * See incidents.h. An earlier frame is by slot, and another flow's may overwrite it. A recording is by the lower serial
 * number of a session, and is only ever evicted. User space deletes the kept frames, and until then no more fit.
 */
MAP(ARRAY, 0, __u32, struct kept_frame, EARLIER_FRAMES) earlier_frames SEC(".maps");
MAP(LRU_HASH, 0, __u64, struct recording, RECORDINGS) recordings SEC(".maps");
MAP(HASH, BPF_F_NO_PREALLOC, __u64, struct kept_frame, KEPT_FRAMES) kept_frames SEC(".maps");
MAP(ARRAY, BPF_F_MMAPABLE, __u32, struct incident_counts, 1) incident_counts SEC(".maps");

/* Written by user space. */
MAP(ARRAY, BPF_F_MMAPABLE, __u32, struct controls, 1) controls SEC(".maps");
MAP(ARRAY, BPF_F_MMAPABLE, __u32, struct vxlan_ports, 1) vxlan_ports SEC(".maps");
MAP(ARRAY, BPF_F_MMAPABLE, __u32, struct command, 1) command SEC(".maps");

#define TICKS_PER_SECOND ticks_per_second
#define array_at(map, index) bpf_map_lookup_elem(&(map), &(__u32){index})

INLINE __u32 *find_word(void *words, __u32 index) {
    __u32 *pair = bpf_map_lookup_elem(words, &(__u32){index / 2});
    return pair ? pair + index % 2 : NULL;
}

#define word_at(words, index) find_word(&(words), index)

INLINE bool succeeded(long error) {
    return error == 0;
}

/* On Linux 6.1, keys and values must be on the caller's own stack or in a map, not behind a SUBPROGRAM's argument. */
#define map_find(map, key) bpf_map_lookup_elem(&(map), key)
#define map_insert(map, key, value) succeeded(bpf_map_update_elem(&(map), key, value, BPF_NOEXIST))
#define map_replace(map, key, value) succeeded(bpf_map_update_elem(&(map), key, value, BPF_ANY))
#define map_erase(map, key) succeeded(bpf_map_delete_elem(&(map), key))

/* Null if the page is not there. It leaves the key within the page in `index`. */
INLINE void *page_of(void *pages, __u32 *index, __u32 per_page) {
    const __u32 whole = *index;
    *index = whole / per_page;
    void *page = bpf_map_lookup_elem(pages, index);
    *index = whole % per_page;
    return page;
}

INLINE void *find_in_pages(void *pages, __u32 per_page, __u32 index) {
    void *page = page_of(pages, &index, per_page);
    return page ? bpf_map_lookup_elem(page, &index) : NULL;
}

INLINE void insert_in_pages(void *pages, __u32 per_page, __u32 index, const void *value) {
    void *page = page_of(pages, &index, per_page);
    if (page)
        bpf_map_update_elem(page, &index, value, BPF_NOEXIST);
}

INLINE void erase_in_pages(void *pages, __u32 per_page, __u32 index) {
    void *page = page_of(pages, &index, per_page);
    if (page)
        bpf_map_delete_elem(page, &index);
}

#define PAGES(map) &(map), (__u32)(sizeof(*(map).values[0]->max_entries) / sizeof(int))
#define paged_at(array, index) find_in_pages(PAGES(array), index)
#define paged_find(map, key) find_in_pages(PAGES(map), key)
#define paged_insert(map, key, value) insert_in_pages(PAGES(map), key, value)
#define paged_erase(map, key) erase_in_pages(PAGES(map), key)

#define call_for_slots(pool) bpf_ringbuf_output(&calls_for_slots, pool, sizeof(__u64), 0)

/* Calls step(0, state), step(1, state) and so on, until one returns non-zero. The verifier does not unroll it. */
#define repeat(times, step, state) bpf_loop(times, step, state, 0)

#define compare_and_swap(word, expected, desired) (__sync_val_compare_and_swap(word, expected, desired) == (expected))
#define exchange_word(word, desired) __sync_lock_test_and_set(word, desired)

INLINE void count(__u64 *counter, __u64 amount) {
    __sync_fetch_and_add(counter, amount);
}

INLINE void count_word(__u32 *counter) {
    __sync_fetch_and_add(counter, 1);
}

/* These two are ordered, since their results are used. They give whether they changed a bit. */
INLINE bool set_bits(__u32 *word, __u32 bits) {
    return ~__sync_fetch_and_or(word, bits) & bits;
}

INLINE bool clear_bits(__u32 *word, __u32 bits) {
    return __sync_fetch_and_and(word, ~bits) & bits;
}

INLINE __u64 take_number(__u64 *counter) {
    return __sync_fetch_and_add(counter, 1);
}

/* Packet programs do not interrupt each other on one CPU. */
INLINE __u16 this_cpu(void) {
    return (__u16)bpf_get_smp_processor_id();
}

INLINE __u64 now_ns(void) {
    return bpf_ktime_get_ns();
}

/* A single load, where even the coarse clock is a call. */
INLINE __u64 now_ticks(void) {
    return bpf_jiffies64();
}

/*
 * Most frames are parsed in place. One that needs a loop, or whose headers leave the linear part, is parsed again by
 * copying each header. `access` is a constant wherever a frame is made, so each parser keeps only its own branch.
 */
enum frame_access { IN_PLACE, COPY_FROM_XDP, COPY_FROM_SKB };

struct frame {
    enum frame_access access;
    const __u8 *data;
    const __u8 *end;
    void *context;
};

INLINE bool frame_is_hasty(const struct frame *frame) {
    return frame->access == IN_PLACE;
}

/* The `size` bytes at `offset`, in the frame or copied to `spare`; null if the frame ends before. */
INLINE const void *frame_bytes(const struct frame *frame, __u32 offset, void *spare, __u32 size) {
    switch (frame->access) {
    case IN_PLACE:
        return frame->data + offset + size <= frame->end ? frame->data + offset : NULL;
    case COPY_FROM_XDP:
        return bpf_xdp_load_bytes(frame->context, offset, spare, size) ? NULL : spare;
    default:
        return bpf_skb_load_bytes(frame->context, offset, spare, size) ? NULL : spare;
    }
}

/* As frame_bytes(), at an offset that the verifier does not know: it must see the very pointer that is read tested. */
INLINE const __u8 *frame_byte(const struct frame *frame, __u32 offset, __u8 *spare) {
    if (frame->access != IN_PLACE)
        return frame_bytes(frame, offset, spare, 1);
    const __u8 *byte = frame->data + offset;
    OPAQUE(byte);
    const __u8 *after = byte + 1;
    OPAQUE(after);
    return after <= frame->end ? byte : NULL;
}

/* These are not for a frame that is parsed in place. */
INLINE bool frame_copy(const struct frame *frame, __u32 offset, void *to, __u32 size) {
    return frame->access == COPY_FROM_XDP ? !bpf_xdp_load_bytes(frame->context, offset, to, size)
                                          : !bpf_skb_load_bytes(frame->context, offset, to, size);
}

/* From the start of the Ethernet header, which a frame here includes. */
enum { BYTES_BEFORE_FRAME = 0 };
#define frame_copy_head(frame, to, size) frame_copy(frame, 0, to, size)

INLINE __u32 frame_size(const struct frame *frame) {
    return frame->access == COPY_FROM_XDP ? (__u32)bpf_xdp_get_buff_len(frame->context)
                                          : ((const struct __sk_buff *)frame->context)->len;
}

enum { FPDUS_PER_FRAME = 1024, RDMAP_BYTES_KEPT = RDMAP_BYTES_NEEDED };

/* Only captures are decoded. */
#define show_bth(frame, offset) (void)0
#define show_fpdu(header, size) (void)0
#define note_counted() (void)0
