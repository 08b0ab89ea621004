#pragma once

#include <fmt/core.h>

#include <cstdint>

namespace rocetop {

// 1 session, 2 sessions, 3 processes.
inline std::string counted(std::uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with('s') ? "es" : "s");
}

} // namespace rocetop
