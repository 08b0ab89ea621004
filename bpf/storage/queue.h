/*
 * Following storage requests, and splitting their time between the path and the server.
 *
 * The ACK of a command leaves the server when the command has arrived, and the reply leaves when the server is done.
 * Both take the same path, so the time between the two is the server's wherever it is observed. If the server fetches
 * data, its time stops at its RDMA Read and starts again when the last of the data has reached it. A reply that follows
 * other replies with no break may have been queueing for the path, so it counts as ready from the start of that run.
 *
 * The two directions of a queue may be on two CPUs. A race between them can misplace time, but changes no count, unless
 * a completion overtakes its own command: that request is then not counted.
 */
#pragma once

#include "packet.h"
#include "storage/requests.h"
#include "storage/tally.h"

enum { LEAST_BREAK_NS = 1000 };

INLINE __u64 time_after(__u64 time, __u64 earlier) {
    return time > earlier ? time - earlier : 0;
}

/* Starts to fetch what a command will write, or each of its atomic instructions would wait for a miss in turn. */
INLINE void prefetch_queue(const struct storage_queue *queue) {
    (void)READ_ONCE(queue->held);
    (void)READ_ONCE(queue->requests[0].started);
    (void)READ_ONCE(queue->requests[0].stage);
    (void)READ_ONCE(queue->commands.packets[READ_ONCE(queue->commands.added) % AWAITED].psn);
}

/* With no room, the request is later timed by the queue's latest round trip. */
INLINE void await_answer(struct awaited *awaited, __u32 psn, __u32 id) {
    const __u32 place = awaited->added;
    if (place - READ_ONCE(awaited->taken) >= AWAITED)
        return;
    awaited->packets[place % AWAITED].psn = psn;
    awaited->packets[place % AWAITED].id = id;
    exchange_word(&awaited->added, place + 1); /* ordered, so that the entry is there first */
}

SUBPROGRAM int open_queue(__u32 slot, __u32 protocol) {
    static const struct storage_queue idle;
    struct flow *client = flow_at(slot);
    struct storage_counts *counts = array_at(storage_counts, 0);
    (void)map_insert(storage_queues, &slot, &idle);
    struct storage_queue *queue = map_find(storage_queues, &slot);
    if (!client || !counts || !queue)
        return note_no_room();
    queue->serial = client->serial;
    queue->protocol = protocol;
    client->storage = STORAGE_CLIENT;
    count(&counts->queues, 1);
    return 0;
}

/* An id that is open already belonged to a request whose completion passed unseen. */
SUBPROGRAM int begin_request(struct storage_queue *queue, __u32 slot, struct packet *packet,
                             const struct storage_message *message) {
    const struct flow *client = flow_at(slot);
    if (!queue || !client || !packet || !message)
        return 0;
    struct flow *server = peer_of(client, slot);
    if (unlikely(server && server->storage != STORAGE_SERVER))
        server->storage = STORAGE_SERVER;

    const struct open_request request = {
        .started = time_of(packet), .slot = slot, .psn = packet->psn, .message = *message};
    if (!add_request(queue, key_of_request(message->id), &request))
        return note_no_room();
    if (message->traits & STORAGE_FETCHED)
        add_request(queue, key_of_buffer(message->buffer), &request);
    /* The ACK of a command that asks for none may come at any later time. */
    if (packet->traits & OP_SOLICITS || !(packet->traits & OP_LAST))
        await_answer(&queue->commands, packet->psn, message->id);
    return 0;
}

/* Takes the oldest command or RDMA Read that waits for an answer, if one to `psn` covers it. */
SUBPROGRAM int take_answered(struct storage_queue *queue, __u32 is_fetch, __u32 psn, __u64 now) {
    if (!queue)
        return false;
    struct awaited *awaited = is_fetch ? &queue->fetches : &queue->commands;
    const __u32 place = READ_ONCE(awaited->taken);
    const __u32 asked = awaited->packets[place % AWAITED].psn;
    if (place == READ_ONCE(awaited->added) || psn_ahead(psn, asked) < 0)
        return false;
    struct open_request *request = find_request(queue, key_of_request(awaited->packets[place % AWAITED].id));
    awaited->taken = place + 1;
    if (request && is_fetch && request->stage >= STAGE_FETCHING) {
        request->delivered = now + queue->round_trip;
        request->stage = STAGE_FETCHED;
    } else if (request && !is_fetch && request->psn == asked) {
        queue->round_trip = time_after(now, request->started) | 1;
        if (request->stage == STAGE_SENT) {
            request->delivered = now;
            request->stage = STAGE_DELIVERED;
        }
    }
    return place + 1 != READ_ONCE(awaited->added);
}

/* For the server's ACK, or the last packet of the client's response to an RDMA Read. */
SUBPROGRAM int note_answer(struct storage_queue *queue, __u32 is_fetch, struct packet *packet) {
    if (!queue || !packet || (!is_fetch && queue->commands.taken == READ_ONCE(queue->commands.added)))
        return 0;
    const __u64 now = time_of(packet);
    if (is_fetch)
        queue->fetch_ended = now;
    for (int i = 0; i < AWAITED && take_answered(queue, is_fetch, packet->psn, now); i++) {
    }
    return 0;
}

/* The server asks again from `psn` on, so the reads from there on are not answered after all. */
SUBPROGRAM int fetch_again(struct storage_queue *queue, __u32 psn) {
    struct awaited *awaited = queue ? &queue->fetches : NULL;
    for (int i = 0; awaited && i < AWAITED; i++) {
        const __u32 place = READ_ONCE(awaited->taken);
        if (!place || awaited->added - place >= AWAITED ||
            (place != awaited->added && psn_ahead(awaited->packets[place % AWAITED].psn, psn) <= 0))
            break;
        awaited->taken = place - 1;
    }
    return 0;
}

/* An RDMA Read for no known buffer continues the one before. */
SUBPROGRAM int begin_fetch(struct storage_queue *queue, __u32 buffer, __u32 psn, __u64 now) {
    if (!queue)
        return 0;
    const struct open_request *owner = find_request(queue, key_of_buffer(buffer));
    if (owner) {
        queue->fetching = owner->message.id;
        erase_request(queue, key_of_buffer(buffer));
    }
    struct open_request *request = find_request(queue, key_of_request(queue->fetching));
    if (!request || !(request->message.traits & STORAGE_FETCHED))
        return 0;
    /* An adapter has only a few reads in flight, so this one may have waited for another to end. */
    const bool may_have_queued = queue->fetches.added != READ_ONCE(queue->fetches.taken) ||
                                 now < READ_ONCE(queue->fetch_ended) + queue->round_trip + LEAST_BREAK_NS;
    if (!may_have_queued && (request->stage == STAGE_DELIVERED || request->stage == STAGE_FETCHED))
        request->server_ns += time_after(queue->busy_since, request->delivered);
    request->stage = STAGE_FETCHING;
    await_answer(&queue->fetches, psn, queue->fetching);
    return 0;
}

INLINE __u32 signs_of_trouble(const struct flow *server) {
    return (__u32)(server->counters.retransmitted_packets + server->counters.psn_gaps + server->counters.ce_packets);
}

/*
 * Gives the pace of a reply's data. With no loss or congestion to show for it, the path explains twice the last reply's
 * pace, or a round trip for each packet. Beyond that the sender stalled, which is the server's time.
 */
INLINE __u64 end_data(struct storage_queue *queue, const struct flow *server, __u32 packets, __u64 now) {
    const __u64 took = time_after(now, queue->reply_began);
    const __u64 slowest = 2 * queue->pace > queue->round_trip ? 2 * queue->pace : queue->round_trip;
    const __u64 stall =
        queue->pace && queue->signs == signs_of_trouble(server) ? time_after(took, slowest * packets) : 0;
    queue->busy_since += stall;
    queue->pace = (took - stall) / packets | 1;
    return queue->pace;
}

/*
 * For the first packet of each of the server's messages. A break is a silence longer than two packets of the last reply
 * took. One that ends with a resend was the path's doing, and so is none.
 */
SUBPROGRAM int note_sending(struct storage_queue *queue, const struct flow *server, const struct packet *packet,
                            __u32 is_again, __u64 now) {
    if (!queue || !server || !packet)
        return 0;
    if (unlikely(queue->gaps != (__u32)server->counters.psn_gaps)) {
        queue->gaps = (__u32)server->counters.psn_gaps;
        queue->last_doubt = now;
    }
    if (now > queue->busy_until && !is_again)
        queue->busy_since = now;
    const bool had_data = queue->busy_until == ~0ULL;
    if ((packet->traits & OP_OPERATION) != OPERATION_WRITE) {
        const __s32 packets = had_data ? psn_ahead(packet->psn, queue->reply_psn) : 0;
        queue->busy_until = now + LEAST_BREAK_NS + (packets > 0 ? 2 * end_data(queue, server, (__u32)packets, now) : 0);
    } else if (!had_data) {
        queue->busy_until = ~0ULL;
        queue->reply_began = now;
        queue->reply_psn = packet->psn;
        queue->signs = signs_of_trouble(server);
    }
    return 0;
}

/* Negative if no ACK tells it. */
INLINE __s64 server_time(const struct storage_queue *queue, const struct open_request *request) {
    __u64 delivered = request->delivered;
    if (request->stage != STAGE_DELIVERED && !queue->round_trip)
        return -1;
    if (request->message.traits & STORAGE_FETCHED && request->stage != STAGE_FETCHED &&
        queue->fetch_ended > request->started)
        delivered = queue->fetch_ended + queue->round_trip;
    else if (request->stage == STAGE_FETCHING)
        return -1;
    else if (request->stage == STAGE_SENT)
        delivered = request->started + queue->round_trip;
    return (__s64)(request->server_ns + time_after(queue->busy_since, delivered));
}

SUBPROGRAM int end_request(struct storage_queue *queue, const struct open_request *request, __u64 now) {
    if (!queue || !request)
        return 0;
    tally_request(request, now, server_time(queue, request));
    if (request->message.traits & STORAGE_FETCHED && request->stage < STAGE_FETCHING)
        erase_request(queue, key_of_buffer(request->message.buffer));
    erase_request(queue, key_of_request(request->message.id));
    return 0;
}
