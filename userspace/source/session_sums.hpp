#pragma once

#include "source/source.hpp"

#include <deque>
#include <unordered_map>

namespace rocetop {

// Adds records up into sessions. Flows pair and part, so the sums are kept by flow, and each goes to the session that
// had the flow last. A session is given out at its last record, so memory follows those that were alive at once.
class SessionSums {
public:
    using Visitor = std::function<void(Detail &)>;

    explicit SessionSums(Visitor visitor) : visitor_(std::move(visitor)) {}

    void add(const Record &record);
    // Gives out the sessions whose last record has not come.
    void finish();

private:
    struct FlowSum {
        std::uint64_t session = 0;
        Counters counters{};
        bool lacks_derived = false; // in any record
        Timing timing;
        CompactHistogram histogram;
        IwarpDirection iwarp;
        WallTime began;
        WallTime ended;
    };

    void add_flow(const Direction &direction, const RttBuckets &buckets, const Record &record);
    bool take_sums(Direction &direction, Histogram &histogram, std::uint64_t session);
    void give(const Session &session, bool was_cleared = false);

    Visitor visitor_;
    std::uint64_t stream_ = 0;
    std::unordered_map<std::uint64_t, Session> sessions_;
    std::unordered_map<std::uint64_t, FlowSum> flows_;
    std::deque<std::pair<WallTime, std::uint64_t>> closed_;
};

// The parts of adding a later record to an earlier one.
void add_counts(const Direction &earlier, Direction &later);
void add_timing(Timing &sum, const Timing &more);
// An older release stored no buckets.
void set_percentiles_if_known(Timing &timing, const Histogram &histogram);
IwarpDirection add_iwarp(const IwarpDirection &earlier, IwarpDirection later);
// A later record may no longer know the owner of a QP that is gone.
void keep_owners(const Session &earlier, Session &later);
// For the history's totals of many sessions.
void add_total(const Session &earlier, Session &later);

// Sets a direction's rates from its counters.
void set_rates(Direction &direction, double seconds);

} // namespace rocetop
