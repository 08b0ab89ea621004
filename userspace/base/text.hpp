// Text that came from users, packets or the system.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rocetop {

// Safe for a terminal: control characters, C1 included, become \xNN.
std::string printable(std::string_view text);

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);

// The whole of `text` as a number, in decimal or with 0x in hexadecimal.
std::optional<std::uint64_t> parse_number(std::string_view text);

} // namespace rocetop
