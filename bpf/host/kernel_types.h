/* The members of the kernel's structures that the hooks read. libbpf finds where each is in the running kernel. */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

/* libbpf ignores a name's end from "___". */
struct pt_regs___x86 {
    unsigned long ax, dx, si, di;
};

struct pt_regs___arm64 {
    __u64 regs[31];
};

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct rlimit {
    unsigned long rlim_cur;
};

struct signal_struct {
    struct rlimit rlim[16];
};

struct kernfs_node {
    __u64 id;
};

struct cgroup {
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct task_struct {
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct signal_struct *signal;
    struct css_set *cgroups;
    char comm[16];
};

struct kobject {
    const char *name;
};

struct device {
    struct kobject kobj;
};

struct mlx5_core_dev {
    struct device *device;
};

struct mlx5_async_ctx {
    struct mlx5_core_dev *dev;
};

struct ib_device {
    char name[64];
};

/* Enums are told from numbers when a member is looked for. */
enum rdma_restrack_type { RDMA_RESTRACK_QP = 2 };
enum ib_gid_type { IB_GID_TYPE_IB };
enum ib_qp_type { IB_QPT_SMI };
enum ib_qp_state { IB_QPS_RESET };
enum ib_mtu { IB_MTU_256 = 1 };
enum ib_event_type { IB_EVENT_QP_FATAL = 1, IB_EVENT_QP_REQ_ERR, IB_EVENT_QP_ACCESS_ERR };
enum rdma_cm_event_type { RDMA_CM_EVENT_ADDR_RESOLVED };

struct rdma_restrack_entry {
    struct task_struct *task;
    const char *kern_name;
    enum rdma_restrack_type type;
};

union ib_gid {
    __u8 raw[16];
};

struct ib_gid_attr {
    union ib_gid gid;
    enum ib_gid_type gid_type;
    __u16 index;
};

struct ib_qp {
    struct ib_device *device;
    const struct ib_gid_attr *av_sgid_attr;
    __u32 qp_num;
    __u32 port;
    enum ib_qp_type qp_type;
    struct rdma_restrack_entry res;
};

struct ib_qp_cap {
    __u32 max_send_wr;
};

struct ib_qp_init_attr {
    struct ib_qp_cap cap;
};

struct ib_global_route {
    union ib_gid dgid;
    __u8 sgid_index;
    __u8 traffic_class;
};

struct rdma_ah_attr {
    struct ib_global_route grh;
};

struct ib_qp_attr {
    enum ib_qp_state qp_state;
    enum ib_mtu path_mtu;
    __u32 rq_psn;
    __u32 sq_psn;
    __u32 dest_qp_num;
    struct rdma_ah_attr ah_attr;
    __u8 timeout;
    __u8 retry_cnt;
};

struct ib_event {
    union {
        struct ib_qp *qp;
    } element;
    enum ib_event_type event;
};

struct __kernel_sockaddr_storage {
    char unused;
};

struct rdma_addr {
    struct __kernel_sockaddr_storage src_addr;
    struct __kernel_sockaddr_storage dst_addr;
};

struct rdma_route {
    struct rdma_addr addr;
};

struct rdma_cm_id {
    struct ib_device *device;
    struct rdma_route route;
    __u32 port_num;
};

struct rdma_id_private {
    struct rdma_cm_id id;
    __u32 qp_num;
    struct rdma_restrack_entry res;
};

struct rdma_cm_event {
    enum rdma_cm_event_type event;
    int status;
};

struct rxe_side {
    __u32 psn;
};

struct rxe_qp {
    struct ib_qp ibqp;
    struct ib_qp_attr attr;
    struct rxe_side req;
    struct rxe_side comp;
    struct rxe_side resp;
};

#pragma clang attribute pop
