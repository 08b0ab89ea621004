/* The life of a slot: taken from those on offer, filled with a flow, unlinked, and blanked for the next. */
#pragma once

#include "filter.h"
#include "groups.h"
#include "index.h"
#include "wide_window.h"

INLINE bool has_offers(void) {
    const struct pool *slots = array_at(pool, 0);
    return slots && READ_ONCE(slots->claimed) < READ_ONCE(slots->offered);
}

/* A blank record with its serial number set, or 0 if none is on offer. */
SUBPROGRAM __u32 take_slot(void) {
    struct pool *slots = array_at(pool, 0);
    if (!slots)
        return 0;
    if (take_number(&slots->claimed) >= READ_ONCE(slots->offered)) {
        count(&slots->claimed, ~0ULL);
        return 0;
    }
    const __u64 serial = take_number(&slots->taken);
    if (serial % OFFERS_BETWEEN_CALLS == 0)
        call_for_slots(slots);
    const __u32 *offer = word_at(offers, (__u32)(serial % OFFERS));
    const __u32 slot = offer ? *offer : 0;
    struct flow *flow = flow_at(slot);
    if (!flow)
        return 0;
    flow->serial = serial;
    return slot;
}

INLINE void begin_flow(struct flow *flow, const struct flow_key *key, __u32 point) {
    flow->key = *key;
    flow->state = FLOW_NEW;
    flow->cpu = this_cpu();
    flow->point = flow->other_point = flow->echo_point = point;
    flow->created = now_ns();
    flow->last_seen = now_ticks();
    flow->exchange.extremes.min = ~0ULL;
    flow->flags = in_single_mode() ? FLOW_SINGLE : 0;
}

/* Each further try takes another CPU changing the same chain in the same instant. */
enum { INSERTION_TRIES = 8 };

/* Makes a flow, or gives the one that is there. `found` is from search_index(). 0 if the table is full. */
SUBPROGRAM __u32 insert_flow(const struct flow_key *key, __u32 point, __u64 found) {
    if (!key)
        return 0;
    const __u32 slot = (__u32)found ? 0 : take_slot();
    struct flow *flow = flow_at(slot);
    if (!flow)
        return found & SLOT_MASK;
    begin_flow(flow, key, point);
    for (int tries = 0; tries < INSERTION_TRIES && !(__u32)found; tries++, found = search_index(key)) {
        if (enter_index(flow, slot, (__u32)(found >> 32))) {
            change_state(flow, FLOW_NEW, FLOW_LIVE);
            return slot;
        }
    }
    flow->state = FLOW_DISCARDED;
    return found & SLOT_MASK;
}

/*
 * Packets that already hold the record still count in it. User space waits for them before it reads the end. False if
 * it is still in its chain, and so must be unlinked again before it is freed.
 */
INLINE bool unlink_flow(struct flow *flow, __u32 slot) {
    *(volatile __u16 *)&flow->state = FLOW_UNLINKED;
    leave_groups(flow);
    if (!flow->unchained && leave_index(slot))
        flow->unchained = true;
    return flow->unchained;
}

INLINE void free_extras(const struct flow *flow, __u32 slot) {
    if (has_trouble(flow))
        paged_erase(troubles, slot);
    if (flow->rtt_spilled)
        paged_erase(rtt_spills, slot);
    if (flow->storage)
        map_erase(storage_queues, &slot);
    if (flow->flags & FLOW_WIDE) {
        paged_erase(wide_windows, stream_of(slot, STREAM_REQUESTS));
        paged_erase(wide_windows, stream_of(slot, STREAM_RESPONSES));
    }
}

/* Only for a slot that no program can still hold. */
SUBPROGRAM int free_slot(__u32 slot) {
    struct flow *flow = flow_at(slot);
    if (!flow)
        return 0;
    leave_groups(flow);
    free_extras(flow, slot);
    __builtin_memset(flow, 0, sizeof(*flow));
    return 0;
}
