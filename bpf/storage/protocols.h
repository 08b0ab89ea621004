/*
 * From the packets of a storage session to its queue. A protocol is three functions: one reads a command, one the id of
 * a completion, and one what the completion says of the request.
 */
#pragma once

#include "cue.h"
#include "storage/iser.h"
#include "storage/nfs.h"
#include "storage/nvme.h"
#include "storage/queue.h"

enum { ANY_PROTOCOL = 0xff };

INLINE bool read_command(const struct send *send, __u32 protocol, struct storage_message *message) {
    const bool any = protocol == ANY_PROTOCOL;
    return ((any || protocol == STORAGE_NVME) && read_nvme_command(send, message)) ||
           ((any || protocol == STORAGE_NFS) && read_nfs_command(send, message)) ||
           ((any || protocol == STORAGE_ISER) && read_iser_command(send, message));
}

INLINE bool read_completed_id(const struct send *send, __u32 protocol, __u32 *id) {
    return protocol == STORAGE_NVME  ? read_nvme_id(send, id)
           : protocol == STORAGE_NFS ? read_nfs_id(send, id)
                                     : read_iser_id(send, id);
}

INLINE void read_outcome(const struct send *send, struct storage_message *message) {
    if (message->protocol == STORAGE_NVME)
        read_nvme_outcome(send, message);
    else if (message->protocol == STORAGE_NFS)
        read_nfs_outcome(send, message);
    else
        read_iser_outcome(send, message);
}

INLINE struct send send_in(const struct frame *frame, const struct packet *packet) {
    return (struct send){frame, packet->offset, packet->payload, packet->traits & OP_LAST};
}

/* For a Send that did not show its session to be storage. A snap length may be why. */
INLINE void note_if_cut_off(const struct send *send, bool begins_like_command) {
    const bool has_size_of_command = send->size == NVME_COMMAND_SIZE || send->size == ISER_HEADERS_SIZE;
    const __u32 needed = begins_like_command ? send->size : has_size_of_command ? sizeof(struct nvme_command) : 0;
    struct storage_counts *counts =
        needed && send->offset + needed > frame_size(send->frame) ? array_at(storage_counts, 0) : NULL;
    if (counts)
        count(&counts->cut_off, 1);
}

INLINE void observe_client(const struct frame *frame, struct packet *packet, __u32 slot) {
    const struct flow *client = flow_at(slot);
    struct storage_queue *queue = client && client->storage ? map_find(storage_queues, &slot) : NULL;
    if (packet->traits & OP_RESPONSE) {
        note_answer(queue, true, packet);
        return;
    }
    if (queue)
        prefetch_queue(queue);
    const struct send send = send_in(frame, packet);
    struct storage_message message = {0};
    const bool is_command = read_command(&send, queue ? queue->protocol : ANY_PROTOCOL, &message);
    if (!queue && !(message.traits & STORAGE_DISTINCTIVE))
        note_if_cut_off(&send, is_command && message.operation == STORAGE_UNKNOWN);
    if (!is_command)
        return;
    if (!queue && message.traits & STORAGE_DISTINCTIVE) {
        open_queue(slot, message.protocol);
        queue = map_find(storage_queues, &slot);
    }
    begin_request(queue, slot, packet, &message);
}

INLINE void observe_completion(const struct send *send, struct storage_queue *queue, __u64 now) {
    __u32 id = 0;
    if (!read_completed_id(send, queue->protocol, &id))
        return;
    struct open_request *request = find_request(queue, key_of_request(id));
    if (!request) {
        queue->last_doubt = now;
        return;
    }
    read_outcome(send, &request->message);
    end_request(queue, request, now);
}

INLINE void observe_server(const struct frame *frame, struct packet *packet, __u32 cue) {
    const struct flow *server = flow_at(cue & SLOT_MASK);
    const struct flow *client = server ? peer_of(server, cue & SLOT_MASK) : NULL;
    struct storage_queue *queue = server && client ? map_find(storage_queues, &(__u32){server->peer}) : NULL;
    if (!queue)
        return;
    if (packet->traits & OP_RESPONSE) {
        note_answer(queue, false, packet);
        return;
    }
    const __u64 now = time_of(packet);
    const bool is_late = !is_read_request(packet) && psn_ahead(packet->psn, server->next) < -1;
    note_sending(queue, server, packet, cue & CUE_RESENT || is_late, now);
    if (is_read_request(packet)) {
        HEADER(reth, reth, frame, packet->offset - RETH_SIZE);
        if (cue & CUE_RESENT)
            fetch_again(queue, packet->psn);
        else if (reth)
            begin_fetch(queue, buffer_tag(be32(reth->remote_key), be32(reth->address_low)), packet->psn, now);
    } else if (!(cue & CUE_RESENT) && (packet->traits & OP_OPERATION) == OPERATION_SEND) {
        const struct send send = send_in(frame, packet);
        observe_completion(&send, queue, now);
    }
}

/* For a packet that account() has given CUE_STORAGE. */
INLINE void observe_storage(const struct frame *frame, struct packet *packet, __u32 cue) {
    if (cue & CUE_STORAGE_SERVER)
        observe_server(frame, packet, cue);
    else
        observe_client(frame, packet, cue & SLOT_MASK);
}
