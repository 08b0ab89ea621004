#pragma once

#include "export/sink.hpp"

namespace rocetop {

// Records as JSON Lines, to a file, a pipe or standard output ("-").
SinkPlan json_lines_plan(const std::string &path);

} // namespace rocetop
