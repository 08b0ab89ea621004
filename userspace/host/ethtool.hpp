#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace rocetop {

using NamedCounts = std::map<std::string, std::uint64_t, std::less<>>;

// What `ethtool -S` shows. Empty if the driver has none. It needs no privilege.
NamedCounts ethtool_statistics(const std::string &interface);

} // namespace rocetop
