/* NVMe over Fabrics: a command capsule of 64 bytes and perhaps data, and a response capsule of 16. */
#pragma once

#include "storage/message.h"

struct WIRE nvme_descriptor {
    __le32 address[2];
    __le32 length;       /* of a keyed buffer: three bytes, then the first of its key */
    __le32 key_and_type; /* the rest of the key, then the type of this descriptor */
};

struct WIRE nvme_command {
    __u8 opcode;
    __u8 flags;
    __le16 id;
    __le32 namespace_id; /* a fabrics command has its type here */
    __le32 reserved[2];
    __le32 metadata[2];
    struct nvme_descriptor data;
};

struct WIRE nvme_arguments {
    __le16 log_page;
    __le16 log_words; /* less one; in a read these two are the low half of the first block */
    __le32 first_block_high;
    __le16 blocks; /* less one; for a log page an offset, which is a multiple of 4 */
    __le16 control;
};

struct WIRE nvme_completion {
    __le32 result[2];
    __le16 queue_head;
    __le16 queue_id; /* Linux fills it in, and SPDK always sends 0 */
    __le16 id;
    __le16 status; /* above the phase bit */
};

enum {
    NVME_FLUSH = 0x00,
    NVME_WRITE = 0x01,
    NVME_READ = 0x02, /* and Get Log Page, on the admin queue */
    NVME_WRITE_ZEROES = 0x08,
    NVME_DISCARD = 0x09, /* and Set Features, on the admin queue */
    NVME_EVENT_REQUEST = 0x0c,
    NVME_KEEP_ALIVE = 0x18,
    NVME_ZONE_APPEND = 0x7d,
    NVME_FABRICS = 0x7f,
};

enum {
    NVME_COMMAND_SIZE = 64,
    NVME_USES_SGL = 0x40,
    NVME_FUSED = 0x03,
    NVME_TO_SERVER = 1, /* in an opcode, or the type of a fabrics command */
    NVME_CONNECT = 1,
    NVME_CONNECT_SIZE = 1024,
    NVME_LEAST_BLOCK = 512,
    NVME_IN_CAPSULE = 0x01,
    NVME_LIST_IN_CAPSULE = 0x31, /* of keyed descriptors, as SPDK sends for a scattered buffer */
    NVME_MOST_DESCRIPTORS = 16,
    NVME_KEYED = 0x40,
    NVME_KEYED_AND_INVALIDATED = 0x4f,
    NVME_KEYED_LENGTH = 0xffffff,
};

enum {
    NVME_INTERNAL_ERROR = 0x006,
    NVME_INTERRUPTED = 0x021,
    NVME_FIRST_STATUS_OF_IO = 0x080,
    NVME_OF_THE_COMMAND = 0x100, /* a type of status */
    NVME_PATH_INACCESSIBLE = 0x302,
    NVME_PATH_IN_TRANSITION = 0x303,
    NVME_STATUS_TYPE = 0x700,
    NVME_STATUS_CODE = 0x7ff,
    NVME_DO_NOT_RETRY = 0x4000,
};

/* With the last, a snap length has hidden the arguments that would tell a read from a log page. */
enum nvme_dialect { NVME_IO, NVME_ADMIN, NVME_READ_OR_LOG_PAGE, NVME_LIKELY_READ };

INLINE bool fits_its_capsule(const struct send *send, __u32 type, __u32 length) {
    if (type == NVME_KEYED || type == NVME_KEYED_AND_INVALIDATED)
        return send->is_whole && send->size == NVME_COMMAND_SIZE;
    return (type == NVME_IN_CAPSULE || type == NVME_LIST_IN_CAPSULE) &&
           (send->is_whole ? send->size - NVME_COMMAND_SIZE == length : send->size - NVME_COMMAND_SIZE < length);
}

INLINE __u32 tag_of_descriptor(const struct nvme_descriptor *keyed) {
    return buffer_tag(le32(keyed->length) >> 24 | le32(keyed->key_and_type) << 8, le32(keyed->address[0]));
}

/* The bytes of all the buffers in the capsule's list. 0 if some of it is hidden. */
INLINE __u32 length_of_list(const struct send *send) {
    __u32 length = 0;
    for (__u32 i = 0; i < NVME_MOST_DESCRIPTORS; i++) {
        const __u32 place = NVME_COMMAND_SIZE + i * (__u32)sizeof(struct nvme_descriptor);
        FIELDS(nvme_descriptor, keyed, send, place);
        if (!keyed)
            break;
        length += le32(keyed->length) & NVME_KEYED_LENGTH;
        if (place + sizeof(*keyed) == send->size)
            return send->is_whole ? length : 0;
    }
    return 0;
}

/* A queue that began before we looked does not say whether it is the admin queue, but its completions may. */
INLINE void read_nvme_transfer(const struct send *send, bool is_read, __u32 length, struct storage_message *message) {
    FIELDS(nvme_arguments, arguments, send, sizeof(struct nvme_command));
    const __u32 blocks = arguments ? le16(arguments->blocks) + 1U : 1;
    const bool fits_log_page = arguments && blocks % 4 == 1 && le16(arguments->log_words) == (__u16)(length / 4 - 1);
    message->operation = is_read ? STORAGE_READ : STORAGE_WRITE;
    message->bytes = length;
    message->dialect = !is_read        ? NVME_IO
                       : !arguments    ? NVME_LIKELY_READ
                       : fits_log_page ? NVME_READ_OR_LOG_PAGE
                                       : NVME_IO;
    message->traits |= STORAGE_PROMPT | (length ? 0 : STORAGE_BYTES_HIDDEN);
    /* Protection information or other metadata follows each block on the wire. */
    const __u32 metadata = length / blocks % NVME_LEAST_BLOCK;
    if (length >= blocks * NVME_LEAST_BLOCK && length % blocks == 0 &&
        (!metadata || metadata == 8 || metadata == 16 || metadata == 64)) {
        message->traits |= STORAGE_DISTINCTIVE;
        message->bytes -= blocks * metadata;
    }
}

INLINE bool read_nvme_command(const struct send *send, struct storage_message *message) {
    FIELDS(nvme_command, capsule, send, 0);
    if (!capsule || send->size < NVME_COMMAND_SIZE || (capsule->flags & ~NVME_FUSED) != NVME_USES_SGL ||
        capsule->metadata[0] || capsule->metadata[1])
        return false;
    const __u32 type = le32(capsule->data.key_and_type) >> 24;
    __u32 length = le32(capsule->data.length) & (type & NVME_KEYED ? NVME_KEYED_LENGTH : ~0U);
    const __u32 namespace_id = le32(capsule->namespace_id);
    const __u8 opcode = capsule->opcode;
    /* An event request stays open for life, and has no latency. */
    if (!fits_its_capsule(send, type, length) || (opcode == NVME_EVENT_REQUEST && !namespace_id))
        return false;

    *message = (struct storage_message){
        .id = le16(capsule->id), .protocol = STORAGE_NVME, .operation = STORAGE_OTHER, .dialect = NVME_ADMIN};
    if (type != NVME_IN_CAPSULE && length && (opcode == NVME_FABRICS ? namespace_id : opcode) & NVME_TO_SERVER) {
        message->traits = STORAGE_FETCHED;
        message->buffer = tag_of_descriptor(&capsule->data);
    }
    if (type == NVME_LIST_IN_CAPSULE) {
        FIELDS(nvme_descriptor, first, send, NVME_COMMAND_SIZE);
        message->buffer = first ? tag_of_descriptor(first) : 0;
        length = length_of_list(send);
    }
    const bool has_namespace = namespace_id && namespace_id != ~0U;
    if (has_namespace && (opcode == NVME_READ || opcode == NVME_WRITE || opcode == NVME_ZONE_APPEND)) {
        read_nvme_transfer(send, opcode == NVME_READ, length, message);
    } else if (has_namespace && (opcode == NVME_FLUSH || opcode == NVME_WRITE_ZEROES || opcode == NVME_DISCARD)) {
        message->dialect = NVME_IO;
        message->traits |= opcode == NVME_FLUSH ? STORAGE_PROMPT : 0;
    } else if (opcode == NVME_FABRICS ? namespace_id == NVME_CONNECT && length == NVME_CONNECT_SIZE
                                      : opcode == NVME_KEEP_ALIVE && !namespace_id && !length) {
        message->traits |= STORAGE_DISTINCTIVE;
    }
    return true;
}

INLINE bool read_nvme_id(const struct send *send, __u32 *id) {
    FIELDS(nvme_completion, completion, send, 0);
    if (!completion || send->size != sizeof(*completion))
        return false;
    *id = le16(completion->id);
    return true;
}

/* Whether a status tells of a disk or a path that failed, and not of a command that was refused. */
INLINE bool is_failure_of_io(__u32 code) {
    return code == NVME_INTERNAL_ERROR ||
           (code >= NVME_FIRST_STATUS_OF_IO && (code & NVME_STATUS_TYPE) != NVME_OF_THE_COMMAND);
}

/* The host asks again, perhaps by another path. A planned failover gives the last two. */
INLINE bool asks_to_retry(__u32 status) {
    const __u32 code = status & NVME_STATUS_CODE;
    return !(status & NVME_DO_NOT_RETRY) &&
           (code == NVME_INTERRUPTED || code == NVME_PATH_INACCESSIBLE || code == NVME_PATH_IN_TRANSITION);
}

/* A host probes for features with admin commands that fail, so those are no errors. */
INLINE void read_nvme_outcome(const struct send *send, struct storage_message *message) {
    FIELDS(nvme_completion, completion, send, 0);
    if (!completion || message->dialect == NVME_ADMIN)
        return;
    const __u32 status = le16(completion->status) >> 1;
    const __u32 code = status & NVME_STATUS_CODE;
    const bool may_be_admin = message->dialect != NVME_IO && !completion->queue_id;
    if (may_be_admin && (code ? !is_failure_of_io(code) : message->dialect == NVME_READ_OR_LOG_PAGE))
        message->operation = STORAGE_OTHER;
    else if (asks_to_retry(status))
        message->bytes = 0;
    else
        message->status = code;
}
