// What the kernel's IPsec tables say about RoCE.
#pragma once

#include "base/address.hpp"

#include <set>
#include <vector>

namespace rocetop {

struct Ipsec {
    // The ends of the ESP that carries UDP port 4791, by policies that name that port. A policy for all traffic does
    // not count, since its packets may be anything.
    std::vector<std::pair<Prefix, Prefix>> peers;
    // The source and destination of each ESP association.
    std::set<std::pair<Address, Address>> associations;

    bool operator==(const Ipsec &) const = default;
};

// Empty if the kernel has no IPsec, or we lack CAP_NET_ADMIN.
Ipsec read_ipsec();

} // namespace rocetop
