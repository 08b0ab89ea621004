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
template <typename Count>
double percentile(const std::array<Count, RTT_BUCKETS> &histogram, std::span<const Count> used, std::uint64_t percent,
                  const Timing &timing) {
    if (used.empty())
        return timing.mean;
    const std::uint64_t rank = (std::reduce(used.begin(), used.end(), std::uint64_t{0}) * percent + 99) / 100;
    std::size_t bucket = used.data() - histogram.data();
    for (std::uint64_t below = histogram[bucket]; below < rank;)
        below += histogram[++bucket];
    if (bucket == 0)
        return std::clamp((timing.min + std::min(timing.max, bucket_floor(1))) / 2, timing.min, timing.max);
    return bucket == RTT_BUCKETS - 1 ? timing.max : std::clamp(middles[bucket], timing.min, timing.max);
}

// The buckets from the first that is not empty to the last.
template <typename Count>
std::span<const Count> in_use(std::span<const Count> buckets) {
    while (!buckets.empty() && buckets.back() == 0)
        buckets = buckets.first(buckets.size() - 1);
    while (!buckets.empty() && buckets.front() == 0)
        buckets = buckets.subspan(1);
    return buckets;
}

template <typename Count>
void find_percentiles(Timing &timing, const std::array<Count, RTT_BUCKETS> &histogram) {
    const auto used = in_use<Count>(histogram);
    timing.p50 = percentile(histogram, used, 50, timing);
    timing.p99 = percentile(histogram, used, 99, timing);
}

Timing timing_of(const RttTotals &totals, const auto &histogram) {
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

    find_percentiles(timing, histogram);
    return timing;
}

} // namespace

double bucket_floor(unsigned bucket) {
    return bucket == 0
               ? 0
               : std::exp2(static_cast<double>(bucket + RTT_BUCKET_OFFSET) / double{RTT_BUCKETS_PER_OCTAVE}) / 1e3;
}

RttOctaves by_octave(const RttBuckets &buckets) {
    RttOctaves octaves{};
    for (unsigned bucket = 0; bucket < RTT_BUCKETS; bucket++)
        octaves[(bucket + RTT_BUCKET_OFFSET) / RTT_BUCKETS_PER_OCTAVE + 1 - first_octave_log2] += buckets[bucket];
    return octaves;
}

void set_percentiles(Timing &timing, const Histogram &histogram) {
    find_percentiles(timing, histogram);
}

Timing summarise(const RttTotals &totals, const Histogram &histogram) {
    return timing_of(totals, histogram);
}

Timing summarise(const RttTotals &totals, const RttBuckets &buckets) {
    return timing_of(totals, buckets);
}

std::uint64_t CompactHistogram::at(std::size_t bucket) const {
    const std::size_t i = bucket - first_;
    return i >= count_ ? 0 : words_[i] | (wide_ ? std::uint64_t{words_[count_ + i]} << half_word : 0);
}

Histogram CompactHistogram::totals() const {
    Histogram all{};
    for (std::size_t bucket = first_; bucket < first_ + count_; bucket++)
        all[bucket] = at(bucket);
    return all;
}

void CompactHistogram::add(const RttBuckets &more, Range used) {
    Histogram totals;
    for (std::size_t i = 0; i < used.count; i++)
        totals[i] = at(used.first + i) + more[used.first + i];
    store(used.first, std::span(totals).first(used.count));
}

void CompactHistogram::add(const RttBuckets &more) {
    add(more, range(more));
}

// A bucket that has just wrapped may read 0, so those that were in use before stay so.
CompactHistogram::Range CompactHistogram::range(const RttBuckets &live) const {
    const auto used = in_use<__u32>(live);
    const Range now = {static_cast<std::size_t>(used.data() - live.data()), used.size()};
    if (now.count == 0 || count_ == 0)
        return count_ == 0 ? now : Range{first_, count_};
    const std::size_t first = std::min<std::size_t>(now.first, first_);
    return {first, std::max<std::size_t>(now.first + now.count, first_ + count_) - first};
}

RttBuckets CompactHistogram::since(const RttBuckets &live, Range used) const {
    RttBuckets added{};
    for (std::size_t bucket = used.first; bucket < used.first + used.count; bucket++)
        added[bucket] = (live[bucket] - static_cast<std::uint32_t>(at(bucket))) & CELL_COUNT_MASK;
    return added;
}

Histogram CompactHistogram::lifetime(const RttBuckets &live) const {
    Histogram all = totals();
    std::ranges::transform(all, since(live), all.begin(), std::plus());
    return all;
}

RttBuckets CompactHistogram::advance(const RttBuckets &live) {
    const Range used = range(live);
    const RttBuckets added = since(live, used);
    add(added, used);
    return added;
}

void CompactHistogram::store(std::size_t first, std::span<const std::uint64_t> totals) {
    const bool wide = std::ranges::any_of(totals, [](std::uint64_t total) { return total >> half_word != 0; });
    if (totals.size() != count_ || wide != wide_)
        words_ = std::make_unique<std::uint32_t[]>(totals.size() * (wide ? 2 : 1));
    first_ = static_cast<std::uint8_t>(first);
    count_ = static_cast<std::uint8_t>(totals.size());
    wide_ = wide;
    for (unsigned i = 0; i < count_; i++) {
        words_[i] = static_cast<std::uint32_t>(totals[i]);
        if (wide_)
            words_[count_ + i] = static_cast<std::uint32_t>(totals[i] >> half_word);
    }
}

} // namespace rocetop
