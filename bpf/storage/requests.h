/*
 * The open requests of a queue. The queue holds the first few itself, in its lowest free places, so that a shallow one
 * keeps to a few cache lines. The client's direction adds requests, and the server's takes them out.
 */
#pragma once

#include "common.h"

INLINE __u64 key_of_request(__u32 id) {
    return id;
}

/* Its entry only leads to the request with its message's id. */
INLINE __u64 key_of_buffer(__u32 tag) {
    return 1ULL << 32 | tag;
}

INLINE struct request_key shared_key(const struct storage_queue *queue, __u64 key) {
    return (struct request_key){queue->serial, (__u32)key, (__u32)(key >> 32)};
}

/* HELD_REQUESTS if the queue does not hold it. */
SUBPROGRAM __u64 place_of_request(const struct storage_queue *queue, __u64 key) {
    __u32 held = queue ? READ_ONCE(queue->held) : 0;
    for (__u64 place = 0; place < HELD_REQUESTS && held; place++, held >>= 1)
        if (held & 1 && queue->keys[place] == key)
            return place;
    return HELD_REQUESTS;
}

INLINE struct open_request *find_request(struct storage_queue *queue, __u64 key) {
    const __u64 place = place_of_request(queue, key);
    if (place < HELD_REQUESTS)
        return &queue->requests[place];
    const struct request_key shared = shared_key(queue, key);
    return READ_ONCE(queue->shared) ? map_find(open_requests, &shared) : NULL;
}

SUBPROGRAM int erase_request(struct storage_queue *queue, __u64 key) {
    const __u64 place = place_of_request(queue, key);
    if (!queue || (place < HELD_REQUESTS && clear_bits(&queue->held, 1U << place)) || !READ_ONCE(queue->shared))
        return 0;
    const struct request_key shared = shared_key(queue, key);
    if (map_erase(open_requests, &shared))
        count(&queue->shared, ~0ULL);
    return 0;
}

/* The number of the only bit that is set. */
INLINE __u64 number_of_bit(__u64 bit) {
    return exceeds(bit & 0xffff0000, 0) * 16 + exceeds(bit & 0xff00ff00, 0) * 8 + exceeds(bit & 0xf0f0f0f0, 0) * 4 +
           exceeds(bit & 0xcccccccc, 0) * 2 + exceeds(bit & 0xaaaaaaaa, 0);
}

/* It replaces one with the same key. False if there is no room. */
INLINE bool add_request(struct storage_queue *queue, __u64 key, const struct open_request *request) {
    if (READ_ONCE(queue->held) || READ_ONCE(queue->shared))
        erase_request(queue, key);
    const __u32 held = READ_ONCE(queue->held);
    const __u32 lowest_free = ~held & (held + 1);
    if (unlikely(!lowest_free)) {
        const struct request_key shared = shared_key(queue, key);
        count(&queue->shared, 1);
        if (map_replace(open_requests, &shared, request))
            return true;
        count(&queue->shared, ~0ULL);
        return false;
    }
    __u64 place = number_of_bit(lowest_free);
    OPAQUE(place);
    queue->keys[place % HELD_REQUESTS] = key;
    queue->requests[place % HELD_REQUESTS] = *request;
    return set_bits(&queue->held, lowest_free);
}

/* The request may have outlasted its queue. */
INLINE void forget_request(__u32 slot, const struct request_key *key) {
    struct storage_queue *queue = map_find(storage_queues, &slot);
    if (queue && queue->serial == key->serial)
        erase_request(queue, key->is_buffer ? key_of_buffer(key->id) : key_of_request(key->id));
    else
        map_erase(open_requests, key);
}
