// The network interfaces of this namespace.
#pragma once

#include "base/address.hpp"

#include <map>
#include <vector>

namespace rocetop {

struct Netdev {
    std::string name;
    std::string kind; // bond, team, vlan and so on; empty for hardware
    bool has_carrier = false;
    std::uint32_t carrier_losses = 0;
    std::vector<Address> addresses;
};

// By index.
using Netdevs = std::map<int, Netdev>;

Netdevs read_netdevs();

} // namespace rocetop
