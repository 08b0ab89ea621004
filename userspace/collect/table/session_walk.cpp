#include "collect/table/session_walk.hpp"

#include <algorithm>

namespace rocetop {
namespace {

SessionSlots arrange(const FlowTable &table, Slot slot, Slot peer) {
    const flow &record = table.at(slot);
    const bool serves = record.connection.role == ROLE_SERVER && (record.flags & FLOW_SINGLE) == 0;
    return serves ? SessionSlots{peer, slot} : SessionSlots{slot, peer};
}

// GCC takes a function that only prefetches for one without effects, and drops the calls to it. The asm is an effect.
void prefetch(const void *start, std::size_t size = 1) {
    constexpr std::size_t cache_line = 64;
    for (std::size_t offset = 0; offset < size; offset += cache_line)
        __builtin_prefetch(static_cast<const char *>(start) + offset);
    asm volatile("");
}

void prefetch_record(const flow &record, SessionWalk::Reach reach) {
    prefetch(&record, reach == SessionWalk::Reach::state ? offsetof(flow, counters) : offsetof(flow, rtt_cells));
    if (reach != SessionWalk::Reach::state)
        prefetch(&record.from_other_cpus);
    prefetch(&record.connection);
    prefetch(&record.closed);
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

void SessionWalk::go_to_next_table() {
    table_number_++;
    position_ = 0;
    visited_.clear();
}

// In two steps, since a record's first lines say where its peer is and whether it has a histogram.
void SessionWalk::fetch_ahead(const FlowTable &table, Reach reach) const {
    constexpr Slot near = 6;
    constexpr Slot far = 12;
    if (position_ + far > table.highest_slot())
        return;
    prefetch_record(table.at(position_ + far), reach);
    const flow &record = table.at(position_ + near);
    if (const Slot peer = record.peer; peer > position_ + far)
        prefetch_record(table.at(peer), reach);
    if (reach == Reach::histogram && record.exchange.rtt_samples != 0)
        prefetch(record.rtt_cells, sizeof(record.rtt_cells));
}

std::optional<SessionSlots> SessionWalk::next(const FlowTable &table, Reach reach) {
    while (const Slot slot = table.next(position_)) {
        position_ = slot;
        fetch_ahead(table, reach);
        const __u16 state = table.at(slot).state;
        if (state == FLOW_FREE || state == FLOW_NEW || !visit(slot))
            continue;
        const Slot peer = table.peer_of(slot);
        return arrange(table, slot, peer != 0 && visit(peer) ? peer : 0);
    }
    return std::nullopt;
}

} // namespace rocetop
