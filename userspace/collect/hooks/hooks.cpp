#include "collect/hooks/hooks.hpp"

#include "base/error.hpp"
#include "collect/host/netlink.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <linux/pkt_cls.h>

#include <algorithm>
#include <array>
#include <span>

namespace rocetop {
namespace {

using Names = std::array<std::string_view, 4>;
constexpr Names request_names = {"auto", "xdp", "xdp-generic", "tc"};
constexpr Names hook_names = {"xdp", "xdp-generic", "tcx", "clsact"};

std::ptrdiff_t position_in(const Names &names, std::string_view name) {
    const auto *found = std::ranges::find(names, name);
    if (found == names.end())
        throw UsageError(fmt::format("there is no hook '{}'", name));
    return found - names.begin();
}

// 0 if there is none.
std::uint32_t xdp_program_on(const Interface &interface) {
    bpf_xdp_query_opts query{};
    query.sz = sizeof(query);
    check(bpf_xdp_query(static_cast<int>(interface.index), 0, &query),
          "cannot list the XDP programs of " + interface.name);
    return std::max({query.drv_prog_id, query.skb_prog_id, query.hw_prog_id});
}

// Why `auto` does not take XDP; empty if it does.
std::string against_xdp(const Interface &interface, const std::optional<std::string> &rdma_device) {
    if (rdma_device)
        return fmt::format("it is a port of {}, whose traffic native XDP could interrupt", *rdma_device);
    if (const std::uint32_t other = xdp_program_on(interface))
        return fmt::format("XDP is taken by program {}", other);
    if (hides_vlan_tags(interface))
        return "VLAN offload hides tags from XDP";
    return "";
}

using ProgramList = std::vector<std::string>;

void add_unless_ours(ProgramList &list, std::string_view hook, __u32 id) {
    const Fd program(bpf_prog_get_fd_by_id(id));
    bpf_prog_info info{};
    __u32 size = sizeof(info);
    const std::string_view name =
        program && bpf_obj_get_info_by_fd(program.get(), &info, &size) == 0 ? info.name : "a program";
    if (!name.starts_with("rocetop_"))
        list.push_back(fmt::format("{}: {} (id {})", hook, name, id));
}

void add_xdp_programs(ProgramList &list, int ifindex) {
    bpf_xdp_query_opts query{};
    query.sz = sizeof(query);
    if (bpf_xdp_query(ifindex, 0, &query) != 0)
        return;
    for (const __u32 id : {query.hw_prog_id, query.drv_prog_id, query.skb_prog_id})
        if (id != 0)
            add_unless_ours(list, "XDP", id);
}

void add_tcx_programs(ProgramList &list, int ifindex, bool egress) {
    std::array<__u32, 64> ids{}; // the kernel's limit
    __u32 count = ids.size();
    __u32 flags = 0;
    const auto type = static_cast<bpf_attach_type>(egress ? tcx_egress : tcx_ingress);
    if (bpf_prog_query(ifindex, type, 0, &flags, ids.data(), &count) == 0)
        for (const __u32 id : std::span(ids).first(count))
            add_unless_ours(list, egress ? "TCX egress" : "TCX ingress", id);
}

// Classic BPF has no ID.
void add_tc_filters(ProgramList &list, int ifindex, bool egress) {
    const std::string_view hook = egress ? "tc egress" : "tc ingress";
    for_each_clsact_filter(ifindex, egress, [&](const tcmsg &header, const Attributes &attributes) {
        const std::string_view name = attributes.text(TCA_KIND);
        if (name.empty())
            return;
        const auto id = Attributes(attributes.bytes(TCA_OPTIONS)).get<std::uint32_t>(TCA_BPF_ID);
        if (name == "bpf" && id)
            add_unless_ours(list, hook, *id);
        else if ((name == "bpf") == (header.tcm_handle != 0))
            list.push_back(fmt::format("{}: a {} filter", hook, name));
    });
}

} // namespace

std::string_view name_of(HookRequest request) {
    return request_names.at(static_cast<std::size_t>(request));
}

std::string_view name_of(Hook hook) {
    return hook_names.at(static_cast<std::size_t>(hook));
}

HookRequest parse_hook_request(std::string_view name) {
    return static_cast<HookRequest>(position_in(request_names, name));
}

Hook parse_hook(std::string_view name) {
    return static_cast<Hook>(position_in(hook_names, name));
}

// A kernel with TCX gets as far as looking for the interface, and there is none with index 0.
bool has_tcx(int tc_program) {
    return bpf_link_create(tc_program, 0, static_cast<bpf_attach_type>(tcx_ingress), nullptr) == -ENODEV;
}

HookPlan choose_hooks(const Interface &interface, HookRequest request, const std::filesystem::path &sysfs,
                      int tc_program) {
    const std::optional<std::string> rdma_device = hardware_rdma_device(sysfs, interface);
    HookPlan plan;
    plan.ingress = plan.egress = has_tcx(tc_program) ? Hook::tcx : Hook::clsact;

    if (request == HookRequest::automatic) {
        plan.note = against_xdp(interface, rdma_device);
        plan.may_fall_back = true;
        if (plan.note.empty())
            plan.ingress = Hook::xdp;
    } else if (request != HookRequest::tc) {
        if (const std::uint32_t other = xdp_program_on(interface))
            throw Error(
                fmt::format("cannot attach to {}: XDP is taken by program {}, which is never replaced; use --hook tc",
                            interface.name, other));
        plan.ingress = request == HookRequest::xdp ? Hook::xdp : Hook::xdp_generic;
        if (hides_vlan_tags(interface))
            plan.note = "VLAN offload hides tags from XDP, so tagged sessions will not pair";
    }

    if (rdma_device && (plan.ingress == Hook::xdp || plan.egress == Hook::clsact))
        plan.question = fmt::format(
            "{} is a port of the RDMA device {}, and {} can interrupt its traffic for some seconds.", interface.name,
            *rdma_device, plan.ingress == Hook::xdp ? "attaching native XDP" : "adding a clsact qdisc");
    return plan;
}

std::string hook_label(const std::string &interface, const HookPlan &plan, bool is_up) {
    std::string label = interface + " (" + std::string(name_of(plan.ingress));
    if (plan.egress != plan.ingress)
        label.append("+").append(name_of(plan.egress));
    return label + (is_up ? ")" : ", down)");
}

void require_same_vantage(std::string_view name, Vantage attached, Vantage wanted) {
    if (attached != wanted)
        throw Error(fmt::format("{0} is attached {1}; to change that, first run rocectl detach {0}", name,
                                attached == Vantage::direct   ? "without --mirror"
                                : attached == Vantage::mirror ? "with --mirror"
                                                              : "with --remote"));
}

std::vector<std::string> other_programs(std::uint32_t ifindex) {
    ProgramList list;
    const int index = static_cast<int>(ifindex);
    add_xdp_programs(list, index);
    for (const bool egress : {false, true}) {
        add_tcx_programs(list, index, egress);
        add_tc_filters(list, index, egress);
    }
    return list;
}

} // namespace rocetop
