/* Follows each queue pair's life in the RDMA core and its drivers. The programs only read, and none is on a packet's
 * path. */
#include "kernel_types.h"
#include "mlx5.h"

#include <linux/bpf.h>
#include <linux/errno.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define INLINE static __always_inline

/* The kernel lets only programs under this licence read its structures. */
char qp_hooks_license[] SEC("license") = "GPL";

/* User space sets this before loading. */
const volatile __u32 pid_namespace_inode;

/* User space makes both maps, so that programs which are loaded later share them. A full ring drops, and counts. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096);
} qp_events SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct qp_hook_board));
    __uint(max_entries, 1);
} qp_board SEC(".maps");

INLINE int send(struct qp_event *event) {
    const __u32 first = 0;
    event->time = bpf_ktime_get_ns();
    if (bpf_ringbuf_output(&qp_events, event, sizeof(*event), 0) == 0)
        return 0;
    struct qp_hook_board *board = bpf_map_lookup_elem(&qp_board, &first);
    if (board)
        __sync_fetch_and_add(&board->dropped, 1);
    return 0;
}

/* A function's result, however many arguments it has in this kernel. */
INLINE __s64 result_of(void *context) {
    __u64 result = 0;
    bpf_get_func_ret(context, &result);
    return (__s64)result;
}

INLINE bool is_error_pointer(__s64 result) {
    return result < 0 && result >= -4095;
}

INLINE __u32 pid_of(const struct task_struct *process) {
    enum { DEEPEST = 8 };
    const struct pid *pid = BPF_CORE_READ(process, thread_pid);
    const __u32 level = BPF_CORE_READ(pid, level);
    for (__u64 i = 0; i <= level && i < DEEPEST; i++) {
        const struct upid *number = (const void *)((const char *)pid->numbers + i * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(number, ns, ns.inum) == pid_namespace_inode)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}

INLINE void name_task(struct qp_event *event, const struct task_struct *task) {
    const struct task_struct *process = BPF_CORE_READ(task, group_leader);
    event->pid = pid_of(process);
    event->cgroup_id = BPF_CORE_READ(process, cgroups, dfl_cgrp, kn, id);
    bpf_probe_read_kernel_str(event->owner, sizeof(process->comm), process->comm);
}

INLINE void name_caller(struct qp_event *event) {
    name_task(event, (const struct task_struct *)bpf_get_current_task());
}

/* The caller may be a worker, but the resource knows whose it is. */
INLINE void name_owner(struct qp_event *event, const struct rdma_restrack_entry *resource) {
    const struct task_struct *task = BPF_CORE_READ(resource, task);
    event->is_kernel = !task;
    if (task)
        name_task(event, task);
    else
        bpf_probe_read_kernel_str(event->owner, sizeof(event->owner), BPF_CORE_READ(resource, kern_name));
}

INLINE void name_device(struct qp_event *event, const struct ib_device *device) {
    bpf_probe_read_kernel_str(event->device, sizeof(event->device), device->name);
}

INLINE void name_qp(struct qp_event *event, const struct ib_qp *qp) {
    name_device(event, BPF_CORE_READ(qp, device));
    event->number = BPF_CORE_READ(qp, qp_num);
    event->port = (__u8)BPF_CORE_READ(qp, port);
    event->type = (__u8)BPF_CORE_READ(qp, qp_type);
}

INLINE void read_attributes(struct qp_event *event, const struct ib_qp *qp, const struct ib_qp_attr *attributes) {
    name_qp(event, qp);
    event->state = (__u8)BPF_CORE_READ(attributes, qp_state);
    event->mtu = (__u8)BPF_CORE_READ(attributes, path_mtu);
    event->peer_number = BPF_CORE_READ(attributes, dest_qp_num);
    event->send_psn = BPF_CORE_READ(attributes, sq_psn);
    event->receive_psn = BPF_CORE_READ(attributes, rq_psn);
    event->timeout = BPF_CORE_READ(attributes, timeout);
    event->retries = BPF_CORE_READ(attributes, retry_cnt);
    if (!(event->fields & HAS_ADDRESSES))
        return;
    event->traffic_class = BPF_CORE_READ(attributes, ah_attr.grh.traffic_class);
    event->gid_index = BPF_CORE_READ(attributes, ah_attr.grh.sgid_index);
    bpf_probe_read_kernel(event->peer.gid, sizeof(event->peer.gid), &attributes->ah_attr.grh.dgid);
    const struct ib_gid_attr *source = BPF_CORE_READ(qp, av_sgid_attr);
    if (source) {
        event->gid_index = (__u8)BPF_CORE_READ(source, index);
        event->gid_type = (__u8)BPF_CORE_READ(source, gid_type);
        bpf_probe_read_kernel(event->local.gid, sizeof(event->local.gid), &source->gid);
    }
}

INLINE int fail_setup(struct qp_event *event, enum qp_setup_call call, __s64 error) {
    event->kind = QP_SETUP_FAILED;
    event->call = call;
    event->error = (__s32)error;
    name_caller(event);
    return send(event);
}

/* Libraries try sizes and features until one works, so only a want of room is a failure. */
INLINE bool is_exhaustion(__s64 error) {
    return error == -ENOMEM || error == -ENOSPC || error == -EAGAIN;
}

INLINE int made(__s64 result) {
    const struct ib_qp *qp = (const struct ib_qp *)result;
    struct qp_event event = {.kind = QP_MADE};
    if (is_error_pointer(result))
        return is_exhaustion(result) ? fail_setup(&event, CALL_CREATE_QP, result) : 0;
    name_device(&event, BPF_CORE_READ(qp, device));
    event.number = BPF_CORE_READ(qp, qp_num);
    event.type = (__u8)BPF_CORE_READ(qp, qp_type);
    name_owner(&event, &qp->res);
    return send(&event);
}

INLINE int changed(const __u64 *context, int result) {
    const struct ib_qp *qp = (const struct ib_qp *)context[0];
    const struct ib_qp_attr *attributes = (const struct ib_qp_attr *)context[1];
    struct qp_event event = {.kind = QP_CHANGED, .fields = (__u32)context[2] & ~(__u32)HAS_ACKED_PSN};
    if (event.fields & HAS_STATE && BPF_CORE_READ(attributes, qp_state) == (enum ib_qp_state)QP_STATE_INIT)
        return 0;
    read_attributes(&event, qp, attributes);
    if (result == 0)
        return send(&event);
    if (!(event.fields & HAS_STATE) || event.state != QP_STATE_RTR)
        return 0;
    event.kind = QP_SETUP_FAILED;
    event.call = CALL_TO_RTR;
    event.error = result;
    name_owner(&event, &qp->res);
    return send(&event);
}

/* The first part of each program's name is the module that it needs. */

SEC("fexit/ib_create_qp_user")
int ib_core__made(void *context) {
    return made(result_of(context));
}

SEC("fexit/ib_create_qp_kernel")
int ib_core__made_in_kernel(__u64 *context) {
    const struct ib_qp_init_attr *wanted = (const struct ib_qp_init_attr *)context[1];
    const __u32 send_requests = BPF_CORE_READ(wanted, cap.max_send_wr);
    return mlx5_may_have_refused_size(result_of(context), send_requests) ? 0 : made(result_of(context));
}

SEC("fexit/ib_modify_qp_with_udata")
int ib_core__changed(__u64 *context) {
    return changed(context, (int)result_of(context));
}

SEC("fexit/ib_modify_qp")
int ib_core__changed_in_kernel(__u64 *context) {
    return changed(context, (int)result_of(context));
}

/* The driver's answer has what netlink leaves out, so our own dump teaches us the QPs that are older than the hooks. */
INLINE int queried(const __u64 *context, int result) {
    const struct ib_qp_attr *attributes = (const struct ib_qp_attr *)context[1];
    struct qp_event event = {.kind = QP_QUERIED, .fields = fields_of_query((__u8)BPF_CORE_READ(attributes, qp_state))};
    if (result != 0 || !event.fields)
        return 0;
    read_attributes(&event, (const struct ib_qp *)context[0], attributes);
    return send(&event);
}

SEC("fexit/ib_query_qp")
int ib_core__queried(__u64 *context) {
    return queried(context, (int)result_of(context));
}

/* Null for a resource of another kind. */
INLINE const struct ib_qp *qp_of(__u64 address) {
    const struct rdma_restrack_entry *resource = (const struct rdma_restrack_entry *)address;
    if (BPF_CORE_READ(resource, type) != RDMA_RESTRACK_QP)
        return 0;
    return (const void *)((const char *)resource - bpf_core_field_offset(struct ib_qp, res));
}

INLINE int destroyed(__u64 resource) {
    const struct ib_qp *qp = qp_of(resource);
    if (!qp)
        return 0;
    struct qp_event event = {.kind = QP_DESTROYED, .number = BPF_CORE_READ(qp, qp_num)};
    name_device(&event, BPF_CORE_READ(qp, device));
    return send(&event);
}

/* One of these two is called once the driver has destroyed the QP, which can fail. Older kernels lack the second. */
SEC("fentry/rdma_restrack_del")
int ib_core__destroyed(__u64 *context) {
    return destroyed(context[0]);
}

SEC("fentry/rdma_restrack_commit_del")
int ib_core__destroyed_in_two_steps(__u64 *context) {
    return destroyed(context[0]);
}

INLINE int charged(const __u64 *context, int result) {
    if (result == 0)
        return 0;
    struct qp_event event = {};
    name_device(&event, (const struct ib_device *)context[1]);
    return fail_setup(&event, CALL_CHARGE_CGROUP, result);
}

SEC("fexit/ib_rdmacg_try_charge")
int ib_core__charged(__u64 *context) {
    return charged(context, (int)result_of(context));
}

INLINE int pinned(const __u64 *context, __s64 result) {
    enum { RLIMIT_MEMLOCK = 8 };
    if (result != -ENOMEM && result != -EPERM)
        return 0;
    const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
    struct qp_event event = {.wanted_bytes = context[2],
                             .limit_bytes = BPF_CORE_READ(task, signal, rlim[RLIMIT_MEMLOCK].rlim_cur)};
    name_device(&event, (const struct ib_device *)context[0]);
    return fail_setup(&event, CALL_REGISTER_MEMORY, result);
}

SEC("fexit/ib_umem_get")
int ib_uverbs__pinned(__u64 *context) {
    return pinned(context, result_of(context));
}

INLINE int made_cq(int result) {
    if (!is_exhaustion(result))
        return 0;
    struct qp_event event = {};
    return fail_setup(&event, CALL_CREATE_CQ, result);
}

SEC("fexit/ib_uverbs_handler_UVERBS_METHOD_CQ_CREATE")
int ib_uverbs__made_cq(void *context) {
    return made_cq((int)result_of(context));
}

INLINE int faulted(const struct ib_event *fault) {
    const enum ib_event_type type = BPF_CORE_READ(fault, event);
    if (type < IB_EVENT_QP_FATAL || type > IB_EVENT_QP_ACCESS_ERR)
        return 0;
    const struct ib_qp *qp = BPF_CORE_READ(fault, element.qp);
    struct qp_event event = {.kind = QP_FAULTED, .error = (__s32)type, .number = BPF_CORE_READ(qp, qp_num)};
    name_device(&event, BPF_CORE_READ(qp, device));
    return send(&event);
}

SEC("fentry/ib_uverbs_qp_event_handler")
int ib_uverbs__faulted(__u64 *context) {
    return faulted((const struct ib_event *)context[0]);
}

INLINE int send_managed(struct qp_event *event, const struct rdma_id_private *connection) {
    if (!connection)
        return 0;
    name_device(event, connection->id.device);
    name_owner(event, &connection->res);
    event->number = connection->qp_num;
    event->port = (__u8)connection->id.port_num;
    bpf_probe_read_kernel(event->local.socket, sizeof(event->local.socket), &connection->id.route.addr.src_addr);
    bpf_probe_read_kernel(event->peer.socket, sizeof(event->peer.socket), &connection->id.route.addr.dst_addr);
    return send(event);
}

SEC("tp_btf/cm_send_req")
int rdma_cm__connecting(__u64 *context) {
    struct qp_event event = {.kind = QP_CONNECTING};
    return send_managed(&event, (const struct rdma_id_private *)context[0]);
}

SEC("tp_btf/cm_send_rep")
int rdma_cm__accepting(__u64 *context) {
    struct qp_event event = {.kind = QP_ACCEPTING};
    return send_managed(&event, (const struct rdma_id_private *)context[0]);
}

SEC("tp_btf/cm_event_handler")
int rdma_cm__failed(__u64 *context) {
    const struct rdma_cm_event *news = (const struct rdma_cm_event *)context[1];
    if (!news)
        return 0;
    const __u32 kind = news->event;
    if (kind != CM_ADDRESS_ERROR && kind != CM_ROUTE_ERROR && (kind < CM_CONNECT_ERROR || kind > CM_REJECTED))
        return 0;
    struct qp_event event = {.kind = QP_SETUP_FAILED, .call = CALL_CM, .cm_event = (__u8)kind, .error = news->status};
    return send_managed(&event, (const struct rdma_id_private *)context[0]);
}

/* An adapter would have to be asked, which a program cannot do. Soft-RoCE's last PSNs are in memory. */
SEC("fentry/rxe_destroy_qp")
int rdma_rxe__last_look(__u64 *context) {
    const struct ib_qp *qp = (const struct ib_qp *)context[0];
    const struct rxe_qp *soft = (const void *)((const char *)qp - bpf_core_field_offset(struct rxe_qp, ibqp));
    struct qp_event event = {.kind = QP_LAST_LOOK,
                             .fields = HAS_STATE | HAS_SEND_PSN | HAS_RECEIVE_PSN | HAS_ACKED_PSN,
                             .state = (__u8)BPF_CORE_READ(soft, attr.qp_state),
                             .send_psn = BPF_CORE_READ(soft, req.psn),
                             .receive_psn = BPF_CORE_READ(soft, resp.psn),
                             .acked_psn = BPF_CORE_READ(soft, comp.psn)};
    name_qp(&event, qp);
    return send(&event);
}

INLINE int send_command(const struct mlx5_core_dev *adapter, const struct mlx5_mailboxes *boxes) {
    struct qp_event event = {};
    if (!mlx5_read_command(boxes, &event))
        return 0;
    bpf_probe_read_kernel_str(event.device, sizeof(event.device), BPF_CORE_READ(adapter, device, kobj.name));
    if (event.kind == QP_MADE)
        name_caller(&event);
    return send(&event);
}

SEC("fexit/mlx5_cmd_do")
int mlx5_core__commanded(__u64 *context) {
    const struct mlx5_core_dev *adapter = (const struct mlx5_core_dev *)context[0];
    const __u8 *command = (const __u8 *)context[1];
    const __u8 *answer = (const __u8 *)context[3];
    struct mlx5_mailboxes boxes = {};
    bpf_probe_read_kernel(boxes.command, sizeof(boxes.command), command);
    if (!mlx5_is_wanted(boxes.command) || (int)result_of(context) != 0)
        return 0;
    bpf_probe_read_kernel(boxes.answer, sizeof(boxes.answer), answer);
    const bool is_query = mlx5_get(boxes.command, MLX5_OPCODE) == MLX5_QUERY_QP;
    /* The verifier takes the arguments only at fixed places, so both sizes are read. */
    const int command_size = (int)((volatile __u64 *)context)[2];
    const int answer_size = (int)((volatile __u64 *)context)[4];
    const int size = is_query ? answer_size : command_size;
    if (size >= (int)(MLX5_CONTEXT_OFFSET + sizeof(boxes.context)))
        bpf_probe_read_kernel(boxes.context, sizeof(boxes.context),
                              (is_query ? answer : command) + MLX5_CONTEXT_OFFSET);
    return send_command(adapter, &boxes);
}

/* Newer kernels destroy the DEVX QPs that a process leaves behind several at a time, and not through mlx5_cmd_do. */
SEC("fentry/mlx5_cmd_exec_cb")
int mlx5_core__cleaned_up(__u64 *context) {
    const struct mlx5_async_ctx *commands = (const struct mlx5_async_ctx *)context[0];
    struct mlx5_mailboxes boxes = {};
    bpf_probe_read_kernel(boxes.command, sizeof(boxes.command), (const void *)context[1]);
    return mlx5_is_destruction(boxes.command) ? send_command(BPF_CORE_READ(commands, dev), &boxes) : 0;
}

#include "kprobes.h"
