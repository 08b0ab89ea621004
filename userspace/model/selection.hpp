#pragma once

#include "model/session.hpp"

namespace rocetop {

// Which sessions a query is about. The default is all.
struct Selection {
    Prefix source;
    Prefix destination;
    std::optional<std::uint32_t> qp; // at either end
    std::optional<std::uint16_t> vlan;
    std::optional<std::uint32_t> vni = {};
    bool by_agent = false; // what each sFlow agent saw, in place of the sessions

    bool contains(const Session &session) const {
        if (session.is_agent_view() != by_agent)
            return false;
        return (!qp || session.dst_qp == qp || session.src_qp == qp) && (!vlan || session.vlan == vlan) &&
               (!vni || session.vni == vni) && source.contains(session.src_ip) && destination.contains(session.dst_ip);
    }
};

} // namespace rocetop
