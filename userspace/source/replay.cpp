#include "source/replay.hpp"

#include <array>

namespace rocetop {

Replay::Replay(const Policy &policy, Tracker::Hooks hooks, std::uint32_t capacity)
    : table_(capacity), estimator_(hooks), tracker_(table_, Ledger(), journal_, std::move(hooks)) {
    table_.set_mode(policy.mode);
    table_.set_mirrors(std::array<std::uint32_t, 1>{EVERY_INTERFACE}, policy.duplicate_window);
    tracker_.set_policy(policy);
    estimator_.configure(policy, capacity);
    estimator_.join(tracker_);
}

void Replay::set_encrypted_peers(std::span<const EncryptedPeers> peers) {
    table_.set_encrypted_peers(peers);
    estimator_.screen({}, peers);
}

} // namespace rocetop
