#include "source/replay.hpp"

namespace rocetop {

Replay::Replay(const Policy &policy, Tracker::Hooks hooks, std::uint32_t capacity)
    : table_(capacity), tracker_(table_, Ledger(), journal_, std::move(hooks)) {
    table_.set_mode(policy.mode);
    tracker_.set_policy(policy);
}

} // namespace rocetop
