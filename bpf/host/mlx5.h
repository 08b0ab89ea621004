/*
 * From a command to a ConnectX adapter's firmware, to an event. QPs that are made through DEVX show nowhere else.
 * It is compiled for the kernel and for the tests. It has not been tried on an adapter.
 */
#pragma once

#include <linux/errno.h>
#include <rocetop/qp_event.h>

enum mlx5_opcode {
    MLX5_CREATE_QP = 0x500,
    MLX5_DESTROY_QP = 0x501,
    MLX5_TO_RTR = 0x503,
    MLX5_TO_RTS = 0x504,
    MLX5_TO_ERROR = 0x507,
    MLX5_TO_RESET = 0x50a,
    MLX5_QUERY_QP = 0x50b,
};

/* A field's first bit, counted from the highest of its structure, and its width. None crosses a 32-bit word. */
#define MLX5_OPCODE 0x00, 16
#define MLX5_USER_CONTEXT 0x10, 16
#define MLX5_STATUS 0x00, 8
#define MLX5_QP_NUMBER 0x48, 24

/* These are in the QP context. The driver's BTF has them as struct mlx5_ifc_qpc_bits, with a byte for each bit. */
#define MLX5_STATE 0x00, 4
#define MLX5_SERVICE 0x08, 8
#define MLX5_MTU 0x40, 3
#define MLX5_PEER_NUMBER 0xa8, 24
#define MLX5_TIMEOUT 0x100, 5
#define MLX5_GID_INDEX 0x108, 8
#define MLX5_TRAFFIC_CLASS 0x124, 8
#define MLX5_PEER_GID 0x140, 128
#define MLX5_DSCP 0x1ca, 6
#define MLX5_PORT 0x1e8, 8
#define MLX5_RETRIES 0x38d, 3
#define MLX5_SEND_PSN 0x3c8, 24
#define MLX5_LAST_ACKED_PSN 0x448, 24
#define MLX5_RECEIVE_PSN 0x4a8, 24

enum { MLX5_CONTEXT_OFFSET = 0x18 };

/* The parts of a command and of its answer that are read. The context is the answer's for a query. */
struct mlx5_mailboxes {
    __u8 command[12];
    __u8 answer[12];
    __u8 context[0x98];
};

#define MLX5_INLINE static inline __attribute__((always_inline))

MLX5_INLINE __u32 mlx5_get(const __u8 *bytes, __u32 first, __u32 width) {
    const __u8 *word = &bytes[first / 32 * 4];
    const __u32 value = (__u32)word[0] << 24 | (__u32)word[1] << 16 | (__u32)word[2] << 8 | word[3];
    return value >> (32 - first % 32 - width) & ((1U << width) - 1);
}

MLX5_INLINE void mlx5_copy(__u8 *to, const __u8 *bytes, __u32 first, __u32 width) {
    __builtin_memcpy(to, &bytes[first / 8], width / 8);
}

/* Commands of no user context are about QPs that the RDMA core tells of. Only their queries say more than it does. */
MLX5_INLINE bool mlx5_is_wanted(const __u8 *command) {
    const __u32 opcode = mlx5_get(command, MLX5_OPCODE);
    return opcode == MLX5_QUERY_QP ||
           (opcode >= MLX5_CREATE_QP && opcode < MLX5_QUERY_QP && mlx5_get(command, MLX5_USER_CONTEXT) != 0);
}

/* Of the commands that are not waited for, which have no answer yet. */
MLX5_INLINE bool mlx5_is_destruction(const __u8 *command) {
    return mlx5_is_wanted(command) && mlx5_get(command, MLX5_OPCODE) == MLX5_DESTROY_QP;
}

/*
 * The driver refuses a kernel module's send queue that is too long with ENOMEM, and the SRP target then tries half of
 * it. A queue has up to 32,768 blocks, and a request takes at most 16.
 */
MLX5_INLINE bool mlx5_may_have_refused_size(__s64 error, __u32 send_requests) {
    return error == -ENOMEM && send_requests > 32768 / 16;
}

MLX5_INLINE void mlx5_read_context(const __u8 *context, struct qp_event *event) {
    const __u32 service = mlx5_get(context, MLX5_SERVICE);
    event->type = service == 0   ? (__u8)QP_TYPE_RC
                  : service == 1 ? (__u8)QP_TYPE_UC
                  : service == 2 ? (__u8)QP_TYPE_UD
                  : service == 3 ? (__u8)QP_TYPE_XRC_INITIATOR
                                 : (__u8)QP_TYPE_DRIVER;
    event->port = (__u8)mlx5_get(context, MLX5_PORT);
    event->mtu = (__u8)mlx5_get(context, MLX5_MTU);
    event->peer_number = mlx5_get(context, MLX5_PEER_NUMBER);
    event->gid_index = (__u8)mlx5_get(context, MLX5_GID_INDEX);
    /* RoCEv2 has a DSCP of its own, which is the upper six bits of a traffic class. */
    event->traffic_class = (__u8)(mlx5_get(context, MLX5_TRAFFIC_CLASS) | mlx5_get(context, MLX5_DSCP) << 2);
    event->timeout = (__u8)mlx5_get(context, MLX5_TIMEOUT);
    event->retries = (__u8)mlx5_get(context, MLX5_RETRIES);
    event->send_psn = mlx5_get(context, MLX5_SEND_PSN);
    event->receive_psn = mlx5_get(context, MLX5_RECEIVE_PSN);
    event->acked_psn = (mlx5_get(context, MLX5_LAST_ACKED_PSN) + 1) & 0xffffff;
    mlx5_copy(event->peer.gid, context, MLX5_PEER_GID);
}

/* False if the command failed, or tells nothing. */
MLX5_INLINE bool mlx5_read_command(const struct mlx5_mailboxes *boxes, struct qp_event *event) {
    const __u32 opcode = mlx5_get(boxes->command, MLX5_OPCODE);
    if (mlx5_get(boxes->answer, MLX5_STATUS) != 0)
        return false;
    mlx5_read_context(boxes->context, event);
    event->from_firmware = 1;
    event->kind = QP_CHANGED;
    event->fields = HAS_STATE;
    event->number = mlx5_get(boxes->command, MLX5_QP_NUMBER);
    switch (opcode) {
    case MLX5_CREATE_QP:
        event->kind = QP_MADE;
        event->number = mlx5_get(boxes->answer, MLX5_QP_NUMBER);
        return true;
    case MLX5_DESTROY_QP:
        event->kind = QP_DESTROYED;
        return true;
    case MLX5_TO_RTR:
        event->state = QP_STATE_RTR;
        event->fields |= HAS_ADDRESSES | HAS_MTU | HAS_PEER_NUMBER | HAS_RECEIVE_PSN;
        return true;
    case MLX5_TO_RTS:
        event->state = QP_STATE_RTS;
        event->fields |= HAS_TIMEOUT | HAS_RETRIES | HAS_SEND_PSN;
        return true;
    case MLX5_TO_ERROR:
        event->state = QP_STATE_ERROR;
        return true;
    case MLX5_TO_RESET:
        event->state = QP_STATE_RESET;
        return true;
    case MLX5_QUERY_QP:
        /* The firmware numbers the states up to RTS as the kernel does, and those above it are later ones in both. */
        event->kind = QP_QUERIED;
        event->state = (__u8)mlx5_get(boxes->context, MLX5_STATE);
        event->fields =
            fields_of_query(event->state) | (event->state >= QP_STATE_RTS ? HAS_SEND_PSN | HAS_ACKED_PSN : 0);
        return true;
    default:
        return false;
    }
}
