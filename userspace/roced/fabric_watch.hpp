#pragma once

#include "export/sink.hpp"

namespace rocetop {

// Turns the running totals of pause frames and refused connections into what each interval added.
class FabricWatch {
public:
    bool is_due(Nanos interval) const;
    // Nothing if nothing was added. The first call only takes note of the totals.
    std::optional<FabricEvents> end_interval(const Overview &now);

private:
    std::optional<Overview> before_;
    Nanos began_{};
};

} // namespace rocetop
