#include "base/time.hpp"

#include <fmt/chrono.h>

namespace rocetop {

using std::chrono::floor;
using std::chrono::microseconds;
using std::chrono::seconds;

// Slewing moves both clocks alike. Small differences are only the time between the readings, and are ignored so that
// a session's times stay as they were.
Nanos wall_offset_after(Nanos known) {
    const Nanos before = monotonic_now();
    const Nanos offset = std::chrono::system_clock::now().time_since_epoch() - before;
    const Nanos uncertainty = monotonic_now() - before;
    return std::chrono::abs(offset - known) > uncertainty + std::chrono::milliseconds(1) ? offset : known;
}

std::string iso_time(WallTime time) {
    const auto whole = floor<seconds>(time);
    const std::tm utc = fmt::gmtime(static_cast<std::time_t>(whole.time_since_epoch().count()));
    return fmt::format("{:%FT%T}.{:06}Z", utc, floor<microseconds>(time - whole).count());
}

std::string local_time(WallTime time) {
    return fmt::format("{:%F %T}",
                       fmt::localtime(static_cast<std::time_t>(floor<seconds>(time).time_since_epoch().count())));
}

} // namespace rocetop
