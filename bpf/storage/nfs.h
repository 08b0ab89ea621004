/* NFS 3 and 4 in ONC RPC (RFC 1813, 8881 and 5531), over RPC-over-RDMA version 1 (RFC 8166). */
#pragma once

#include "storage/message.h"

struct WIRE xdr_word {
    __be32 value;
};

struct WIRE xdr_pair {
    __be32 first;
    __be32 second;
};

struct WIRE rpc_rdma_header {
    __be32 xid;
    __be32 version;
    __be32 credits;
    __be32 type;
    __be32 has_read_list; /* or the code of an error */
};

struct WIRE read_segment {
    __be32 position;
    __be32 remote_key;
    __be32 length;
    __be32 address_high;
    __be32 address_low;
    __be32 has_next;
};

struct WIRE rpc_call {
    __be32 xid;
    __be32 direction;
    __be32 rpc_version;
    __be32 program;
};

struct WIRE rpc_procedure {
    __be32 version;
    __be32 number;
    __be32 credential_flavor;
    __be32 credential_size;
};

struct WIRE rpc_reply {
    __be32 xid;
    __be32 direction;
    __be32 is_denied;
    __be32 verifier_flavor; /* or why it is denied */
    __be32 verifier_size;   /* or what is wrong with the credentials */
};

enum { RDMA_MSG, RDMA_NOMSG, RDMA_ERROR = 4 };
enum { RPC_CALL, RPC_REPLY, RPC_VERSION = 2, RPCSEC_GSS = 6, GSS_SERVICE_OFFSET = 12, GSS_SERVICE_NONE = 1 };
enum { RPC_AUTH_ERROR = 1, GSS_CONTEXT_UNKNOWN = 13, GSS_CONTEXT_EXPIRED = 14 };
enum { NFS_PROGRAM = 100003, NFS4_COMPOUND = 1, NFS3_READ = 6, NFS3_WRITE = 7 };
enum { NFS4_PUTFH = 22, NFS4_READ = 25, NFS4_WRITE = 38, NFS4_SEQUENCE = 53, NFS4_READ_PLUS = 68 };

enum {
    SEGMENT_SIZE = 16,
    MOST_READ_SEGMENTS = 16,
    MOST_WRITE_CHUNKS = 2,
    OPERATIONS_BEFORE_DATA = 3,
    SEQUENCE_ARGUMENTS_SIZE = 32,
    SEQUENCE_RESULT_SIZE = 36,
    STATE_ID_SIZE = 16,
    FILE_OFFSET_SIZE = 8,
    NFS3_ATTRIBUTES_SIZE = 84,
    NFS3_EARLIER_ATTRIBUTES_SIZE = 24,
    NOWHERE = 1 << 20, /* a place beyond every packet, so that all that follows is hidden too */
};

/* A sealed body is signed or encrypted by Kerberos, or travels by RDMA and not in the Send. */
enum nfs_dialect { NFS_SEALED, NFS_3, NFS_4, NFS_NO_STATUS };

INLINE bool read_word(const struct send *send, __u32 place, __u32 *value) {
    FIELDS(xdr_word, word, send, place);
    *value = word ? be32(word->value) : 0;
    return word;
}

INLINE __u32 padded(__u32 size) {
    return size < NOWHERE ? (size + 3) & ~3U : NOWHERE;
}

/* These give the place after what is at `place`. */

INLINE __u32 skip_opaque(const struct send *send, __u32 place) {
    __u32 size;
    return read_word(send, place, &size) ? place + 4 + padded(size) : NOWHERE;
}

INLINE __u32 skip_optional(const struct send *send, __u32 place, __u32 size) {
    __u32 is_there;
    return read_word(send, place, &is_there) ? place + 4 + (is_there ? size : 0) : NOWHERE;
}

/* An optional chunk. Its count of segments is read with its flag, so it must not end the packet. */
INLINE __u32 skip_chunk(const struct send *send, __u32 place, bool *is_there) {
    FIELDS(xdr_pair, chunk, send, place);
    *is_there = chunk && chunk->first;
    return !chunk ? NOWHERE : place + (chunk->first ? 8 + (be32(chunk->second) & 0xffff) * SEGMENT_SIZE : 4);
}

/* The place of the RPC message, after the read list, the write list and the reply chunk. */
INLINE __u32 skip_chunk_lists(const struct send *send, __u32 has_read_list) {
    __u32 place = sizeof(struct rpc_rdma_header);
    for (int i = 0; i < MOST_READ_SEGMENTS && has_read_list; i++) {
        place += sizeof(struct read_segment);
        if (!read_word(send, place - 4, &has_read_list))
            return NOWHERE;
    }
    bool is_there = true;
    for (int i = 0; i <= MOST_WRITE_CHUNKS && is_there; i++)
        place = skip_chunk(send, place, &is_there);
    return has_read_list || is_there ? NOWHERE : skip_chunk(send, place, &is_there);
}

INLINE void read_count(const struct send *send, __u32 place, struct storage_message *message) {
    __u32 bytes;
    message->traits |= STORAGE_BYTES_HIDDEN;
    if (read_word(send, place, &bytes))
        message->traits &= (__u8)~STORAGE_BYTES_HIDDEN;
    message->bytes = bytes;
}

/* The first operation that does more than name the session and the file says what a compound is. */
INLINE void read_compound(const struct send *send, __u32 place, struct storage_message *message) {
    place = skip_opaque(send, place) + 8; /* the tag, the minor version and the number of operations */
    for (int i = 0; i < OPERATIONS_BEFORE_DATA; i++) {
        __u32 operation;
        if (!read_word(send, place, &operation)) {
            message->operation = place == send->size ? STORAGE_OTHER : STORAGE_UNKNOWN;
            return;
        }
        place += 4;
        if (operation == NFS4_SEQUENCE) {
            place += SEQUENCE_ARGUMENTS_SIZE;
        } else if (operation == NFS4_PUTFH) {
            place = skip_opaque(send, place);
        } else if (operation == NFS4_READ || operation == NFS4_READ_PLUS || operation == NFS4_WRITE) {
            message->operation = operation == NFS4_WRITE ? STORAGE_WRITE : STORAGE_READ;
            read_count(send, place + STATE_ID_SIZE + FILE_OFFSET_SIZE + (operation == NFS4_WRITE ? 4 : 0), message);
            return;
        } else {
            break;
        }
    }
    message->operation = STORAGE_OTHER;
}

INLINE void read_nfs_call(const struct send *send, __u32 place, struct storage_message *message) {
    FIELDS(rpc_procedure, procedure, send, place);
    if (!procedure)
        return;
    const __u32 version = be32(procedure->version);
    const __u32 number = be32(procedure->number);
    place += sizeof(*procedure);
    __u32 service = GSS_SERVICE_NONE;
    if (procedure->credential_flavor == be32(RPCSEC_GSS))
        read_word(send, place + GSS_SERVICE_OFFSET, &service);
    const bool is_plain = service == GSS_SERVICE_NONE;
    place = is_plain ? skip_opaque(send, place + padded(be32(procedure->credential_size)) + 4) : NOWHERE;

    if (!number) {
        message->operation = STORAGE_OTHER;
        message->dialect = NFS_NO_STATUS;
    } else if (version == 3) {
        message->operation = number == NFS3_READ ? STORAGE_READ : number == NFS3_WRITE ? STORAGE_WRITE : STORAGE_OTHER;
        message->dialect = is_plain ? NFS_3 : NFS_SEALED;
        read_count(send, skip_opaque(send, place) + FILE_OFFSET_SIZE, message);
    } else if (version == 4 && number == NFS4_COMPOUND && is_plain) {
        message->dialect = NFS_4;
        read_compound(send, place, message);
    }
}

INLINE bool read_nfs_command(const struct send *send, struct storage_message *message) {
    FIELDS(rpc_rdma_header, header, send, 0);
    if (!header || header->version != be32(1) || be32(header->type) > RDMA_NOMSG || be32(header->has_read_list) > 1)
        return false;
    *message = (struct storage_message){.id = be32(header->xid),
                                        .protocol = STORAGE_NFS,
                                        .operation = STORAGE_UNKNOWN,
                                        .traits = STORAGE_PROMPT | STORAGE_BYTES_HIDDEN};
    if (header->has_read_list) {
        FIELDS(read_segment, segment, send, sizeof(*header));
        message->traits |= STORAGE_FETCHED;
        message->buffer = segment ? buffer_tag(be32(segment->remote_key), be32(segment->address_low)) : 0;
    }
    if (header->type == be32(RDMA_NOMSG))
        return header->has_read_list;

    const __u32 place = skip_chunk_lists(send, header->has_read_list);
    FIELDS(rpc_call, call, send, place);
    if (!call)
        return true;
    /* The client also answers the server's callbacks on this queue pair. */
    if (be32(call->xid) != message->id || call->direction != be32(RPC_CALL) || call->rpc_version != be32(RPC_VERSION))
        return false;
    if (call->program == be32(NFS_PROGRAM)) {
        message->traits |= STORAGE_DISTINCTIVE;
        read_nfs_call(send, place + (__u32)sizeof(*call), message);
    } else {
        message->operation = STORAGE_OTHER;
        message->dialect = NFS_NO_STATUS;
    }
    return true;
}

/* A callback has XIDs of its own, and no chunks. */
INLINE bool read_nfs_id(const struct send *send, __u32 *id) {
    FIELDS(rpc_rdma_header, header, send, 0);
    if (!header || header->version != be32(1))
        return false;
    *id = be32(header->xid);
    FIELDS(rpc_call, call, send, sizeof(*header) + 8);
    return !call || be32(call->xid) != *id || call->direction != be32(RPC_CALL) ||
           call->rpc_version != be32(RPC_VERSION);
}

/*
 * Most statuses are ordinary answers, such as that a file is not there, or tell the client to try again. "No such
 * device" is how a SEEK learns that a file has no more data.
 */
INLINE bool is_nfs_failure(__u32 status, __u8 operation) {
    enum { IO = 5, FBIG = 27, NOSPC = 28, ROFS = 30, DQUOT = 69, FIRST_OF_ITS_OWN = 10000, FAULT = 10006 };
    return status == IO || status == FBIG || status == NOSPC || status == ROFS || status == DQUOT || status == FAULT ||
           (operation <= STORAGE_WRITE && status < FIRST_OF_ITS_OWN);
}

/* Where a successful read or write says how many bytes it moved. 0 for READ_PLUS, which has no one count. */
INLINE __u32 place_of_count(const struct send *send, __u32 place, const struct storage_message *message) {
    const bool is_write = message->operation == STORAGE_WRITE;
    if (message->dialect == NFS_3)
        return skip_optional(send, is_write ? skip_optional(send, place, NFS3_EARLIER_ATTRIBUTES_SIZE) : place,
                             NFS3_ATTRIBUTES_SIZE);
    place = skip_opaque(send, place) + 4; /* the tag and the number of results */
    for (int i = 0; i < OPERATIONS_BEFORE_DATA; i++) {
        __u32 operation;
        read_word(send, place, &operation);
        place += 8; /* with its status */
        if (operation == NFS4_SEQUENCE)
            place += SEQUENCE_RESULT_SIZE;
        else if (operation == NFS4_READ || operation == NFS4_WRITE)
            return is_write ? place : place + 4;
        else if (operation != NFS4_PUTFH)
            return operation == NFS4_READ_PLUS ? 0 : NOWHERE;
    }
    return NOWHERE;
}

INLINE void read_nfs_result(const struct send *send, __u32 place, struct storage_message *message) {
    __u32 status;
    if (message->dialect == NFS_NO_STATUS)
        return;
    if (message->dialect == NFS_SEALED || !read_word(send, place, &status)) {
        message->traits |= STORAGE_STATUS_HIDDEN | STORAGE_BYTES_HIDDEN;
    } else if (status) {
        message->status = is_nfs_failure(status, message->operation) ? status : 0;
        message->bytes = 0;
    } else if (message->operation <= STORAGE_WRITE) {
        place = place_of_count(send, place + 4, message);
        if (place)
            read_count(send, place, message);
    }
}

INLINE void read_nfs_outcome(const struct send *send, struct storage_message *message) {
    FIELDS(rpc_rdma_header, header, send, 0);
    if (header && header->type == be32(RDMA_ERROR)) {
        message->status = STATUS_RPC_RDMA_ERROR | (be32(header->has_read_list) & 0xff);
        return;
    }
    const bool is_inline = header && header->type == be32(RDMA_MSG);
    /* Only a reply that may be long, such as to an OPEN or a READDIR, goes by RDMA Write. */
    if (!is_inline && message->operation == STORAGE_OTHER)
        return;
    __u32 place = is_inline ? skip_chunk_lists(send, header->has_read_list) : NOWHERE;
    FIELDS(rpc_reply, reply, send, place);
    if (reply && reply->is_denied) {
        const __u32 cause = be32(reply->verifier_flavor);
        const __u32 fault = be32(reply->verifier_size);
        /* Each Kerberos context ends so. The client makes another, and asks again. */
        if (cause == RPC_AUTH_ERROR && (fault == GSS_CONTEXT_UNKNOWN || fault == GSS_CONTEXT_EXPIRED))
            message->bytes = 0;
        else
            message->status = STATUS_RPC_DENIED | (cause & 0xff);
        return;
    }
    place = reply ? place + (__u32)sizeof(*reply) + padded(be32(reply->verifier_size)) : NOWHERE;
    __u32 acceptance;
    read_word(send, place, &acceptance);
    if (!acceptance)
        read_nfs_result(send, place + 4, message);
    else if (message->dialect != NFS_NO_STATUS) /* a client probes for other programs and versions */
        message->status = STATUS_RPC_FAILED | (acceptance & 0xff);
}
