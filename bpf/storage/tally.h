/* Adding a completed request to the totals of its client, server and operation. */
#pragma once

#include "keys.h"

#include <rocetop/storage.h>

INLINE __u64 duration_bucket(__u64 ns) {
    if (ns >> FIRST_DURATION_OCTAVE == 0)
        return 0;
    __u64 octave = FIRST_DURATION_OCTAVE;
    for (int step = 16; step; step >>= 1)
        octave += exceeds(ns >> octave, (1ULL << step) - 1) * (__u64)step;
    return ((octave - FIRST_DURATION_OCTAVE - 1) << DURATION_STEP_BITS) + (ns >> (octave - DURATION_STEP_BITS));
}

/* It starts to fetch the bucket, since each atomic add would wait for its own cache miss in turn. */
INLINE __u32 *bucket_for(struct storage_tally *tally, enum storage_time time, __u64 ns) {
    __u64 bucket = duration_bucket(ns);
    OPAQUE(bucket);
    if (bucket >= DURATION_BUCKETS)
        bucket = DURATION_BUCKETS - 1;
    (void)READ_ONCE(tally->buckets[time][bucket]);
    return &tally->buckets[time][bucket];
}

INLINE int note_no_room(void) {
    struct storage_counts *counts = array_at(storage_counts, 0);
    if (counts)
        count(&counts->no_room, 1);
    return 0;
}

/* `server_ns` is negative if the time cannot be split. */
SUBPROGRAM int tally_request(const struct open_request *request, __u64 now, __s64 server_ns) {
    static const struct storage_tally nothing;
    const struct flow *client = request ? flow_at(request->slot) : NULL;
    if (!request || !client)
        return 0;
    const struct storage_message *message = &request->message;
    struct flow_key key = client->key;
    set_qps(&key, message->protocol, message->operation);
    struct storage_tally *tally = map_find(storage_tallies, &key);
    if (unlikely(!tally)) {
        (void)map_insert(storage_tallies, &key, &nothing);
        tally = map_find(storage_tallies, &key);
        if (!tally)
            return note_no_room();
    }

    const __u64 latency = now > request->started ? now - request->started : 0;
    const __u64 server = (__u64)server_ns < latency ? (__u64)server_ns : latency;
    __u32 *latency_bucket = bucket_for(tally, TIME_LATENCY, latency);
    __u32 *network_bucket = bucket_for(tally, TIME_NETWORK, latency - server);
    __u32 *server_bucket = bucket_for(tally, TIME_SERVER, server);
    tally->last_seen = now;
    count(&tally->requests, 1);
    count(&tally->sum_ns[TIME_LATENCY], latency);
    count_word(latency_bucket);
    if (server_ns >= 0) {
        count(&tally->sum_ns[TIME_NETWORK], latency - server);
        count(&tally->sum_ns[TIME_SERVER], server);
        count_word(network_bucket);
        count_word(server_bucket);
    }
    if (unlikely(message->status)) {
        tally->status = message->status;
        count(&tally->errors, 1);
    } else if (message->operation != STORAGE_OTHER) {
        const bool is_hidden = message->traits & STORAGE_BYTES_HIDDEN || message->operation == STORAGE_UNKNOWN;
        count(is_hidden ? &tally->bytes_hidden : &tally->bytes, is_hidden ? 1 : message->bytes);
    }
    if (unlikely(message->traits & STORAGE_STATUS_HIDDEN))
        count(&tally->status_hidden, 1);
    return 0;
}
