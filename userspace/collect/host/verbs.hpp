// libibverbs is opened at its first use, and not linked. Only the host's own copy fits the host's providers, and the
// programs must also start on a host that has none. There, ibv_get_device_list() fails with ENOSYS.
#pragma once

#include <memory>
#include <string>

struct ibv_context;

namespace rocetop {

// Why libibverbs cannot be opened. Empty if it is open.
const std::string &verbs_problem();

using VerbsDevice = std::unique_ptr<ibv_context, int (*)(ibv_context *)>;
// Null if it cannot be opened, with the cause in errno. That is ENODEV if libibverbs knows no device of this name.
VerbsDevice open_verbs_device(const std::string &name);

} // namespace rocetop
