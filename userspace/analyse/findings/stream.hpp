// What the rules for one direction of a session work on.
#pragma once

#include "analyse/findings/rules.hpp"

namespace rocetop {

// One direction, as the sender of requests or data, with the direction that answers it.
struct Stream {
    Stream(const Change &its_change, const Activity &activity, std::size_t its_way)
        : change(its_change), sample(change.sample), way(its_way), flow(sample.flows[way]),
          reverse(sample.flows[1 - way]), out(activity[way]), back(activity[1 - way]) {}

    const Change &change;
    const Sample &sample;
    std::size_t way;
    const FlowSample &flow;
    const FlowSample &reverse;
    const Tally &out;
    const Tally &back;

    Subject subject() const { return Subject::of(sample, way); }
};

using Verdict = std::optional<Finding>;

inline double percent(std::uint64_t part, std::uint64_t whole) {
    return 100 * static_cast<double>(part) / static_cast<double>(std::max({whole, part, std::uint64_t{1}}));
}

inline Severity severity_of_loss(double resent_percent) {
    return resent_percent >= 1 ? Severity::critical : Severity::warning;
}

Verdict packet_loss(const Stream &s);
Verdict needless_resends(const Stream &s);

} // namespace rocetop
