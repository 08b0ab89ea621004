// libibverbs is opened at its first use, and not linked. Only the host's own copy fits the host's providers, and the
// programs must also start on a host that has none. There, ibv_get_device_list() fails with ENOSYS.
#pragma once

#include <string>

namespace rocetop {

// Why libibverbs cannot be opened. Empty if it is open.
const std::string &verbs_problem();

} // namespace rocetop
