// From the datapath's RTT buckets to percentiles.
#pragma once

#include "model/session.hpp"

#include <array>
#include <cstdint>
#include <memory>
#include <span>

namespace rocetop {

using Histogram = std::array<std::uint64_t, RTT_BUCKETS>;

// Where a bucket starts, in microseconds.
double bucket_floor(unsigned bucket);

// RTT samples by powers of two: those of octave n took less than 2^(10 + n) ns. The last has all the rest.
constexpr unsigned first_octave_log2 = 10;
using RttOctaves = std::array<std::uint32_t, RTT_BUCKETS / RTT_BUCKETS_PER_OCTAVE + 1>;
RttOctaves by_octave(const RttBuckets &buckets);

// Nanoseconds, as the datapath has them.
struct RttTotals {
    std::uint64_t samples = 0;
    std::uint64_t sum = 0;
    rtt_extremes extremes = {.min = ~0ULL, .max = 0, .max_wait = 0};
};

Timing summarise(const RttTotals &totals, const Histogram &histogram);
Timing summarise(const RttTotals &totals, const RttBuckets &buckets);
// The rest of `timing` must be set.
void set_percentiles(Timing &timing, const Histogram &histogram);

// A running total of a flow's buckets. It keeps only the span in use, which is a few buckets wide.
class CompactHistogram {
public:
    Histogram totals() const;
    void add(const RttBuckets &more);

    // These set it against the datapath's buckets, which hold the low bits of later totals.
    RttBuckets since(const RttBuckets &live) const { return since(live, range(live)); }
    Histogram lifetime(const RttBuckets &live) const;
    // Gives what since() would have, and starts the next interval.
    RttBuckets advance(const RttBuckets &live);

private:
    struct Range {
        std::size_t first;
        std::size_t count;
    };

    std::uint64_t at(std::size_t bucket) const;
    Range range(const RttBuckets &live) const;
    RttBuckets since(const RttBuckets &live, Range used) const;
    void add(const RttBuckets &more, Range used);
    void store(std::size_t first, std::span<const std::uint64_t> totals);

    // The low halves of `count_` buckets from `first_`; then, if any has wrapped, their high halves.
    std::unique_ptr<std::uint32_t[]> words_; // half the size of a vector
    std::uint8_t first_ = 0;
    std::uint8_t count_ = 0;
    bool wide_ = false;
};

} // namespace rocetop
