// Those that the rules for sessions and for ports share.
#pragma once

#include <cstdint>

namespace rocetop {

// DCQCN marks a few packets of any busy flow or port.
constexpr std::uint64_t least_marks = 10;
constexpr double least_marked_percent = 1;

// For pauses that are not timed.
constexpr double storm_frames_per_s = 100;

} // namespace rocetop
