#pragma once

#include "config/settings.hpp"
#include "live/feed.hpp"

#include <memory>

namespace rocetop {

struct Attaching {
    std::string hook = "auto";
    bool consented = false; // without it, a hook that can interrupt RDMA traffic is an error
    bool mirror = false;
};

// A table of its own on these interfaces. Nothing is pinned, so the programs come off when the feed is destroyed.
std::unique_ptr<Feed> make_interface_feed(const std::vector<std::string> &names, const Attaching &how,
                                          const Settings &settings);

} // namespace rocetop
