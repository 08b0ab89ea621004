#pragma once

#include "model/port.hpp"

#include <string>

namespace rocetop {

// Gives an interface one of the commands of linux/ethtool.h. The result is 0, or an error number.
int ask_ethtool(const std::string &interface, void *command);

// What `ethtool -S` shows. Empty if the driver has none. It needs no privilege.
NamedCounts ethtool_statistics(const std::string &interface);

} // namespace rocetop
