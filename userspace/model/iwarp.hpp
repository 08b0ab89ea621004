// What only iWARP sessions have.
#pragma once

#include <rocetop/flow.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace rocetop {

// Why a Terminate was sent: RFC 5040 4.8, RFC 5041 7.2, RFC 5044 8, RFC 6581 8 and RFC 7306 8.
struct TerminateCause {
    std::uint8_t layer = 0;
    std::uint8_t type = 0;
    std::uint8_t code = 0;

    // "unassigned" for a number that no RFC gives a meaning.
    std::string_view layer_name() const;
    std::string_view type_name() const;
    std::string_view code_name() const;
};

struct IwarpDirection {
    iwarp_counters counters{};
    std::uint64_t unframed_bytes = 0;
    bool in_sync = false;
    std::optional<bool> markers;
    std::optional<TerminateCause> terminate; // the first that it sent
};

IwarpDirection describe_iwarp(const iwarp_flow &record);

// Moves the counters that an iWARP record keeps in the place of RoCE's.
void take_iwarp_counters(flow_counters &counters, IwarpDirection &direction);

} // namespace rocetop
