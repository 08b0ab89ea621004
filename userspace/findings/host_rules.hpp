// What the host's own counters and queue pairs show, with no packet seen.
#pragma once

#include "findings/finding.hpp"
#include "host/evidence.hpp"

namespace rocetop {

void examine_host(const HostEvidence &evidence, std::vector<Finding> &findings);

} // namespace rocetop
