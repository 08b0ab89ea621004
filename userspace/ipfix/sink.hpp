#pragma once

#include "config/fleet_options.hpp"
#include "export/sink.hpp"

namespace rocetop {

// `options` must name a collector.
SinkPlan ipfix_plan(const IpfixOptions &options);

} // namespace rocetop
