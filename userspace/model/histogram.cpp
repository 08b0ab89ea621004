#include "model/histogram.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace rocetop {
namespace {

constexpr unsigned half_word = 32;

double microseconds(std::uint64_t ns) {
    return static_cast<double>(ns) / 1e3;
}

// The geometric middle of each bucket.
const std::array<double, RTT_BUCKETS> middles = [] {
    std::array<double, RTT_BUCKETS> result{};
    for (unsigned bucket = 0; bucket < RTT_BUCKETS; bucket++)
        result[bucket] = std::sqrt(bucket_floor(bucket) * bucket_floor(bucket + 1));
    return result;
}();

// By nearest rank. The two end buckets have no width, so they stand for the extreme that lies in them.
double percentile(const Histogram &histogram, std::uint64_t total, std::uint64_t percent, const Timing &timing) {
    if (total == 0)
        return timing.mean;
    const std::uint64_t rank = (total * percent + 99) / 100;
    unsigned bucket = 0;
    for (std::uint64_t below = histogram[0]; below < rank;)
        below += histogram[++bucket];
    if (bucket == 0)
        return std::clamp((timing.min + std::min(timing.max, bucket_floor(1))) / 2, timing.min, timing.max);
    return bucket == RTT_BUCKETS - 1 ? timing.max : std::clamp(middles[bucket], timing.min, timing.max);
}

Histogram added_since(const Histogram &before, LiveBuckets live) {
    Histogram added;
    std::ranges::transform(live, before, added.begin(), [](std::uint32_t now, std::uint64_t then) {
        return now - static_cast<std::uint32_t>(then);
    });
    return added;
}

Histogram sum_of(Histogram a, const Histogram &b) {
    std::ranges::transform(a, b, a.begin(), std::plus());
    return a;
}

} // namespace

double bucket_floor(unsigned bucket) {
    return bucket == 0
               ? 0
               : std::exp2(static_cast<double>(bucket + RTT_BUCKET_OFFSET) / double{RTT_BUCKETS_PER_OCTAVE}) / 1e3;
}

Timing summarise(const RttTotals &totals, const Histogram &histogram) {
    Timing timing;
    if (totals.samples == 0) {
        if (totals.extremes.max_wait != 0)
            timing.max_wait = microseconds(totals.extremes.max_wait);
        return timing;
    }
    // A sample that lands while these are read may be in some of them only, so they are kept in order by force.
    timing.samples = totals.samples;
    timing.mean = microseconds(totals.sum) / static_cast<double>(totals.samples);
    const bool has_extremes = totals.extremes.min <= totals.extremes.max;
    timing.min = has_extremes ? microseconds(totals.extremes.min) : timing.mean;
    timing.max = has_extremes ? microseconds(totals.extremes.max) : timing.mean;
    timing.mean = std::clamp(timing.mean, timing.min, timing.max);
    timing.max_wait = std::max(microseconds(totals.extremes.max_wait), timing.max);

    const std::uint64_t total = std::accumulate(histogram.begin(), histogram.end(), std::uint64_t{0});
    timing.p50 = percentile(histogram, total, 50, timing);
    timing.p99 = percentile(histogram, total, 99, timing);
    return timing;
}

Histogram HistogramBaseline::since(LiveBuckets live) const {
    return added_since(unpack(), live);
}

Histogram HistogramBaseline::lifetime(LiveBuckets live) const {
    const Histogram before = unpack();
    return sum_of(before, added_since(before, live));
}

Histogram HistogramBaseline::advance(LiveBuckets live) {
    const Histogram before = unpack();
    const Histogram added = added_since(before, live);
    pack(sum_of(before, added));
    return added;
}

Histogram HistogramBaseline::unpack() const {
    Histogram totals{};
    for (unsigned i = 0; i < count_; i++)
        totals[first_ + i] = words_[i] | (wide_ ? std::uint64_t{words_[count_ + i]} << half_word : 0);
    return totals;
}

void HistogramBaseline::pack(const Histogram &totals) {
    std::span<const std::uint64_t> used = totals;
    while (!used.empty() && used.back() == 0)
        used = used.first(used.size() - 1);
    const std::size_t end = used.size();
    while (!used.empty() && used.front() == 0)
        used = used.subspan(1);

    const bool wide = std::ranges::any_of(used, [](std::uint64_t total) { return total >> half_word != 0; });
    if (used.size() != count_ || wide != wide_)
        words_ = std::make_unique<std::uint32_t[]>(used.size() * (wide ? 2 : 1));
    first_ = static_cast<std::uint8_t>(end - used.size());
    count_ = static_cast<std::uint8_t>(used.size());
    wide_ = wide;
    for (unsigned i = 0; i < count_; i++) {
        words_[i] = static_cast<std::uint32_t>(used[i]);
        if (wide_)
            words_[count_ + i] = static_cast<std::uint32_t>(used[i] >> half_word);
    }
}

} // namespace rocetop
