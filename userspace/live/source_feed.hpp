#pragma once

#include "config/settings.hpp"
#include "live/feed.hpp"

#include <memory>

namespace rocetop {

// A table of its own on these pcap: and rdma: sources. It needs no BPF.
std::unique_ptr<Feed> make_source_feed(const std::vector<std::string> &names, bool mirror, const Settings &settings);

} // namespace rocetop
