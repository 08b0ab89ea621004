// Choosing where on an interface the programs go.
#pragma once

#include "collect/hooks/interface.hpp"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rocetop {

enum class HookRequest : std::uint8_t { automatic, xdp, xdp_generic, tc };
enum class Hook : std::uint8_t { xdp, xdp_generic, tcx, clsact };

std::string_view name_of(HookRequest request);
std::string_view name_of(Hook hook);
// These throw UsageError.
HookRequest parse_hook_request(std::string_view name);
Hook parse_hook(std::string_view name);

// BPF_TCX_INGRESS and BPF_TCX_EGRESS, which are newer than Debian 12's headers.
constexpr int tcx_ingress = 46;
constexpr int tcx_egress = 47;

struct HookPlan {
    Hook ingress = Hook::xdp;
    Hook egress = Hook::tcx;
    bool may_fall_back = false;          // from XDP to the hook of egress
    std::string note;                    // why it is not native XDP, or what it will miss
    std::optional<std::string> question; // to be answered yes before attaching
};

// `tc_program` is used to probe the kernel, here and below.
bool has_tcx(int tc_program);

// Throws if the request cannot be met.
HookPlan choose_hooks(const Interface &interface, HookRequest request, const std::filesystem::path &sysfs,
                      int tc_program);

// "eth0 (xdp+tcx)": the hooks for incoming and outgoing frames.
std::string hook_label(const std::string &interface, const HookPlan &plan, bool is_up);

// Whose traffic an interface or a source carries. A remote one carries the mirror of another switch, such as an M-LAG
// peer.
enum class Vantage : std::uint8_t { direct, mirror, remote };

// As `mirror` in a status. Empty if it is none.
constexpr std::string_view mirror_name(Vantage vantage) {
    return vantage == Vantage::direct ? "" : vantage == Vantage::mirror ? "local" : "remote";
}

// Throws if what is attached under that name has another vantage than is now wanted.
void require_same_vantage(std::string_view name, Vantage attached, Vantage wanted);

// Each as "XDP: name (id 7)". Without root, TCX cannot be listed and programs have no names, so ours are among them.
std::vector<std::string> other_programs(std::uint32_t ifindex);

} // namespace rocetop
