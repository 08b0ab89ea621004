#pragma once

#include "live/feed.hpp"

#include <memory>

namespace rocetop {

// A table of its own on these interfaces, with the default settings. Nothing is pinned, so the programs come off
// when the feed is destroyed. Without `consented`, a hook that can interrupt RDMA traffic is an error.
std::unique_ptr<Feed> make_interface_feed(const std::vector<std::string> &names, std::string_view hook, bool consented,
                                          std::vector<EncryptedPeers> encrypted = {});

} // namespace rocetop
