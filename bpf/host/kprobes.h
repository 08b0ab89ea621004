/* Linux has BTF for modules from 5.11, and bpf_get_func_ret() from 5.17. Where a hook cannot be attached, the
 * kprobe with its name and "_by_kprobe" takes its place. These read only structures that the kernel's own BTF has.
 * It is the end of qp_hooks.bpf.c, whose handlers it calls. */
#pragma once

struct arguments {
    __u64 values[3];
};

/* By thread. A function's entry writes, and its return deletes. A return can be missed, so the oldest makes room. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(key_size, sizeof(__u64));
    __uint(value_size, sizeof(struct arguments));
    __uint(max_entries, 1024);
} qp_arguments SEC(".maps");

INLINE struct arguments arguments_in(const void *registers) {
    const struct pt_regs___x86 *x86 = registers;
    const struct pt_regs___arm64 *arm64 = registers;
    if (bpf_core_field_exists(x86->di))
        return (struct arguments){{BPF_CORE_READ(x86, di), BPF_CORE_READ(x86, si), BPF_CORE_READ(x86, dx)}};
    return (struct arguments){
        {BPF_CORE_READ(arm64, regs[0]), BPF_CORE_READ(arm64, regs[1]), BPF_CORE_READ(arm64, regs[2])}};
}

INLINE __s64 returned(const void *registers) {
    const struct pt_regs___x86 *x86 = registers;
    const struct pt_regs___arm64 *arm64 = registers;
    return (__s64)(bpf_core_field_exists(x86->ax) ? BPF_CORE_READ(x86, ax) : BPF_CORE_READ(arm64, regs[0]));
}

INLINE bool take_arguments(struct arguments *arguments) {
    const __u64 thread = bpf_get_current_pid_tgid();
    const struct arguments *kept = bpf_map_lookup_elem(&qp_arguments, &thread);
    if (!kept)
        return false;
    *arguments = *kept;
    bpf_map_delete_elem(&qp_arguments, &thread);
    return true;
}

/* User space attaches this to each function that has a kretprobe. */
SEC("kprobe")
int keep_arguments(void *registers) {
    const __u64 thread = bpf_get_current_pid_tgid();
    const struct arguments arguments = arguments_in(registers);
    bpf_map_update_elem(&qp_arguments, &thread, &arguments, BPF_ANY);
    return 0;
}

/* The functions that make a QP differ from kernel to kernel, but all call this one if they succeed. */
INLINE int tracked(const void *registers, bool by_kernel) {
    const struct ib_qp *qp = qp_of(arguments_in(registers).values[0]);
    return qp && !BPF_CORE_READ(qp, res.task) == by_kernel ? made((__s64)qp) : 0;
}

SEC("kprobe/rdma_restrack_add")
int ib_core__made_by_kprobe(void *registers) {
    return tracked(registers, false);
}

SEC("kprobe/rdma_restrack_add")
int ib_core__made_in_kernel_by_kprobe(void *registers) {
    return tracked(registers, true);
}

SEC("kretprobe/ib_modify_qp_with_udata")
int ib_core__changed_by_kprobe(void *registers) {
    struct arguments arguments;
    return take_arguments(&arguments) ? changed(arguments.values, (int)returned(registers)) : 0;
}

SEC("kretprobe/ib_modify_qp")
int ib_core__changed_in_kernel_by_kprobe(void *registers) {
    struct arguments arguments;
    return take_arguments(&arguments) ? changed(arguments.values, (int)returned(registers)) : 0;
}

SEC("kretprobe/ib_query_qp")
int ib_core__queried_by_kprobe(void *registers) {
    struct arguments arguments;
    return take_arguments(&arguments) ? queried(arguments.values, (int)returned(registers)) : 0;
}

SEC("kprobe/rdma_restrack_del")
int ib_core__destroyed_by_kprobe(void *registers) {
    return destroyed(arguments_in(registers).values[0]);
}

SEC("kprobe/rdma_restrack_commit_del")
int ib_core__destroyed_in_two_steps_by_kprobe(void *registers) {
    return destroyed(arguments_in(registers).values[0]);
}

SEC("kretprobe/ib_rdmacg_try_charge")
int ib_core__charged_by_kprobe(void *registers) {
    struct arguments arguments;
    return take_arguments(&arguments) ? charged(arguments.values, (int)returned(registers)) : 0;
}

SEC("kretprobe/ib_umem_get")
int ib_uverbs__pinned_by_kprobe(void *registers) {
    struct arguments arguments;
    return take_arguments(&arguments) ? pinned(arguments.values, returned(registers)) : 0;
}

SEC("kretprobe/ib_uverbs_handler_UVERBS_METHOD_CQ_CREATE")
int ib_uverbs__made_cq_by_kprobe(void *registers) {
    return made_cq((int)returned(registers));
}

SEC("kprobe/ib_uverbs_qp_event_handler")
int ib_uverbs__faulted_by_kprobe(void *registers) {
    return faulted((const struct ib_event *)arguments_in(registers).values[0]);
}
