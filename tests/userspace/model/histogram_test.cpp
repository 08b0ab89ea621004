#include "model/histogram.hpp"

#include <gtest/gtest.h>

namespace rocetop {
namespace {

TEST(Histogram, HasTheBucketsThatTheDatapathFills) {
    for (unsigned bucket = 1; bucket < RTT_BUCKETS; bucket++) {
        const double floor_ns = bucket_floor(bucket) * 1e3;
        EXPECT_EQ(rtt_bucket(static_cast<__u64>(floor_ns * 1.002)), bucket);
        EXPECT_EQ(rtt_bucket(static_cast<__u64>(floor_ns * 0.998)), bucket - 1);
    }
    EXPECT_EQ(rtt_bucket(~0ULL), RTT_BUCKETS - 1);
}

Timing timing_of(std::initializer_list<std::pair<__u64, std::uint64_t>> samples) {
    RttTotals totals;
    Histogram histogram{};
    for (const auto &[ns, count] : samples) {
        totals.samples += count;
        totals.sum += ns * count;
        totals.extremes = {std::min(totals.extremes.min, ns), std::max(totals.extremes.max, ns), 0};
        histogram[rtt_bucket(ns)] += count;
    }
    return summarise(totals, histogram);
}

TEST(Histogram, GivesPercentilesByNearestRank) {
    const Timing timing = timing_of({{10'000, 50}, {100'000, 49}, {1'000'000, 1}});
    EXPECT_NEAR(timing.p50, 10, 1);
    EXPECT_NEAR(timing.p99, 100, 10);
    EXPECT_NEAR(timing_of({{10'000, 98}, {1'000'000, 2}}).p99, 1000, 100);
}

TEST(Histogram, KeepsPercentilesWithinTheExtremes) {
    for (const __u64 ns : {1ULL, 12'345ULL, 99'000'000'000ULL}) {
        const Timing timing = timing_of({{ns, 3}});
        EXPECT_EQ(timing.p50, timing.min);
        EXPECT_EQ(timing.p99, timing.max);
    }
}

TEST(CompactHistogram, FollowsBucketsThatWrap) {
    constexpr std::uint64_t step = 1'000'000'000;
    RttBuckets live{};
    CompactHistogram baseline;
    for (std::uint64_t round = 1; round <= 5; round++) {
        live[40] = (live[40] + step) & CELL_COUNT_MASK;
        live[40 - round]++;
        EXPECT_EQ(baseline.lifetime(live)[40], round * step);
        const RttBuckets added = baseline.advance(live);
        EXPECT_EQ(added[40], step);
        EXPECT_EQ(added[40 - round], 1);
        EXPECT_EQ(baseline.since(live), RttBuckets{});
    }
}

} // namespace
} // namespace rocetop
