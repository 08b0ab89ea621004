/* iSCSI (RFC 7143) over iSER (RFC 7145): a header of 28 bytes, then iSCSI's own. */
#pragma once

#include "storage/message.h"

struct WIRE iser_header {
    __u8 flags;
    __u8 reserved[3];
    __be32 write_key;
    __be32 write_address[2];
    __be32 read_key;
    __be32 read_address[2];
    __u8 opcode;
    __u8 iscsi_flags;
    __u8 response;
    __u8 status;
    __be32 data_size; /* of what follows iSCSI's header; the first byte counts further headers */
    __be32 unit[2];
    __be32 task;
};

struct WIRE scsi_command {
    __be32 length;
    __be32 sequence[2];
    __u8 operation;
    __u8 arguments[3];
};

struct WIRE scsi_sense {
    __be16 size;
    __u8 format;
    __u8 descriptor_key;
    __u8 fixed_key;
    __u8 information[3];
};

struct WIRE sense_code {
    __be16 code_and_qualifier;
};

enum { ISER_CONTROL = 0x10, ISER_WRITE_KEY_VALID = 0x08, ISER_READ_KEY_VALID = 0x04, ISER_HEADERS_SIZE = 76 };
enum { ISCSI_OPCODE = 0x3f, ISCSI_COMMAND = 0x01, ISCSI_RESPONSE = 0x21, ISCSI_READS = 0x40, ISCSI_WRITES = 0x20 };
enum { SCSI_READ = 0x08, SCSI_WRITE = 0x0a, SCSI_SYNCHRONIZE_CACHE = 0x35, SCSI_SYNCHRONIZE_CACHE_16 = 0x91 };
enum { SCSI_CHECK_CONDITION = 2, SCSI_BUSY = 8, SCSI_TASK_SET_FULL = 0x28 };
enum { SENSE_RECOVERED = 1, SENSE_NOT_READY = 2, SENSE_UNIT_ATTENTION = 6, SENSE_DESCRIPTORS = 0x72 };
enum { SENSE_PATH_IN_TRANSITION = 0x040a, DESCRIPTOR_CODE_OFFSET = 4, FIXED_CODE_OFFSET = 14 };

INLINE bool is_iscsi(const struct iser_header *header, __u8 opcode) {
    return header && (header->flags & ~(ISER_WRITE_KEY_VALID | ISER_READ_KEY_VALID)) == ISER_CONTROL &&
           (header->opcode & ISCSI_OPCODE) == opcode;
}

/* READ and WRITE of 6, 10, 12 and 16 bytes differ in the bits of their groups, which are 0, 1, 5 and 4. */
INLINE bool is_scsi(__u8 operation, __u8 kind) {
    return (operation & 0x5f) == kind;
}

INLINE bool read_iser_command(const struct send *send, struct storage_message *message) {
    FIELDS(iser_header, header, send, 0);
    if (!is_iscsi(header, ISCSI_COMMAND) || send->size < ISER_HEADERS_SIZE)
        return false;
    *message = (struct storage_message){.id = be32(header->task),
                                        .protocol = STORAGE_ISER,
                                        .operation = STORAGE_UNKNOWN,
                                        .traits = STORAGE_BYTES_HIDDEN};
    if (header->flags & ISER_WRITE_KEY_VALID) {
        message->traits |= STORAGE_FETCHED;
        message->buffer = buffer_tag(be32(header->write_key), be32(header->write_address[1]));
    }
    FIELDS(scsi_command, scsi, send, sizeof(*header));
    if (!scsi)
        return true;
    const bool reads = header->iscsi_flags & ISCSI_READS && is_scsi(scsi->operation, SCSI_READ);
    const bool writes = header->iscsi_flags & ISCSI_WRITES && is_scsi(scsi->operation, SCSI_WRITE);
    message->operation = reads ? STORAGE_READ : writes ? STORAGE_WRITE : STORAGE_OTHER;
    message->bytes = be32(scsi->length);
    message->traits &= STORAGE_FETCHED;
    if (reads || writes || scsi->operation == SCSI_SYNCHRONIZE_CACHE || scsi->operation == SCSI_SYNCHRONIZE_CACHE_16)
        message->traits |= STORAGE_PROMPT;
    const bool has_buffer = header->flags & ISER_READ_KEY_VALID;
    if (!(header->response | header->status) && has_buffer == !!(header->iscsi_flags & ISCSI_READS) &&
        be32(header->data_size) <= (header->iscsi_flags & ISCSI_WRITES ? message->bytes : 0) &&
        (!send->is_whole || send->size == ISER_HEADERS_SIZE + be32(header->data_size)))
        message->traits |= STORAGE_DISTINCTIVE;
    return true;
}

INLINE bool read_iser_id(const struct send *send, __u32 *id) {
    FIELDS(iser_header, header, send, 0);
    if (!is_iscsi(header, ISCSI_RESPONSE))
        return false;
    *id = be32(header->task);
    return true;
}

INLINE bool is_in_transition(const struct send *send, bool has_descriptors) {
    const __u32 place = ISER_HEADERS_SIZE + (has_descriptors ? DESCRIPTOR_CODE_OFFSET : FIXED_CODE_OFFSET);
    FIELDS(sense_code, detail, send, place);
    return detail && be16(detail->code_and_qualifier) == SENSE_PATH_IN_TRANSITION;
}

/* The status is iSCSI's response, SCSI's status and the sense key, a byte each. Inquiries that fail are no errors. */
INLINE void read_iser_outcome(const struct send *send, struct storage_message *message) {
    FIELDS(iser_header, header, send, 0);
    if (!header || !(header->response | header->status) || !(message->traits & STORAGE_PROMPT))
        return;
    FIELDS(scsi_sense, sense, send, ISER_HEADERS_SIZE);
    __u32 key = 0;
    /* With these the target only has the initiator ask again. */
    bool is_deferred = header->status == SCSI_BUSY || header->status == SCSI_TASK_SET_FULL;
    if (sense && header->status == SCSI_CHECK_CONDITION) {
        /* Both are loaded, since the verifier refuses a choice between two places on the stack. */
        const __u32 keys = READ_ONCE(sense->descriptor_key) << 8 | READ_ONCE(sense->fixed_key);
        const bool has_descriptors = (sense->format & 0x7e) == SENSE_DESCRIPTORS;
        key = keys >> (has_descriptors ? 8 : 0) & 0xf;
        is_deferred =
            key == SENSE_UNIT_ATTENTION || (key == SENSE_NOT_READY && is_in_transition(send, has_descriptors));
    }
    if (is_deferred && !header->response)
        message->bytes = 0;
    else if (key != SENSE_RECOVERED)
        message->status = (__u32)header->response << 16 | (__u32)header->status << 8 | key;
}
