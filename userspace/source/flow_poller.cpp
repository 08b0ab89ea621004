#include "source/flow_poller.hpp"

namespace rocetop {
namespace {

constexpr std::chrono::milliseconds shortest_period{20};
constexpr std::chrono::microseconds period_per_flow{20};
// After so long with no request, the sweeps of each second are looks enough.
constexpr std::chrono::seconds longest_step{30};

bool has_psn_sequence(const flow &record) {
    return record.key.protocol != PROTOCOL_IWARP && (record.flags & FLOW_HAS_REQUESTS) != 0 &&
           record.service != SERVICE_UD && record.service != SERVICE_DC;
}

} // namespace

void FlowPoller::poll(Tracker &tracker, const std::function<void(const Requests &)> &on_requests) {
    const WallTime now = tracker.now();
    const std::optional<WallTime> before = std::exchange(last_look_, now);
    auto earlier = std::exchange(seen_, {});
    std::int64_t flows = 0;
    for (FlowTable *table : tracker.counting_tables()) {
        table->refresh();
        const bool is_known = earlier.contains(table) && before <= now;
        std::vector<Seen> &all = seen_[table] = std::move(earlier[table]);
        all.resize(table->highest_slot() + 1);
        for (Slot slot = table->next(0); slot != 0; slot = table->next(slot), flows++) {
            const flow &record = table->at(slot);
            if (!has_psn_sequence(record))
                continue;
            const Seen seen = {static_cast<std::uint32_t>(record.serial + 1), record.next};
            const Seen was = std::exchange(all[slot], seen);
            const std::uint32_t first = was.identity == seen.identity ? was.next_psn : record.first_request;
            if (!is_known || static_cast<std::int32_t>(seen.next_psn - first) <= 0)
                continue;
            on_requests({{std::bit_cast<Address>(record.key.src), std::bit_cast<Address>(record.key.dst)},
                         record.key.dst_qp,
                         first & PSN_MASK,
                         seen.next_psn - first,
                         *before,
                         now});
            last_requests_ = now;
        }
    }
    const Nanos period = std::max<Nanos>(shortest_period, flows * period_per_flow);
    const bool is_worth_it = now - last_requests_ < longest_step && period < std::chrono::seconds(1);
    next_look_ = is_worth_it ? std::optional(monotonic_now() + period) : std::nullopt;
}

} // namespace rocetop
