#include "apps/rocetop/canvas.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <span>

namespace rocetop {
namespace {

constexpr auto prefixes = std::to_array<std::string_view>({"", "k", "M", "G", "T", "P", "E"});

// Divides by thousands until the amount rounds to three digits.
std::string_view scale(double &amount, std::span<const std::string_view> steps) {
    for (; amount >= 999.5 && steps.size() > 1; steps = steps.subspan(1))
        amount /= 1000;
    return steps.front();
}

std::string two_digits(double amount) {
    return fmt::format("{:.{}f}", amount, amount < 9.95 ? 1 : 0);
}

} // namespace

std::string short_amount(double amount) {
    const std::string_view prefix = scale(amount, prefixes);
    if (prefix.empty() && amount == std::floor(amount))
        return fmt::format("{:.0f}", amount);
    // What happened at all never shows as 0.
    return two_digits(std::max(amount, 0.1)).append(prefix);
}

std::string short_time(double microseconds) {
    constexpr auto units = std::to_array<std::string_view>({"µs", "ms", "s"});
    const std::string_view unit = scale(microseconds, units);
    return two_digits(microseconds).append(unit);
}

std::string with_unit(double amount, std::string_view unit) {
    const std::string_view prefix = scale(amount, prefixes);
    const int decimals = prefix.empty() || amount >= 99.95 ? 0 : amount >= 9.995 ? 1 : 2;
    return fmt::format("{:.{}f} {}{}", amount, decimals, prefix, unit);
}

} // namespace rocetop
