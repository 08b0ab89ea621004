/* Maps, time and frames in user space. bpf/kernel/env.h is the same layer for the kernel, and explains each map. */
#pragma once

#include "native/datapath.h"

#define INLINE static inline __attribute__((always_inline))
#define SUBPROGRAM static
#define WIRE __attribute__((packed, may_alias))
#define OPAQUE(value) (void)(value)

/* The table of the call in progress: BPF code takes its maps to be global. */
static _Thread_local struct native_maps *current;

#define TICKS_PER_SECOND 1000000000ULL
#define array_at(map, index) (&current->map[index])
#define word_at(words, index) array_at(words, index)
#define map_find(map, key) current->map->find(current->map, key)
#define map_insert(map, key, value) current->map->put(current->map, key, value, false)
#define map_replace(map, key, value) current->map->put(current->map, key, value, true)
#define map_erase(map, key) current->map->erase(current->map, key)

/* Memory is paged already, and the caller offers slots before each frame. */
#define paged_at(array, index) array_at(array, index)
#define paged_find(map, key) map_find(map, &(__u32){key})
#define paged_insert(map, key, value) (void)map_insert(map, &(__u32){key}, value)
#define paged_erase(map, key) map_erase(map, &(__u32){key})
#define call_for_slots(pool) (void)(pool)

INLINE void repeat(__u32 times, long (*step)(__u32, void *), void *state) {
    for (__u32 i = 0; i < times && !step(i, state); i++) {
    }
}

/* A table has one thread, so the packet path needs no locked instructions. */
INLINE bool compare_and_swap(__u32 *word, __u32 expected, __u32 desired) {
    if (*word != expected)
        return false;
    *word = desired;
    return true;
}

INLINE __u32 exchange_word(__u32 *word, __u32 desired) {
    const __u32 before = *word;
    *word = desired;
    return before;
}

INLINE void count(__u64 *counter, __u64 amount) {
    *counter += amount;
}

INLINE void count_word(__u32 *counter) {
    ++*counter;
}

INLINE bool set_bits(__u32 *word, __u32 bits) {
    return ~exchange_word(word, *word | bits) & bits;
}

INLINE bool clear_bits(__u32 *word, __u32 bits) {
    return exchange_word(word, *word & ~bits) & bits;
}

INLINE __u64 take_number(__u64 *counter) {
    return (*counter)++;
}

INLINE __u16 this_cpu(void) {
    return 0;
}

INLINE __u64 now_ns(void) {
    return current->now;
}

INLINE __u64 now_ticks(void) {
    return current->now;
}

struct frame {
    const __u8 *data;
    __u32 size;
};

INLINE bool frame_is_hasty(const struct frame *frame) {
    (void)frame;
    return false;
}

INLINE const void *frame_bytes(const struct frame *frame, __u32 offset, void *spare, __u32 size) {
    (void)spare;
    return offset + size <= frame->size ? frame->data + offset : NULL;
}

INLINE const __u8 *frame_byte(const struct frame *frame, __u32 offset, __u8 *spare) {
    return frame_bytes(frame, offset, spare, 1);
}

INLINE bool frame_copy(const struct frame *frame, __u32 offset, void *to, __u32 size) {
    if (offset > frame->size || size > frame->size - offset)
        return false;
    __builtin_memcpy(to, frame->data + offset, size);
    return true;
}

/* A frame here starts after its link layer, which need not be Ethernet. So its head gets MAC addresses of zeros. */
enum { BYTES_BEFORE_FRAME = 14 };

INLINE bool frame_copy_head(const struct frame *frame, __u8 *to, __u32 size) {
    __builtin_memset(to, 0, BYTES_BEFORE_FRAME);
    to[BYTES_BEFORE_FRAME - 2] = (__u8)(current->ethertype >> 8);
    to[BYTES_BEFORE_FRAME - 1] = (__u8)current->ethertype;
    return frame_copy(frame, 0, to + BYTES_BEFORE_FRAME, size - BYTES_BEFORE_FRAME);
}

INLINE __u32 frame_size(const struct frame *frame) {
    return frame->size;
}

#define FPDUS_PER_FRAME (~0U)
#define RDMAP_BYTES_KEPT (current->witness ? FPDU_HEADERS_END - FPDU_UNTAGGED_END : RDMAP_BYTES_NEEDED)

INLINE void show_bth(const struct frame *frame, __u32 offset) {
    current->bth_offset = offset;
    if (current->witness)
        current->witness->on_bth(current->witness, frame->data + offset, frame->size - offset);
}

INLINE void show_fpdu(const __u8 *header, __u32 size) {
    if (current->witness)
        current->witness->on_fpdu(current->witness, header, size);
}

INLINE void note_counted(void) {
    current->was_counted = true;
}
