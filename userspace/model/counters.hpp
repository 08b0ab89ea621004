// The counters of one direction, and arithmetic on them.
#pragma once

#include <rocetop/flow.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <numeric>

namespace rocetop {

using CounterWords = std::array<__u64, FLOW_COUNTERS>;

template <typename Operation>
flow_counters combine(const flow_counters &a, const flow_counters &b, Operation operation) {
    CounterWords result;
    std::ranges::transform(std::bit_cast<CounterWords>(a), std::bit_cast<CounterWords>(b), result.begin(), operation);
    return std::bit_cast<flow_counters>(result);
}

inline flow_counters operator+(const flow_counters &a, const flow_counters &b) {
    return combine(a, b, std::plus());
}

inline flow_counters operator-(const flow_counters &a, const flow_counters &b) {
    return combine(a, b, std::minus());
}

// Those that user space works out from a flow's record. Each is a 64-bit word; add new ones at the end.
struct DerivedCounters {
    __u64 psns = 0;
    __u64 lost_timeouts = 0;    // less the needless ones. Unpaired, each going back counts, since NAKs go unnoticed.
    __u64 repeated_answers = 0; // that showed its timeouts needless. Unpaired, those that it sent.
    __u64 rnr_wait_us = 0;      // that its RNR NAKs asked for
};

struct Counters : flow_counters, DerivedCounters {}; // NOLINT(misc-multiple-inheritance): both are plain words

inline Counters operator+(const Counters &a, const Counters &b) {
    using Words = std::array<__u64, sizeof(Counters) / sizeof(__u64)>;
    Words sum;
    std::ranges::transform(std::bit_cast<Words>(a), std::bit_cast<Words>(b), sum.begin(), std::plus());
    return std::bit_cast<Counters>(sum);
}

inline bool is_zero(const flow_counters &counters) {
    return std::bit_cast<CounterWords>(counters) == CounterWords{};
}

// A flow's counters, which packets may be adding to. No word of it is torn.
inline flow_counters counters_of(const flow &record) {
    CounterWords words;
    for (__u32 counter = 0; counter < words.size(); counter++)
        words[counter] = total_of(&record, counter);
    return std::bit_cast<flow_counters>(words);
}

inline std::uint64_t total_messages(const flow_counters &counters) {
    return std::accumulate(std::begin(counters.messages), std::end(counters.messages), std::uint64_t{0});
}

inline std::uint64_t total_naks(const flow_counters &counters) {
    return std::accumulate(std::begin(counters.naks), std::end(counters.naks), std::uint64_t{0});
}

inline std::uint64_t send_write_bytes(const flow_counters &counters) {
    return counters.payload[OPERATION_SEND] + counters.payload[OPERATION_WRITE];
}

} // namespace rocetop
