#include "model/session_walk.hpp"

#include <algorithm>

namespace rocetop {
namespace {

SessionSlots arrange(const FlowTable &table, Slot slot, Slot peer) {
    const flow &record = table.at(slot);
    const bool serves = record.connection.role == ROLE_SERVER && (record.flags & FLOW_SINGLE) == 0;
    return serves ? SessionSlots{peer, slot} : SessionSlots{slot, peer};
}

} // namespace

SessionSlots session_at(const FlowTable &table, Slot slot) {
    return arrange(table, slot, table.peer_of(slot));
}

bool SessionWalk::visit(Slot slot) {
    if (slot >= visited_.size())
        visited_.resize(std::max<std::size_t>(slot + 1, visited_.size() * 2));
    const bool first = !visited_[slot];
    visited_[slot] = true;
    return first;
}

std::optional<SessionSlots> SessionWalk::next(const FlowTable &table) {
    while (const Slot slot = table.next(position_)) {
        position_ = slot;
        const __u32 state = table.at(slot).state;
        if (state == FLOW_FREE || state == FLOW_NEW || !visit(slot))
            continue;
        const Slot peer = table.peer_of(slot);
        return arrange(table, slot, peer != 0 && visit(peer) ? peer : 0);
    }
    return std::nullopt;
}

} // namespace rocetop
