#include "roced/privileges.hpp"

#include "base/error.hpp"

#include <sys/capability.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <memory>

namespace rocetop {
namespace {

// To load programs, which max-flows does again; for their pointer arithmetic; and to attach them.
constexpr std::array<cap_value_t, 3> needed = {CAP_BPF, CAP_PERFMON, CAP_NET_ADMIN};

} // namespace

void drop_privileges() {
    constexpr std::string_view what = "cannot give up privileges";
    // Narrowing the bounding set takes CAP_SETPCAP, which a service manager that has done so itself will not give.
    for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
        if (std::ranges::count(needed, capability) == 0)
            cap_drop_bound(capability);

    const std::unique_ptr<std::remove_pointer_t<cap_t>, int (*)(void *)> kept(cap_init(), cap_free);
    for (const cap_flag_t set : {CAP_PERMITTED, CAP_EFFECTIVE})
        check(cap_set_flag(kept.get(), set, needed.size(), needed.data(), CAP_SET), what);
    if (cap_set_proc(kept.get()) != 0)
        throw SystemError("cannot use BPF", errno, "run as root, with CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN");
    check(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), what);
}

} // namespace rocetop
