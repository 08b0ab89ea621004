#pragma once

#include "engine/flow_table.hpp"

#include <array>
#include <optional>
#include <vector>

namespace rocetop {

// The slots of a session's client and server flows. Either may be 0.
using SessionSlots = std::array<Slot, 2>;

SessionSlots session_at(const FlowTable &table, Slot slot);

// Gives each flow once, together with its peer, even if flows pair or part along the way.
class SessionWalk {
public:
    std::optional<SessionSlots> next(const FlowTable &table);
    // For a walk that reads all of each record, which is otherwise a chain of cache misses.
    void prefetch(const FlowTable &table) const;

private:
    // True the first time.
    bool visit(Slot slot);

    Slot position_ = 0;
    std::vector<bool> visited_;
};

} // namespace rocetop
