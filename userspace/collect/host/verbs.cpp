#include "collect/host/verbs.hpp"

#include <dlfcn.h>
#include <infiniband/verbs.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <span>

namespace rocetop {

const std::string &verbs_problem() {
    static const std::string problem =
        ::dlopen("libibverbs.so.1", RTLD_NOW | RTLD_GLOBAL) != nullptr ? "" : ::dlerror();
    return problem;
}

VerbsDevice open_verbs_device(const std::string &name) {
    int count = 0;
    const std::unique_ptr<ibv_device *, void (*)(ibv_device **)> list(ibv_get_device_list(&count),
                                                                      ibv_free_device_list);
    const std::span all(list.get(), list ? count : 0);
    const auto found = std::ranges::find(all, name, ibv_get_device_name);
    errno = found == all.end() ? ENODEV : 0;
    return {found != all.end() ? ibv_open_device(*found) : nullptr, ibv_close_device};
}

namespace {

// The library's function of that name, or a preloaded one, as if it had been linked.
template <auto Ours>
auto in_library(const char *name) {
    static const auto theirs = reinterpret_cast<decltype(Ours)>(::dlsym(RTLD_DEFAULT, name));
    return theirs;
}

} // namespace
} // namespace rocetop

using rocetop::in_library;

// These have the library's names, since the inline functions of its header call them too. They are hidden, or dlsym()
// would find them again. All but the first take something that only an open library can have given.

[[gnu::visibility("hidden")]] ibv_device **ibv_get_device_list(int *num_devices) {
    if (rocetop::verbs_problem().empty())
        return in_library<ibv_get_device_list>(__func__)(num_devices);
    errno = ENOSYS;
    return nullptr;
}

[[gnu::visibility("hidden")]] void ibv_free_device_list(ibv_device **list) {
    in_library<ibv_free_device_list>(__func__)(list);
}

[[gnu::visibility("hidden")]] const char *ibv_get_device_name(ibv_device *device) {
    return in_library<ibv_get_device_name>(__func__)(device);
}

[[gnu::visibility("hidden")]] ibv_context *ibv_open_device(ibv_device *device) {
    return in_library<ibv_open_device>(__func__)(device);
}

[[gnu::visibility("hidden")]] int ibv_close_device(ibv_context *context) {
    return in_library<ibv_close_device>(__func__)(context);
}

[[gnu::visibility("hidden")]] int ibv_query_device(ibv_context *context, ibv_device_attr *device_attr) {
    return in_library<ibv_query_device>(__func__)(context, device_attr);
}

[[gnu::visibility("hidden")]] int(ibv_query_port)(ibv_context *context, std::uint8_t port_num,
                                                  _compat_ibv_port_attr *port_attr) {
    return in_library<ibv_query_port>(__func__)(context, port_num, port_attr);
}

[[gnu::visibility("hidden")]] ibv_pd *ibv_alloc_pd(ibv_context *context) {
    return in_library<ibv_alloc_pd>(__func__)(context);
}

[[gnu::visibility("hidden")]] int ibv_dealloc_pd(ibv_pd *pd) {
    return in_library<ibv_dealloc_pd>(__func__)(pd);
}

[[gnu::visibility("hidden")]] ibv_mr *(ibv_reg_mr)(ibv_pd *pd, void *addr, std::size_t length, int access) {
    return in_library<ibv_reg_mr>(__func__)(pd, addr, length, access);
}

[[gnu::visibility("hidden")]] int ibv_dereg_mr(ibv_mr *mr) {
    return in_library<ibv_dereg_mr>(__func__)(mr);
}

[[gnu::visibility("hidden")]] ibv_comp_channel *ibv_create_comp_channel(ibv_context *context) {
    return in_library<ibv_create_comp_channel>(__func__)(context);
}

[[gnu::visibility("hidden")]] int ibv_destroy_comp_channel(ibv_comp_channel *channel) {
    return in_library<ibv_destroy_comp_channel>(__func__)(channel);
}

[[gnu::visibility("hidden")]] int ibv_get_cq_event(ibv_comp_channel *channel, ibv_cq **cq, void **cq_context) {
    return in_library<ibv_get_cq_event>(__func__)(channel, cq, cq_context);
}

[[gnu::visibility("hidden")]] void ibv_ack_cq_events(ibv_cq *cq, unsigned nevents) {
    in_library<ibv_ack_cq_events>(__func__)(cq, nevents);
}

[[gnu::visibility("hidden")]] int ibv_destroy_cq(ibv_cq *cq) {
    return in_library<ibv_destroy_cq>(__func__)(cq);
}

[[gnu::visibility("hidden")]] ibv_qp *ibv_create_qp(ibv_pd *pd, ibv_qp_init_attr *qp_init_attr) {
    return in_library<ibv_create_qp>(__func__)(pd, qp_init_attr);
}

[[gnu::visibility("hidden")]] int ibv_modify_qp(ibv_qp *qp, ibv_qp_attr *attr, int attr_mask) {
    return in_library<ibv_modify_qp>(__func__)(qp, attr, attr_mask);
}

[[gnu::visibility("hidden")]] int ibv_destroy_qp(ibv_qp *qp) {
    return in_library<ibv_destroy_qp>(__func__)(qp);
}

[[gnu::visibility("hidden")]] const char *ibv_wc_status_str(ibv_wc_status status) {
    return in_library<ibv_wc_status_str>(__func__)(status);
}
